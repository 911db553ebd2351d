"""The metrics as a scrape shows them, beside what scikit-learn makes of the predictions."""

from itertools import pairwise

import numpy as np
import pytest
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families
from sklearn import metrics as reference

from shoal.pipeline.alerts import Alerts
from shoal.telemetry.declare import Registry
from shoal.telemetry.drift import HOLD_SECONDS, DriftMetrics
from shoal.telemetry.lag import Lag, LagMetrics
from shoal.telemetry.metrics import Metrics
from tests.rig import drifting
from tests.rig.offline import Offline
from tests.rig.prometheus import promtool
from tests.rig.streams import labelled_events, with_late_labels


def scraped(registry, name, label=None):
    """By the value of one label, or as one sum."""
    families = text_string_to_metric_families(generate_latest(registry).decode())
    samples = [sample for family in families for sample in family.samples if sample.name == f"shoal_{name}"]
    return (
        {each.labels[label]: each.value for each in samples} if label else sum(each.value for each in samples)
    )


def served(records, **settings):
    """Three batches to a commit."""
    worker, metrics = Offline(**settings), Metrics()
    outcomes = [worker.serve(records[first : first + 100]) for first in range(0, len(records), 100)]
    for first in range(0, len(outcomes), 3):
        metrics.record(outcomes[first : first + 3], {})
    return worker, metrics


@pytest.mark.parametrize("delay", [0, 150])
def test_scores_are_those_of_the_predictions_that_were_served(delay):
    lessons, events = list(labelled_events(50, 1, first=-50)), list(labelled_events(2000))
    records = list(with_late_labels(events, delay)) if delay else events
    worker, metrics = served([lesson | {"learn_only": True} for lesson in lessons] + records)
    registry, answers, classes = (
        metrics.registry,
        worker.predictions[: 2000 - delay],
        ["high", "low", "other"],
    )
    truth, predicted = (
        [event["label"] for event in events[: len(answers)]],
        [each["predicted"] for each in answers],
    )
    chances = np.array([[each["probabilities"][name] for name in classes] for each in answers])

    assert (scraped(registry, "predictions_total"), scraped(registry, "scored_total")) == (2000, len(truth))
    assert scraped(registry, "correct_total") == reference.accuracy_score(truth, predicted, normalize=False)
    assert scraped(registry, "accuracy") == reference.accuracy_score(truth[-1000:], predicted[-1000:])
    loss = reference.log_loss(truth, chances / chances.sum(axis=1, keepdims=True), normalize=False)
    assert scraped(registry, "log_loss_total") == pytest.approx(loss, rel=1e-3)
    correct, guessed, labelled = (
        np.array([scraped(registry, f"class_{part}_total", "class")[name] for name in classes])
        for part in ("correct", "predicted", "labelled")
    )
    precision, recall, *_ = reference.precision_recall_fscore_support(truth, predicted)
    np.testing.assert_allclose([correct / guessed, correct / labelled], [precision, recall])
    bins = list(scraped(registry, "calibration_scored_total", "bin").values())
    np.testing.assert_allclose(bins, np.histogram(chances.max(axis=1), 10, (0, 1))[0], atol=3)
    assert scraped(registry, "calibration_confidence_total") == pytest.approx(
        chances.max(axis=1).sum(), rel=1e-3
    )

    shares, baselines = labelled / len(truth), scraped(registry, "baseline_correct_total", "baseline")
    assert baselines["previous"] == sum(first == second for first, second in pairwise(truth))
    assert baselines["majority"] == pytest.approx(labelled.max(), rel=0.05)
    assert scraped(registry, "baseline_log_loss_total") == pytest.approx(-labelled @ np.log(shares), rel=0.01)


@pytest.mark.parametrize(("classes", "decision"), [(2, {}), (3, {"positive": "high"})])
def test_precision_and_recall_at_each_threshold_count_each_event_by_its_weight(classes, decision):
    events = [event | {"weight": 1 + event["id"] % 3} for event in labelled_events(1500)]
    if classes == 2:
        events = [event | {"label": "high" if event["label"] == "high" else "rest"} for event in events]
    worker, metrics = served(events, decision=decision)
    truth, weights = [each["label"] == "high" for each in events[1:]], [each["weight"] for each in events[1:]]
    chances = np.array([each["probabilities"].get("high", 0) for each in worker.predictions[1:]])
    labelled = scraped(metrics.registry, "class_labelled_total", "class")["high"]
    assert scraped(metrics.registry, "scored_total") == sum(weights)
    for threshold in ("0.01", "0.2", "0.5", "0.9"):
        flagged, correct = (
            metrics.registry.get_sample_value(
                f"shoal_threshold_{name}_total", {"class": "high", "threshold": threshold}
            )
            for name in ("flagged", "correct")
        )
        expected = reference.precision_recall_fscore_support(
            truth, chances >= float(threshold), sample_weight=weights, average="binary"
        )
        assert (correct / flagged, correct / labelled) == pytest.approx(expected[:2], abs=0.004)


