"""Periods cut from time: an entity's events are gathered until the period closes, and then make one record."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from shoal.config.forecast import Aggregate, ForecastSettings
from shoal.config.section import MILLISECONDS
from shoal.learners.forecaster.records import ANSWER, CORRECT
from shoal.learners.forecaster.scale import number_in
from shoal.learners.labels import class_name
from shoal.learners.settings import FeatureTypes
from shoal.pipeline.forecast.known import joined
from shoal.pipeline.forecast.tally import Tally, decoded
from shoal.pipeline.forecast.visits import ERASE, Visit, time_of
from shoal.pipeline.forecast.watermark import Watermark
from shoal.records.calendar import Calendar
from shoal.records.scanning.features import features_of
from shoal.records.types import Event, Identifier
from shoal.state.gauges import ERASED
from shoal.state.partition import PartitionState
from shoal.state.store import keys_of

_TRUSTED_PERIODS = 3
_MOST_EMPTY, _MOST_EMPTY_MS = 400, 8 * MILLISECONDS["d"]
"""An entity's zeros stop once they have outlasted both."""
_SLACK_KEPT = 0.99
_ENDLESS = 1 << 60
# Closing a million periods at once would outlast the transaction, so they close in instalments.
_INSTALMENT, _EVENTS_BETWEEN_INSTALMENTS = 10_000, 1000


class PeriodRules(NamedTuple):
    """How periods are cut from time, and how their events are summed up."""

    settings: ForecastSettings
    calendar: Calendar
    aggregate: Aggregate
    types: FeatureTypes
    hidden: tuple[str, ...]
    """The features whose values no model may see."""


