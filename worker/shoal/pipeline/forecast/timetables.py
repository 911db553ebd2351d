"""For each entity: a numbering of periods that skips those in which it is closed, and its inputs known in advance."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress, groupby, repeat
from typing import NamedTuple

import msgspec
import numpy as np

from shoal.config.forecast import ForecastSettings
from shoal.learners.forecaster.records import ANSWER, CORRECT, FUTURE, LEAP_PERIODS, RESTART
from shoal.learners.forecaster.settings import MOST_PERIOD
from shoal.learners.labels import class_name
from shoal.pipeline.forecast import known
from shoal.pipeline.forecast.histories import HistoryPlan
from shoal.pipeline.forecast.hours import Hours, periods_a_week, steps_from
from shoal.pipeline.forecast.tally import NEVER, decoded
from shoal.pipeline.forecast.visits import Visit
from shoal.records.ahead import MOST_KNOWN
from shoal.records.calendar import Calendar
from shoal.records.features import Features
from shoal.records.types import Identifier
from shoal.state.partition import PartitionState

_encode = msgspec.msgpack.Encoder().encode


class Timetable(msgspec.Struct, array_like=True, gc=False):
    """A stored format."""

    latest: int
    hours: Hours
    skips: list[tuple[int, int, int]]
    """The latest runs of closed periods: the first, the one after the last, and how many were skipped by then."""
    due: int = MOST_PERIOD
    """The open period after its latest event."""
    known: dict[int, Features] = {}
    guessed: tuple[Identifier | None, bytes | None, str | None] | None = None
    """If the latest forecast was made without its label: its id, its key, and the class that stood in."""
    fallback: "Timetable | None" = None
    """The timetable from before a leap, which may be a wrong date. It is kept until the next record."""

    def number(self, period: int) -> tuple[int, bool]:
        """A period's number, and whether it was open. A skipped period has the number of the next open one."""
        for start, stop, skipped in reversed(self.skips):
            if period >= start:
                return max(period, stop) - skipped, period >= stop
        return period, True

    def skip_until(self, period: int, calendar: Calendar, remembered: int) -> None:
        """Note the closed periods between the latest and this one, and forget the skips beyond `remembered`."""
        if not (runs := self._runs(gap := range(self.latest + 1, period), calendar)):
            return
        start, skipped = gap.start, self.skips[-1][2]
        for is_closed, length in runs:
            start, skipped = start + length, skipped + length * is_closed
            self.skips += [(start - length, start, skipped)] * is_closed
        while len(self.skips) > 1 and self.skips[1][1] - self.skips[1][2] < period - skipped - remembered:
            self.skips[:2] = [(NEVER, *self.skips[1][1:])]

    def go_back(self, period: int, calendar: Calendar) -> None:
        """Go on from a period before the remembered skips. A history of numbers still holds it, under its number."""
        runs = self._runs(range(period + 1, self.latest), calendar)
        skipped = self.skips[-1][2] - sum(length for is_closed, length in runs if is_closed)
        self.latest, self.skips = period, [(NEVER, NEVER, skipped)]
        self.hours.first = min(self.hours.first, period)

    def _runs(self, gap: range, calendar: Calendar) -> list[tuple[int, int]]:
        """Whether each run of the gap is closed, and its length. Empty for an entity that keeps to no hours."""
        closed, week = self.hours.closed(), periods_a_week(calendar)
        if not closed:
            return []
        are_closed = [closed[calendar.slot(each)] for each in gap[:week]]
        if len(gap) <= week:
            return [(is_closed, len(list(run))) for is_closed, run in groupby(are_closed)]
        length = len(gap) // week * sum(are_closed) + sum(are_closed[: len(gap) % week])
        return [(0, len(gap) - length), (1, length)]  # Only their number matters.


