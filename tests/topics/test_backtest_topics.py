"""`backtest --topics` on a real broker."""

import json
import random
from datetime import UTC, datetime

import pytest
from confluent_kafka import Producer, TopicPartition

from shoal.errors import ShoalError
from shoal.kafka import backlog
from tests.rig.streams import event_of, flat, label_of, labelled_events, numbered_events, write_csv
from tests.topics.test_registry_formats import avro_record

START = 1_780_000_000_000


def moment(seconds):
    return datetime.fromtimestamp(START / 1000 + seconds, UTC).isoformat()


@pytest.fixture
def backtest(command, tmp_path, deployment):
    """Gives the scores, with the `predictions` and the `notes`."""

    def run(*flags, settings=()):
        flags = [*flags, *deployment.flags, *(f"--set={each}" for each in settings)]
        printed = command("backtest", "--json", "--output=out", *flags)
        predictions = list(map(json.loads, (tmp_path / "out").read_text().splitlines()))
        return json.loads(printed.out) | {"predictions": predictions, "notes": printed.err}

    return run


def footprint(deployment):
    topics = deployment.admin.list_topics(timeout=20).topics
    own = [name.partition(".")[2] for name in topics if name.startswith(deployment.name)]
    ends = {
        role: [deployment.end(role, it) for it in topics[deployment.topic(role)].partitions] for role in own
    }
    groups = deployment.admin.list_consumer_groups().result().valid
    return ends, [group.group_id for group in groups if deployment.name in group.group_id]


@pytest.mark.parametrize(("stream", "target"), [(labelled_events, "class"), (numbered_events, "number")])
def test_mapped_topics_score_as_the_file_of_their_times_does(
    deployment, backtest, tmp_path, monkeypatch, stream, target
):
    chance, events = random.Random(0), list(stream(5000))
    deployment.create(partitions=3, retention_ms=-1).create("outcomes", partitions=2, retention_ms=-1)
    rows = [
        row
        | {"at": START + 10_000 * n, "known": START + 10_000 * min(4999, n + chance.randrange(150)) + 1 + n}
        for n, row in enumerate(flat(events))
    ]
    for n, row in sorted(enumerate(rows), key=lambda it: it[1]["known"]):
        deployment.produce(
            {"of": n, "was": row["label"]}, "outcomes", timestamp=row["known"], partition=n % 2
        )
    for n, (event, row) in enumerate(zip(events, rows, strict=True)):
        deployment.produce(
            {"no": n, "body": event["features"]}, timestamp=row["at"], partition=chance.randrange(3)
        )
    deployment.produce(b"{", timestamp=rows[-1]["at"])
    deployment.flush()
    common, before = [f"target={target}", "labels.wait=1199s"], footprint(deployment)
    mapping = ["events.id=no", "events.features=body", "labels.id=of", "labels.label=was"]
    settings = [*common, f"topics.labels={deployment.topic('outcomes')}", *(f"input.{it}" for it in mapping)]
    monkeypatch.setattr(backlog, "_ALL_LANES_BYTES", 0)  # So that each partition is fetched in several turns.
    monkeypatch.setattr(backlog, "_LEAST_LANE_BYTES", 1)
    (tmp_path / "blind.yaml").write_text("features: {exclude: [x]}")
    found = backtest("--topics", "--report=page", "--save=model", "--against=blind.yaml", settings=settings)
    assert footprint(deployment) == before
    assert not before[1]

    write_csv(tmp_path / "in.csv", [{"features": row, "label": row["label"]} for row in rows])
    expected = backtest("in.csv", "--time=at", "--label-time=known", "--save=same", settings=common)
    assert found["predictions"] == expected["predictions"]
    assert (tmp_path / "model").read_bytes() == (tmp_path / "same").read_bytes()
    for name in ("rows", "labelled", "labels_after_wait", "log_loss" if target == "class" else "mae"):
        assert found[name] == pytest.approx(expected[name])
    assert found["labels_after_wait"] > 500
    assert {each["better"] for each in found["against"]["measures"].values()} == {"own"}
    assert "Records refused: 1." in found["notes"]
    assert f"Backtest of {deployment.topic('events')}" in (tmp_path / "page").read_text()


@pytest.mark.parametrize("clock", ["kafka", "time"])
def test_times_choose_what_is_replayed_and_scored(deployment, backtest, clock):
    deployment.create(partitions=2, retention_ms=-1)
    for event in labelled_events(300):
        time = START + 1000 * event["id"]
        deployment.produce(
            event | {"time": time}, partition=event["id"] % 2, timestamp=time * (clock == "kafka")
        )
    deployment.flush()
    settings = [f"labels.clock={clock}"]
    span = ["--since", moment(50), "--until", moment(250), "--score-from", moment(100)]
    found = backtest("--topics", *span, settings=settings)
    assert [each["id"] for each in found["predictions"]] == [*range(50, 250)]
    assert (found["warm_up"], found["labelled"]) == (50, 150)
    with pytest.raises(ShoalError, match=r"no record .* between those times"):
        backtest("--topics", "--since", moment(300), settings=settings)


