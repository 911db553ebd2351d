from functools import partial
from itertools import chain

from confluent_kafka import Producer

from tests.rig import drifting
from tests.rig.deployment import eventually

ODD_NAME = 'the "odd"\none'


def shifting_events(count):
    for number, row in enumerate(chain.from_iterable(drifting.records(drifting.shifted, count, count // 2))):
        yield {"id": number, "features": {"x0": row["features"]["x0"], ODD_NAME: row["features"]["x7"]}}


def partitions_of(worker):
    return {sample.labels["partition"] for sample in worker.samples() if sample.name == "shoal_lag_records"}


def test_two_replicas_share_the_lag_series_and_write_one_record_of_a_drift(deployment, schema):
    first = deployment.create(partitions=2).start().ready()
    eventually(lambda: partitions_of(first) == {"0", "1"})
    workers = first, deployment.start().ready()
    eventually(lambda: sorted(map(sorted, map(partitions_of, workers))) == [["0"], ["1"]])

    deployment.send(shifting_events(10_000))
    for worker in workers:
        worker.wait_for("shoal_drift_active", 1, kind="features")
        assert worker.metric("shoal_feature_drift", feature=ODD_NAME) > 0.2
        assert ODD_NAME in worker.logs("raised an alert")[0]["detail"]
    eventually(lambda: sum(worker.metric("shoal_unwritten_alerts") for worker in workers) == 0)
    (alert,) = deployment.records("alerts", 1)
    schema("alert").validate(alert)
    assert (alert["kind"], alert["features"]) == ("features", [ODD_NAME])
    assert sum(worker.metric("shoal_drifts_total") for worker in workers) == 1


def test_a_split_entity_is_told_once_and_a_transaction_marker_is_no_lag(deployment):
    worker = deployment.create(partitions=2).start("forecast.horizon=2").ready()
    deployment.producer = Producer(deployment.client | {"transactional.id": f"{deployment.name}-source"})
    deployment.producer.init_transactions(60)
    deployment.producer.begin_transaction()
    for period in range(20):
        event = {"entity": f"e{period // 4}", "period": period, "features": {"x": 1}, "label": "a"}
        deployment.produce(event, partition=period % 2)
    deployment.producer.commit_transaction(60)

    worker.wait_for("shoal_predictions_total", 20)
    (alert,) = deployment.records("alerts", 1)
    assert alert["kind"] == "split_entities"
    assert "keyed by entity" in alert["message"]
    assert worker.metric("shoal_split_entities_total") >= 1
    eventually(lambda: worker.metric("shoal_lag_records") == worker.metric("shoal_lag_seconds") == 0, 20)


def test_the_references_survive_a_kill_and_a_second_drift_is_told_by_either_replica(deployment):
    events = list(shifting_events(12_000))
    worker = deployment.create(partitions=2).start().ready()
    for first in range(0, 6000, 2000):
        deployment.send(events[first : first + 2000])
        worker.wait_for("shoal_predictions_total", first + 2000)
    eventually(lambda: all(holds_references(deployment, partition) for partition in (0, 1)))
    worker.kill()

    workers = [deployment.start().ready() for _ in range(2)]
    eventually(lambda: sorted(map(sorted, map(partitions_of, workers))) == [["0"], ["1"]])
    deployment.send(events[6000:], partition=0)
    assert [alert["features"] for alert in deployment.records("alerts", 1)] == [[ODD_NAME]]
    deployment.send(({"id": event["id"], "features": {"x0": 0}} for event in events[:6000]), partition=1)
    assert "always missing" in deployment.records("alerts", 2)[1]["message"]


def holds_references(deployment, partition):
    return any(
        each.partition() == partition and b"x0" in each.value().partition(b"references")[2]
        for each in deployment.read("state")
    )


def test_every_replica_logs_the_commands_and_shows_a_fault(deployment, tmp_path):
    deployment.create(partitions=2)
    workers = [deployment.start("snapshots.interval=1s", "decision.positive=Yes").ready() for _ in range(2)]
    deployment.send({"id": number, "features": {"x": number}, "label": "yes"} for number in range(50))
    assert deployment.records("alerts", 1)[0]["kind"] == "unknown_class"
    eventually(
        lambda: any(each.metric("shoal_fault_timestamp_seconds", kind="unknown_class") for each in workers)
    )
    snapshot = eventually(lambda: [line for each in workers for line in each.logs("wrote a snapshot")])[0]

    deployment.command("model", "export", file := tmp_path / "model.shoal")
    commands = {
        ("pause",): "learning is paused",
        ("rollback", snapshot["offset"]): "the model was rolled back",
        ("import", file): "a model was imported",
        ("resume",): "learning has resumed",
    }
    for command in commands:
        deployment.command("model", *command)
    for worker in workers:
        eventually(partial(worker.metric, "shoal_model_command_timestamp_seconds", command="resume"))
        assert [line["event"] for line in worker.logs() if line["event"] in commands.values()] == [
            *commands.values()
        ]
