"""The model's settings and scores, as users meet them: in `backtest`, `model show` and Python."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from typer.testing import CliRunner

import shoal
from shoal.cli import app
from shoal.learners.settings import Decision, ModelSettings
from tests.model.helpers import ring, rows_of

VALUES, _ = ring(1500)
ROWS = rows_of(VALUES)
LABELS = np.where(VALUES[:, 0] + np.random.default_rng(1).normal(0, 0.05, 1500) > 1.1, "fraud", "ok").tolist()


def command(*words):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def backtest(tmp_path):
    """Gives the scores and the predictions under some settings. The model is saved as `model`."""
    pd.DataFrame(ROWS).assign(label=LABELS).to_csv(tmp_path / "rows.csv", index=False)

    def run(*settings):
        outputs = "--output", tmp_path / "out.jsonl", "--save", tmp_path / "model", "--json"
        scores = command("backtest", tmp_path / "rows.csv", *outputs, *(f"--set={each}" for each in settings))
        return json.loads(scores), list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))

    return run


@pytest.mark.parametrize(("settings", "positive"), [((), "fraud"), (("decision.positive=ok",), "ok")])
def test_the_scores_agree_with_scikit_learn(backtest, settings, positive):
    scores, predictions = backtest(*settings)
    predicted = [prediction["predicted"] for prediction in predictions[1:]]
    chances = np.array([prediction["probabilities"].get(positive, 0) for prediction in predictions[1:]])
    truths = np.array(LABELS[1:]) == positive
    assert scores["positive"] == positive
    assert scores["accuracy"] == pytest.approx(metrics.accuracy_score(LABELS[1:], predicted))
    assert scores["kappa"] == pytest.approx(metrics.cohen_kappa_score(LABELS[1:], predicted))
    assert scores["roc_auc"] == pytest.approx(metrics.roc_auc_score(truths, chances), abs=1e-3)
    assert scores["pr_auc"] == pytest.approx(metrics.average_precision_score(truths, chances), abs=2e-3)
    assert scores["log_loss"] == pytest.approx(
        metrics.log_loss(truths, chances.clip(1e-7, 1 - 1e-7)), abs=1e-3
    )

    answers = pd.DataFrame({"sure": np.maximum(chances, 1 - chances), "right": (chances > 0.5) == truths})
    bins = answers.groupby(pd.cut(answers.sure, 5, precision=9), observed=True).sum()
    assert scores["calibration_error"] == pytest.approx((bins.sure - bins.right).abs().sum() / 1499, abs=2e-3)


@pytest.mark.parametrize(
    ("settings", "least"),
    [(("decision.positive=fraud", "decision.threshold=0.1"), 0.1), (("decision.costs.fraud=4",), 0.2)],
)
def test_a_threshold_or_a_cost_decides_each_prediction(backtest, settings, least):
    predictions = backtest(*settings)[1][1:]
    chances = np.array([prediction["probabilities"].get("fraud", 0) for prediction in predictions])
    assert [prediction["predicted"] == "fraud" for prediction in predictions] == (chances >= least).tolist()
    assert ((least < chances) & (chances < 0.5)).sum() > 20


def test_the_paper_preset_answers_alike_in_backtest_and_in_python(backtest):
    settings = "model.preset=paper", "decision.costs.fraud=2"
    predicted = [prediction["predicted"] for prediction in backtest(*settings)[1]]
    classifier = shoal.Classifier(ModelSettings("paper"), Decision(costs={"fraud": 2}))
    assert predicted == list(classifier.predict_then_learn_many(ROWS, LABELS))
    assert predicted != [prediction["predicted"] for prediction in backtest(settings[1])[1]]


def test_predictions_give_reasons_on_request(backtest, schema):
    assert not any("reasons" in prediction for prediction in backtest()[1])
    predictions = backtest("explain=2")[1][500:]
    schema("prediction").validate(predictions[-1])
    assert {len(prediction["reasons"]) for prediction in predictions} <= {1, 2}
    assert np.mean([next(iter(prediction["reasons"])) == "x0" for prediction in predictions]) > 0.8


def test_model_show_prints_each_class_with_what_matters_in_its_clusters(tmp_path):
    classifier = shoal.Classifier(ModelSettings("paper"))
    rows = [{"[bold]shop": "web", "amount": 12_500}, {"[bold]shop": "till\x1b[2J", "amount": 2}] * 30
    classifier.learn_many(rows, ["fraud", "ok"] * 30)
    classifier.save(tmp_path / "model")
    fraud, ok = command("model", "show", tmp_path / "model").split("Class ")[1:]
    assert fraud.startswith("fraud: 1 of 2 clusters")
    assert "[bold]shop = web (50%)" in fraud
    assert "amount = 12,500 (50%)" in fraud
    assert "[bold]shop = till\\x1b[2J" in ok