class Periods:
    """One partition's open periods, during one batch. It may hold `limit` tallies."""

    def __init__(self, state: PartitionState, rules: PeriodRules, limit: int = 0) -> None:
        settings, calendar = rules.settings, rules.calendar
        self._state, self._store, self._watermark = state, state.periods, Watermark.of(state)
        self._rules, self._calendar, self._limit, self.counts = rules, calendar, limit, Counter[str]()
        self._grace = round(settings.grace * 1000)
        self._ranks = {class_name(label): place for place, label in enumerate(settings.order)}
        self._trusted_step = _TRUSTED_PERIODS * calendar.length_ms + self._grace
        self._most_empty = max(_MOST_EMPTY, _MOST_EMPTY_MS // calendar.length_ms) * settings.fills_zeros
        self._changed: dict[int, Tally] = {}
        self._size = len(self._store)
        self._owned: defaultdict[bytes | None, set[int]] = defaultdict(set)
        """The tallies that each record key has had in this batch, so that a tombstone need not search."""
        self._stored: dict[int, bytes | None] = {}
        """What the store holds, as far as it has been read or written."""

    def gather(self, visits: list[Visit], end: Visit | None) -> list[Visit]:
        """Events that name their period pass through, and the others come out as whole periods. `end` closes all."""
        timed = [visit for visit in visits if not _is_named(visit)]
        periods = [self._calendar.period_at(time_of(visit.event)) for visit in timed]
        keys = list(map(_key_of, [visit.event.entity for visit in timed], periods))
        self._prefetch(timed, keys)
        whole, mark, taken = list[Visit](), self._watermark, map(self._take, timed, periods, keys)
        for visit in visits:
            whole += [visit] if _is_named(visit) else next(taken)
        if end:
            whole += self._close(_ENDLESS, self._calendar.period_at(mark.time) + 1, _ENDLESS, end)
        mark.issued_bounds = Watermark().issued_bounds
        self._write()
        mark.store(self._state)
        return whole

    def close_more(self, cause: Visit) -> list[Visit]:
        """The next instalment, without waiting for the events that would bring it about."""
        self._watermark.until_instalment = 1
        closed = self._close_due(cause)
        self._write()
        self._watermark.store(self._state)
        return closed

    def early_bounds(self, now: int, event_time: int) -> tuple[int, int] | None:
        """For a silent partition: the first period that has not ended, and the first that is not known to be empty.

        None if all the forecasts before those have been issued. If the latest event was old when it was sent,
        periods count as empty only up to the input's event time.
        """
        mark, period_at = self._watermark, self._calendar.period_at
        ended = period_at(max(now, event_time) - self._grace)
        is_live = mark.live and ended - period_at(mark.time) <= self._most_empty
        bounds = ended, ended if is_live else min(ended, period_at(max(event_time, mark.time)) + 1)
        return bounds if self._size and (bounds, -1) != (mark.issued_bounds, mark.issued_tallies) else None

    def issue_early(self, bounds: tuple[int, int], cause: Visit) -> list[Visit]:
        """One instalment of the visits that closing would give. The periods stay open, as events may still come."""
        mark, store, (ended, empty_until) = self._watermark, self._store, bounds
        done, due = mark.issued_tallies * (mark.issued_bounds == bounds), store.older_than(ended)
        empties = min(self._most_empty, empty_until - store.stamps(due).min(initial=empty_until))
        stop = done + max(1, _INSTALMENT // (1 + int(empties)))
        mark.issued_bounds, mark.issued_tallies = bounds, stop if stop < len(due) else -1
        mark.store(self._state)
        due = due[np.lexsort((store.keys(due), store.owners(due)))][done:stop]
        copy = PartitionState()
        copy.periods.apply(store.copy_of(due))
        mark.store(copy)
        for key, data in zip(store.keys(due).tolist(), store.payloads(due), strict=True):
            tally = decoded(data, Tally)
            last = min(max(tally.period, empty_until - 1), tally.period + self._most_empty - tally.empties)
            if not tally.closed and last > tally.issued:
                tally.issued, self._changed[key] = last, tally
        if not self._changed:
            return []
        self._write()
        return Periods(copy, self._rules)._close(ended, empty_until, _ENDLESS, cause)

    def _prefetch(self, visits: list[Visit], keys: list[int]) -> None:
        """Read at once what the batch's visits will need, which is several times quicker than one by one."""
        self._stored = dict(zip(keys, self._store.get(np.array(keys, np.int64)), strict=True))
        record_keys = [visit.key for visit in visits if visit.kind == ERASE and visit.key]
        owners, store = keys_of(record_keys), self._store
        named, owned = dict(zip(owners.tolist(), record_keys, strict=True)), store.owned_by(owners)
        for key, owner in zip(store.keys(owned).tolist(), store.owners(owned).tolist(), strict=True):
            self._owned[named[owner]].add(key)

    def _take(self, visit: Visit, period: int, key: int) -> list[Visit]:
        """Add a visit to the tally of that period and key. Returns the visits of the periods that this completes."""
        if visit.kind == ERASE:
            self._erase(visit.key)
            return [visit]
        rule = self._rules.aggregate
        if visit.kind == CORRECT or (visit.resent and (rule in ("sum", "count") or self._get(key))):
            return [] if rule == "count" or visit.label is None else self._take_label(visit, key)
        self._watermark.advance(time_of(visit.event), visit.stamp, self._trusted_step)
        closed = self._close_due(visit)
        self._take_event(visit, period, key)
        return closed

    def _erase(self, record_key: bytes | None) -> None:
        for key in self._owned.pop(record_key, ()):
            if (tally := self._get(key)) and tally.key == record_key:
                self._forget(key)
                self._state.gauges[ERASED] = 1

    def _take_event(self, visit: Visit, period: int, key: int) -> None:
        tally = self._get(key)
        if period < self._watermark.first_open:
            self.counts["after_closing"] += 1
            self._allow_for(period)
            if tally and tally.awaited and visit.label is None and visit.event.id is not None:
                tally.awaited += 1  # Or its label would pass for another's, and the last one be lost.
                self._changed[key] = tally
            return
        if tally is None and self._size >= self._limit:
            self.counts["too_many_periods"] += 1
            return
        if tally is None:
            assert visit.event.entity is not None
            tally, self._size = Tally(visit.event.entity, period, visit.key), self._size + 1
        rules, features = self._rules, features_of(visit.event)
        if rules.hidden:
            features = features | dict.fromkeys(rules.hidden)
        tally.add_event(visit, rules.aggregate)
        tally.add_features(features, rules.types, rules.settings.max_features)
        if visit.event.ahead:
            tally.ahead = joined(tally.ahead, visit.event.ahead, self._calendar)
        self._changed[key] = tally
        self._owned[visit.key].add(key)

    def _allow_for(self, late_period: int) -> None:
        """Unless a grace is set, it follows the events that come a little late, and shrinks again without them."""
        mark, length = self._watermark, self._calendar.length_ms
        late = mark.time - self._calendar.start_ms(late_period + 1)
        if not self._grace and late < (most := min(length, max(length // 10, MILLISECONDS["m"]))):
            mark.slack = max(mark.slack, min(most, 2 * late + 1000))

    def _take_label(self, visit: Visit, key: int) -> list[Visit]:
        if (tally := self._get(key)) is None:
            self.counts["too_late"] += 1
            return []
        tally.add_label(visit, self._rules.aggregate)
        self._changed[key] = tally
        if not tally.closed or tally.awaited:
            return []
        self._forget(key)
        return [self._visit(tally, visit)]

    def _close_due(self, cause: Visit) -> list[Visit]:
        mark = self._watermark
        first_open = self._calendar.period_at(mark.time - self._grace - mark.slack)
        first_open += first_open == mark.first_open - 1  # More slack opens nothing again.
        instalment, mark.until_instalment = mark.until_instalment == 1, max(0, mark.until_instalment - 1)
        if first_open == mark.first_open and not instalment:
            return []
        mark.first_open, mark.slack = first_open, int(mark.slack * _SLACK_KEPT)
        closed = self._close(first_open, _ENDLESS, _INSTALMENT, cause)
        mark.until_instalment = _EVENTS_BETWEEN_INSTALMENTS * (len(closed) == _INSTALMENT)
        return closed

    def _close(self, first_open: int, empty_until: int, most: int, cause: Visit) -> list[Visit]:
        """Close up to `most` tallies of the periods before `first_open`. Empty periods follow them, up to
        `empty_until`.

        A tally that awaits labels stays stored, until they come or it would be too late to learn from them.
        """
        store, visits = self._store, list[Visit]()
        self._write()
        while len(visits) < most and len(due := store.older_than(first_open)):
            due = due[store.stamps(due) == store.stamps(due).min()]
            due = due[np.argsort(store.keys(due))][: most - len(visits)]
            keys, tallies = store.keys(due), [decoded(data, Tally) for data in store.payloads(due)]
            store.delete(keys)
            self._size -= len(due)
            self._open_following([it for it in tallies if it.period + 1 < empty_until and self._goes_on(it)])
            for key, tally in zip(keys.tolist(), tallies, strict=True):
                self._stored[key] = None
                if tally.closed:
                    tally.awaited = 0
                if not tally.empties or tally.period - tally.empties > self._watermark.grown:
                    visits.append(self._visit(tally, cause))
                if tally.awaited:
                    tally.closed, tally.means, tally.texts, tally.guesses, tally.ahead = True, {}, {}, {}, []
                    self._changed[key], self._size = tally, self._size + 1
            self._write()
        return visits

    def _goes_on(self, tally: Tally) -> bool:
        """Whether an empty period follows. Not if the entity is silent since the topic grew, as it may have moved."""
        stayed = tally.period - tally.empties > self._watermark.grown
        return tally.empties < self._most_empty and not tally.closed and stayed

    def _open_following(self, tallies: list[Tally]) -> None:
        keys = [_key_of(tally.entity, tally.period + 1) for tally in tallies]
        for key, tally, is_open in zip(keys, tallies, self._store.has(np.array(keys, np.int64)), strict=True):
            if not is_open:
                self._changed[key], self._size = tally.following(), self._size + 1
                self._owned[tally.key].add(key)

    def _visit(self, tally: Tally, cause: Visit) -> Visit:
        kind = CORRECT if tally.closed else ANSWER * tally.wanted
        event = Event(tally.id, tally.features(), entity=tally.entity, period=tally.period, ahead=tally.ahead)
        label = None if tally.awaited else tally.label(self._rules.aggregate, self._rank)
        guess = tally.label(self._rules.aggregate, self._rank, guessing=True) if label is None else None
        origin = cause.cause, tally.key, cause.partition, cause.clock, cause.stamp
        visit = Visit(kind, event, label, guess, -1, *origin)
        visit.empty, visit.issued = tally.empties > 0, tally.period <= tally.issued
        return visit

    def _rank(self, name: str) -> float:
        rank = self._ranks.get(name, -1) if self._ranks else number_in(name)
        return -math.inf if math.isnan(rank) else rank

    def _get(self, key: int) -> Tally | None:
        if key in self._changed:
            return self._changed[key]
        stored = self._stored[key] if key in self._stored else self._store.get(np.array([key]))[0]
        return decoded(stored, Tally) if stored else None

    def _forget(self, key: int) -> None:
        self._changed.pop(key, None)
        self._stored[key] = None
        self._store.delete(np.array([key]))
        self._size -= 1

    def _write(self) -> None:
        """Store the changed tallies. Each is stamped with the last period in which it is not yet due."""
        tallies, patience = self._changed.values(), self._rules.settings.late_periods - 1
        stamps = np.array([tally.period + patience * tally.closed for tally in tallies], np.int64)
        payloads = list(map(msgspec.msgpack.encode, tallies))
        owners = keys_of([tally.key or b"" for tally in tallies])
        self._store.put(np.array(list(self._changed), np.int64), payloads, stamps, owners)
        self._stored.update(zip(self._changed, payloads, strict=True))
        self._changed = {}


def _is_named(visit: Visit) -> bool:
    return visit.event.period is not None or visit.event.future is not None


def _key_of(entity: Identifier | None, period: int) -> int:
    return xxh3_64_intdigest(f"{period} {entity}".encode()) >> 1