def test_defaults_vetoes_corrections_and_aborted_records(deployment, backtest):
    deployment.create(retention_ms=-1)
    records = [event_of(event) for event in labelled_events(200)]
    records[11:11] = [{"id": 3, "label": "bad"}, {"id": 4, "label": "bad"}, {"id": 5, "learn": False}]
    records[150:150] = [{"id": 3, "label": "odd"}, {"id": 4, "learn": False}]
    records[20:20] = [records[3]]
    for at, record in enumerate(records):
        deployment.produce(record, timestamp=START + 1000 * at)
    deployment.flush()
    aborted = Producer(deployment.client | {"transactional.id": deployment.name})
    aborted.init_transactions()
    aborted.begin_transaction()
    aborted.produce(deployment.topic("events"), json.dumps(label_of({"id": 6, "label": "never"})))
    aborted.flush()
    aborted.abort_transaction()
    settings = ["labels.default=fine", "labels.wait=30s"]
    for more, rare in {"labels.latest_wins=false": {"bad": 2}, "labels.latest_wins=true": {"odd": 1}}.items():
        found = backtest("--topics", settings=[*settings, more])
        rows = {name: each["rows"] for name, each in found["classes"].items()}
        assert rows == {"fine": 200 - 31 - 3} | rare  # The last 31 still wait.
        assert {*found["predictions"][-1]["probabilities"]} == {"fine", *rare}
        assert "Ids whose label was changed: 2." in found["notes"]


def test_mistakes_are_named(deployment, backtest):
    with pytest.raises(ShoalError, match=f"Cannot read the topic {deployment.topic('events')}"):
        backtest("--topics")
    deployment.create(retention_ms=-1).send([{"no": 1}], key=None)
    for flags, complaint in {
        ("--topics",): "No event could be replayed. Records refused: 1",
        ("--topics", "--since=soon"): "--since takes a time",
        ("--topics", "--since=2027"): "--since takes a time",
        ("--topics", "--score-from=5000"): "--score-from takes a time",
        ("--topics", "--delay=3"): "takes no file",
        ("in.csv", "--until=2027-01-01"): "go with --topics",
        (): "either a FILE",
    }.items():
        with pytest.raises(ShoalError, match=complaint):
            backtest(*flags)


def test_a_change_log_in_avro_is_read_as_the_worker_reads_it(deployment, backtest, registry):
    fields = {"id": "long", "x": "double", "y": "double", "colour": "string", "label": ["null", "string"]}
    row = avro_record(**fields)
    envelope = avro_record("Change", before=["null", row], after=["null", "Row"], op="string")
    serialize = registry.avro(deployment.topic("events"), envelope)
    deployment.create(retention_ms=-1)
    for event in labelled_events(200):
        new = {"id": event["id"], **event["features"], "label": None}
        known = new | {"label": event["label"]}
        for op, before, after in [("c", None, new), ("u", new, known), ("u", known, known)]:
            deployment.produce(serialize({"op": op, "before": before, "after": after}), key=str(event["id"]))
    deployment.flush()
    mapping = ["format=avro", "envelope=debezium", "id=id", "label=label"]
    settings = [f"registry.url={registry.url}", *(f"input.events.{each}" for each in mapping)]
    deployment.start(*settings)
    found = backtest("--topics", settings=settings)
    assert found["predictions"] == deployment.records("predictions", 200)
    assert (found["labelled"], found["predictions"][-1]["model_lessons"]) == (200, 199)


def test_what_was_served_is_answered_anew_with_the_aggregates_of_the_backtest(deployment, backtest, tmp_path):
    deployment.create().create("served")
    for event in labelled_events(100):
        said = {"id": event["id"], "predicted": "old", "probabilities": {"old": 1}, "cluster": None}
        answer = {
            "prediction": said | {"model_epoch": 0, "model_lessons": 0},
            "aggregates": {"aggregates.old": 1},
        }
        deployment.produce({"format": 1, "event": event_of(event)} | answer, "served")
        deployment.produce({"format": 1, "event": label_of(event)}, "served")
    deployment.flush()
    found = backtest("--topics", settings=["features.exclude=[y]"])
    assert [each["model_lessons"] for each in found["predictions"]] == [*range(100)]
    assert ({*found["features"]}, found["labelled"]) == ({"x", "colour"}, 100)
    assert "are gone" not in found["notes"]

    (trimmed,) = deployment.admin.delete_records([TopicPartition(deployment.topic("served"), 0, 20)]).values()
    trimmed.result()
    (tmp_path / "other.yaml").write_text("features: {exclude: [x]}")
    found = backtest("--topics", "--against=other.yaml")
    assert found["labelled"] == found["against"]["scores"]["labelled"] == 90
    assert f"{deployment.topic('served')} are gone" in found["notes"]
