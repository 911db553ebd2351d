"""Weights, vetoes and blocks in a backtest and in Python."""

import pytest

from shoal import Classifier
from shoal.errors import ShoalError
from tests.rig.streams import flat, labelled_events

EVENTS = list(labelled_events(600))
FEATURES, LABELS = ([event[name] for event in EVENTS] for name in ("features", "label"))
WEIGHTS = [(1, 4, 0.5, 0, 1)[number % 5] for number in range(600)]


@pytest.mark.parametrize("delay", [0, 20])
def test_a_backtest_and_python_weigh_alike(backtest, delay):
    rows = [row | {"w": weight} for row, weight in zip(flat(EVENTS), WEIGHTS, strict=True)]
    result = backtest(rows, "--weight", "w", "--delay", delay)
    said = [each["predicted"] for each in result["predictions"]]
    assert "w" not in result["features"]
    assert said == Classifier().predict_then_learn_many(FEATURES, LABELS, delay, WEIGHTS).tolist()
    assert said != Classifier().predict_then_learn_many(FEATURES, LABELS, delay).tolist()
    assert result["predictions"][-1]["model_lessons"] == pytest.approx(0.7 * (600 - delay), abs=15)


def test_single_rows_weigh_as_many_do():
    singly, together = Classifier(), Classifier()
    for number, (x, y, weight) in enumerate(zip(FEATURES, LABELS, WEIGHTS, strict=True)):
        singly.learn_one(x, y, id=number, weight=weight)
    together.learn_many(FEATURES, LABELS, WEIGHTS)
    assert (singly.predict_proba_many(FEATURES) == together.predict_proba_many(FEATURES)).all()
    with pytest.raises(ValueError, match="from 0 to 1000, not -1"):
        singly.learn_one(FEATURES[0], "low", weight=-1)


def test_a_row_that_is_not_to_be_learned_gets_no_default_label(backtest):
    rows = [{"x": n, "label": "" if n % 10 else "fraud", "approved": n % 4 != 1} for n in range(100)]
    result = backtest(rows, "--learn", "approved", "--delay", 1, "--set", "labels.default=ok")
    assert {name: each["rows"] for name, each in result["classes"].items()} == {"ok": 65, "fraud": 10}
    assert "not to be learned: 25." in result["notes"]


def test_a_backtest_hides_the_labels_of_the_rows_that_it_blocks(backtest):
    decision = ("positive=high", "blocks=true", "holdout=0.2")
    flags = [word for each in decision for word in ("--set", f"decision.{each}")]
    result = backtest(flat(EVENTS), "--delay", 5, *flags)
    blocked = [each["predicted"] == "high" and not each.get("holdout") for each in result["predictions"]]
    assert 50 < sum(blocked) < 200
    assert result["predictions"][-1]["model_lessons"] == blocked[:-6].count(False)
    assert result["labelled"] == 600


@pytest.mark.parametrize(("flag", "cell"), [("--weight", -2), ("--weight", "x"), ("--learn", "maybe")])
def test_a_bad_cell_is_named(backtest, flag, cell):
    with pytest.raises(ShoalError, match=f"'{cell}' in row 2 of column 'w' is not"):
        backtest([{"x": 1, "label": "a", "w": 1}, {"x": 1, "label": "a", "w": cell}], flag, "w")
