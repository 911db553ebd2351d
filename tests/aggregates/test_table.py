"""Limits, wrong times and wild values, through the Python API."""

import math
import pickle
import random

import numpy as np
import pandas as pd
import pytest

from shoal import Aggregates, FeatureTypes
from tests.rig.aggregates import DAY, SETTINGS, START, Reference, payment


def test_single_rows_and_frames_give_what_the_reference_does():
    chance, reference, single = random.Random(0), Reference(), Aggregates(**SETTINGS)
    rows = [payment(chance) for _ in range(200)]
    times, labels = START + 100 * np.arange(200), [chance.choice(["ok", "fraud"]) for _ in rows]
    many = Aggregates(**SETTINGS).observe_many(pd.DataFrame(rows), times, labels, times + 250)
    for at, row in enumerate(rows):
        if at >= 3:
            reference.label(rows[at - 3], labels[at - 3])
            single.learn_one(rows[at - 3], labels[at - 3])
        if at == 100:
            single = pickle.loads(pickle.dumps(single, protocol=5))
        expected = pytest.approx(reference.event(row, times[at]), rel=1e-4)
        assert (
            pd.Series(single.observe_one(row, times[at])).filter(like="aggregates").dropna().to_dict()
            == expected
        )
        assert many.iloc[at].filter(like="aggregates").dropna().to_dict() == expected


@pytest.mark.parametrize("error", [365 * DAY, 5 * DAY, -START + 10**8 + 1])
@pytest.mark.parametrize("burst", [1, 10])
def test_wrong_times_wreck_neither_their_key_nor_the_others(error, burst):
    cards, times = pd.DataFrame({"card": [f"c{n % 50}" for n in range(6000)]}), START + 60 * np.arange(6000)
    wrong = times.copy()
    wrong[3000 : 3000 + (burst if abs(error) > 8 * DAY else 1)] += error
    right, found = (Aggregates(["card"]).observe_many(cards, each)[-50:] for each in (times, wrong))
    for window, tolerance in ("1h", 1e-4), ("30d", 0.1):
        name = f"aggregates.card.count.{window}"
        assert found[name].tolist() == pytest.approx(right[name].tolist(), rel=tolerance)


def test_the_table_follows_a_lasting_change_of_time_either_way():
    times = START + 60 * np.arange(3000)
    times[1000:2000] += 365 * DAY
    counts = Aggregates(["card"]).observe_many([{"card": "c"}] * 3000, times)
    for row in counts[999], counts[1999], counts[2999]:
        assert row["aggregates.card.count.1h"] == pytest.approx(59.5, abs=0.1)


@pytest.mark.parametrize("days", [30, 900])
def test_a_run_of_wrong_times_spares_the_other_keys_and_the_clock_comes_back(days):
    rows = [{"card": "wrong" if 1000 <= n < 1200 else n % 20} for n in range(2000)]
    times = START + 60 * np.arange(2000)
    wrong = times + days * DAY * np.array([row["card"] == "wrong" for row in rows])
    right, found = Aggregates(["card"]), Aggregates(["card"])
    for aggregates, stamps in (right, times), (found, wrong):
        for row, time in zip(rows, stamps.tolist(), strict=True):
            aggregates.learn_one(aggregates.observe_one(row, time), "ok")
    last = [each.observe_one({"card": 7}, int(times[-1])) for each in (right, found)]
    for name in ("count.1h", "count.30d", "labels.1h"):
        assert last[1][f"aggregates.card.{name}"] == pytest.approx(
            last[0][f"aggregates.card.{name}"], rel=0.01
        )


def test_a_busy_keys_sums_keep_fading_in_single_precision():
    aggregates, size = Aggregates(["card"], ["3000d"]), 200_000
    times = START * 1000 + 1000 * np.arange(size)
    found = aggregates.observe_many(pd.DataFrame({"card": np.ones(size)}), times)
    expected = np.exp((times[:-1] - times[-1]) / (3000 * DAY * 1000)).sum()
    assert found["aggregates.card.count.3000d"].iloc[-1] == pytest.approx(expected, rel=1e-4)


def test_idle_keys_are_evicted_and_the_limit_spares_busy_ones():
    cards = ["busy" if n % 10 == 0 else f"c{n}" for n in range(5001)]
    limited, idling = Aggregates(["card"], max_keys=100), Aggregates(["card"], ["25s"])
    found = limited.observe_many(pd.DataFrame({"card": cards}), START + np.arange(5001))
    idling.observe_many(pd.DataFrame({"card": cards}), START + np.arange(5001))
    assert found["aggregates.card.count.30d"].iloc[-1] == pytest.approx(500, rel=0.01)
    assert len(limited) == 100
    assert 90 <= len(idling) < 250


def test_erasing_forgets_one_key():
    aggregates = Aggregates(["card"])
    aggregates.observe_many([{"card": 7}, {"card": 8}], [START] * 2)
    aggregates.erase(7)
    rows = aggregates.observe_many([{"card": 7}, {"card": 8}], [START] * 2)
    assert [row["aggregates.card.count.1h"] for row in rows] == [0, 1]


def test_types_and_limits_decide_what_is_tracked():
    row = {"card": "c", "zip": 10115, "note": "hi", "skipped": 1} | {f"n{n}": 1e308 for n in range(20)}
    types = FeatureTypes(categories=["zip"], text=["note"])
    aggregates = Aggregates(["card"], ["1d"], of=["zip", "n*"], features=types)
    found = aggregates.observe_many([row] * 3, [START] * 3)[-1]
    gained = {name.removeprefix("aggregates.card."): it for name, it in found.items() if "card." in name}
    assert {name for name in gained if name.startswith(("mean", "new"))} == {
        "new.zip",
        *(f"mean.n{n}.1d" for n in range(16)),
    }
    assert all(map(math.isfinite, gained.values()))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda it: it.observe_one({"card": 1}, None), "not a time"),
        (lambda it: it.observe_many([{"card": 1}], [pd.NaT]), "not a time"),
        (lambda it: it.observe_many([{"Card": 1}], [START]), "no row has the feature 'card'"),
        (lambda it: it.observe_many([{"card": 1}] * 2, [START + 1, START], [0, 1], [START] * 2), "in order"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(Aggregates(["card"]))


def test_an_array_is_refused_since_its_columns_have_no_names():
    with pytest.raises(TypeError, match="need names"):
        Aggregates(["0"]).observe_many(np.ones((2, 2)), [START] * 2)
