"""After a producer's slip, the model soon learns as well as it would have without it."""

from itertools import pairwise

import numpy as np
import pytest

import shoal
from shoal.learners.classifier.classifier import Classifier
from shoal.learners.settings import ModelSettings
from tests.model.helpers import accuracy, frozen, ring, rows_of, run
from tests.rig.offline import Offline

VALUES, LABELS = ring(6000)
ROWS = rows_of(VALUES)


def test_a_numeric_feature_that_turns_to_text_is_learned_again_within_a_thousand_lessons():
    levels, model = np.random.default_rng(0).integers(4, size=6000), Classifier()
    run(
        model,
        [{"level": level + 0.5, "noise": row["x2"]} for level, row in zip(levels, ROWS, strict=True)],
        levels,
    )
    words = [{"level": "wxyz"[level], "noise": row["x2"]} for level, row in zip(levels, ROWS, strict=True)]
    assert accuracy(run(model, words[:1000], levels[:1000]), levels[:1000], last=300) > 0.99
    assert model.feature_kinds()["level"] == "category"


@pytest.mark.parametrize("at", [0, 1, 3000])
@pytest.mark.parametrize("records", [1, 20])
def test_a_flood_of_foreign_features_is_over_within_a_thousand_lessons(at, records):
    foreign = [{f"foreign{number}": 1.0 + number * turn for number in range(1100)} for turn in range(records)]
    model, stop = Classifier(), at + 1500
    run(model, ROWS[:at] + foreign, [*LABELS[:at], *[0] * records])
    clean = accuracy(run(Classifier(), ROWS[:stop], LABELS[:stop]), LABELS[:stop], last=500)
    assert accuracy(run(model, ROWS[at:stop], LABELS[at:stop]), LABELS[at:stop], last=500) > clean - 0.02
    assert model.to_state()["names"]["features"] == ["x0", "x1", "x2"]


def with_a_late_class(rows, labels):
    return ["late" if row["x2"] > 1.1 else int(label) for row, label in zip(rows, labels, strict=True)]


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("at", [0, 1000])
def test_ids_that_landed_in_the_label_make_room_for_a_real_class(preset, at):
    model, later = Classifier(ModelSettings(preset)), with_a_late_class(ROWS[2000:], LABELS[2000:])
    run(model, ROWS[: at + 300], [*map(int, LABELS[:at]), *(f"id{number}" for number in range(300))])
    answers = run(model, ROWS[2000:], later)
    clean = accuracy(run(Classifier(ModelSettings(preset)), ROWS[2000:], later), later, last=1000)
    assert accuracy(answers, later, last=1000) > clean - 0.04
    assert {0, 1, "late"} <= set(model.classes)
    assert answers.refused["old_classes"] == 256 - len(
        set(model.classes) - {"late"} - ({0, 1} if at == 0 else set())
    )
    assert answers.probabilities.sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_endless_ids_in_the_label_push_out_no_real_class():
    model = Classifier(ModelSettings(max_classes=8))
    run(model, ROWS[:20], LABELS[:20])
    run(model, ROWS, [f"id{number}" for number in range(6000)])
    assert {0, 1} <= set(model.classes)


def test_a_model_full_of_stale_classes_makes_room_though_it_learns_nothing_else():
    model = Classifier(ModelSettings(max_classes=2))
    run(model, ROWS[:2], ["id0", "id1"])
    run(model, ROWS[:1000], LABELS[:1000])
    assert set(model.classes) == {0, 1}


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_forgetting_is_the_same_in_any_batches_and_after_any_restore(preset):
    rows = [
        row | {f"f{n}": 1.0 for n in range(70 * (number == 500))} for number, row in enumerate(ROWS[:2000])
    ]
    labels = [f"id{number}" if number % 90 == 0 else int(LABELS[number]) for number in range(2000)]
    whole, cut = (Classifier(ModelSettings(preset, max_classes=5)) for _ in range(2))

    def said(answers):
        return [
            {c: p for c, p in zip(answers.classes, row, strict=True) if p}
            for row in answers.probabilities.tolist()
        ]

    answers, pieces = run(whole, rows, labels), []
    for start, stop in pairwise([*range(0, 2000, 77), 2000]):
        pieces += said(run(cut, rows[start:stop], labels[start:stop]))
        cut = Classifier.from_state(cut.to_state())
    assert answers.refused["old_classes"] > 3
    assert pieces == said(answers)
    assert frozen(cut.to_state()) == frozen(whole.to_state())


def test_refused_lessons_are_not_counted_as_learned():
    worker = Offline(model={"max_classes": 2})
    worker.serve([{"id": number, "features": {"x": 1}, "label": number % 3} for number in range(30)])
    assert (worker.counts["learned"], worker.counts["refused"], worker.model.predictor.lessons) == (
        20,
        10,
        20,
    )


@pytest.mark.parametrize("kind", [shoal.Classifier, shoal.Regressor])
def test_a_model_opens_after_a_flood_of_categories_has_left_it(kind, tmp_path):
    model, labels = kind(), LABELS.tolist()
    model.learn_many(ROWS[:10], labels[:10])
    model.learn_one(ROWS[10] | {f"z{n}": "word" for n in range(64)}, labels[10])
    model.learn_many(ROWS[11:600], labels[11:600])
    assert model.feature_kinds.keys() == ROWS[0].keys()
    model.save(tmp_path / "model")
    assert list(kind.load(tmp_path / "model").predict_many(ROWS[600:700])) == list(
        model.predict_many(ROWS[600:700])
    )


def test_a_feature_does_not_inherit_the_categories_of_one_that_left_its_place():
    random, model = np.random.default_rng(1), shoal.Classifier(ModelSettings(max_features=2))
    rows, labels = [{"x": x} for x in random.random(360)], (random.random(360) < 0.5).tolist()
    for row, label in zip(rows[:150], labels, strict=False):
        row["old"] = "yes" if label else "no"
    model.learn_many([*rows, {"x": 0.5, "new": "other"}], [*labels, True])
    yes, no, unseen = (model.predict_proba_one({"x": 0.5, "new": word}) for word in ("yes", "no", "unseen"))
    assert "new" in model.feature_kinds
    assert yes == no == unseen
