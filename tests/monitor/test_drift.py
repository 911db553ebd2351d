"""Streams with a known change, through the real pipeline."""

import math
from itertools import chain

import numpy as np
import pytest

from tests.rig import drifting
from tests.rig.drifting import Watched, records

START = 8000


def kinds_of(drifts):
    return sorted(drift.kind for drift in drifts)


def with_x7(change):
    def stream(chance, progress):
        columns, labels = drifting.plain(chance, progress)
        return columns | {"x7": change(columns["x7"], progress > 0)}, labels

    return stream


@pytest.mark.parametrize("stream", [drifting.plain, drifting.awkward])
def test_a_steady_stream_raises_no_alarm(stream):
    assert Watched().drifts_in(records(stream, 40_000)) == []


def test_a_moved_feature_is_named_once_before_any_label_and_the_drift_clears():
    watched = Watched()
    batches = [
        [{"features": row["features"]} for row in batch] for batch in records(drifting.shifted, 15_000, START)
    ]
    (drift,) = watched.drifts_in(batches[:11])
    assert (drift.kind, list(drift.features)) == ("features", ["x7"])
    assert START < drift.row <= START + 3000
    # Kolmogorov and Smirnov's distance between two normal distributions, one deviation apart.
    assert drift.features["x7"] == pytest.approx(math.erf(0.5 / math.sqrt(2)), abs=0.07)
    assert watched.monitor.features.drifting
    assert watched.drifts_in(batches[11:] + batches[11:]) == []
    assert not watched.monitor.features.drifting


def test_a_shift_that_is_certain_but_small_is_no_drift_in_a_large_window():
    slightly = with_x7(lambda values, after: values + 0.15 * after)
    assert Watched(drift={"window": 10_000}).drifts_in(records(slightly, 50_000, 20_000)) == []


def test_an_ignored_feature_may_move():
    assert Watched(drift={"ignore": "x7*"}).drifts_in(records(drifting.shifted, 12_000, START)) == []


def test_new_shares_of_the_predicted_classes_name_their_cause():
    drifts = Watched().drifts_in(records(drifting.rebalanced, 12_000, START))
    assert kinds_of(drifts) == ["features", "predictions"]
    assert [list(drift.features) for drift in drifts] == [["x0"], ["x0"]]


def test_a_new_rule_shows_in_the_errors_and_in_which_features_matter():
    watched = Watched()
    errors, *others = watched.drifts_in(records(drifting.handed_over, 24_000, START))
    assert errors.kind == "errors"
    assert START < errors.row < START + 200
    assert {drift.kind for drift in others} == {"relevance"}
    changes = others[0].features
    assert max(changes["x0"], changes["x1"]) < 0 < min(changes["x2"], changes["x3"])
    assert not watched.monitor.errors.drifting


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda values, after: np.where(after, None, values), "always missing: x7"),
        (lambda values, after: np.where(after, 0.0, values), "moved: x7"),
        (lambda values, after: np.where(after, 2.0, 1.0), "moved: x7"),
        (lambda values, after: np.where(values + 1.5 * after > 0, "web", "shop"), "moved: x7"),
        (lambda values, after: np.full(len(values), None), None),
        (lambda values, after: np.full(len(values), 1e308), None),
        (lambda values, after: values.astype(str).astype(object) + "-unique", None),
    ],
    ids=["goes missing", "sticks", "steps", "text", "always missing", "always constant", "an id"],
)
def test_missing_constant_and_text_features(change, message):
    watched = Watched()
    drifts = [
        each for each in watched.drifts_in(records(with_x7(change), 6000, 3000)) if each.kind == "features"
    ]
    assert [message in drift.message for drift in drifts] == [True] * bool(message)
    assert all(0 <= effect <= 1 for effect in watched.monitor.features.effects().values())


def test_endless_new_names_leave_room_for_a_steady_feature():
    batches = list(records(drifting.shifted, 7000, 4000))
    for number, batch in enumerate(batches):
        for place, row in enumerate(batch):
            row["features"] = {f"once {number} {place}": 1, **(row["features"] if number else {})}
            del row["label"]
    watched = Watched(drift={"max_features": 16})
    assert [list(drift.features) for drift in watched.drifts_in(batches)] == [["x7"]]
    assert len(watched.monitor.features.effects()) <= 16


@pytest.mark.parametrize(("sensors", "broken"), [(2, 0), (2, 1), (4, 0), (4, 1), (4, 2), (4, 3), (8, 5)])
def test_one_of_several_sensors_that_report_in_turn_goes_missing(sensors, broken):
    def lose(values, after):
        return np.where(after & (np.arange(len(values)) % sensors == broken), None, values)

    batches = records(with_x7(lose), 11_000, 6000, seed=sensors + broken)
    drifts = Watched().drifts_in([{"features": row["features"]} for row in batch] for batch in batches)
    assert [list(drift.features) for drift in drifts] == [["x7"]]


def test_a_feature_that_drifts_and_then_goes_missing_is_told_again():
    batches = list(records(drifting.shifted, 7000, 3000))
    for row in chain.from_iterable(batches[5:]):
        row["features"]["x7"] = None
    moved, missing = Watched().drifts_in(batches)
    assert (list(moved.features), list(missing.features)) == (["x7"], ["x7"])
    assert "always missing: x7" in missing.message
