"""Forecasts for one batch: steps to visits, visits to periods, periods through their histories to the forecaster."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np

from shoal.config import Settings
from shoal.config.forecast import Aggregate
from shoal.formats.lessons import ForecastLessons, SeriesLesson
from shoal.learners.batch import Table
from shoal.learners.forecaster.base import Served
from shoal.learners.forecaster.matured import MaturedSteps
from shoal.learners.forecaster.records import ANSWER
from shoal.learners.labels import Label
from shoal.learners.predictors import AnyForecaster
from shoal.learners.settings import FeatureTypes
from shoal.monitor.forecast_scorer import Scorer
from shoal.pipeline.clock import Conditions
from shoal.pipeline.forecast.closing import Closing
from shoal.pipeline.forecast.forecasted import Forecasted, Part
from shoal.pipeline.forecast.histories import EntityLimits, Histories, HistoryPlan, entity_keys
from shoal.pipeline.forecast.inputs import RecordBuilder
from shoal.pipeline.forecast.objective import MetricObjective
from shoal.pipeline.forecast.periods import PeriodRules
from shoal.pipeline.forecast.splits import copy_entities, count_split, follow_moved, grown
from shoal.pipeline.forecast.timetables import Timetables
from shoal.pipeline.forecast.visits import Visit, entity_of, relevant, visits_of
from shoal.pipeline.join import Joined
from shoal.pipeline.labels import BatchLabels
from shoal.records.calendar import Calendar
from shoal.state.partition import PartitionState

_UNCOMPRESSED_PARTS = 10
"""Histories are compressed once a tenth of the room for entities is taken."""
_ENDINGS = ("expired_entities", "evicted_entities", "erased_entities")


class ForecastStage:
    def __init__(
        self, given: Settings, partitions: Mapping[int, PartitionState], partition_count: int
    ) -> None:
        """Raises ShoalError if a plugin is missing or faulty."""
        settings, numeric = given.forecast, given.target == "number"
        self._settings, self._partitions, self._partition_count = settings, partitions, partition_count
        self._calendar = Calendar(settings.period, settings.timezone) if settings.period else None
        self._aggregate: Aggregate = settings.aggregate or ("mean" if numeric else "last")
        self._scorer, self._numeric, self._levels = Scorer(settings, numeric), numeric, given.quantiles
        self._starts, self._end = lru_cache(1024)(self._starts_of), lru_cache(1024)(self._end_of)
        self._hidden = given.aggregates.hidden
        self.declare(given.features.types)
        self._objective = None
        if settings.objective:
            self._objective = MetricObjective(self._scorer.metrics[settings.objective], settings.horizon)

    def declare(self, types: FeatureTypes) -> None:
        """Set the features' declared types."""
        self._builder, self._closing = RecordBuilder(self._settings, types, self._calendar), None
        if self._calendar:
            rules = PeriodRules(self._settings, self._calendar, self._aggregate, types, self._hidden)
            self._closing = Closing(self._partitions, rules)

    def has_idle_work(self, conditions: Conditions) -> bool:
        return self._closing is not None and self._closing.has_idle_work(conditions)

    def silent_entities(self, now: int) -> int:
        """Those whose next open period has passed without an event, and the one after it too."""
        if not self._calendar:
            return 0
        overdue = self._calendar.period_at(now) - 1
        return sum(len(state.timetables.older_than(overdue)) for state in self._partitions.values())

    def step(
        self,
        forecaster: AnyForecaster,
        join: Joined,
        guesses: list[Label | None],
        learning: bool,
        room: int,
        conditions: Conditions,
    ) -> Forecasted:
        """`guesses` are the batch's answers, which stand in for labels that have not come. `room` is for entities."""
        result, settings, table = Forecasted(self._settings.scenarios), self._settings, join.rows.table
        uncompressed = None if self._numeric else settings.max_entities // _UNCOMPRESSED_PARTS
        limits = EntityLimits(round(settings.idle * 1000), room, uncompressed)
        for state in grown(self._partitions, self._partition_count):
            join.counts["split_entities"] += len(state.histories)  # Any may since have moved, unseen.
            if self._closing:
                self._closing.note_growth(state)
        visits = list(relevant(visits_of(join, guesses), result.counts, bool(self._calendar)))
        if self._closing:
            visits = self._closing.gather(visits, join.batch, result.counts, room)
        if self._partition_count > 1:
            join.counts["split_entities"] += count_split(visits, self._partitions)
            follow_moved(visits, self._partitions)
        histories = Histories(self._partitions, limits)
        timetables = Timetables(self._partitions, settings, self._calendar)
        if (plan := histories.plan(visits)).visits:
            timetables.place(plan, conditions.scored_from)
            served = self._serve(forecaster, plan, table, learning, result)
            self._keep(served, plan.visits, conditions.scored_from, result)
        result.counts.update(ended := histories.finish(plan))
        if any(ended[name] for name in _ENDINGS):
            timetables.forget_orphans()
        for early in self._closing.issue_early(conditions) if self._closing and not join.batch.events else ():
            self._forecast_early(forecaster.copy(), early, limits, table, learning, result)
        return result

    def _forecast_early(
        self,
        forecaster: AnyForecaster,
        visits: list[Visit],
        limits: EntityLimits,
        table: Table,
        learning: bool,
        result: Forecasted,
    ) -> None:
        """Forecast on copies, so that what is learned depends on the records alone, and never on the clock."""
        number, copy, early = visits[0].partition, PartitionState(), Forecasted(result.scenarios)
        copy_entities(np.unique(entity_keys(map(entity_of, visits))), self._partitions[number], copy)
        if (plan := Histories({number: copy}, limits).plan(visits)).visits:
            Timetables({number: copy}, self._settings, self._calendar).place(plan, None)
            self._serve(forecaster, plan, table, learning, early)
        result.parts += early.parts
        result.keys += early.keys
        result.ends += early.ends

    def _serve(
        self, forecaster: AnyForecaster, plan: HistoryPlan, table: Table, learning: bool, result: Forecasted
    ) -> Served:
        labels = BatchLabels()
        records = self._builder.records(plan, table, labels, forecaster.settings.max_features, result.counts)
        options: dict[str, Any] = {"levels": self._levels}
        if not self._numeric:
            options = {"objective": self._objective, "outlook": bool(self._settings.scenarios)}
        served = forecaster.run(records, labels.labels, plan.histories, learning=learning, **options)
        for forecasts in served.forecasts:
            answered = list(map(plan.visits.__getitem__, forecasts.records.tolist()))
            starts = [self._starts(visit.steps) if visit.steps else None for visit in answered]
            is_new = [not visit.issued for visit in answered]
            result.parts.append(Part([visit.event for visit in answered], starts, forecasts, is_new))
            new = list(compress(answered, is_new))
            result.keys += [visit.key for visit in new]
            closed = (it for it in new if it.row < 0 and it.kind == ANSWER and it.steps)
            result.ends += [self._end(visit.steps[0]) for visit in closed]
        return served

    def _keep(self, served: Served, visits: list[Visit], scored_from: int | None, result: Forecasted) -> None:
        """The lessons, the counts and the scores."""
        result.lessons += map(SeriesLesson if self._numeric else ForecastLessons, served.lessons)
        result.counts.update(served.counts)
        if self._objective:
            result.scores.failures += self._objective.failures
            self._objective.failures = []
        for matured in served.matured:
            causes = list(map(visits.__getitem__, matured.records.tolist()))
            if scored_from is not None:
                shifts = np.array([visit.shift for visit in causes], np.int64)
                matured = matured._replace(periods=matured.periods + shifts).since(scored_from)
            self._scorer.score(matured, result.scores)
            if isinstance(matured, MaturedSteps):
                result.steps.append(([visit.event for visit in causes], matured))

    def _starts_of(self, steps: tuple[int, ...]) -> list[str]:
        assert self._calendar
        return [self._calendar.start(step).isoformat() for step in steps[1:]]

    def _end_of(self, period: int) -> float:
        assert self._calendar
        return self._calendar.start_ms(period + 1) / 1000 + self._settings.grace
