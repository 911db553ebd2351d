"""Saved models are untrusted, and settings may change under a model that has learned."""

import copy
from dataclasses import replace

import numpy as np
import pytest

from shoal.errors import NewerFormatError
from shoal.learners.classifier.classifier import Classifier
from shoal.learners.settings import Decision, ModelSettings
from tests.model.helpers import accuracy, predict, ring, rows_of, run

VALUES, LABELS = ring(200)
ROWS = [row | {"shop": f"s{number % 7}"} for number, row in enumerate(rows_of(VALUES))]


def trained(preset="default"):
    model = Classifier(ModelSettings(preset, max_clusters=64, max_categories=16))
    run(model, ROWS, LABELS)
    return model


def places(state):
    """Every (container, key) of a state."""
    for key, value in state.items() if isinstance(state, dict) else enumerate(state):
        yield state, key
        if isinstance(value, dict | list):
            yield from places(value)


def damaged(value, random):
    if not isinstance(value, np.ndarray) or not value.size or random.random() < 0.2:
        strays = [
            None,
            -1,
            0,
            1,
            17,
            2**61,
            2**70,
            1.5,
            True,
            "x",
            [],
            {},
            [[]],
            np.zeros(3),
            np.zeros((0, 16), "f4"),
        ]
        return strays[random.integers(len(strays))]
    extremes = [0, 1, -1, 2, 7, 63, 64, 1e9, -1e9, 1e-30, 1e150, np.nan, np.inf]
    with np.errstate(all="ignore"):
        noise = random.choice(extremes, 1 if random.random() < 0.5 else value.shape).astype(value.dtype)
    return np.where(random.random(value.shape) < random.choice([0.05, 1]), noise, value)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_damaged_state_is_refused_or_goes_on_working(preset):
    sound, random, refused = trained(preset).to_state(), np.random.default_rng(0), 0
    for _ in range(700):
        state = copy.deepcopy(sound)
        container, key = (found := list(places(state)))[random.integers(len(found))]
        container[key] = damaged(container[key], random)
        try:
            model = Classifier.from_state(state)
        except (ValueError, NewerFormatError):
            refused += 1
            continue
        rows = [row | {"shop": f"new{number}"} for number, row in enumerate(ROWS[:40])]
        assert run(model, rows, LABELS[:40], explain=2).probabilities.sum(axis=1) == pytest.approx(
            1, abs=1e-4
        ), key
        Classifier.from_state(model.to_state()).describe()
    assert 200 < refused < 650


@pytest.mark.parametrize(
    ("array", "field", "value"),
    [
        ("clusters", "label", 2),
        ("clusters", "group", 0),
        ("features", "unit", 0),
        ("features", "mean", np.nan),
    ],
)
def test_a_refusal_names_the_array(array, field, value):
    state = trained().to_state()
    state["arrays"][f"common.{array}.{field}"][0] = value
    with pytest.raises(ValueError, match=f"{array}.{field}"):
        Classifier.from_state(state)


def test_raising_a_limit_keeps_what_was_learned():
    model = trained()
    larger = model.reconfigured(replace(model.settings, max_clusters=200))
    assert np.array_equal(predict(larger, ROWS).probabilities, predict(model, ROWS).probabilities)
    values, labels = ring(3000, seed=1)
    assert accuracy(run(larger, rows_of(values), labels), labels) > 0.9
    assert 64 < larger.sizes()["clusters"] <= 200


@pytest.mark.parametrize(
    "change", [{"preset": "paper"}, {"max_clusters": 16}, {"max_features": 2}, {"max_categories": 99}]
)
def test_a_change_that_would_lose_what_was_learned_is_refused(change):
    model = trained()
    wanted = replace(model.settings, **change)
    with pytest.raises(ValueError, match=next(iter(change))):
        model.reconfigured(wanted)
    assert Classifier(model.settings).reconfigured(wanted).settings == wanted


@pytest.mark.parametrize(
    ("kind", "fields", "message"),
    [
        (ModelSettings, {"preset": "best"}, "default or paper"),
        (ModelSettings, {"max_clusters": 10**6}, "max_clusters"),
        (ModelSettings, {"outlier_sizes": {"a": -1}}, "outlier_sizes"),
        (Decision, {"threshold": 0.2}, "needs a positive class"),
        (Decision, {"positive": "a", "threshold": 2}, "at most 1"),
        (Decision, {"positive": "a", "costs": {"a": 2}}, "not both"),
        (Decision, {"costs": {"a": 0}}, "above 0"),
    ],
)
def test_bad_settings_say_what_is_wrong(kind, fields, message):
    with pytest.raises(ValueError, match=message):
        kind(**fields)
