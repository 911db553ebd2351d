"""Visits as the arrays that a forecaster takes."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from shoal.config.forecast import ForecastSettings
from shoal.config.section import MILLISECONDS
from shoal.learners.batch import NO_LABEL, Table
from shoal.learners.forecaster import records as names
from shoal.learners.forecaster.features import HashedFeatures, features_of
from shoal.learners.forecaster.records import EMPTY, FUTURE, MOST_AHEAD, PeriodRecords
from shoal.learners.settings import FeatureTypes
from shoal.pipeline.forecast.histories import HistoryPlan
from shoal.pipeline.forecast.visits import Visit
from shoal.pipeline.labels import BatchLabels
from shoal.records.calendar import Calendar
from shoal.records.features import table_of
from shoal.records.scanning.features import table_of_events
from shoal.records.tables import stacked

_CALENDAR_INPUTS = {names.TIME_OF_DAY: 1, names.WEEKDAY: 7, names.DAY_OF_MONTH: 28, names.MONTH: 365}
"""Each input is used only for periods that are shorter than so many days."""


class RecordBuilder:
    def __init__(self, settings: ForecastSettings, types: FeatureTypes, calendar: Calendar | None) -> None:
        self._settings, self._types, self._calendar = settings, types, calendar
        days = calendar.length_ms / MILLISECONDS["d"] if calendar else np.inf
        self._names = [name for name, longest in _CALENDAR_INPUTS.items() if days < longest]

    def records(
        self, plan: HistoryPlan, table: Table, labels: BatchLabels, max_features: int, counts: Counter[str]
    ) -> PeriodRecords:
        visits, horizon = plan.visits, self._settings.horizon
        rows = np.array([visit.row for visit in visits])
        kinds = np.array([visit.kind | EMPTY * visit.empty for visit in visits], np.uint8)
        if len(made_up := np.flatnonzero(rows < 0)):
            rows[made_up] = table.size + np.arange(len(made_up))
            table = stacked([table, table_of_events([visits[place].event for place in made_up.tolist()])])
        features, cut = features_of(table, max_features, self._types)
        counts["too_wide"] += int(cut[rows].sum())
        futures = np.full((len(visits), horizon), NO_LABEL, np.int32)
        for row in np.flatnonzero(kinds == FUTURE).tolist():
            future = (visits[row].event.future or [])[:horizon]
            futures[row, : len(future)] = labels.places([*future])
        ahead: Iterable[Any] = zip(self._of_calendar(visits), self._of_users(visits, counts), strict=True)
        return PeriodRecords(
            kinds,
            plan.places,
            turns=plan.keys & 0xFFFF,
            periods=np.array([visit.number for visit in visits], np.int64),
            labels=labels.places([visit.label for visit in visits]),
            guesses=labels.places([visit.guess for visit in visits]),
            futures=futures,
            features=features.take(rows),
            ahead=HashedFeatures._make(np.concatenate(parts, axis=2) for parts in ahead),
        )

    def _of_calendar(self, visits: list[Visit]) -> HashedFeatures:
        if not self._calendar:
            return HashedFeatures.blank(len(visits), 1 + self._settings.horizon, 0)
        distinct: dict[tuple[int, ...], int] = {(): 0}
        rows = np.array([distinct.setdefault(visit.steps, len(distinct)) for visit in visits])
        inputs = HashedFeatures.blank(len(distinct), 1 + self._settings.horizon, len(self._names))
        if len(distinct) > 1:
            periods, places = np.unique(list(chain(*distinct)), return_inverse=True)
            starts = map(self._calendar.start, periods.tolist())
            words = np.array(
                [(4 * at.hour + at.minute // 15, at.weekday(), at.day - 1, at.month - 1) for at in starts]
            )
            chosen = words[:, [name in self._names for name in _CALENDAR_INPUTS]]
            inputs.names[1:], inputs.words[1:] = self._names, chosen[places].reshape(inputs.words[1:].shape)
        return inputs.take(rows)

    def _of_users(self, visits: list[Visit], counts: Counter[str]) -> HashedFeatures:
        shape = len(visits), 1 + self._settings.horizon
        if not any(visit.ahead for visit in visits):
            return HashedFeatures.blank(*shape, 0)
        steps = list(chain.from_iterable(visit.ahead or [{}] * shape[1] for visit in visits))
        inputs, cut = features_of(table_of(steps), MOST_AHEAD - len(_CALENDAR_INPUTS), self._types)
        counts["too_wide"] += int(cut.reshape(shape).any(axis=1).sum())
        return HashedFeatures._make(part.reshape(*shape, part.shape[1]) for part in inputs)
