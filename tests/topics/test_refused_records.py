"""A wrong setting stops the worker, a bad producer does not, and what was refused can be replayed."""

import base64
import json

import msgpack
import pytest

from tests.rig.deployment import eventually
from tests.rig.streams import labelled_events


def produce(deployment, values, **record):
    for value in values:
        deployment.produce(value, **record)
    deployment.flush()


def listed(deployment, *flags):
    return list(
        map(json.loads, deployment.command("dead-letters", "list", "--json", *flags).stdout.splitlines())
    )


def test_a_wrong_format_stops_the_input_and_loses_nothing(deployment):
    events = list(labelled_events(3000))
    deployment.create(partitions=2)
    for partition in (0, 1):
        with_tombstones = [value for event in events[partition::2] for value in (msgpack.packb(event), None)]
        produce(deployment, with_tombstones, partition=partition)
    wrong = deployment.start()
    wrong.wait_for("shoal_stalled_partitions", 2, seconds=240)
    (why,) = [entry["reason"] for entry in wrong.logs("stopped taking input")]
    assert "Nearly every record is refused: The value is not UTF-8" in why
    assert (wrong.get("/healthz")[0], wrong.get("/readyz")[0]) == (200, 503)
    assert wrong.stop() == 0

    deployment.start("input.events.format=msgpack", "output.format=msgpack").wait_for(
        "shoal_predictions_total", 3000
    )
    answered = [msgpack.unpackb(message.value())["id"] for message in deployment.read("predictions")]
    assert sorted(answered) == list(range(3000))
    assert deployment.read("dead-letters") == []


def test_one_bad_producer_among_good_ones_does_not_stop_it(deployment):
    events = list(labelled_events(220))
    worker = deployment.create().start().ready()
    produce(deployment, [value for event in events[:200] for value in [b"bad"] * 9 + [event]])
    worker.wait_for("shoal_predictions_total", 200)
    assert worker.metric("shoal_dead_letters_total") == 1800
    assert not worker.logs("stopped taking input")

    # A burst with nothing good behind it looks like a wrong setting, until something good comes.
    produce(deployment, [b"bad"] * 5000)
    worker.wait_for("shoal_stalled_partitions", 1)
    produce(deployment, events[200:])
    assert [each["id"] for each in deployment.records("predictions", 220)] == list(range(220))
    assert len(deployment.read("dead-letters")) == 6800
    eventually(lambda: worker.logs("taking input again"))


def test_dead_letters_are_listed_and_replayed_once(deployment):
    large = json.dumps({"id": "large", "features": {"text": "x" * 300}}).encode()
    headers = [("shoal.reason", b"the producer's own"), ("empty", None)]
    deployment.create(partitions=2, retention_ms=-1)
    produce(deployment, [large], key=b"k", partition=1, headers=headers, timestamp=1_700_000_000_000)
    produce(deployment, [b"\xff\x1b[31m"], partition=1)
    strict = deployment.start("max_record_bytes=200")
    strict.wait_for("shoal_dead_letters_total", 2, seconds=240)
    strict.kill()
    worker = deployment.start()

    shown = deployment.command("dead-letters", "list").stdout
    assert f"2023-11-14 22:13:20 UTC  {deployment.topic('events')}/1@0  too_large" in shown
    assert r"value  \xff\x1b[31m" in shown
    assert shown.endswith("2 dead letters: 1 too_large, 1 malformed.\n")

    astray = deployment.command("dead-letters", "replay", "--set", "topics.events=other", check=False)
    assert "Give the worker's settings" in astray.stderr
    assert "Replayed 1 " in deployment.command("dead-letters", "replay", "--reason", "too_large").stdout
    assert [each["id"] for each in deployment.records("predictions", 1)] == ["large"]
    original, _, copy = deployment.read("events")
    for part in ("key", "value", "headers", "partition", "timestamp"):
        assert getattr(copy, part)() == getattr(original, part)()
    assert [base64.b64decode(each["value_base64"]) for each in listed(deployment)] == [b"\xff\x1b[31m"]

    # What is still bad comes back as a new dead letter.
    assert "Replayed 1 " in deployment.command("dead-letters", "replay").stdout
    worker.wait_for("shoal_dead_letters_total", 1)
    assert [each["offset"] > 1 for each in listed(deployment)] == [True]
    assert len(listed(deployment, "--all")) == 3
    assert len(deployment.records("predictions")) == 1


@pytest.mark.parametrize(
    ("mapping", "keyed"), [(["features=after", "id=after.id"], True), (["envelope=debezium", "id=id"], False)]
)
def test_a_run_of_deletes_erases_and_does_not_stall(deployment, mapping, keyed):
    deployment.create()
    for op, part, numbers in ("c", "after", range(150)), ("d", "before", range(150)), ("c", "after", [150]):
        for number in numbers:
            record = {"before": None, "after": None, "op": op, part: {"id": number, "amount": 3}}
            deployment.produce(record, key=str(number) if keyed else None)
    deployment.flush()
    worker = deployment.start(*(f"input.events.{each}" for each in mapping))
    worker.wait_for("shoal_predictions_total", 151, 240)
    eventually(lambda: worker.metric("shoal_waiting_events") == 1)
    assert (worker.metric("shoal_tombstones_total"), worker.metric("shoal_dead_letters_total")) == (150, 0)
