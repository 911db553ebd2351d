"""Runs replayed rows through the pipeline, as the worker would meet them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from shoal.config import Settings
from shoal.errors import ShoalError
from shoal.monitor.forecast_scores import ForecastScores
from shoal.monitor.summary import Summary
from shoal.pipeline.batch import Batch, Outcome
from shoal.pipeline.clock import END_OF_TIME
from shoal.pipeline.labels import BatchLabels
from shoal.pipeline.step import Pipeline
from shoal.records.admission import inadmissible
from shoal.records.replay import Replayed
from shoal.records.types import Event
from shoal.replica.model import Model
from shoal.state.partition import PartitionState

if TYPE_CHECKING:
    from shoal.monitor.drift import Drift

# No label is given up on, and since a file's ids are unique, none needs remembering.
_PATIENT = {"wait": END_OF_TIME // 2000, "max_waiting": 1 << 29, "default": None, "remembered_ids": 1}


def patient(settings: Settings) -> Settings:
    """For delays that are counted in rows, which no limit on waiting may alter."""
    return settings.model_copy(update={"labels": settings.labels.model_copy(update=_PATIENT)})


def require_admissible(events: list[Event], settings: Settings) -> None:
    """Where the worker would write a dead letter, a person is there to be told."""
    for _, refusal in inadmissible(events, settings.forecast):
        raise ShoalError(refusal.detail)


class Backtest:
    """A new model, and all that was seen of it."""

    def __init__(self, settings: Settings, rows: int, watch_drift: bool = False) -> None:
        self.settings, self.model = settings, Model.of(settings)
        self.summary = Summary(rows, settings.decision.positive)
        self.forecast_scores = ForecastScores()
        self.counts = Counter[str]()
        self.failures: dict[str, str] = {}
        """What went wrong in each plugin that failed."""
        self.drifts: list[Drift] = []
        self._pipeline, self._monitor = Pipeline(settings), None
        self._pipeline.add_partition(0, PartitionState())
        if watch_drift:
            from shoal.monitor.drift import DriftMonitor

            self._monitor = DriftMonitor(settings.drift)

    def run(self, stretches: Iterable[Replayed]) -> Iterator[Outcome]:
        for stretch in stretches:
            require_admissible(stretch.records, self.settings)
            yield self._step(Batch.of(stretch.records)._replace(table=stretch.table), stretch)
        if self.settings.forecast.period:
            yield self._step(Batch.of([])._replace(last=True), Replayed([], [], []))

    def scores(self) -> dict[str, Any]:
        return self.summary.scores() | (self.forecast_scores.summary() if self.model.forecaster else {})

    def _step(self, batch: Batch, stretch: Replayed) -> Outcome:
        outcome = self._pipeline.step(self.model, batch)
        if stretch.never_labelled:
            self._pipeline.stop_waiting(0, stretch.never_labelled)
        self._pipeline.commit()
        classes = BatchLabels()
        self.summary.add(outcome, classes.places(stretch.truths), classes.labels)
        self.counts.update(outcome.counts)
        self.counts.update({f"refused_{limit}": count for limit, count in outcome.answers.refused.items()})
        if forecasted := outcome.forecasted:
            self.forecast_scores.add(forecasted.scores)
            self.counts.update(forecasted.counts)
            self.failures.update(forecasted.scores.failures)
        if self._monitor:
            self.drifts += self._monitor.observe(outcome, self.model.classifier)
        return outcome
