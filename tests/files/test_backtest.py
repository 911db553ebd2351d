"""`shoal backtest`: when labels count, what is written, and the scores against scikit-learn's."""

import json
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from sklearn import metrics

from shoal import Classifier
from shoal.errors import ShoalError
from tests.rig.deployment import SHOAL
from tests.rig.panels import panel
from tests.rig.streams import flat, labelled_events

ROWS = flat(labelled_events(600))
PANEL = flat(panel(entities=12, periods=30))
FORECAST = ("--entity", "entity", "--period", "period", "--horizon", 3)


def lessons(result):
    return [prediction["model_lessons"] for prediction in result["predictions"]]


@pytest.mark.parametrize("delay", [0, 1, 150, 5000])
def test_a_label_is_learned_after_the_delay(backtest, schema, delay):
    result = backtest(ROWS * 8, "--delay", delay, "--limit", 4500)
    assert lessons(result) == [max(0, row - delay) for row in range(4500)]
    assert [prediction["id"] for prediction in result["predictions"]] == list(range(4500))
    schema("prediction").validate(result["predictions"][-1])


def test_the_scores_are_those_of_the_written_predictions(backtest):
    rows = [row | {"label": "high" if row["label"] == "high" else "rest"} for row in ROWS]
    result, truth = backtest(rows, "--delay", 7), [row["label"] for row in rows]
    said = [prediction["predicted"] for prediction in result["predictions"]]
    assert (result["labelled"], result["unanswered"], said.count(None), said[:8]) == (600, 8, 8, [None] * 8)
    assert "in no score: 8." in result["notes"]
    chances = [prediction["probabilities"].get("high", 0) for prediction in result["predictions"]]
    assert result["accuracy"] == metrics.accuracy_score(truth[8:], said[8:]) > 0.85
    assert result["kappa"] == pytest.approx(metrics.cohen_kappa_score(truth[8:], said[8:]))
    by_class = metrics.classification_report(truth[8:], said[8:], output_dict=True, zero_division=0)
    for name, scores in result["classes"].items():
        assert list(scores.values()) == [
            truth.count(name),
            by_class[name]["precision"],
            by_class[name]["recall"],
        ]
    assert result["balanced_accuracy"] == (by_class["high"]["recall"] + by_class["rest"]["recall"]) / 2
    high = [label == "high" for label in truth[8:]]
    assert result["roc_auc"] == pytest.approx(metrics.roc_auc_score(high, chances[8:]), abs=1e-3)
    floored = [min(max(chance, 1e-7), 1 - 1e-7) for chance in chances[8:]]
    assert result["log_loss"] == pytest.approx(metrics.log_loss(high, floored), rel=1e-3)


def test_the_baselines_get_their_labels_as_late_as_the_model(backtest):
    labels = "aaabbbbbab"
    result = backtest([{"x": 1, "label": label} for label in labels], "--delay", 1)
    # From row 2 on, the last label says aaabbbbb, and the commonest aaaaaabb.
    assert result["baselines"] == {"last_label": 5 / 8, "commonest_label": 2 / 8}


def test_rows_without_a_label_are_only_predicted(backtest):
    rows = [row | {"label": ""} if number % 2 else row for number, row in enumerate(ROWS)]
    result = backtest(rows)
    assert (result["rows"], result["labelled"], lessons(result)[-1]) == (600, 300, 300)
    assert backtest([{"x": 1, "label": ""}])["accuracy"] is None


def test_label_times_replay_the_real_delays(backtest):
    days = [(3, 4), (1, 5), (2, 2), (4, 20), (6, 6), (15, 15), (22, 22), (23, 23)]
    rows = [
        {"at": f"2024-01-{at:02}", "known": f"2024-01-{known:02}", "x": 1, "label": "a"} for at, known in days
    ]
    flags = ("--time", "at", "--label-time", "known")
    assert lessons(backtest(rows, *flags, "--set", "labels.wait=30d")) == [1, 0, 0, 2, 3, 4, 6, 7]
    many = [row for row in rows for _ in range(3)]
    result = backtest(many, *flags)
    assert "too late to be learned: 3." in result["notes"]
    assert result["labels_after_wait"] == 3


def test_no_news_is_the_default_label_when_the_wait_ends(backtest):
    rows = [{"at": 1000 * second, "known": "", "x": 1, "label": ""} for second in range(1, 11)]
    rows[0] |= {"known": 2000, "label": "fraud"}
    settings = ("--set", "labels.default=ok", "--set", "labels.wait=5s")
    result = backtest(rows, "--time", "at", "--label-time", "known", *settings)
    assert lessons(result) == [0, 0, 0, 0, 0, 0, 1, 2, 3, 4]
    assert {name: scores["rows"] for name, scores in result["classes"].items()} == {"ok": 9, "fraud": 1}


