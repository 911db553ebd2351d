"""When the group is made to rebalance for a partition without commits."""

from types import SimpleNamespace

from shoal.config import Settings
from shoal.kafka.loop.orphans import OrphanWatch
from shoal.kafka.loop.progress import Survey
from shoal.kafka.storage.marks import Mark


def test_a_long_restore_makes_rebalances_rarer_and_does_not_delay_finding_another_partition(monkeypatch):
    rebalances, check = [], 0
    monkeypatch.setattr("time.monotonic", lambda: 1 + 21 * check)
    clients = SimpleNamespace(settings=Settings(), transaction_seconds=10, classic_protocol=True)
    watch = OrphanWatch(clients, "a", SimpleNamespace(submit=lambda *_: rebalances.append(check)), None)
    for check in range(42):
        marks = {("restoring", 0): Mark(), ("orphaned", 0): Mark(committed_at=min(check, 40))}
        watch.update(Survey(marks, asked_at=1 + 21 * check), own=())
    assert rebalances == [1, 3, 7, 15, 30, 41]
