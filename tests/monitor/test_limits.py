"""What keeps a busy worker's monitoring cheap, and its alerts few."""

from shoal.pipeline.alerts import Alerts
from tests.rig import drifting
from tests.rig.offline import Offline


def outcomes_of(worker, stream, start):
    return list(map(worker.serve, drifting.records(stream, 2 * start, start)))


def test_a_stream_that_never_rests_gives_a_few_alerts_and_then_one_a_minute():
    worker = Offline()
    alerts, outcomes = Alerts(worker.settings, "a"), outcomes_of(worker, drifting.shifted, 5000)
    for seconds, expected in ((range(0, 40, 2), 5), (range(70, 110, 2), 6)):
        for second in seconds:
            alerts.observe(4 * (outcomes[5:] if second % 4 else outcomes[:5]), worker.model, 1000 * second)
        assert sum(alert.kind == "features" for alert in alerts.unwritten) == expected


def test_at_a_million_events_a_second_a_sample_finds_the_drift():
    worker = Offline()
    alerts, outcomes = Alerts(worker.settings, "a"), outcomes_of(worker, drifting.shifted, 5000)
    for millisecond in range(1500):
        alerts.observe([outcomes[millisecond % 5 + 5 * (millisecond >= 500)]], worker.model, millisecond)
    (alert,) = [alert for alert in alerts.unwritten if alert.kind == "features"]
    assert alert.features == ["x7"]
    # Looking at every event would have found it within 3 milliseconds.
    assert 550 < alert.time < 1000


def test_a_worse_drift_is_written_when_the_others_must_wait():
    worker = Offline()
    alerts, outcomes = Alerts(worker.settings, "a"), outcomes_of(worker, drifting.shifted, 5000)
    for second in range(0, 40, 2):
        alerts.observe(4 * (outcomes[5:] if second % 4 else outcomes[:5]), worker.model, 1000 * second)
    alerts.observe([worker.serve([{"features": {"x0": 0}}] * 5000)], worker.model, 41_000)
    told = [alert.message for alert in alerts.unwritten if alert.kind == "features"]
    assert ["always missing" in message for message in told] == [False] * 5 + [True]
