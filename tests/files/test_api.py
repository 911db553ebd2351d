"""The Python API gives the command line's answers, whatever form the rows have."""

import copy
import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from river import checks, datasets, evaluate, metrics, preprocessing

from shoal import Classifier, Decision, Forecaster, ModelSettings, ShoalError
from tests.rig.panels import panel
from tests.rig.streams import flat, labelled_events

EVENTS = list(labelled_events(400))
X, Y = [event["features"] for event in EVENTS], [event["label"] for event in EVENTS]
PANEL = pd.DataFrame(flat(panel(entities=8, periods=25)))
FORMS = {"mappings": list, "pandas": pd.DataFrame, "polars": pl.DataFrame}


def trained(**settings):
    classifier = Classifier(**settings)
    classifier.learn_many(X, Y)
    return classifier


@pytest.mark.parametrize("delay", [0, 30])
def test_every_form_gives_the_backtests_predictions_and_model(backtest, tmp_path, delay):
    written = backtest(flat(EVENTS), "--delay", delay, "--save", "command.shoal")["predictions"]
    expected, model = (
        [prediction["predicted"] for prediction in written],
        (tmp_path / "command.shoal").read_bytes(),
    )
    for form in FORMS.values():
        classifier = Classifier()
        predicted = classifier.predict_then_learn_many(form(X), Y, delay)
        assert [label if isinstance(label, str) else None for label in predicted] == expected
        classifier.save("python.shoal")
        assert (tmp_path / "python.shoal").read_bytes() == model
    classifier = Classifier()
    for row, x in enumerate(X):
        chances = classifier.predict_proba_one(x, id=row if delay else None)
        assert chances == pytest.approx(written[row]["probabilities"], abs=1e-6)
        assert classifier.predict_one(x) == expected[row]
        if row >= delay:
            classifier.learn_one(X[row - delay], Y[row - delay], id=row - delay)


@pytest.mark.parametrize("delay", [0, 30])
def test_single_rows_of_plain_numbers_give_the_batchs_predictions_and_model(tmp_path, delay):
    """Such rows take a quicker way, and must leave it for an odd value, a new feature or a new class."""
    rows = [{"x": x["x"], "y": x["y"]} | ({"z": n % 2 == 0} if n > 150 else {}) for n, x in enumerate(X)]
    rows[100]["x"], rows[120]["y"], rows[130]["x"] = float("inf"), None, 3
    labels = [1 if n % 50 == 49 else "1" if n % 50 == 48 else label for n, label in enumerate(Y)]
    batch, single, predicted = Classifier(), Classifier(), []
    expected = batch.predict_then_learn_many(rows, labels, delay)
    for n in range(len(rows) + delay):
        predicted += [single.predict_one(rows[n], id=n if delay else None)] if n < len(rows) else []
        if n >= delay:
            single.learn_one(rows[n - delay], labels[n - delay], id=n - delay)
    assert predicted == list(expected)
    assert single.predict_proba_one(rows[-1]) == pytest.approx(
        dict(zip(batch.classes, batch.predict_proba_many(rows[-1:])[0], strict=True))
    )
    batch.save(tmp_path / "batch")
    single.save(tmp_path / "single")
    assert (tmp_path / "single").read_bytes() == (tmp_path / "batch").read_bytes()


def test_answers_have_the_form_of_the_rows():
    classifier, frame = trained(), pd.DataFrame(X[:3], index=[7, 8, 9])
    chances = classifier.predict_proba_many(frame)
    assert chances.loc[8].to_dict() == classifier.predict_proba_one(X[1])
    assert classifier.predict_many(frame).equals(chances.idxmax(axis=1).rename("predicted"))
    assert classifier.predict_proba_many(pl.DataFrame(X[:3])).columns == classifier.classes
    assert len(classifier.predict_many(frame[:0])) == 0
    assert list(Classifier().predict_many(frame)) == [None] * 3
    assert Classifier().predict_proba_many(X).shape == (400, 0)


