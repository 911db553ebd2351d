"""Weekends, nights, holidays and daylight saving; and what is known in advance."""

import random
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from shoal.learners.forecaster.forecaster import Forecaster
from shoal.learners.forecaster.records import TIME_OF_DAY, WEEKDAY
from shoal.records.events import RefusedError, decode_event
from tests.rig.panels import Run, record

MONDAY = date(2024, 1, 1)


def day(offset):
    return MONDAY + timedelta(offset)


def daily(offsets, entity="a"):
    return [record((day(at) - date(1970, 1, 1)).days, day(at).weekday(), entity) for at in offsets]


def weekdays(weeks, but=()):
    return [at for at in range(7 * weeks) if at % 7 < 5 and at not in but]


def days_of(forecast):
    return [(date.fromisoformat(start[:10]) - MONDAY).days for start in forecast["starts"]]


@pytest.fixture
def given(monkeypatch):
    """The records that the forecaster of classes is given."""
    batches, run = [], Forecaster.run
    monkeypatch.setattr(Forecaster, "run", lambda self, *a, **k: batches.append(a[0]) or run(self, *a, **k))
    return batches


@pytest.mark.parametrize("target", ["class", "number"])
def test_weekday_data_is_forecast_for_weekdays_and_all_of_it_is_scored(target):
    run = Run(target=target, horizon=5, period="1d")
    forecasts = run.send(daily(weekdays(40)))
    assert days_of(forecasts[-3]) == [276, 277, 280, 281, 282]
    assert forecasts[-3]["predicted"] == pytest.approx([3, 4, 0, 1, 2], abs=0.3)
    assert run.scores.forecasts == 200 - 5


def test_each_entity_has_its_own_week():
    always, never_monday = daily(range(28), "always"), daily([at for at in range(28) if at % 7], "museum")
    forecasts = Run(horizon=2, period="1d").send(sorted(always + never_monday, key=lambda it: it["period"]))
    assert [days_of(forecast) for forecast in forecasts[-2:]] == [[28, 29], [29, 30]]


def test_holidays_are_gaps_and_one_open_sunday_changes_no_week():
    run = Run(horizon=1, period="1d")
    offsets = sorted([*weekdays(8, but=(21, 28)), 41])
    forecasts = dict(zip(offsets, run.send(daily(offsets)), strict=True))
    assert [days_of(forecasts[friday]) for friday in (18, 25, 32, 46)] == [[21], [28], [35], [49]]
    assert run.counts["skipped"] == 2


def test_new_hours_are_followed_within_weeks():
    offsets = [*range(21), *(at for at in weekdays(7) if at > 20), *range(49, 68)]
    forecasts = dict(zip(offsets, Run(horizon=1, period="1d").send(daily(offsets)), strict=True))
    assert [days_of(forecasts[friday]) for friday in (25, 46, 67)] == [[26], [49], [68]]


def test_an_entity_that_reports_at_random_is_never_taken_to_be_closed():
    chance = random.Random(0)
    offsets = [at for at in range(700) if chance.random() < 0.4]
    forecasts = Run(horizon=3, period="1d").send(daily(offsets))
    assert all(days_of(it)[-1] == at + 3 for at, it in zip(offsets[20:], forecasts[20:], strict=True))


def test_labels_that_come_after_a_weekend_and_a_wrong_date_find_their_days():
    run, events = Run(horizon=1, period="1d"), [it | {"id": it["period"]} for it in daily(weekdays(4))]
    labels = [{"id": event["id"], "label": event.pop("label")} for event in events[8:]]
    run.send([*events[:14], *daily([400]), *events[14:], *labels])
    truths = {truth: sum(row.values()) for truth, row in run.scores.summary()["confusion_by_step"][0].items()}
    assert truths == {"0": 3, "1": 4, "2": 4, "3": 4, "4": 4}


@pytest.mark.parametrize("first", [60, 81, 110])
@pytest.mark.parametrize("count", [1, 2, 100])
def test_old_weekdays_that_are_sent_again_find_their_numbers(first, count):
    events = daily(weekdays(22))
    events[99]["ahead"] = [{"price": price} for price in range(10)]
    again = [
        event | {"ahead": None} for event in events[:100] if event["period"] >= daily([first])[0]["period"]
    ]
    run, clean = (Run(target="number", horizon=5, period="1d") for _ in range(2))
    run.send(events[:100] + again[:count])
    clean.send(events[:100])
    assert run.send(events[100:]) == clean.send(events[100:])


