"""Runs replayed rows through the pipeline, as the worker would meet them."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from shoal.config import Settings
from shoal.errors import ShoalError
from shoal.learners.decision import absent_classes
from shoal.learners.forecaster.scale import number_in
from shoal.learners.labels import Label, class_name
from shoal.learners.targets import quantities_advice
from shoal.monitor.comparison import ForecastLosses, Losses
from shoal.monitor.faults import other_spelling
from shoal.monitor.forecast_entities import ForecastEntities
from shoal.monitor.forecast_scores import ForecastScores
from shoal.monitor.number_summary import NumberSummary
from shoal.monitor.summary import Summary
from shoal.pipeline.batch import Batch, Outcome
from shoal.pipeline.clock import END_OF_TIME, Conditions
from shoal.pipeline.labels import BatchLabels
from shoal.pipeline.step import Pipeline
from shoal.records.admission import inadmissible
from shoal.records.calendar import Calendar
from shoal.records.preview import preview
from shoal.records.replay import Replayed, Start
from shoal.records.types import Event
from shoal.replica.model import Model
from shoal.state.partition import PartitionState

if TYPE_CHECKING:
    from shoal.monitor.drift import Drift

# Events wait for ever. A file's ids are unique, so none needs remembering.
_NO_LIMITS = {"wait": END_OF_TIME // 2000, "max_waiting": 1 << 29, "default": None, "remembered_ids": 1}


def require_admissible(events: list[Event], settings: Settings) -> None:
    """Raise ShoalError for the first event that the worker would turn into a dead letter."""
    for _, refusal in inadmissible(events, settings.forecast):
        raise ShoalError(refusal.detail)


def require_classes(names: Collection[str], settings: Settings) -> None:
    """Refuse to forecast quantities as classes: the forecaster would only know the first few values."""
    limit = settings.forecast.max_classes
    if settings.forecast.horizon and len(names) > limit:
        numbers = sum(not math.isnan(number_in(name)) for name in names)
        if numbers > 0.9 * len(names):
            advice = quantities_advice(f"more different numbers than forecast.max_classes, {limit}")
            raise ShoalError(f"{advice} If they are classes, raise that limit.")


class Backtest:
    """Runs a model, by default a new one, and collects its scores, counts and drifts."""

    def __init__(
        self,
        settings: Settings,
        rows: int,
        timed: bool,
        watch_drift: bool,
        start: Start,
        model: Model | None = None,
        simulates_blocks: bool = True,
    ) -> None:
        """If `timed`, the worker's limits on waiting apply. Otherwise every label is joined, however late."""
        self._default = settings.labels.default
        if not timed:
            settings = settings.model_copy(update={"labels": settings.labels.model_copy(update=_NO_LIMITS)})
        self.model = model or Model.of(settings)
        self.settings = settings = settings.model_copy(update={"decision": self.model.decision})
        self._earlier_lessons, self._forecast_losses = self.model.predictor.lessons, ForecastLosses()
        self.summary: Summary | NumberSummary = (
            Summary(rows, settings.decision)
            if settings.target == "class"
            else NumberSummary(rows, settings.quantiles)
        )
        self.forecast_scores = ForecastScores()
        self.forecast_entities = ForecastEntities(settings.forecast.horizon) if watch_drift else None
        self.counts = Counter[str]()
        self.failures: dict[str, str] = {}
        """What went wrong in each plugin that failed."""
        self.drifts: list[Drift] = []
        self._start = start
        self._conditions = Conditions(scored_from=END_OF_TIME if start != Start() else None)
        self._pipeline, self._monitor = Pipeline(settings, simulates_blocks=simulates_blocks), None
        self._pipeline.add_partition(0, PartitionState())
        self.history = self._pipeline.aggregates.history if self._pipeline.aggregates else None
        if watch_drift:
            from shoal.monitor.drift import DriftMonitor

            self._monitor = DriftMonitor(settings.drift, settings.target)

    def run(self, replayed: Iterable[Replayed]) -> Iterator[Outcome]:
        """Replay a file. While the kernel takes a batch, a thread scores the one before and reads the next."""
        batches, pipeline = self._batches(replayed), self._pipeline
        unscored: list[tuple[Outcome, list[Label | None]]] = []

        def score_and_read() -> tuple[Batch, Replayed] | None:
            if unscored:
                self._score(*unscored.pop())
            return next(batches, None)

        with ThreadPoolExecutor(1) as thread:
            current = next(batches, None)
            while current:
                batch, rows = current
                truths = rows.truths if self._start == Start() else self._after_warm_up(rows)
                plan = pipeline.plan(self.model, batch, self._conditions)
                following = thread.submit(score_and_read)  # Any sooner, it would take the GIL from `plan`.
                outcome = pipeline.finish(plan, pipeline.run(plan))
                if rows.never_labelled:
                    pipeline.stop_waiting(0, rows.never_labelled)
                self.counts["after_wait"] += sum(it > 1000 * self.settings.labels.wait for it in rows.delays)
                self._commit(outcome)
                current = following.result()
                unscored.append((outcome, truths))
                yield outcome
        score_and_read()
        self.check_names()

    def prepare(self, batch: Batch) -> None:
        """For records that the model has learned already. They only fill the join, the aggregates and the histories."""
        self._pipeline.step(replace(self.model, paused=True), batch, Conditions(scored_from=END_OF_TIME))
        self._pipeline.commit()

    def take(self, batch: Batch, truths: list[Label | None] | None) -> Outcome:
        """Run a batch from a topic. `truths` has each record's final label, or is None during the warm-up."""
        if truths and self._conditions.scored_from == END_OF_TIME:
            for event, timestamp in zip(batch.events, batch.timestamps.tolist(), strict=True):
                if event.entity is not None:
                    dated = Event(period=event.period, time=event.time or timestamp)
                    self._conditions = Conditions(scored_from=self._period_of(dated))
                    break
        outcome = self._pipeline.step(self.model, batch, self._conditions)
        self.counts["warm_up"] += len(outcome.answered) * (truths is None)
        answers = zip(outcome.answered.tolist(), outcome.resent.tolist(), strict=True)
        self._commit(outcome)
        self._score(outcome, [truths[at] if truths and not resent else None for at, resent in answers])
        return outcome

    def check_names(self) -> None:
        """Call at the end. Raises ShoalError if the settings name a class or a key that never came."""
        self._require_named_classes()
        self._require_keys()

    def losses(self) -> dict[str, Losses]:
        """The losses that --against compares, by the name of their measure."""
        of_forecasts = "forecast_error_rate" if self.settings.target == "class" else "forecast_mae"
        return self.summary.losses() | (
            {of_forecasts: self._forecast_losses} if self.model.forecaster else {}
        )

    def scores(self) -> dict[str, Any]:
        forecasts = self.forecast_scores.summary() if self.model.forecaster else {}
        seen = {
            "warm_up": self.counts["warm_up"],
            "labels_after_wait": self.counts["after_wait"],
            "features": self.model.predictor.feature_kinds(),
        }
        return self.summary.scores() | forecasts | seen

    def _require_named_classes(self) -> None:
        classes, decision, default = self.summary.names, self.settings.decision, self._default
        for name in absent_classes(decision, classes):
            setting, spelled = "costs" if decision.costs else "positive", other_spelling(name, classes)
            hint = (
                f"The classes are {preview(str(classes))}."
                if spelled is None
                else f"Did you mean {spelled!r}?"
            )
            raise ShoalError(f"decision.{setting} names the class {name!r}, which no row has. {hint}")
        if default is not None and (spelled := other_spelling(class_name(default), classes)):
            raise ShoalError(f"labels.default is {default!r}, but the file spells that class {spelled!r}.")

    def _require_keys(self) -> None:
        for name, count in self.history.keyless.items() if self.history else ():
            if count >= self.counts["answered"] > 0:
                raise ShoalError(
                    f"aggregates.by names {name!r}, but no row has a feature of that name. "
                    "A column that is excluded, or has a role such as --entity, is no feature."
                )

    def _after_warm_up(self, rows: Replayed) -> list[Label | None]:
        """The labels to score by, None in the warm-up. Forecasts are scored from the first later row's period."""
        events = [record for record in rows.records if record.features is not None]
        reached = self._start.reached(events, self.counts["answered"])
        self.counts["warm_up"] += reached.count(False)
        if self.model.forecaster and self._conditions.scored_from == END_OF_TIME and any(reached):
            self._conditions = Conditions(scored_from=self._period_of(events[reached.index(True)]))
        return [truth if counts else None for truth, counts in zip(rows.truths, reached, strict=True)]

    def _period_of(self, event: Event) -> int | None:
        forecast = self.settings.forecast
        if self._start.unit == "period":
            return self._start.value
        if event.period is None and forecast.period:
            return Calendar(forecast.period, forecast.timezone).period_at(cast(int, event.time))
        return event.period

    def _batches(self, replayed: Iterable[Replayed]) -> Iterator[tuple[Batch, Replayed]]:
        for rows in replayed:
            require_admissible(rows.records, self.settings)
            yield Batch.of(rows.records)._replace(table=rows.table), rows
        if self.settings.forecast.period:
            yield Batch.of([])._replace(last=True), Replayed([], [], [])

    def _score(self, outcome: Outcome, truths: list[Label | None]) -> None:
        # The baselines know only this run's labels.
        own = outcome.answers._replace(lessons=outcome.answers.lessons - self._earlier_lessons)
        if isinstance(self.summary, Summary):
            classes = BatchLabels()
            self.summary.add(replace(outcome, answers=own), classes.places(truths), classes.labels)
        else:
            self.summary.add(replace(outcome, answers=own), truths)
        require_classes(self.summary.names, self.settings)

    def _commit(self, outcome: Outcome) -> None:
        self._pipeline.commit()
        self.counts.update(outcome.counts, answered=len(outcome.answered))
        self.counts.update({f"refused_{limit}": count for limit, count in outcome.answers.refused.items()})
        if forecasted := outcome.forecasted:
            self.forecast_scores.add(forecasted.scores)
            self.counts.update(forecasted.counts)
            for _, steps in forecasted.steps:
                self._forecast_losses.add(steps)
            self.failures.update(forecasted.scores.failures)
            if self.forecast_entities:
                for events, steps in forecasted.steps:
                    self.forecast_entities.add(events, steps)
        if self._monitor:
            self.drifts += self._monitor.observe(outcome, self.model.predictor)
