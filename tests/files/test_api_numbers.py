"""`shoal.Regressor` as users drive it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import checks, datasets, evaluate, metrics

from shoal import Classifier, ModelSettings, Regressor, ShoalError
from shoal.learners.batch import LEARN_LATE, VIEW_BYTES, Steps
from shoal.records.features import table_of
from shoal.replica.model import Model

_RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame({"km": _RANDOM.uniform(0, 10, 1500), "idle": _RANDOM.normal(size=1500)})
FRAME["day"] = _RANDOM.choice(["Mon", "Tue", "Sun"], 1500)
MINUTES = 20 + 3 * FRAME.km - 8 * (FRAME.day == "Sun") + _RANDOM.normal(size=1500)


def trained(**options):
    model = Regressor(**options)
    model.learn_many(FRAME, MINUTES)
    return model


def stored(model, tmp_path):
    model.save(tmp_path / "model")
    return Model.unpack((tmp_path / "model").read_bytes())[0].predictor


def test_rivers_checks_and_evaluation():
    for check in checks.yield_checks(Regressor()):
        check(Regressor())
    assert evaluate.progressive_val_score(datasets.TrumpApproval(), Regressor(), metrics.MAE()).get() < 0.3


def test_before_the_first_lesson_there_is_no_answer():
    model = Regressor()
    assert (model.predict_one({"km": 1}), model.estimate_one({"km": 1})) == (0, None)
    assert (model.explain_one({"km": 1}), model.effects_one({"km": 1})) == ({}, [])
    assert model.predict_many(FRAME[:3]).isna().all()
    model.learn_one({"km": 1}, -4)
    assert model.estimate_one({"km": 2}) == (-4, -4, {0.1: -4, 0.5: -4, 0.9: -4})


@pytest.mark.parametrize("columns", [["km", "idle"], ["km", "day"]])
def test_late_labels_row_by_row_give_the_answers_of_a_batch(columns):
    model, rows, singly = Regressor(quantiles=[0.25]), FRAME[columns][:400].to_dict("records"), []
    for at, row in enumerate(rows):
        estimate = model.estimate_one(row, id=at)
        singly.append(
            [estimate.predicted, estimate.mean, estimate.quantiles[0.25]] if estimate else [np.nan] * 3
        )
        if at >= 7:
            model.learn_one(rows[at - 7], MINUTES[at - 7], id=at - 7)
    at_once = Regressor(quantiles=[0.25]).estimate_then_learn_many(rows, MINUTES[:400], delay=7)
    np.testing.assert_array_equal(singly, at_once)


def test_answers_come_in_the_form_of_the_rows():
    model, frame = trained(), FRAME[5:8]
    given = model.estimate_many(frame)
    assert (list(given), list(given.index)) == (["predicted", "mean", "0.1", "0.5", "0.9"], [5, 6, 7])
    assert given.predicted.tolist() == pytest.approx(MINUTES[5:8].tolist(), abs=3.5)
    assert model.predict_many(pl.DataFrame(frame.to_dict("list"))).to_list() == given.predicted.tolist()
    assert model.predict_many(frame.to_dict("records")).tolist() == given.predicted.tolist()


def test_a_weight_counts_as_that_many_lessons():
    labels = np.random.default_rng(1).normal(np.random.default_rng(2).integers(2, size=4000) * 10)
    given = Regressor().estimate_then_learn_many([{}] * 4000, labels, weights=np.where(labels > 5, 4, 1))
    assert given[2000:, 1].mean() == pytest.approx(8, abs=0.5)


def test_weights_below_one_keep_the_same_rows_however_they_are_given():
    rows, labels, weights = FRAME[:200].to_dict("records"), MINUTES[:200].tolist(), [1] * 100 + [1, 0.5] * 50
    whole, cut = Regressor(), Regressor()
    whole.learn_many(rows, labels, weights)
    cut.learn_many(rows[:100], labels[:100])
    for row, label, weight in zip(rows[100:], labels[100:], weights[100:], strict=True):
        cut.learn_one(row, label, weight=weight)
    assert cut.estimate_one(rows[0]) == whole.estimate_one(rows[0])


def test_reasons_name_the_causes_in_the_labels_unit():
    model, row = trained(), {"km": 10, "idle": 2, "day": "Sun"}
    changes = {effect.feature: effect.change for effect in model.effects_one(row)}
    assert changes == pytest.approx({"km": 3 * (10 - 5), "day": -8 * 2 / 3}, abs=3)
    assert list(shares := model.explain_one(row)) == ["km", "day"]
    assert sum(shares.values()) == pytest.approx(1)


def test_clusters_have_the_labels_that_their_centres_call_for(tmp_path):
    clusters = stored(trained(), tmp_path).describe()
    centres = pd.DataFrame([{it.name: it.typical for it in cluster.features} for cluster in clusters])
    labels = [cluster.label for cluster in clusters]
    assert labels == sorted(labels)
    assert abs(20 + 3 * centres.km - 8 * (centres.day == "Sun") - labels).mean() < 1.2


def test_a_view_of_any_bytes_leaves_a_sound_model(tmp_path):
    learner, rows = stored(trained(), tmp_path), np.arange(len(FRAME), dtype=np.int32)
    steps = Steps(
        MINUTES.tolist(), rows, np.full(len(rows), LEARN_LATE, np.uint8), rows, np.ones(len(rows), "f4")
    )
    views = _RANDOM.integers(256, size=(len(rows), VIEW_BYTES), dtype=np.uint8)
    learner.learn((table_of(FRAME.to_dict("records")), steps, views))
    (tmp_path / "model").write_bytes(Model(learner).pack())
    assert abs(Regressor.load(tmp_path / "model").predict_many(FRAME) - MINUTES).mean() < 1.2


def test_mistakes_are_named(tmp_path):
    trained().save(tmp_path / "numbers")
    Classifier().save(tmp_path / "classes")
    with pytest.raises(ShoalError, match=r"shoal\.Regressor"):
        Classifier.load(tmp_path / "numbers")
    with pytest.raises(ShoalError, match=r"shoal\.Classifier"):
        Regressor.load(tmp_path / "classes")
    with pytest.raises(ValueError, match="above 0 and below 1"):
        Regressor(quantiles=[10, 90])
    with pytest.raises(ValueError, match="`paper` learns classes"):
        Regressor(ModelSettings("paper"))
    for label in "late", None, np.inf, [1]:
        with pytest.raises((TypeError, ValueError), match="label"):
            Regressor().learn_one({"km": 1}, label)
