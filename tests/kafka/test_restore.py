"""What a worker does when it finds its topics damaged, trimmed or changed."""

import msgpack
import pytest
import xxhash
from confluent_kafka import TopicPartition
from confluent_kafka.admin import NewPartitions

from tests.rig.deployment import eventually
from tests.rig.offline import Offline
from tests.rig.streams import event_of, label_of, labelled_events

ROUND = 200


def train(deployment, rounds):
    """Leaves a snapshot of each round of events."""
    events = list(labelled_events(rounds * ROUND))
    worker = deployment.create().start("snapshots.interval=1ms")
    for done in range(ROUND, len(events) + 1, ROUND):
        deployment.send(events[done - ROUND : done])
        eventually(lambda done=done: any(e["lessons"] == done for e in worker.logs("wrote a snapshot")), 240)
    assert worker.stop() == 0
    return events


def snapshots(deployment):
    """The live chunks by key, oldest first."""
    latest = {message.key(): message.value() for message in deployment.read("snapshots")}
    return {key: value for key, value in latest.items() if value is not None}


def overwrite(deployment, key, value, role="snapshots"):
    deployment.produce(value, role, key=key)
    deployment.producer.flush()


def trim(deployment, role, offset):
    (deleted,) = deployment.admin.delete_records([TopicPartition(deployment.topic(role), 0, offset)]).values()
    deleted.result()


def test_damaged_snapshots_are_passed_over_until_none_is_left(deployment):
    events = train(deployment, rounds=4)
    key, value = list(snapshots(deployment).items())[-1]
    middle = len(value) // 2
    flipped = value[:middle] + bytes([value[middle] ^ 1]) + value[middle + 1 :]
    reference = Offline()
    reference.serve(events)
    for damaged in (b"", value[:middle], flipped):
        overwrite(deployment, key, damaged)
        assert deployment.model()["checksum"] == reference.model.checksum()
    worker = deployment.start().ready()
    worker.wait_for("shoal_model_checksum", 1)
    assert worker.metric("shoal_model_checksum") == int(reference.model.checksum(), 16)
    assert "checksum" in worker.logs("damaged snapshot")[0]["error"]
    worker.kill()

    assert deployment.read("lessons")[0].offset() > 0, "the log was trimmed behind the third-newest snapshot"
    for key in snapshots(deployment):
        overwrite(deployment, key, b"rubbish")
    before = [len(deployment.read(role)) for role in ("snapshots", "lessons", "state")]
    assert "no sound snapshot" in deployment.start().failure()
    assert [len(deployment.read(role)) for role in ("snapshots", "lessons", "state")] == before


def test_a_newer_snapshot_or_an_unreadable_lesson_stops_the_worker(deployment):
    train(deployment, rounds=1)
    key, value = list(snapshots(deployment).items())[-1]
    envelope = msgpack.unpackb(value)
    newer = envelope | {"format": 99, "checksum": xxhash.xxh3_64_intdigest(envelope["body"], seed=99)}
    overwrite(deployment, key, msgpack.packb(newer))
    assert "format 99" in deployment.start().failure()
    assert snapshots(deployment)[key] == msgpack.packb(newer)

    overwrite(deployment, key, value)
    overwrite(deployment, b"lessons.x/0/1", b"rubbish", "lessons")
    assert "Cannot read the lesson at offset" in deployment.start().failure()


def test_expired_offsets_teach_nothing_twice_and_aged_out_records_are_counted(deployment):
    events = [event | {"id": None} for event in labelled_events(600)]
    deployment.create().send(events[:300], key=None)
    worker = deployment.start()
    worker.wait_for("shoal_predictions_total", 300, seconds=240)
    assert worker.stop() == 0
    deployment.admin.delete_consumer_groups([deployment.name])[deployment.name].result()
    deployment.send(events[300:400], key=None)
    worker = deployment.start()
    worker.wait_for("shoal_predictions_total", 100)
    assert worker.logs("offset has expired")
    worker.kill()

    deployment.send(events[400:], key=None)
    trim(deployment, "events", 450)
    worker = deployment.start()
    assert [prediction["model_lessons"] for prediction in deployment.records("predictions", 550)] == list(
        range(550)
    )
    assert worker.metric("shoal_missed_records_total") == worker.logs("aged out")[0]["missed"] == 50


def test_added_partitions_are_served_and_labels_still_find_their_events(deployment):
    events = list(labelled_events(200))
    worker = deployment.create().start("kafka.session.timeout.ms=30000")
    deployment.send(map(event_of, events))
    worker.wait_for("shoal_waiting_events", 200, seconds=240)
    topic = deployment.topic("events")
    deployment.admin.create_partitions([NewPartitions(topic, 3)])[topic].result()
    eventually(lambda: len(deployment.producer.list_topics(topic).topics[topic].partitions) == 3)
    deployment.send(map(label_of, events), partition=2)
    worker.wait_for("shoal_model_lessons", 200, seconds=30)
    assert len(deployment.records("predictions")) == 200

    # A successor that takes a killed worker's place at once is given its old partitions, with no rebalance.
    worker.kill()
    deployment.admin.create_partitions([NewPartitions(topic, 4)])[topic].result()
    eventually(lambda: len(deployment.producer.list_topics(topic).topics[topic].partitions) == 4)
    deployment.send(labelled_events(10, first=200), partition=3)
    deployment.start("kafka.session.timeout.ms=30000").ready().wait_for(
        "shoal_predictions_total", 10, seconds=30
    )


def test_a_start_at_the_latest_passes_over_only_what_was_there_before(deployment):
    events, topic = list(labelled_events(30)), deployment.topic("events")
    deployment.create().send(events[:10])
    assert deployment.start("start=latest").ready().stop() == 0
    deployment.send(events[10:20])
    deployment.admin.create_partitions([NewPartitions(topic, 2)])[topic].result()
    eventually(lambda: len(deployment.producer.list_topics(topic).topics[topic].partitions) == 2)
    deployment.send(events[20:], partition=1)
    deployment.start("start=latest").ready()
    assert sorted(answer["id"] for answer in deployment.records("predictions", 20, 20)) == list(range(10, 30))


def test_a_tombstone_erases_its_waiting_events_from_the_state_topic(deployment):
    worker = deployment.create().start("labels.erase_within=1s")
    for key in ("ann", "bob"):
        deployment.produce({"id": key, "features": {"note": f"secret of {key}"}}, key=key)
    worker.wait_for("shoal_waiting_events", 2, seconds=240)

    def stored(text):
        return any(text in message.value() for message in deployment.read("state"))

    assert stored(b"secret of ann")
    deployment.produce(None, key="ann")
    eventually(lambda: not stored(b"secret of ann"), pause=0.3)
    worker.kill()
    deployment.send([{"id": "ann", "label": "a"}, {"id": "bob", "label": "b"}])
    worker = deployment.start()
    worker.wait_for("shoal_records_total", 2)
    assert [worker.metric("shoal_labels_total", outcome=outcome) for outcome in ("matched", "stray")] == [
        1,
        1,
    ]


@pytest.mark.parametrize(
    ("role", "fix"), [("lessons", "retention.ms=-1"), ("snapshots", "cleanup.policy=compact")]
)
def test_an_internal_topic_that_could_lose_state_is_refused_with_the_fix(deployment, role, fix):
    message = deployment.create().create(role).start().failure()
    assert deployment.topic(role) in message
    assert fix in message
