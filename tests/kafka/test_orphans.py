"""When the group is made to rebalance for a partition without commits, and how a member leaves it."""

from types import SimpleNamespace

import pytest
from confluent_kafka import KafkaError, KafkaException

from shoal.config import Settings
from shoal.kafka.clients import Clients, closed_in_time
from shoal.kafka.loop.membership import leave
from shoal.kafka.loop.orphans import OrphanWatch
from shoal.kafka.loop.progress import Survey
from shoal.kafka.storage.marks import Mark
from tests.rig.deployment import eventually


def test_a_long_restore_makes_rebalances_rarer_and_does_not_delay_finding_another_partition(monkeypatch):
    rebalances, check = [], 0
    monkeypatch.setattr("time.monotonic", lambda: 1 + 21 * check)
    clients = SimpleNamespace(settings=Settings(), transaction_seconds=10, classic_protocol=True)
    watch = OrphanWatch(clients, "a", SimpleNamespace(submit=lambda *_: rebalances.append(check)), None)
    for check in range(42):
        marks = {("restoring", 0): Mark(), ("orphaned", 0): Mark(committed_at=min(check, 40))}
        watch.update(Survey(marks, asked_at=1 + 21 * check), own=())
    assert rebalances == [1, 3, 7, 15, 30, 41]


def test_a_member_that_was_fenced_leaves_without_an_error(deployment):
    deployment.create()
    clients = Clients(Settings(brokers=deployment.brokers, name=deployment.name))
    with closed_in_time(clients.member("a")) as first, closed_in_time(clients.member("a")) as second:

        def errors():
            return [notice.error().code() for notice in first.consume(timeout=0.05)]

        first.subscribe([deployment.topic("events")])
        eventually(lambda: not errors() and first.assignment())
        second.subscribe([deployment.topic("events")])
        eventually(lambda: KafkaError._FATAL in errors())
        with pytest.raises(KafkaException, match="Fatal"):
            first.unsubscribe()
        leave(first)
