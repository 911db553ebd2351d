"""`backtest --against` and `--start-from` on a file, and the test of whether a difference is noise."""

import json
import math
import os
import statistics
import threading
from itertools import pairwise

import numpy as np
import pytest
from scipy.signal import lfilter
from scipy.stats import ttest_rel

from shoal.errors import ShoalError
from shoal.monitor.comparison import by_span, compare
from tests.rig.streams import flat, labelled_events, numbered_events


def compared(own, other):
    counts = [len(own) // 100] * 100
    return compare(*(by_span(counts, each.reshape(100, -1).sum(axis=1)) for each in (own, other)))


def test_it_is_students_paired_test_of_ten_stretches():
    own, other = np.random.default_rng(0).exponential(size=(2, 5000))
    expected = ttest_rel(*(each.reshape(10, -1).mean(axis=1) for each in (other, own))).confidence_interval()
    found = compared(own, other)
    assert [found["difference"] + sign * found["margin"] for sign in (-1, 1)] == pytest.approx(
        expected, abs=1e-4
    )


@pytest.mark.parametrize("memory", [0, 0.9, 0.99])
def test_correlated_errors_raise_few_false_alarms(memory):
    chance, alarms, naive, found = np.random.default_rng(1), [], [], []
    for _ in range(400):
        own, other = lfilter([math.sqrt(1 - memory**2)], [1, -memory], chance.normal(size=(2, 10_000))) ** 2
        alarms.append(compared(own, other)["better"] != "neither")
        naive.append(abs((own - other).mean()) > 1.96 * (own - other).std() / 100)
        found.append(compared(own, 2.5 * other)["better"] == "own")
    assert 0.02 < np.mean(alarms) < 0.08
    assert np.mean(naive) > 0.4 or not memory
    assert np.mean(found) > 0.9


def log_loss(predictions, rows):
    pairs = zip(predictions, rows, strict=True)
    return statistics.mean(
        -math.log(it["probabilities"].get(row["label"], 1e-7)) for it, row in pairs if it["predicted"]
    )


def test_against_gives_both_runs_scores_and_says_which_is_better(backtest, command, tmp_path):
    rows = flat(labelled_events(1500))
    (tmp_path / "blind.yaml").write_text("features: {exclude: [colour]}")
    seeing, blind = backtest(rows), backtest(rows, "--config", "blind.yaml")
    both = backtest(rows, "--against", "blind.yaml")
    assert both["predictions"] == seeing["predictions"]
    assert both["against"]["scores"].items() <= blind.items()
    found = both["against"]["measures"]["log_loss"]
    assert found["better"] == both["against"]["measures"]["error_rate"]["better"] == "own"
    gap = log_loss(blind["predictions"], rows) - log_loss(seeing["predictions"], rows)
    assert found["difference"] == pytest.approx(gap, rel=1e-3)
    (tmp_path / "plain.yaml").write_text("")
    printed = command(
        "backtest", "in.csv", "--config", "blind.yaml", "--against", "plain.yaml", "--report", "out.html"
    )
    for text in (printed.out, (tmp_path / "out.html").read_text()):
        assert f"The other settings are better by {gap:.4g}" in text


@pytest.mark.parametrize(
    "flags",
    [
        ("--delay", 20),
        ("--target", "number"),
        ("--horizon", 2, "--entity", "shop", "--period", "day"),
        ("--horizon", 2, "--entity", "shop", "--period", "day", "--target", "number"),
    ],
)
def test_the_same_settings_do_not_differ(backtest, tmp_path, flags):
    events = (numbered_events if "number" in flags else labelled_events)(600)
    (tmp_path / "same.yaml").write_text("")
    rows = [row | {"shop": at % 5, "day": at // 5} for at, row in enumerate(flat(events))]
    scores = backtest(rows, *flags, "--against", "same.yaml")
    measures = scores["against"]["measures"]
    assert {(each["better"], each["difference"]) for each in measures.values()} == {("neither", 0)}
    assert any(name.startswith("forecast") for name in measures) == ("--horizon" in flags)
    first = next(iter(measures))
    assert measures[first]["own"] == pytest.approx(scores[first])


def test_a_pipe_is_read_under_both_settings(command, saved, tmp_path):
    (tmp_path / "blind.yaml").write_text("features: {exclude: [colour]}")
    file, flags = saved(flat(labelled_events(300))), ("--against", "blind.yaml", "--json")
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[file.read_text()], daemon=True).start()
    assert command("backtest", pipe, *flags).out == command("backtest", file, *flags).out


def test_what_cannot_be_compared_is_said(backtest, tmp_path):
    rows, other = flat(labelled_events(60)), tmp_path / "other.yaml"
    other.write_text("model: {preset: paper}")
    assert backtest(rows, "--against", other)["against"]["measures"]["log_loss"] == {"better": None}
    for text, complaint in {"target: number": "another target", "modle: {}": "Unknown setting modle"}.items():
        other.write_text(text)
        with pytest.raises(ShoalError, match=complaint):
            backtest(rows, "--against", other)


@pytest.mark.parametrize("lacking", ["aggregate", "period", "timezone", "empty"])
def test_forecasts_of_other_labels_are_not_compared(backtest, tmp_path, lacking):
    own = {"horizon": 2, "period": "1d", "aggregate": "sum", "timezone": "Asia/Tokyo", "empty": "gap"}
    other = own | {lacking: {"aggregate": None, "period": "2d", "timezone": "UTC", "empty": None}[lacking]}
    for name, forecast in {"own": own, "other": other}.items():
        (tmp_path / name).write_text(json.dumps({"target": "number", "forecast": forecast}))
    rows = [{"shop": 1, "at": 1_780_000_000 + 20_000 * n, "label": n % 5} for n in range(60)]
    with pytest.raises(ShoalError, match=f"same forecast.{lacking}, {own[lacking]}"):
        backtest(rows, "--entity=shop", "--time=at", "--config=own", "--against=other")


@pytest.mark.parametrize("more", ["", "features: {exclude: [y]}"])
def test_aggregates_on_either_side_put_the_rows_in_order_for_both(backtest, tmp_path, more):
    rows = [row | {"at": 1_780_000_000 + 600 * n} for n, row in enumerate(flat(labelled_events(400)))]
    (tmp_path / "other.yaml").write_text(f"aggregates: {{by: [colour]}}\n{more}")
    in_order, newest_first = (backtest(it, "--time=at", "--against=other.yaml") for it in (rows, rows[::-1]))
    assert newest_first["against"] == in_order["against"]


@pytest.mark.parametrize(("stream", "target"), [(labelled_events, "class"), (numbered_events, "number")])
def test_a_saved_model_goes_on_as_an_unbroken_run_does(backtest, stream, target):
    rows, flags = flat(stream(700)), ("--target", target)
    whole = backtest(rows, *flags, "--score-from", 400)
    backtest(rows[:400], *flags, "--save", "half.shoal")
    rest = backtest(rows[400:], *flags, "--start-from", "half.shoal")
    assert [it["predicted"] for it in rest["predictions"]] == [
        it["predicted"] for it in whole["predictions"][400:]
    ]
    assert json.dumps(rest["baselines"], allow_nan=False)
    if target == "class":
        repeats = sum(before["label"] == row["label"] for before, row in pairwise(rows[400:]))
        assert rest["baselines"]["last_label"] == repeats / 300
    else:
        with pytest.raises(ShoalError, match="needs --target number"):
            backtest(flat(labelled_events(9)), "--start-from", "half.shoal")
