"""The Prometheus metrics of forecasts."""

import time
from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import structlog
from prometheus_client import Counter

from shoal.learners.forecaster.records import COUNTED
from shoal.monitor.forecast_scores import ACCURACY, ForecastScores
from shoal.pipeline.step import Pipeline
from shoal.telemetry.declare import LabelValues, Registry
from shoal.telemetry.timer import Timer

if TYPE_CHECKING:
    from shoal.pipeline.forecast.forecasted import Forecasted

log = structlog.get_logger()

_MOST_FORECAST_CLASSES = 12
_DETAILED_STEPS = {*range(1, 13), 24, 48, 96}
_SECONDS_BETWEEN_LOGS = 60
_DELAY_BOUNDS = (0.25, 1, 5, 15, 60, 300, 900, 3600, 6 * 3600, 86400)
_OUTCOMES = (
    *COUNTED,
    *("no_period", "after_closing", "too_many_periods", "too_wide", "unknown_class", "forgotten_classes"),
    *("expired_entities", "evicted_entities", "erased_entities"),
)


class ForecastMetrics:
    def __init__(self, registry: Registry, plugin_failures: Counter) -> None:
        counter = registry.counter
        self._made = counter("forecasts", "Forecasts written.")
        self._scored = counter("forecasts_scored", "Forecasts whose periods have all been labelled.")
        self._steps = counter("forecast_steps_scored", "Forecasts whose step has been labelled.", "step")
        self._correct = counter(
            "forecast_correct", "Scored steps that had the right class.", "step", "source"
        )
        self._confusion = counter(
            "forecast_confusion", "Scored forecasts by true and forecast class.", "step", "truth", "predicted"
        )
        self._compact = counter(
            "forecast_compact",
            "Scored forecasts by the class that sums up their true sequence, and by whether they reached beta.",
            "class",
            "accurate",
            "source",
        )
        self._records = registry.counter(
            "forecast_records", "What became of entities and their records.", outcome=_OUTCOMES
        )
        self._scores = registry.summary(
            "forecast_score",
            "Each plugin's scores of forecasts, and the measures of numbers.",
            "plugin",
            "source",
        )
        self._step_scores = registry.summary(
            "forecast_step_score", "The measures of numbers, by step.", "measure", "step", "source"
        )
        self._entities = registry.gauge("entities", "Entities that have a history.")
        self._silent = registry.gauge(
            "silent_entities",
            "With forecast.period: those whose next open period is long over, without an event.",
        )
        self._delays = registry.histogram(
            "forecast_delay_seconds", "From the end of a cut period's grace to its forecast.", _DELAY_BOUNDS
        )
        self._failures, self._label = plugin_failures, LabelValues(_MOST_FORECAST_CLASSES)
        self._log_timers = defaultdict[str, Timer](lambda: Timer(_SECONDS_BETWEEN_LOGS))

    def record(self, results: Iterable["Forecasted"]) -> None:
        scores = ForecastScores()
        for result in results:
            scores.add(result.scores)
            self._made.inc(len(result.keys))
            self._delays.observe_all((time.time() - np.array(result.ends)).clip(min=0))
            for outcome, count in result.counts.items():
                self._records.labels(outcome).inc(count)
            for plugin, problem in result.scores.failures:
                self._fail(plugin, problem)
        self._record_scores(scores)

    def describe(self, pipeline: Pipeline) -> None:
        self._entities.set(sum(len(state.histories) for state in pipeline.partitions.values()))
        self._silent.set(
            pipeline.forecasts.silent_entities(round(1000 * time.time())) if pipeline.forecasts else 0
        )

    def _record_scores(self, scores: ForecastScores) -> None:
        self._scored.inc(scores.forecasts)
        for key, count in scores.counts.items():
            self._scores.labels(*key).observe_sum(scores.sums[key], count)
        for step, count in enumerate(scores.steps, 1):
            self._steps.labels(step).inc(count)
        for (measure, source), rows in scores.by_step.items():
            for step, (total, count) in enumerate(rows.T.tolist(), 1):
                if measure == ACCURACY:
                    self._correct.labels(step, source).inc(total)
                elif step in _DETAILED_STEPS:
                    self._step_scores.labels(measure, step, source).observe_sum(total, count)
        for (step, truth, predicted), count in scores.confusion.items():
            if step in _DETAILED_STEPS:
                self._confusion.labels(step, self._label(truth), self._label(predicted)).inc(count)
        for (name, accurate, source), count in scores.compact.items():
            self._compact.labels(self._label(name), str(accurate).lower(), source).inc(count)

    def _fail(self, plugin: str, problem: str) -> None:
        self._failures.labels(plugin).inc()
        if self._log_timers[plugin].fires():
            log.warning(
                "a plugin failed; serving goes on without its result", plugin=plugin, problem=problem[:500]
            )