DAILY = [{"at": 1_700_000_000 + 864 * n, "x": n % 10, "label": "fraud" * (n % 10 == 0)} for n in range(1000)]
NO_NEWS = ("--time", "at", "--set", "labels.default=ok", "--set", "labels.wait=2d")


def test_with_a_default_label_every_label_waits_although_the_file_has_no_label_times(backtest):
    timed = [row | {"known": row["label"] and row["at"] + 86_400} for row in DAILY]
    expected = backtest(timed, *NO_NEWS, "--label-time", "known")
    newest_first = backtest(DAILY[::-1], *NO_NEWS)
    for result in (
        lessons(expected),
        lessons(newest_first)[::-1],
        lessons(backtest(DAILY, *NO_NEWS, "--delay", 9)),
    ):
        assert result == pytest.approx([max(0, row - 200) for row in range(1000)], abs=3)
    assert newest_first["pr_auc"] == pytest.approx(expected["pr_auc"], abs=0.02)


def test_labels_after_the_wait_are_counted_and_never_learned(backtest):
    timed = [row | {"known": row["label"] and row["at"] + 3 * 86_400} for row in DAILY]
    result = backtest(timed, *NO_NEWS, "--label-time", "known")
    assert (result["labels_after_wait"], result["classes"]["fraud"]["recall"]) == (100, 0)
    assert "too late to be learned: 100." in result["notes"]
    labelled = [row | {"label": "a"} for row in DAILY]
    delayed = backtest(labelled, "--time", "at", "--set", "labels.wait=2d", "--delay", 300)
    assert (delayed["labels_after_wait"], lessons(delayed)[-1]) == (700, 0)


def test_how_each_field_is_read_is_shown(backtest, command):
    rows = [{"amount": n / 7, "zip": 10_000 + n % 9, "shop": "ab"[n % 2], "label": n % 3} for n in range(100)]
    flags = ("--set", "features.categories=zip", "--save", "model")
    kinds = {"amount": "number", "shop": "category", "zip": "category"}
    assert backtest(rows, *flags)["features"] == kinds
    assert json.loads(command("model", "show", "model", "--json").out)["features"] == kinds
    for printed in (
        command("backtest", "in.csv", *flags, "--report", "page"),
        command("model", "show", "model"),
    ):
        assert "Read as category: shop, zip\nRead as number: amount\n" in printed.out
    assert "<li>As category: shop, zip</li>" in Path("page").read_text()


def test_a_default_label_that_yaml_made_a_boolean_is_pointed_out(backtest, tmp_path):
    (config := tmp_path / "shoal.yaml").write_text("labels: {default: no}")
    rows = [{"x": at, "label": label} for at, label in enumerate(["yes", "No"] * 5)]
    with pytest.raises(ShoalError, match="is False, but the file spells that class 'No'"):
        backtest(rows, "--delay", 1, "--config", config)


MISNAMED = {
    "decision.positive=Fraud": "Did you mean 'fraud'",
    "decision.positive=1": r"Did you mean '\+1'",
    "decision.costs.fruad=5": r"costs names the class 'fruad', which no row has. The classes are \['fraud', ",
    "labels.default=OK": "spells that class 'ok'",
}


@pytest.mark.parametrize("setting", MISNAMED)
def test_a_setting_that_names_no_class_of_the_file_is_refused(backtest, setting):
    rows = [{"x": n, "label": label} for n, label in enumerate(["fraud", "ok", "+1", ""] * 9)]
    with pytest.raises(ShoalError, match=MISNAMED[setting]):
        backtest(rows, "--delay", 0, "--set", setting)


def test_quantities_are_not_forecast_as_classes(backtest):
    rows = [row | {"label": 50 * (number % 100)} for number, row in enumerate(PANEL)]
    with pytest.raises(ShoalError, match="--target number"):
        backtest(rows, *FORECAST)
    assert backtest(rows, *FORECAST, "--set", "forecast.max_classes=100")["forecasts_scored"]


def test_a_panel_sorted_by_entity_leaks_nothing(backtest, schema):
    by_period = backtest(PANEL, *FORECAST)
    rows = sorted(PANEL, key=lambda row: int(row["entity"][1:]))
    by_entity = backtest(rows, *FORECAST)
    places = [(forecast["entity"], forecast["period"]) for forecast in by_entity["forecasts"]]
    assert places == [(row["entity"], row["period"]) for row in rows]
    expected = {(forecast["entity"], forecast["period"]): forecast for forecast in by_period["forecasts"]}
    for place, forecast in zip(places, by_entity["forecasts"], strict=True):
        assert forecast | {"id": 0} == expected[place] | {"id": 0}
    schema("forecast").validate(by_entity["forecasts"][-1])