def test_an_arrays_columns_are_named_by_place():
    array = np.random.default_rng(0).normal(size=(500, 3))
    classifier = Classifier()
    classifier.learn_many(array, (array[:, 1] > 0).astype(float))
    predicted = classifier.predict_many([[0, 2, 0], [0, -2, None]])
    assert (predicted.tolist(), predicted.dtype) == ([1, 0], np.int64)
    assert classifier.predict_one({1: np.float32(2)}) == 1
    assert next(iter(classifier.explain_one({0: 0, 1: 2, 2: 0}))) == "1"


def test_values_are_read_as_in_a_record():
    plain, unusual = Classifier(), Classifier()
    for number in range(20):
        plain.learn_one({"a": number, "b.c": 1.5, "v.0": True, "t": "w", "gap": None}, number % 2)
        row = {"a": np.int8(number), "b": {"c": Decimal("1.5")}, "v": np.ones(1, bool), "t": np.str_("w")}
        unusual.learn_one(row | {"gap": [pd.NA, np.nan, np.inf][number % 3]}, np.float64(number % 2))
    assert plain.predict_proba_one({"a": 3, "t": "w"}) == unusual.predict_proba_one(
        pd.Series({"a": 3, "t": "w"})
    )
    assert list(map(repr, unusual.classes)) == ["0", "1"]


def test_missing_cells_and_labels_in_a_frame():
    frame = pd.DataFrame(
        {
            "n": pd.array([1, None, 3], "Int64"),
            "c": pd.Categorical(["u", None, "v"]),
            "b": pd.array([True, None, False]),
        }
    )
    rows = [{"n": 1, "c": "u", "b": True}, {}, {"n": 3, "c": "v", "b": False}]
    classifier = Classifier()
    classifier.learn_many(frame, pd.Series(["a", None, "b"]))
    assert classifier.lessons == 2
    assert (classifier.predict_proba_many(frame).to_numpy() == classifier.predict_proba_many(rows)).all()


