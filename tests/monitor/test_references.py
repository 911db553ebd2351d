"""The drift monitor's references outlive their replica, in the partitions' state."""

import numpy as np
import pytest

from shoal.pipeline.alerts import Alerts
from tests.rig import drifting
from tests.rig.offline import Offline


class Replica:
    """A batch a second, as the worker's transactions take them."""

    def __init__(self, partitions=1, **settings):
        self.worker, self.now = Offline(partitions, **settings), 10**12
        self.alerts = Alerts(self.worker.settings, "a")

    def serve(self, batches, writes=True):
        raised = []
        for batch in batches:
            self.now += 1000
            self.alerts.keep_references(self.worker.pipeline.partitions, self.now)
            self.alerts.observe([self.worker.serve(batch)], self.worker.model, self.now)
            raised += [alert for alert in self.alerts.unwritten if alert not in raised]
            self.alerts.settle(raised * writes)
        return raised

    def killed(self, **settings):
        self.worker.restart()
        self.alerts = Alerts(Offline(**settings).settings, "a")
        return self


def steady(seed=0, size=8000):
    return drifting.records(drifting.plain, size, seed=seed)


def changed(stream, size=3000):
    return drifting.records(stream, size, 0, seed=99)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("stream", "size", "kinds"),
    [
        (drifting.plain, 5000, set()),
        (drifting.shifted, 2000, {"features"}),
        (drifting.rebalanced, 2000, {"features", "predictions"}),
        (drifting.handed_over, 12_000, {"errors", "sharp_fall", "relevance"}),
    ],
)
def test_a_change_while_the_replica_was_down_is_told(stream, size, kinds, seed):
    replica = Replica()
    assert replica.serve(steady(seed)) == []
    assert {alert.kind for alert in replica.killed().serve(changed(stream, size))} == kinds


@pytest.mark.parametrize("written", [True, False])
def test_a_drift_is_told_again_only_if_its_alert_was_lost(written):
    replica = Replica()
    replica.serve(steady())
    assert len(replica.serve(changed(drifting.shifted), writes=written)) == 1
    assert len(replica.killed().serve(changed(drifting.shifted))) == (not written)


def test_a_feature_that_always_moves_is_not_told_at_each_start():
    batches = [[{"features": {"count": 1000 * batch + row}} for row in range(1000)] for batch in range(12)]
    replica = Replica()
    assert len(replica.serve(batches[:6])) == 1
    assert replica.killed().serve(batches[6:]) == []


@pytest.mark.parametrize("heir", range(3))
def test_each_partition_takes_the_references_to_its_next_replica(heir):
    replica = Replica(3)
    replica.serve(steady())
    for number in {0, 1, 2} - {heir}:
        del replica.worker.state_logs[number]
        replica.worker.pipeline.drop_partition(number)
    batches = [[row | {"partition": heir} for row in batch] for batch in changed(drifting.shifted)]
    assert [alert.features for alert in replica.killed().serve(batches)] == [["x7"]]


@pytest.mark.parametrize(
    ("drift", "named"), [({"window": 200}, [["x7"]]), ({"ignore": "x7"}, []), ({"max_features": 2}, [])]
)
def test_the_settings_may_change_meanwhile(drift, named):
    replica = Replica()
    replica.serve(steady())
    assert [alert.features for alert in replica.killed(drift=drift).serve(changed(drifting.shifted))] == named


def test_damaged_references_are_replaced():
    replica = Replica()
    replica.serve(steady())
    key = np.zeros(1, np.int64)
    replica.worker.pipeline.partitions[0].references.put(key, [b"\x00"], key + 1, key)
    replica.worker.serve([])
    assert replica.killed().serve(steady(1)) == []
    assert [alert.features for alert in replica.killed().serve(changed(drifting.shifted))] == [["x7"]]