class Timetables(NamedTuple):
    """A timetable lasts as long as its history. Without a calendar, only entities that need one have it."""

    partitions: Mapping[int, PartitionState]
    settings: ForecastSettings
    calendar: Calendar | None

    def place(self, plan: HistoryPlan, scored_from: int | None) -> None:
        """Give each visit its number, its steps and what is known of them. Call before the histories change."""
        needed = self.calendar or any(len(state.timetables) for state in self.partitions.values())
        if not (needed or any(visit.label is None or visit.event.ahead for visit in plan.visits)):
            for visit in plan.visits:
                visit.number = visit.event.period or 0
            return
        homes, places = np.array([visit.partition for visit in plan.visits]), plan.places.tolist()
        for home in np.unique(homes).tolist():
            store, own = self.partitions[home].timetables, np.flatnonzero(homes == home).tolist()
            last = dict(zip(plan.keys[own].tolist(), map(places.__getitem__, own), strict=True))
            keys = np.array(list(last), np.int64)
            stored = dict(zip(last, store.get(keys), strict=True))
            tables: dict[int, Timetable] = {}
            for at, key in zip(own, plan.keys[own].tolist(), strict=True):
                table = tables.get(place := places[at])
                if table is None and plan.histories[place] and (data := stored[key]):
                    table = decoded(data, Timetable)
                tables[place] = self._follow(plan.visits[at], table, scored_from, plan.counts)
            finals = [tables[place] for place in last.values()]
            is_kept = np.array([bool(self.calendar or table.known or table.guessed) for table in finals])
            kept = list(compress(finals, is_kept))
            dues = np.array([table.due for table in kept], np.int64)
            store.delete(keys[~is_kept])
            store.put(keys[is_kept], list(map(_encode, kept)), dues, np.zeros_like(dues))

    def forget_orphans(self) -> None:
        for state in self.partitions.values():
            keys = state.timetables.keys(state.timetables.live())
            state.timetables.delete(keys[~state.histories.has(keys)])

    def _follow(
        self, visit: Visit, table: Timetable | None, scored_from: int | None, counts: Counter[str]
    ) -> Timetable:
        event, horizon = visit.event, self.settings.horizon
        period, is_record = event.period or 0, not visit.kind & (CORRECT | FUTURE)
        dated = self.calendar and event.period is not None and period in self.calendar.periods
        # A leap may be a wrong date, so the periods that it passes stay known until the next record.
        now = table.latest if table and table.known and period > table.latest + LEAP_PERIODS else period
        if table is None or visit.kind & RESTART:
            table = Timetable(period, Hours(period), [(NEVER, NEVER, 0)])
        elif is_record and self.calendar and dated:
            table = self._advanced(table, period, self.calendar)
        elif is_record and not self.calendar:
            # The timetable may not have been kept, so an earlier record counts only if it awaits its label.
            is_late = table.guessed and 0 < table.latest - period <= self.settings.late_periods
            table.latest = table.latest if is_late else period
        visit.number, was_open = table.number(period)
        if not was_open:  # It has no place in the history, so any forecast is as of the period before.
            visit.kind, visit.label = CORRECT | visit.kind & ANSWER, None
            visit.number, counts["after_closing"] = visit.number - 1, counts["after_closing"] + 1
        if scored_from is not None:
            visit.shift = scored_from - table.number(scored_from)[0]
        if dated:
            visit.steps = steps_from(self.calendar, table.hours.closed(), period, horizon)
        if period == table.latest:
            self._await_label(visit, table, is_record)
            table.due = visit.steps[1] if dated and not visit.empty else table.due
        if event.ahead or table.known:
            self._look_ahead(visit, table, min(now, period, table.latest))
        return table

    def _look_ahead(self, visit: Visit, table: Timetable, now: int) -> None:
        """Note what the event says ahead, also beyond the horizon, and give its visit what is known of its steps."""
        period, entries, horizon = visit.event.period or 0, visit.event.ahead or [], self.settings.horizon
        reach = max(horizon, min(len(entries), MOST_KNOWN))
        steps: Sequence[int] = visit.steps or range(period, period + 1 + reach)
        if self.calendar and len(steps) <= reach:
            steps = steps_from(self.calendar, table.hours.closed(), period, reach)
        known.note(table.known, entries, steps[1:], self.calendar)
        known.forget(table.known, now, min(period, table.latest))
        visit.ahead = list(map(table.known.get, steps[: 1 + horizon], repeat({})))

    def _advanced(self, table: Timetable, period: int, calendar: Calendar) -> Timetable:
        if fallback := table.fallback:
            table = fallback if abs(fallback.latest - period) < abs(table.latest - period) else table
            table.fallback = None
        skipped, late_periods = table.skips[-1][2], self.settings.late_periods
        goes_back = period < table.latest and table.latest - skipped - table.number(period)[0] > late_periods
        if goes_back or period > table.latest + LEAP_PERIODS:
            table.fallback = decoded(_encode(table), Timetable)
        if goes_back:
            table.go_back(period, calendar)
        if period > table.latest:
            table.hours.learn(calendar, table.latest, period)
            if period > table.latest + 1:
                table.skip_until(period, calendar, late_periods + self.settings.horizon)
            table.latest = period
        return table

    def _await_label(self, visit: Visit, table: Timetable, is_record: bool) -> None:
        """If a late label differs from the class that was guessed for it, make the latest forecast again."""
        if is_record:
            guess = None if visit.guess is None else class_name(visit.guess)
            unlabelled = visit.kind & ANSWER and visit.label is None
            table.guessed = (visit.event.id, visit.key, guess) if unlabelled else None
        elif table.guessed and visit.label is not None:
            (event_id, key, guess), table.guessed = table.guessed, None
            if guess != class_name(visit.label):
                visit.kind, visit.key, visit.issued = CORRECT | ANSWER, key, False
                visit.event = msgspec.structs.replace(visit.event, id=event_id)
