"""What hosted services forbid or lack, on a real broker that is made to do the same."""

import sys
from importlib import import_module

import pytest
from confluent_kafka.admin import ConfigResource, ResourceType

from shoal.config.sources import load_settings
from shoal.errors import ShoalError
from shoal.kafka.clients import Clients
from shoal.kafka.commands.send import send
from shoal.kafka.topics import create_missing
from shoal.records.types import Event
from tests.rig.checking import checked
from tests.rig.deployment import Deployment, eventually
from tests.rig.hosted import hosted_cluster
from tests.rig.manual import ROOT
from tests.rig.streams import labelled_events

SIGNER = ROOT / "tests/rig/signer"
IAM = ["kafka.security.protocol=SASL_PLAINTEXT", "kafka.sasl.mechanism=AWS_MSK_IAM"]
# The process outlives its interpreter until any client that is left has had to renew its token.
LINGERING = """
import ctypes, shoal.cli
libc = ctypes.CDLL(None)
libc.__cxa_atexit(libc.sleep, ctypes.c_void_p(3), None)
shoal.cli.main()
"""


@pytest.fixture(scope="module")
def hosted():
    with hosted_cluster() as addresses:
        yield addresses


@pytest.fixture
def deployment(hosted):
    with Deployment(hosted["PLAINTEXT"]) as deployment:
        yield deployment


@pytest.fixture
def signer(monkeypatch):
    monkeypatch.syspath_prepend(SIGNER)
    module = import_module("aws_msk_iam_sasl_signer")
    assert module.__file__.startswith(str(SIGNER))
    return module.MSKAuthTokenProvider


def test_it_serves_where_segments_are_protected_and_lz4_and_delete_records_are_lacking(hosted, deployment):
    deployment.create().send(labelled_events(200))
    limited = f"brokers={hosted['LIMITED']}"
    assert checked(deployment, limited)["FAIL"] == []
    worker = deployment.start(flags=["--brokers", hosted["LIMITED"]])
    worker.wait_for("shoal_model_lessons", 200, seconds=240)
    assert len(deployment.records("predictions")) == 200
    assert "kafka.compression.type" in worker.text
    found = checked(deployment, limited)
    assert found["FAIL"] == []
    assert ["refuse DeleteRecords" in each for each in found["warn"]] == [True]
    assert checked(deployment)["warn"] == []


def test_send_names_the_compression(hosted, deployment):
    clients = Clients(load_settings(brokers=hosted["LIMITED"], name=deployment.name))
    with pytest.raises(ShoalError, match=r"See to kafka\.compression\.type"):
        send(clients, [[Event(1, {"text": "a" * 1000})]])


def test_segments_are_short_where_the_brokers_allow_it(kafka):
    with Deployment(kafka.address) as free:
        create_missing(Clients(load_settings(brokers=free.brokers, name=free.name)), {"state": 1})
        (found,) = free.admin.describe_configs(
            [ConfigResource(ResourceType.TOPIC, free.topic("state"))]
        ).values()
        assert found.result()["segment.ms"].value == "3600000"


@pytest.mark.parametrize(
    ("name", "refused", "cause"),
    [
        ("brief", {"lessons", "state", "strays"}, "retention.ms must be at most a day"),
        ("few", {"predictions", "forecasts", "state"}, "one partition is the most"),
    ],
)
def test_check_tries_the_very_topics_that_the_worker_would_create(deployment, name, refused, cause):
    deployment.create(partitions=2)
    problems = checked(deployment, f"name={name}", f"topics.events={deployment.topic('events')}")["FAIL"]
    expected = {f"The worker could not create {name}.{role}: {cause}" for role in refused}
    assert {problem.rsplit(". ", 1)[0] for problem in problems} == expected


def test_brokers_without_transactions_are_named(hosted, deployment):
    (problem,) = checked(deployment.create(), f"brokers={hosted['UNTRANSACTED']}")["FAIL"]
    assert "have no transactions" in problem


def test_a_worker_logs_in_with_iam_and_an_idle_client_renews_its_token(hosted, deployment, signer):
    login = [*IAM, "kafka.aws.region=eu-west-1"]
    deployment.create().send(labelled_events(20))
    flags, env = ["--brokers", hosted["TOKENS"]], {"PYTHONPATH": str(SIGNER)}
    worker = deployment.start(
        *login, "log_level=debug", flags=flags, env=env, program=[sys.executable, "-c", LINGERING]
    )
    idle, before = Clients(load_settings(None, login, brokers=hosted["TOKENS"])), signer.signed
    eventually(lambda: signer.signed >= before + 2)
    assert deployment.topic("events") in idle.admin.list_topics(timeout=10).topics
    worker.wait_for("shoal_predictions_total", 20, seconds=240)
    assert worker.stop() == 0
    assert "eyJhbGci" not in worker.text  # How every token begins.


@pytest.mark.usefixtures("signer")
def test_what_the_iam_login_lacks_is_named(deployment, monkeypatch):
    with pytest.raises(ShoalError, match=r"set kafka\.aws\.region"):
        checked(deployment, *IAM)
    with pytest.raises(ShoalError, match="Credentials can not be empty"):
        checked(deployment, *IAM, "kafka.aws.region=no-credentials")
    monkeypatch.setitem(sys.modules, "aws_msk_iam_sasl_signer", None)
    with pytest.raises(ShoalError, match=r"install Shoal as '\.\[aws\]'"):
        checked(deployment, *IAM, "kafka.aws.region=us-east-1")