def test_repeated_and_unlabelled_periods_keep_their_places(backtest):
    rows = [row | {"period": row["period"] // 2 * 40, "label": row["label"] or ""} for row in reversed(PANEL)]
    result = backtest(rows, *FORECAST, "--delay", 3)
    for records in result["predictions"], result["forecasts"]:
        assert [record["id"] for record in records] == list(range(len(rows)))
    assert "repeat a period" in result["notes"]


def test_forecast_metrics_are_those_of_the_written_forecasts(backtest):
    result = backtest(PANEL, *FORECAST)
    truth = {(row["entity"], row["period"]): row["label"] for row in PANEL}
    hits = [
        predicted == truth[forecast["entity"], forecast["period"] + step]
        for forecast in result["forecasts"]
        for step, predicted in enumerate(forecast["predicted"], 1)
        if forecast["period"] < 27
    ]
    assert result["metrics"]["matching"] == pytest.approx(sum(hits) / len(hits))
    assert {"nrmse", "smape"} < result["metrics"].keys()


def test_periods_cut_from_time_give_one_forecast_each_to_the_last(backtest):
    rows = [
        {"machine": machine, "at": f"2024-01-01 00:{minute:02}", "x": minute, "label": "on"}
        for machine in "ab"
        for minute in range(20)
    ]
    result = backtest(
        rows, "--entity", "machine", "--time", "at", "--horizon", 1, "--set", "forecast.period=5m"
    )
    assert Counter(forecast["entity"] for forecast in result["forecasts"]) == {"a": 4, "b": 4}
    assert len(result["predictions"]) == 40


def test_a_label_with_endless_values_is_noted_and_scored(backtest, tmp_path):
    result = backtest([{"x": number, "label": f"n{number}"} for number in range(1500)], "--save", "model")
    assert (result["accuracy"], len(result["classes"])) == (0, 1025)
    refused, forgotten = map(int, re.findall(r"(?:full of classes|for new ones): (\d+)\.", result["notes"]))
    assert refused + forgotten + len(Classifier.load(tmp_path / "model").classes) == 1500


def test_a_file_sorted_by_label_is_noted(backtest):
    assert "sorted by label" in backtest(sorted(ROWS, key=lambda row: row["label"]))["notes"]
    assert "sorted by label" not in backtest(ROWS)["notes"]


def test_the_printed_table_keeps_users_text_as_text(command, saved):
    printed = command("backtest", saved([{"x": 1, "label": "[bold]\x1b[2J"}] * 4)).out
    assert "Accuracy 1.000" in " ".join(printed.split())
    assert r"[bold]\x1b[2J" in printed


REFUSED = {
    "Did you mean 'label'": ["--label", "lable"],
    "Did you mean 'load'": ["--exclude", "laod"],
    "--forecasts needs --horizon": ["--forecasts", "out"],
    "Forecasts need --entity": ["--horizon", 2],
    "needs --time": ["--label-time", "period"],
    "either --delay or --label-time": ["--label-time", "period", "--delay", 1],
    "Give --time": ["--set", "labels.default=0"],
    "is the input file": ["--report", "in.csv"],
    "same name": ["--save", "kept"],
    "give /dev/stdout": ["--report", "-"],
    "Cannot write nowhere/out": ["--save", "nowhere/out"],
    "'3' is not in forecast.order": [*FORECAST, "--set", "forecast.order=[0, 1, 2]"],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause_and_spoils_no_file(command, saved, tmp_path, cause):
    (tmp_path / "kept").write_text("earlier")
    with pytest.raises(ShoalError, match=cause):
        command("backtest", saved(PANEL), "--output", "kept", *REFUSED[cause])
    assert (tmp_path / "kept").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "kept"]


def test_a_list_given_as_one_missing_text_is_noted(backtest):
    notes = backtest([{"x": -999, "label": "a"}], "--missing", "NA,-999")["notes"]
    assert "NA,-999 is read as one text" in notes


def test_standard_output_that_is_appended_to_keeps_what_it_held(saved, tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as appended:
        arguments = [*SHOAL, "backtest", saved(ROWS), "--output", "/dev/stdout"]
        subprocess.run(arguments, stdout=appended, check=True)
    first, *predictions = log.read_text().splitlines()
    assert (first, len(predictions)) == ("earlier", len(ROWS))


def test_a_private_file_stays_private_when_it_is_replaced(command, saved, tmp_path):
    (tmp_path / "model").touch(0o600)
    command("backtest", saved(ROWS), "--save", "model")
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o600
