"""`shoal check` fails wherever `shoal run` would refuse to start, or would lose or misdate records."""

import time

import pytest
from confluent_kafka import Consumer
from typer.main import get_command

from shoal.cli import app
from tests.rig.checking import checked
from tests.rig.deployment import Deployment, eventually
from tests.rig.streams import event_of, label_of, labelled_events

DAY = 86_400_000


def test_it_takes_every_flag_of_run():
    run, check = (
        {flag for each in get_command(app).commands[name].params for flag in each.opts}
        for name in ("run", "check")
    )
    assert check - {"--json"} == run > {"--horizon", "--metrics-port"}


@pytest.fixture(scope="module")
def trained(kafka):
    with Deployment(kafka.address) as trained:
        trained.create(partitions=2).send(labelled_events(300))
        worker = trained.start("kafka.group.protocol=consumer")  # Under which it is no static member.
        worker.wait_for("shoal_model_lessons", 300, seconds=240)
        trained.beside_the_worker = checked(trained, f"metrics_port={worker.port}")
        assert worker.stop() == 0
        yield trained


def test_it_passes_beside_a_worker_and_writes_nothing(trained):
    found, roles = trained.beside_the_worker, ("lessons", "snapshots", "state", "strays", "predictions")
    assert found["FAIL"] == []
    assert "The model of 300 lessons opens with these settings." in found["ok"]
    assert ["if the worker runs here already" in each for each in found["warn"]] == [True]
    before = list(map(trained.end, roles))
    assert checked(trained, "model.max_features=2000")["FAIL"] == []
    assert list(map(trained.end, roles)) == before


def test_it_refuses_settings_that_the_model_cannot_take_in_the_workers_words(trained):
    assert checked(trained, "model.preset=paper")["FAIL"] == [trained.start("model.preset=paper").failure()]


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("drift.detectors=nonesuch", "no plugin provides nonesuch"),
        ("kafka.session.timeout.ms=100000", "max.poll.interval.ms"),
    ],
)
def test_it_refuses_what_only_a_workers_parts_notice(trained, assignment, message):
    (problem,) = checked(trained, assignment)["FAIL"]
    assert message in problem


def test_it_warns_of_another_deployment_on_the_same_output(trained):
    topics = [f"topics.{role}={trained.topic(role)}" for role in ("events", "predictions")]
    (warning,) = checked(trained, "name=second", *topics)["warn"]
    assert f"The deployment {trained.name} writes to {trained.topic('predictions')} too" in warning


def test_it_fails_while_paused_and_on_stored_data_that_cannot_be_read(trained):
    """This spoils the deployment, so it comes last."""
    trained.admin.delete_topics([trained.topic("events")])[trained.topic("events")].result()
    assert "input topic was replaced" in checked(trained.create(partitions=2))["warn"][0]
    trained.command("model", "pause")
    trained.produce(b"junk", "state", key=b"junk", partition=1)
    trained.flush()
    paused, state = checked(trained)["FAIL"]
    assert "Learning is paused" in paused
    assert f"Cannot restore partition 1 of {trained.topic('state')}" in state
    trained.produce(b"junk", "lessons", key=b"junk")
    trained.flush()
    assert "Cannot read the lesson" in checked(trained)["FAIL"][0]


def test_snapshots_without_their_lessons_fail(deployment):
    deployment.create().create("snapshots", cleanup_policy="compact").produce(b"x", "snapshots", key=b"1.1.a")
    deployment.flush()
    (problem,) = checked(deployment)["FAIL"]
    assert f"{deployment.topic('lessons')} is gone" in problem


def test_another_program_in_the_group_fails(deployment):
    other = Consumer(deployment.create().client | {"group.id": deployment.name, "client.id": "billing"})
    other.subscribe([deployment.topic("events")])
    eventually(lambda: other.poll(0.05) or other.assignment())
    (problem,) = checked(deployment)["FAIL"]
    other.close()
    assert "Another program, billing, uses the group" in problem


@pytest.mark.parametrize(
    ("late", "lag", "levels"), [(True, 0, ["FAIL"]), (False, 0, ["warn"]), (True, 7 * DAY, [])]
)
def test_it_fails_where_compaction_can_eat_an_event(deployment, late, lag, levels):
    events = list(labelled_events(20))
    deployment.create(cleanup_policy="compact", min_compaction_lag_ms=lag)
    deployment.send([*map(event_of, events), *map(label_of, events)] if late else events)
    found = checked(deployment)
    assert [
        level for level in found for each in found[level] if "min.compaction.lag.ms=604800000" in each
    ] == levels


def test_timestamps_in_seconds_fail(deployment):
    deployment.create().send(map(event_of, labelled_events(20)), timestamp=int(time.time()))
    (problem,) = checked(deployment, "labels.default=low")["FAIL"]
    assert "as if in seconds" in problem


def test_history_that_was_sent_today_fails_only_while_it_would_be_read_on_kafkas_clock(deployment):
    now = int(time.time() * 1000)
    times = [now - 90 * DAY] * 500 + [now] * 5000
    deployment.create().send({"id": n, "features": {"x": n % 3}, "time": at} for n, at in enumerate(times))
    (problem,) = checked(deployment, "labels.default=ok")["FAIL"]
    assert problem.startswith("Among the oldest unread records")
    for way_out in ("labels.clock=time", "start=latest"):
        assert checked(deployment, "labels.default=ok", way_out)["FAIL"] == []