def test_events_that_came_before_the_first_lesson_are_in_no_score():
    events = [{"id": at, "features": {"x": at % 7}, "at": at} for at in range(3000)]
    worker, metrics = served(events, labels={"default": "ok", "wait": 1000})
    unanswered = sum(each["predicted"] is None for each in worker.predictions)
    assert scraped(metrics.registry, "unanswered_total") == unanswered > 1000
    scored = worker.counts["learned"] - unanswered
    for name in ("scored", "correct", "class_labelled", "class_correct", "calibration_scored"):
        assert scraped(metrics.registry, f"{name}_total") == scored > 900
    assert scraped(metrics.registry, "accuracy") == 1
    assert scraped(metrics.registry, "log_loss_total") < 0.01 * scored


def test_the_join_is_counted():
    event = {"features": {"x": 1}}
    records = [event | {"id": name, "at": 1} for name in "abc"]
    records += [{"id": "a", "label": 1, "at": 31}, {"id": "nobody", "label": 1, "at": 31}]
    records += [event | {"at": at} for at in range(32, 232)]
    registry = served(records, labels={"wait": 60, "early_wait": 60})[1].registry
    labels = scraped(registry, "labels_total", "outcome")
    assert (labels["matched"], labels["stray"]) == (1, 1)
    assert scraped(registry, "unlabelled_events_total", "reason")["expired"] == 2
    delays = scraped(registry, "label_delay_seconds_bucket", "le")
    assert (delays["10.0"], delays["60.0"], scraped(registry, "label_delay_seconds_sum")) == (0, 1, 30)


def test_odd_names_stay_text_and_series_stay_bounded():
    odd = ['say "hi"\\', "two\nlines", "x" * 10_000 + "a", "x" * 10_000 + "b"]
    names = odd * 25 + [f"name {number}" for number in range(500)]
    records = [{"features": {name: 1, "x": 1}, "label": name} for name in names]
    _, metrics = served([records[0] | {"learn_only": True}, *records])
    classes = scraped(metrics.registry, "class_labelled_total", "class")
    assert (classes[odd[0]], classes[odd[1]], len(classes)) == (25, 25, 51)
    assert sum(classes.values()) == len(names)
    assert [count for name, count in classes.items() if name.startswith("xxx")] == [25, 25]
    features = scraped(metrics.registry, "feature_missing_total", "feature")
    assert odd[1] in features
    assert len(features) <= 101
    assert max(map(len, [*classes, *features])) == 60
    promtool("check", "metrics", input=generate_latest(metrics.registry).decode())


def test_lag_is_in_records_and_seconds_and_leaves_with_its_partition(monkeypatch):
    lag = LagMetrics(registry := Registry())

    def seconds_at(now, lags):
        monkeypatch.setattr("time.time", lambda: now)
        lag.describe({("events", partition): each for partition, each in lags.items()})
        return scraped(registry, "lag_seconds", "partition")

    assert seconds_at(1000, {0: Lag(5, 900_000), 1: Lag(0, 100_000)}) == {"0": 100, "1": 0}
    # The records that now wait on the partition that was idle are at most two seconds old.
    assert seconds_at(1002, {1: Lag(7, 100_000)}) == {"1": 2}
    assert scraped(registry, "lag_records", "partition") == {"1": 7}


def test_a_drift_that_is_over_within_one_commit_still_shows_and_then_clears():
    worker, registry, now = Offline(), Registry(), 0
    alerts = Alerts(worker.settings, "a")
    gauges = DriftMetrics(registry, registry.counter("failures", "", "plugin"), lambda: now)
    alerts.observe(list(map(worker.serve, drifting.records(drifting.shifted, 10_000, 3000))), worker.model, 0)
    assert not alerts.monitor.features.drifting
    gauges.describe(alerts, alerts.unwritten)
    for now, active in ((HOLD_SECONDS - 1, 1), (HOLD_SECONDS, 0)):  # noqa: B007
        gauges.describe(alerts, [])
        assert scraped(registry, "drift_active", "kind")["features"] == active
        assert (scraped(registry, "feature_drift", "feature")["x7"] > 0.2) == active
        assert scraped(registry, "drifts_total") == 1
