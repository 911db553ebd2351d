"""Alerts of the errors: none held back, none for a burst or a warm-up, and the right features named."""

from collections import Counter
from itertools import chain

import numpy as np
import pytest

from shoal.pipeline.alerts import Alerts
from tests.rig import drifting
from tests.rig.offline import Offline
from tests.rig.streams import with_late_labels

SEEDS = range(4)


def alerts_of(columns, labels, delay=0, batch=500):
    """Those of the errors, all within a minute. An alert's `time` is the number of labels so far."""
    rows = zip(*(column.tolist() for column in columns.values()), strict=True)
    events = [
        {"id": number, "features": dict(zip(columns, row, strict=True)), "label": label}
        for number, (row, label) in enumerate(zip(rows, labels.tolist(), strict=True))
    ]
    records, worker = list(with_late_labels(events, delay)) if delay else events, Offline()
    alerts = Alerts(worker.settings, "a")
    for first in range(0, len(records), batch):
        outcome = worker.serve(records[first : first + batch])
        alerts.observe([outcome], worker.model, worker.counts["learned"])
    return [alert for alert in alerts.unwritten if alert.kind in ("errors", "sharp_fall")]


def kinds_between(alerts, start, stop):
    return {alert.kind for alert in alerts if start < alert.time <= stop}


def plain(seed, size):
    chance = np.random.default_rng(seed)
    return chance, np.arange(size), *drifting.plain(chance, np.zeros(size))


def rare(seed, size):
    """0.7% are positive, and no feature tells which."""
    chance, rows, columns, _ = plain(seed, size)
    return chance, rows, columns, chance.random(size) < 0.007


@pytest.mark.parametrize("delay", [0, 1000])
@pytest.mark.parametrize("seed", SEEDS)
def test_swapped_labels_are_told_during_an_earlier_drift_and_so_is_their_return(seed, delay):
    chance, rows, columns, labels = plain(seed, 13_000)
    noise, swap = (rows >= 4000) & (chance.random(len(rows)) < 0.12), (rows >= 6000) & (rows < 9700)
    alerts = alerts_of(columns, labels ^ noise ^ swap, delay)
    assert kinds_between(alerts, 0, 6000) == kinds_between(alerts, 4000, 6000) == {"errors"}
    for moment in (6000, 9700):
        assert kinds_between(alerts, moment, moment + 1000) == {"errors", "sharp_fall"}
    assert len(alerts) <= 6


@pytest.mark.parametrize("seed", SEEDS)
def test_a_burst_of_a_rare_class_is_no_drift(seed):
    chance, rows, columns, labels = rare(seed, 16_000)
    for start, length in zip(range(2000, 16_000, 3000), (10, 20, 40, 80, 160), strict=True):
        labels |= (rows >= start) & (rows < start + length) & (chance.random(len(rows)) < 0.7)
    assert alerts_of(columns, labels) == []


@pytest.mark.parametrize("share", [0.06, 0.3, 0.99])
@pytest.mark.parametrize("seed", SEEDS)
def test_a_rare_class_that_stays_common_is_one(seed, share):
    chance, rows, columns, labels = rare(seed, 6000)
    alerts = alerts_of(columns, np.where(rows < 4000, labels, chance.random(len(rows)) < share))
    assert "errors" in kinds_between(alerts, 4000, 5500)
    assert not kinds_between(alerts, 0, 4000)


@pytest.mark.parametrize("delay", [0, 300])
@pytest.mark.parametrize("run", [20, 60, 150, 400])
def test_first_lessons_of_one_class_are_no_better_past(run, delay):
    _, rows, columns, labels = plain(run, 3000)
    assert alerts_of(columns, labels & (rows >= run), delay) == []


def seasonal(seed, size, per_day):
    """The temperature follows the season, and says nothing of the label."""
    chance, rows, columns, labels = plain(seed, size)
    days = rows // per_day
    weather = 10 * np.sin(np.arange(days[-1] + 1) / 58 + seed) + chance.normal(size=days[-1] + 1) / 3
    return chance, days, columns | {"temperature": weather[days].round(1)}, labels


@pytest.mark.parametrize("per_day", [60, 300])
@pytest.mark.parametrize("seed", SEEDS)
def test_errors_on_holidays_are_blamed_on_the_holiday_and_not_on_the_season(seed, per_day):
    chance, days, columns, labels = seasonal(seed, 12_000, per_day)
    holiday = np.isin(days, np.array([3000, 6000, 9000]) // per_day)
    labels = np.where(holiday, chance.random(len(days)) < 0.5, labels)
    alerts = [alert for alert in alerts_of(columns | {"holiday": holiday}, labels) if alert.kind == "errors"]
    assert alerts
    assert all(alert.features == ["holiday"] and "holiday" in alert.message for alert in alerts)


@pytest.mark.parametrize("seed", SEEDS)
def test_swapped_labels_are_blamed_on_no_feature(seed):
    _, days, columns, labels = seasonal(seed, 7000, 24)
    assert [alert.features for alert in alerts_of(columns, labels ^ (days > 250))] == [[], []]


@pytest.mark.parametrize("delay", [0, 500])
def test_errors_of_one_shop_or_of_a_lost_feature_name_it(delay):
    named = Counter()
    for seed in range(6):
        chance, days, columns, labels = seasonal(seed, 11_000, 100)
        shop = chance.choice(list("abcdef"), len(days))
        labels ^= (shop == "c") & (days >= 40) & (days < 45)
        columns |= {"shop": shop, "x0": np.where(days >= 90, None, columns["x0"])}
        for alert in alerts_of(columns, labels, delay):
            named.update((name, "x0" if alert.time >= 9000 else "shop") for name in alert.features)
    # An early alarm may rest on too few answers to name any.
    assert set(named) == {("shop", "shop"), ("x0", "x0")}
    assert min(named.values()) >= 5


@pytest.mark.parametrize("batch", [37, 4000])
def test_the_batches_change_no_alert(batch):
    events = list(chain.from_iterable(drifting.records(drifting.handed_over, 5000, 3000)))
    columns = {
        name: np.array([event["features"][name] for event in events]) for name in events[0]["features"]
    }
    labels = np.array([event["label"] for event in events])
    told, expected = (
        [alert.message for alert in alerts_of(columns, labels, 0, size)] for size in (batch, 500)
    )
    assert told == expected != []
