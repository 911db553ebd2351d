"""What exactly-once delivery rests on: a model is a function of its lessons, and of nothing else."""

import copy
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shoal.learners.batch import LEARN, LEARN_LATE, PREDICT, VIEW_BYTES
from shoal.learners.classifier.classifier import Classifier
from shoal.learners.settings import ModelSettings
from shoal.records.features import table_of
from tests.model.helpers import frozen, numeric_table, predict, ring, rows_of, run

# Small enough for every limit to be met.
TIGHT = {"max_clusters": 70, "max_features": 20, "max_classes": 18, "max_categories": 40}
PRESETS = [
    ModelSettings(**TIGHT),
    ModelSettings("paper", **TIGHT),
    ModelSettings("paper", relevance="global"),
]
SIZE = 300

seeded = settings(max_examples=12, derandomize=True, deadline=None, database=None)


def messy_stream(seed):
    """Rows, labels, actions, weights and views, with names and classes that keep arriving."""
    random = np.random.default_rng(seed)
    odd = [None, "", "3.5", "high", True, 1e308, -1e308, 1e-300, 0]

    def cell(column):
        if random.random() < 0.1:
            return odd[random.integers(len(odd))]
        return f"t{random.integers(30)}" if column % 4 == 0 else random.normal(column, 1 + column)

    rows = [
        {f"f{c}": cell(c) for c in random.permutation(2 + i // 12) if random.random() < 0.8}
        for i in range(SIZE)
    ]
    labels = [int(random.integers(2 + i // 14)) for i in range(SIZE)]
    actions = random.choice([PREDICT, LEARN, PREDICT | LEARN, PREDICT | LEARN, LEARN_LATE], SIZE)
    views = np.zeros((SIZE, VIEW_BYTES), np.uint8)
    elsewhere = Classifier()
    run(elsewhere, rows[::-1], labels[::-1])
    predict(elsewhere, rows, views=views)
    return rows, labels, actions, random.choice([1, 1, 7.5], SIZE), views


def said(answers):
    return [
        ({label: p for label, p in zip(answers.classes, row, strict=True) if p}, *rest)
        for row, *rest in zip(
            answers.probabilities.tolist(), answers.clusters, answers.lessons, answers.reasons, strict=True
        )
    ]


@pytest.mark.parametrize("preset", PRESETS, ids=["default", "paper", "eccas"])
@seeded
@given(seed=st.integers(0, 999), cuts=st.lists(st.integers(0, SIZE), min_size=3, max_size=12))
def test_batches_copies_restores_and_other_predictions_change_nothing(preset, seed, cuts):
    rows, labels, actions, weights, views = messy_stream(seed)
    whole, whole_views = Classifier(preset), views.copy()
    expected = said(run(whole, rows, labels, actions, weights=weights, views=whole_views, explain=3))

    model, answers = Classifier(preset), []
    for turn, part in enumerate(slice(*ends) for ends in pairwise([0, *sorted(cuts), SIZE])):
        options = {"weights": weights[part], "views": views[part], "explain": 3}
        answers += said(run(model, rows[part], labels[part], actions[part], **options))
        predict(model, [{"unheard of": "text", "f0": "new", "f1": 1e99}, *rows[-3:]])
        model = model.copy() if turn % 2 else Classifier.from_state(model.to_state())

    assert answers == expected
    assert np.array_equal(views, whole_views)
    assert frozen(model.to_state()) == frozen(whole.to_state())


@pytest.mark.parametrize("preset", PRESETS[:2], ids=["default", "paper"])
@seeded
@given(seed=st.integers(0, 999))
def test_a_replica_that_sees_only_the_lessons_reaches_the_same_model(preset, seed):
    rows, labels, actions, weights, views = messy_stream(seed)
    server, replica = Classifier(preset), Classifier(preset)
    run(server, rows, labels, actions, weights=weights, views=views)

    lessons = np.flatnonzero(actions != PREDICT)
    reordered = [dict(reversed(rows[lesson].items())) for lesson in lessons]
    options = {"weights": weights[lessons], "views": views[lessons]}
    run(replica, reordered, np.array(labels)[lessons], actions[lessons] & ~PREDICT, **options)

    assert frozen(replica.to_state()) == frozen(server.to_state())


@pytest.mark.parametrize("preset", PRESETS[:2], ids=["default", "paper"])
def test_an_answer_does_not_depend_on_its_own_label(preset):
    rows, labels, *_ = messy_stream(1)
    model = Classifier(preset)
    for row, label in zip(rows, labels, strict=True):
        assert said(predict(model, [row], explain=2)) == said(run(model, [row], [label], explain=2))


@pytest.mark.parametrize("duplicate", [Classifier.copy, copy.copy, copy.deepcopy])
def test_a_copy_is_independent(duplicate):
    values, labels = ring(400)
    model = Classifier()
    run(model, rows_of(values[:200]), labels[:200])
    before = frozen(model.to_state())
    run(duplicate(model), [row | {"new": "text"} for row in rows_of(values[200:])], labels[200:] + 1)
    assert frozen(model.to_state()) == before


def test_a_view_means_the_same_where_classes_came_in_another_order():
    values, labels = ring(600)
    models = Classifier(), Classifier()
    views = np.zeros((2, 600, VIEW_BYTES), np.uint8)
    for model, order, written in zip(models, ([0, 1], [1, 0]), views, strict=True):
        run(model, [{}, {}], order)
        run(model, numeric_table(values), labels)
        predict(model, numeric_table(values), views=written)

    def mixer_after(views):
        model = models[0].copy()
        run(model, numeric_table(values), labels, LEARN_LATE, views=views)
        return model.to_state()["arrays"]["common.mixer"][0]

    own, foreign, unmoved = mixer_after(views[0]), mixer_after(views[1]), mixer_after(0 * views[0])
    assert np.array_equal(unmoved, models[0].to_state()["arrays"]["common.mixer"][0])
    assert np.abs(own - foreign).sum() < 0.3 * np.abs(own - unmoved).sum()


def test_arbitrary_views_and_weights_leave_a_sound_model():
    values, labels = ring(2000)
    model, random = Classifier(), np.random.default_rng(0)
    run(model, numeric_table(values), labels)
    views = np.zeros((2000, VIEW_BYTES), np.uint8)
    predict(model, numeric_table(values), views=views)
    views = np.where(random.random(views.shape) < 0.3, random.integers(0, 256, views.shape, np.uint8), views)
    weights = random.choice([0, -1, np.nan, np.inf, 1e30, 1e-30, 1], 2000)
    run(model, numeric_table(values), labels, LEARN_LATE, views=views, weights=weights)
    answers = predict(Classifier.from_state(model.to_state()), numeric_table(values))
    assert answers.probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("field", ["starts", "columns", "words"])
def test_a_table_that_points_outside_itself_is_refused(field):
    table = table_of([{"x": 1.0, "y": "a"}])
    getattr(table, field)[-1] = 99
    with pytest.raises(ValueError, match="do not fit"):
        run(Classifier(), table, ["a"])
