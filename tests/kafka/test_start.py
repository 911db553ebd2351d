"""Starting: what the worker says when it cannot, and what it serves when it can."""

import signal
import socket
import sys

import pytest
from confluent_kafka.admin import NewPartitions

from tests.rig.deployment import Deployment, eventually
from tests.rig.streams import labelled_events
from tests.rig.tools import free_port


def test_unreachable_brokers_are_named():
    address = f"127.0.0.1:{free_port()}"
    with Deployment(address) as nowhere:
        message = nowhere.start().failure()
    assert f"Cannot reach Kafka at {address}" in message
    assert "refused" in message


@pytest.mark.parametrize(
    ("setting", "advice"),
    [("input.events.id=id", "shoal send"), ("input.events.envelope=debezium", "first row")],
)
def test_a_missing_input_topic_is_named(deployment, setting, advice):
    message = deployment.start("topics.wait=100ms", setting).failure()
    assert f"{deployment.topic('events')} does not exist" in message
    assert advice in message


def test_a_missing_labels_topic_is_named_with_its_own_setting(deployment):
    message = deployment.create().start("topics.wait=100ms", "topics.labels=absent").failure()
    assert "absent does not exist" in message
    assert "topics.labels" in message


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("labels.wiat=1d", "did you mean labels.wait"), ("kafka.sasl.pasword=hunter2", "sasl.pasword")],
)
def test_a_misspelt_setting_is_named(deployment, setting, cause):
    worker = deployment.start(setting)
    assert cause in worker.failure()
    assert "hunter2" not in worker.text


def test_the_endpoints_report_the_work_and_listen_on_loopback_only(deployment):
    events = list(labelled_events(2000))
    worker = deployment.start("topics.wait=5m")
    worker.wait_for("process_start_time_seconds", 1, seconds=240)
    assert (worker.get("/healthz")[0], worker.get("/readyz")[0], worker.get("/other")[0]) == (200, 503, 404)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.2", worker.port))

    deployment.create().send(events)
    worker.ready().wait_for("shoal_model_lessons", 2000)
    predictions = deployment.records("predictions")
    right = [p["predicted"] == event["label"] for p, event in zip(predictions, events, strict=True)]
    assert worker.metric("shoal_predictions_total") == 2000
    assert (worker.metric("shoal_scored_total"), worker.metric("shoal_unanswered_total")) == (1999, 1)
    assert worker.metric("shoal_correct_total") == sum(right)
    assert worker.metric("shoal_model_size", part="classes") == 3
    assert [sample.value for sample in worker.samples() if sample.name == "shoal_lag_records"] == [0]
    assert worker.stop() == 0
    assert worker.logs()[-1]["event"] == "stopped"


def test_a_crash_in_compiled_code_leaves_the_stacks_in_the_log(deployment):
    worker = deployment.start()
    eventually(lambda: worker.logs("waiting for the input topic"))
    worker.process.send_signal(signal.SIGSEGV)
    assert worker.process.wait(30) == -signal.SIGSEGV
    assert "Segmentation fault" in worker.text
    assert "in run_worker" in worker.text


def test_only_a_first_start_gives_up_on_brokers_that_are_away(deployment, tmp_path):
    script = tmp_path / "unlucky.py"
    script.write_text("""
from itertools import count
from confluent_kafka import KafkaError, KafkaException
from shoal.cli import main
from shoal.kafka import topics

def prepare(clients, stopping, prepare=topics.prepare, tries=count()):
    if next(tries) == 1:
        raise clients.unreachable(KafkaException(KafkaError(KafkaError._TRANSPORT)))
    return prepare(clients, stopping)

topics.prepare = prepare
main()
""")
    worker, events = (
        deployment.create().start(program=[sys.executable, script]).ready(),
        deployment.topic("events"),
    )
    deployment.admin.create_partitions([NewPartitions(events, 2)])[events].result()
    eventually(lambda: any(entry["partition"] == 1 for entry in worker.logs("serving a partition")))
    assert any("Cannot reach Kafka" in entry["error"] for entry in worker.logs("waiting for the brokers"))
