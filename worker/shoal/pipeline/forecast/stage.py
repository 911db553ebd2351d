"""Forecasts for one batch: steps to visits, visits to periods, periods through their histories to the forecaster."""

from collections import Counter
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from shoal.config.forecast import ForecastSettings
from shoal.formats.lessons import ForecastLessons
from shoal.learners.batch import NO_LABEL, Answers, Table
from shoal.learners.forecaster.features import features_of
from shoal.learners.forecaster.forecaster import Forecaster
from shoal.learners.forecaster.records import FUTURE, Records
from shoal.monitor.forecast_scorer import Scorer
from shoal.pipeline.batch import Batch
from shoal.pipeline.classes import Classes
from shoal.pipeline.forecast.calendar import Calendar
from shoal.pipeline.forecast.forecasted import Forecasted
from shoal.pipeline.forecast.histories import Histories, Limits, expire
from shoal.pipeline.forecast.objective import MetricObjective
from shoal.pipeline.forecast.periods import Periods
from shoal.pipeline.forecast.splits import count_split
from shoal.pipeline.forecast.visits import Visit, time_events, visits_of
from shoal.pipeline.join import Join
from shoal.records.scanning.features import table_of_events
from shoal.records.tables import stacked
from shoal.state.partition import CLOCK, PartitionState

_OPEN_PERIODS_AN_ENTITY = 4
_UNCOMPRESSED_PARTS = 10
"""Histories are compressed once a tenth of the room for entities is taken."""


class ForecastStage:
    def __init__(
        self, settings: ForecastSettings, partitions: Mapping[int, PartitionState], partition_count: int
    ) -> None:
        """Raises ShoalError if a plugin is missing or faulty."""
        self._settings, self._partitions, self._partition_count = settings, partitions, partition_count
        room = max(1, settings.max_entities // partition_count)
        self._limits = Limits(round(settings.idle * 1000), room, room // _UNCOMPRESSED_PARTS)
        self._calendar = Calendar(settings.period, settings.timezone) if settings.period else None
        self._scorer = Scorer(settings)
        self._objective = None
        if settings.objective:
            self._objective = MetricObjective(self._scorer.metrics[settings.objective], settings.horizon)

    def step(
        self,
        forecaster: Forecaster,
        batch: Batch,
        join: Join,
        table: Table,
        answers: Answers,
        chosen: NDArray[np.int64],
        learning: bool,
    ) -> Forecasted:
        """Call it after the classifier, and before the join keeps its waiting events."""
        result = Forecasted(self._settings.scenarios)
        if self._calendar:
            time_events(batch)
        visits = visits_of(
            batch, join, answers, chosen, self._partitions, result.counts, bool(self._calendar)
        )
        if self._calendar:
            visits = self._in_periods(visits, result.counts, batch)
        if self._partition_count > 1:
            join.counts["split_entities"] += count_split(visits, self._partitions)
        histories = Histories(visits, self._partitions, self._limits, result.counts)
        if histories.visits:
            self._serve(forecaster, histories, table, learning, result)
        histories.keep()
        for state in self._partitions.values():
            expire(state, self._limits, result.counts)
        return result

    def _in_periods(self, visits: list[Visit], counts: Counter[str], batch: Batch) -> list[Visit]:
        """Events that name their period pass through. The others are gathered, and come out as whole periods."""
        assert self._calendar
        limit, whole = _OPEN_PERIODS_AN_ENTITY * self._limits.entities, list[Visit]()
        periods = {
            number: Periods(self._partitions[number], self._settings, self._calendar, limit, counts)
            for number in (self._partitions if batch.last else {visit.partition for visit in visits})
        }
        for number, open_periods in periods.items():
            open_periods.expect([visit for visit in visits if visit.partition == number])
        for visit in visits:
            named = visit.event.period is not None or visit.event.future is not None
            whole += [visit] if named else periods[visit.partition].take(visit)
        for number, open_periods in periods.items():
            if batch.last:
                clock = int(self._partitions[number].gauges[CLOCK])
                whole += open_periods.close_all(
                    Visit.without_event(0, cause=len(batch.events), key=None, partition=number, clock=clock)
                )
            open_periods.keep()
        return whole

    def _serve(
        self, forecaster: Forecaster, histories: Histories, table: Table, learning: bool, result: Forecasted
    ) -> None:
        classes, visits = Classes(), histories.visits
        records = _records(histories, table, classes, forecaster, result.counts)
        served = forecaster.run(
            records,
            classes.labels,
            histories.histories,
            learning=learning,
            objective=self._objective,
            outlook=bool(self._settings.scenarios),
        )
        for forecasts in served.forecasts:
            answered = list(map(visits.__getitem__, forecasts.records.tolist()))
            result.parts.append(([visit.event for visit in answered], forecasts))
            result.causes += [visit.cause for visit in answered]
            result.keys += [visit.key for visit in answered]
        for matured in served.matured:
            self._scorer.score(matured, result.scores)
        result.lessons += [ForecastLessons(lessons) for lessons in served.lessons]
        result.counts.update(served.counts)
        if self._objective:
            result.scores.failures += self._objective.failures
            self._objective.failures = []


def _records(
    histories: Histories, table: Table, classes: Classes, forecaster: Forecaster, counts: Counter[str]
) -> Records:
    visits, settings = histories.visits, forecaster.settings
    rows = np.array([visit.row for visit in visits])
    kinds = np.array([visit.kind for visit in visits], np.uint8)
    if len(made_up := np.flatnonzero(rows < 0)):
        rows[made_up] = table.size + np.arange(len(made_up))
        table = stacked([table, table_of_events([visits[place].event for place in made_up.tolist()])])
    features, cut = features_of(table, settings.max_features)
    counts["too_wide"] += int(cut[rows].sum())
    futures = np.full((len(visits), settings.horizon), NO_LABEL, np.int32)
    for row in np.flatnonzero(kinds == FUTURE).tolist():
        future = (visits[row].event.future or [])[: settings.horizon]
        futures[row, : len(future)] = classes.places([*future])
    return Records(
        kinds,
        histories.places,
        turns=histories.keys & 0xFFFF,
        periods=np.array([visit.event.period or 0 for visit in visits], np.int64),
        labels=classes.places([visit.label for visit in visits]),
        guesses=classes.places([visit.guess for visit in visits]),
        futures=futures,
        features=features.take(rows),
    )