def test_a_shop_keeps_its_local_hours_through_daylight_saving(given):
    zone, run = ZoneInfo("America/New_York"), Run(horizon=10, period="1h", timezone="America/New_York")
    moments = [datetime(2024, 3, on, hour, tzinfo=zone) for on in range(1, 16) for hour in range(9, 17)]
    events = [{"entity": "a", "time": round(at.timestamp() * 1000), "label": at.hour} for at in moments]
    forecasts = run.send(events, last=True)
    for place, forecast in enumerate(forecasts[8:-10], 8):
        assert forecast["starts"] == [at.isoformat() for at in moments[place + 1 : place + 11]]
    assert run.scores.forecasts == len(events) - 10
    names, words = given[-1].ahead.names[-11], given[-1].ahead.words[-11]
    assert words[names == TIME_OF_DAY].tolist() == [4 * at.hour for at in moments[-11:]]
    assert words[names == WEEKDAY].tolist() == [at.weekday() for at in moments[-11:]]


@pytest.mark.parametrize(
    ("length", "zone", "time", "starts"),
    [
        (
            "month",
            "Asia/Tokyo",
            "2025-11-30T15:00Z",
            ["2026-01-01T00:00:00+09:00", "2026-02-01T00:00:00+09:00"],
        ),
        ("1w", "UTC", "2026-03-01T12:00Z", ["2026-03-02T00:00:00+00:00", "2026-03-09T00:00:00+00:00"]),
        (
            "1d",
            "Europe/Lisbon",
            "2026-03-28T12:00Z",
            ["2026-03-29T00:00:00+00:00", "2026-03-30T00:00:00+01:00"],
        ),
        (
            "1h",
            "Europe/Lisbon",
            "2026-10-24T23:30Z",
            ["2026-10-25T01:00:00+01:00", "2026-10-25T01:00:00+00:00"],
        ),
    ],
)
def test_a_forecast_says_when_each_step_begins(length, zone, time, starts):
    event = {"entity": "a", "time": round(datetime.fromisoformat(time).timestamp() * 1000), "label": 1}
    (forecast,) = Run(horizon=2, period=length, timezone=zone).send([event], last=True)
    assert forecast["starts"] == starts


def test_what_is_said_ahead_is_remembered_until_its_period_and_may_be_revised(given):
    run = Run(horizon=2)
    run.send([record(0, "a", ahead=[{"price": 1}, {"price": 2}, {"price": 9, "period": 4}])])
    run.restart()
    run.send([record(1, "a", ahead=[{"price": 5}]), record(2, "a"), record(2, "a", "other")])
    prices = np.concatenate([np.nan_to_num(records.ahead.numbers[:, :, 0]) for records in given])
    assert prices.tolist() == [[0, 1, 2], [1, 5, 0], [5, 0, 9], [0, 0, 0]]


@pytest.mark.parametrize("settings", [{}, {"period": "1d"}])
def test_a_wrong_date_loses_nothing_that_was_said_ahead(given, settings):
    run = Run(horizon=2, **settings)
    run.send([record(0, "a", ahead=[{"price": 1}, {"price": 2}, {"price": 3}]), record(365, "a")])
    run.restart()
    run.send([record(1, "a")])
    assert np.nan_to_num(given[-1].ahead.numbers[-1]).sum(axis=1).tolist() == [1, 2, 3]


def test_what_is_said_beyond_the_horizon_waits_for_its_working_day(given):
    events = daily(weekdays(6))
    events[-8]["ahead"] = [{"price": price} for price in range(1, 9)]
    Run(horizon=1, period="1d").send(events)
    assert np.nansum(given[-1].ahead.numbers[-8:, 1], axis=1).tolist() == [1, 2, 3, 4, 5, 6, 7, 8]


def test_all_events_of_a_period_add_to_what_is_known_ahead(given):
    hour = 3_600_000
    said = [[{"price": 1}, {"price": 2}], [{"price": 5}], [{"time": 3 * hour, "price": 7}], [{}, {"tax": 10}]]
    events = [{"entity": "a", "time": 1 + at, "label": 1, "ahead": ahead} for at, ahead in enumerate(said)]
    Run(horizon=3, period="1h").send(events, last=True)
    assert np.nansum(given[-1].ahead.numbers[-1], axis=1).tolist() == [0, 5, 2 + 10, 7]


@pytest.mark.parametrize("ahead", ['[{"time": "soon"}]', '[{"period": 1.5}]', '{"price": 1}', "[1]"])
def test_an_unfit_ahead_is_refused_by_name(ahead):
    with pytest.raises(RefusedError, match="ahead"):
        decode_event(b'{"features": {}, "ahead": %s}' % ahead.encode())
