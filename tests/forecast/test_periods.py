"""Periods cut from time."""

from datetime import datetime

import pytest

from shoal.records.calendar import Calendar
from tests.rig.panels import Run

MINUTE = 60_000


def at(minute, label, entity="a", **fields):
    return {"entity": entity, "time": round(minute * MINUTE), "features": {"x": 1}, "label": label} | fields


def ticks(*minutes):
    return [at(minute, 0, "clock") for minute in minutes]


def periods(forecasts, entity="a"):
    return [forecast["period"] for forecast in forecasts if forecast["entity"] == entity]


@pytest.mark.parametrize(
    ("length", "zone", "last", "first"),
    [
        ("5m", "UTC", "2026-03-01T10:04:59.999Z", "2026-03-01T10:05:00Z"),
        ("1h", "Asia/Kolkata", "2026-03-01T10:29:59Z", "2026-03-01T10:30:00Z"),
        ("1d", "America/New_York", "2026-03-08T04:59:59Z", "2026-03-08T05:00:00Z"),
        ("1d", "America/New_York", "2026-03-09T03:59:59Z", "2026-03-09T04:00:00Z"),
        ("1w", "UTC", "2026-03-01T23:59:59Z", "2026-03-02T00:00:00Z"),
        ("month", "Asia/Tokyo", "2025-12-31T14:59:59Z", "2025-12-31T15:00:00Z"),
        ("quarter", "UTC", "2026-03-31T23:59:59Z", "2026-04-01T00:00:00Z"),
    ],
)
def test_where_a_period_ends(length, zone, last, first):
    times = [round(datetime.fromisoformat(text).timestamp() * 1000) for text in (last, first)]
    before, after = map(Calendar(length, zone).period_at, times)
    assert after == before + 1


def test_one_forecast_comes_when_the_grace_is_over():
    run = Run(horizon=1, period="5m", grace="1m")
    assert run.send([at(0, 1, id=1), at(2, 1, id=2), *ticks(3, 5.5), at(4, 1, id=3), *ticks(5.9)]) == []
    (forecast,) = [forecast for forecast in run.send(ticks(6)) if forecast["entity"] == "a"]
    assert (forecast["period"], forecast["id"]) == (0, 3)
    assert periods(run.send([at(4.5, 1), *ticks(11, 16)])) == []
    assert run.counts["after_closing"] == 1


@pytest.mark.parametrize(("rule", "expected"), [("last", "2"), ("commonest", "1"), ("highest", "10")])
@pytest.mark.parametrize("late", [False, True])
def test_the_class_of_a_period(rule, expected, late):
    run = Run(horizon=1, period="5m", aggregate=rule)
    events = [at(minute, label, id=minute) for minute, label in [(5, 1), (9, 2), (6, 10), (7, 1)]]
    labels = [{"id": event["id"], "label": event.pop("label")} for event in events] if late else []
    run.send([at(0, 0), at(1, 0), at(2, 0), *events, at(10, 0), *labels], 2)
    assert list(run.scores.summary()["confusion_by_step"][0]) == [expected]


def test_features_are_averaged():
    gathered, plain = [], []
    for period in range(40):
        mean, label = period % 3 + 1, period % 2
        gathered += [
            at(5 * period + step, label, features={"x": x}) for step, x in enumerate([0, None, 2 * mean])
        ]
        plain.append({"entity": "a", "period": period, "features": {"x": mean}, "label": label})
    assert Run(horizon=2, period="5m").send(gathered, last=True) == Run(horizon=2, period="5m").send(plain)


def test_a_label_that_never_comes_delays_its_period_but_does_not_lose_it():
    run = Run(horizon=1, period="1m", late_periods=4)
    run.send([at(0, 1), at(0.1, None, id=1), *[at(0.2, 0, "other", learn_only=True)] * 2, *ticks(1)])
    before = run.model.forecaster.lessons
    run.send(ticks(2, 3, 4))
    assert (before, run.model.forecaster.lessons, len(run.state.periods)) == (1, 5, 1)


def test_an_event_dated_a_year_ahead_closes_nothing():
    events = [at(minute, minute // 5 % 2, entity) for minute in range(60) for entity in "ab"]
    run = Run(horizon=1, period="5m")
    assert run.send([*events[:45], at(525_600, 0), *events[45:]]) == Run(horizon=1, period="5m").send(events)


def test_time_comes_back_after_a_burst_of_wrong_dates():
    run = Run(horizon=1, period="5m")
    run.send(ticks(525_600, 525_600, 525_600))
    assert periods(run.send([at(tenth / 10, 0) for tenth in range(1101)])) == [19, 20, 21]


def test_old_events_sent_again_put_no_zeros_over_the_periods_since():
    events = [at(tenth / 10, 3.0) for tenth in range(4000)]
    run = Run(target="number", horizon=1, period="1m", aggregate="sum")
    run.send([*events[:3900], *events[:2000]])
    forecasts = [it for it in run.send(events[3900:]) if it["period"] >= 200]
    assert periods(forecasts)[-1] == 398
    assert [it["predicted"][0] for it in forecasts] == pytest.approx([30] * len(forecasts), abs=0.5)


def test_the_records_timestamp_stands_in_for_time():
    events = [at(0, 1, time=None, timestamp=minute * MINUTE) for minute in (10, 11, 12, 15)]
    assert periods(Run(horizon=1, period="5m").send(events)) == [2]


def test_a_tombstone_erases_open_periods():
    run = Run(horizon=1, period="5m")
    forecasts = run.send([at(0, 1), at(1, 1, "b"), {"key": "a"}, *ticks(2, 5)])
    assert (periods(forecasts), periods(forecasts, "b")) == ([], [0])


def test_an_entity_whose_events_have_no_steady_key_is_noticed_without_a_gap_in_its_periods():
    events = [at(minute, 0) for minute in range(20)]
    steady, scattered = (Run(partitions=2, horizon=1, period="5m") for _ in range(2))
    steady.send(events, 1)
    scattered.send([event | {"key": event["time"]} for event in events], 1)
    assert (steady.counts["split_entities"], scattered.counts["split_entities"]) == (0, 2)