REFUSED = {
    "2.5 is not a class": lambda model: model.learn_many(X[:2], [1, 2.5]),
    "a label is one text": lambda model: model.learn_many(X[:2], [[1, 2], [3]]),
    "no label": lambda model: model.learn_one(X[0], None),
    "'day' holds a date": lambda model: model.learn_one({"day": datetime.date.min}, 1),
    "must be a mapping": lambda model: model.predict_one([1, 2]),
    "y has 1 values for 400 rows": lambda model: model.learn_many(X, [1]),
    "two dimensions": lambda model: model.predict_many(np.zeros(3)),
    "too large": lambda model: model.learn_one({"x": 10**400}, 1),
    "at least 0": lambda model: model.predict_then_learn_many(X, Y, -1),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_bad_input_names_its_cause_and_teaches_nothing(cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        REFUSED[cause](classifier := Classifier())
    assert classifier.lessons == 0


def test_a_class_named_by_a_subclass_of_text_is_saved(tmp_path):
    class Name(str):
        pass

    classifier = Classifier()
    classifier.learn_one({"x": 1}, Name("ok"))
    classifier.save(tmp_path / "model")
    assert Classifier.load(tmp_path / "model").predict_one({"x": 1}) == "ok"


def test_a_saved_or_copied_classifier_goes_on_alike(tmp_path):
    classifier = trained(model=ModelSettings(max_clusters=64))
    classifier.save(path := tmp_path / "model")
    twins = [Classifier.load(path), copy.deepcopy(classifier)]
    expected = list(classifier.predict_then_learn_many(X, Y[::-1]))
    for twin in twins:
        assert list(twin.predict_then_learn_many(X, Y[::-1])) == expected
        assert twin.model.max_clusters == 64
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ShoalError):
        Classifier.load(path)


def test_a_decision_sets_the_threshold():
    classifier = trained(decision=Decision(positive="high", threshold=0.05))
    chances = classifier.predict_proba_many(pd.DataFrame(X))["high"]
    assert ((classifier.predict_many(X) == "high") == (chances >= 0.05)).all()


def test_rivers_estimator_checks():
    for check in checks.yield_checks(Classifier()):
        check(Classifier())


@pytest.mark.parametrize("delay", [None, 10])
def test_rivers_progressive_validation_and_pipelines(delay):
    for model, metric in (
        (Classifier(), metrics.ROCAUC()),
        (preprocessing.MinMaxScaler() | Classifier(), metrics.F1()),
    ):
        assert evaluate.progressive_val_score(datasets.Phishing(), model, metric, delay=delay).get() > 0.87


def frame_arguments(frame):
    return {"X": frame[["load", "site"]], "y": frame.label, "entity": frame.entity, "period": frame.period}


def row_arguments(row):
    return {
        "x": {"load": row.load, "site": row.site},
        "y": row.label,
        "entity": row.entity,
        "period": row.period,
    }


def test_the_forecaster_gives_the_backtests_forecasts(backtest):
    rows = PANEL.sort_values(["entity", "period"])
    flags = ("--entity", "entity", "--period", "period", "--horizon", 3)
    written = backtest(rows.to_dict("records"), *flags)["forecasts"]
    forecasts = Forecaster(3).learn_then_forecast_many(**frame_arguments(rows))
    assert [(each.entity, each.period, each.predicted, each.probabilities) for each in forecasts] == [
        (each["entity"], each["period"], each["predicted"], each["probabilities"]) for each in written
    ]


def test_predicting_keeps_nothing_and_saving_keeps_all(tmp_path):
    early, late = PANEL[PANEL.period < 20], PANEL[PANEL.period >= 20]
    at_once, by_rows = (Forecaster(2, scenarios=2, order=[0, 1, 2, 3]) for _ in range(2))
    at_once.learn_many(**frame_arguments(early))
    for row in early.itertuples():
        by_rows.predict_one(**row_arguments(row) | {"y": None, "period": row.period + 5})
        by_rows.learn_one(**row_arguments(row))
    by_rows.save(tmp_path / "model")
    loaded = Forecaster.load(tmp_path / "model")
    expected = at_once.learn_then_forecast_many(**frame_arguments(late))
    assert loaded.learn_then_forecast_many(**frame_arguments(late)) == expected
    assert expected[0].scenarios


def test_the_forecaster_follows_a_cycle():
    forecaster = Forecaster(horizon=3)
    assert forecaster.predict_one({}, entity=1, period=0) == [None] * 3
    for period in range(90):
        forecaster.learn_one({}, period % 3, entity=1, period=period)
    assert forecaster.predict_one({}, 2, entity=1, period=89) == [0, 1, 2]
    assert forecaster.predict_proba_one({}, 0, entity=1, period=90)[0][1] > 0.8


def test_the_forecasters_refusals(tmp_path):
    with pytest.raises(ShoalError, match=r"did you mean forecast\.order"):
        Forecaster(2, ordre=[1, 2])
    with pytest.raises(ShoalError, match="'c' is not in"):
        Forecaster(2, order=["a", "b"]).learn_one({}, "c", entity=1, period=0)
    with pytest.raises(ValueError, match="a period is an integer"):
        Forecaster(2).learn_one({}, "a", entity=1, period="2024-01")
    Classifier().save(tmp_path / "model")
    with pytest.raises(ShoalError, match="no forecaster"):
        Forecaster.load(tmp_path / "model")


def test_a_saved_model_carries_its_decision(backtest, tmp_path):
    backtest(flat(EVENTS), "--save", "first", "--set", "decision={positive: high, threshold: 0.05}")
    Classifier.load(tmp_path / "first").save(tmp_path / "second")
    expected = list(trained(decision=Decision("high", 0.05)).predict_many(X))
    assert list(Classifier.load(tmp_path / "second").predict_many(X)) == expected
    likeliest = list(Classifier.load(tmp_path / "second", Decision()).predict_many(X))
    assert likeliest == list(trained().predict_many(X)) != expected
