"""Periods cut from time: an entity's events are gathered until the period closes, and then make one record."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import TypeVar

import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from shoal.config.forecast import ForecastSettings
from shoal.errors import DamagedError
from shoal.learners.forecaster.records import ANSWER, CORRECT
from shoal.learners.forecaster.scale import number_in
from shoal.learners.labels import class_name
from shoal.pipeline.forecast.tally import Tally
from shoal.pipeline.forecast.visits import ERASE, Visit, time_of
from shoal.records.calendar import Calendar
from shoal.records.types import Event
from shoal.state.gauges import ERASED
from shoal.state.partition import PartitionState
from shoal.state.store import keys_of

_NEVER = -(1 << 60)
_TRUSTED_PERIODS = 3
_EVENTS_TO_GO_BACK = 1000
# Closing a million periods at once would outlast the transaction, so they close in instalments.
_INSTALMENT, _EVENTS_BETWEEN_INSTALMENTS = 10_000, 1000
_ONLY_KEY = np.zeros(1, np.int64)
_Stored = TypeVar("_Stored")


class Watermark(msgspec.Struct, array_like=True):
    """A partition's event time. It is apart from the stream's clock, so that old events can be sent today."""

    time: int = _NEVER
    recent: tuple[int, int] = (_NEVER, _NEVER)
    behind: int = 0
    first_open: int = _NEVER
    until_instalment: int = 0

    def advance(self, time: int, trusted_step: int) -> None:
        """A long jump ahead needs three events in a row to agree, and one back a thousand."""
        trusted = time if time - self.time <= trusted_step else min(time, *self.recent)
        self.recent = (time, self.recent[0])
        self.behind = self.behind + 1 if self.time - time > trusted_step else 0
        self.time = time if self.behind >= _EVENTS_TO_GO_BACK else max(self.time, trusted)


class Periods:
    """One partition's open periods, during one batch."""

    def __init__(
        self, state: PartitionState, settings: ForecastSettings, calendar: Calendar, limit: int
    ) -> None:
        self._state, self._store, self._settings = state, state.periods, settings
        self._calendar, self._limit, self.counts = calendar, limit, Counter[str]()
        self._grace = round(settings.grace * 1000)
        self._ranks = {class_name(label): place for place, label in enumerate(settings.order)}
        (stored,) = state.watermark.get(_ONLY_KEY)
        self._watermark = _decode(stored, Watermark) if stored else Watermark()
        self._changed: dict[int, Tally] = {}
        self._size = len(self._store)
        self._owned: defaultdict[bytes | None, set[int]] = defaultdict(set)
        """The tallies that each record key has had in this batch, so that a tombstone need not search."""
        self._unread: dict[int, bytes | None] = {}

    def gather(self, visits: list[Visit], end: Visit | None) -> list[Visit]:
        """Events that name their period pass through, and the others come out as whole periods. `end` closes all."""
        self._expect(visits)
        whole: list[Visit] = []
        for visit in visits:
            named = visit.event.period is not None or visit.event.future is not None
            whole += [visit] if named else self._take(visit)
        if end:
            whole += self._close(-_NEVER, len(self._store) + len(self._changed), end)
        self._write()
        self._state.watermark.put(_ONLY_KEY, [msgspec.msgpack.encode(self._watermark)], _ONLY_KEY, _ONLY_KEY)
        return whole

    def _expect(self, visits: list[Visit]) -> None:
        """Read at once what the batch's visits will need, which is several times quicker than one by one."""
        keys = [_key_of(visit.event, self._calendar.period_at(time_of(visit.event))) for visit in visits]
        self._unread = dict(zip(keys, self._store.get(np.array(keys, np.int64)), strict=True))
        record_keys = [visit.key for visit in visits if visit.kind == ERASE and visit.key]
        owners, store = keys_of(record_keys), self._store
        named, owned = dict(zip(owners.tolist(), record_keys, strict=True)), store.owned_by(owners)
        for key, owner in zip(store.keys(owned).tolist(), store.owners(owned).tolist(), strict=True):
            self._owned[named[owner]].add(key)

    def _take(self, visit: Visit) -> Iterator[Visit]:
        """The visits that this one brings about."""
        if visit.kind == ERASE:
            self._erase(visit.key)
            yield visit
            return
        time = time_of(visit.event)
        period = self._calendar.period_at(time)
        if visit.kind == CORRECT:
            yield from self._take_label(visit, period)
            return
        self._watermark.advance(time, _TRUSTED_PERIODS * self._calendar.length_ms + self._grace)
        yield from self._close_due(visit)
        self._take_event(visit, period)

    def _erase(self, record_key: bytes | None) -> None:
        for key in self._owned.pop(record_key, ()):
            if (tally := self._get(key)) and tally.key == record_key:
                self._forget(key)
                self._state.gauges[ERASED] = 1

    def _take_event(self, visit: Visit, period: int) -> None:
        if period < self._watermark.first_open:
            self.counts["after_closing"] += 1
            return
        key, tally = self._find(visit.event, period)
        if tally is None and self._size >= self._limit:
            self.counts["too_many_periods"] += 1
            return
        if tally is None:
            assert visit.event.entity is not None
            tally, self._size = Tally(visit.event.entity, period, visit.key), self._size + 1
        tally.add_event(visit, visit.kind == ANSWER, self._settings.max_features)
        self._changed[key] = tally
        self._owned[visit.key].add(key)

    def _take_label(self, visit: Visit, period: int) -> Iterator[Visit]:
        key, tally = self._find(visit.event, period)
        if tally is None:
            self.counts["too_late"] += 1
            return
        tally.add_label(visit)
        self._changed[key] = tally
        if tally.closed and not tally.awaited:
            self._forget(key)
            yield self._visit(tally, visit)

    def _close_due(self, cause: Visit) -> Iterator[Visit]:
        mark = self._watermark
        first_open = self._calendar.period_at(mark.time - self._grace)
        instalment, mark.until_instalment = mark.until_instalment == 1, max(0, mark.until_instalment - 1)
        if first_open != mark.first_open or instalment:
            mark.first_open = first_open
            closed = list(self._close(first_open, _INSTALMENT, cause))
            mark.until_instalment = _EVENTS_BETWEEN_INSTALMENTS * (len(closed) == _INSTALMENT)
            yield from closed

    def _close(self, first_open: int, most: int, cause: Visit) -> Iterator[Visit]:
        """A tally that awaits labels stays behind, until they come or it would be too late to learn from them."""
        self._write()
        store, due = self._store, self._store.older_than(first_open)
        due = due[np.lexsort((store.keys(due), store.stamps(due)))][:most]
        keys, tallies = store.keys(due), [_decode(data, Tally) for data in store.payloads(due)]
        store.delete(keys)
        self._size -= len(due)
        for key, tally in zip(keys.tolist(), tallies, strict=True):
            self._unread.pop(key, None)
            if tally.closed:
                tally.awaited = 0
            yield self._visit(tally, cause)
            if tally.awaited:
                tally.closed, tally.means, tally.texts, tally.guesses = True, {}, {}, {}
                self._changed[key], self._size = tally, self._size + 1

    def _visit(self, tally: Tally, cause: Visit) -> Visit:
        kind = CORRECT if tally.closed else ANSWER * tally.wanted
        event = Event(tally.id, tally.features(), entity=tally.entity, period=tally.period)
        label = None if tally.awaited else tally.label(self._settings.aggregate, self._rank)
        guess = tally.label(self._settings.aggregate, self._rank, guessing=True)
        return Visit(
            kind, event, label, guess, -1, cause.cause, tally.key, cause.partition, cause.clock, cause.stamp
        )

    def _rank(self, name: str) -> float:
        rank = self._ranks.get(name, -1) if self._ranks else number_in(name)
        return -math.inf if math.isnan(rank) else rank

    def _find(self, event: Event, period: int) -> tuple[int, Tally | None]:
        key = _key_of(event, period)
        return key, self._get(key)

    def _get(self, key: int) -> Tally | None:
        if key in self._changed:
            return self._changed[key]
        stored = self._unread.pop(key) if key in self._unread else self._store.get(np.array([key]))[0]
        return _decode(stored, Tally) if stored else None

    def _forget(self, key: int) -> None:
        self._changed.pop(key, None)
        self._store.delete(np.array([key]))
        self._size -= 1

    def _write(self) -> None:
        """An entry's stamp is the last period in which it is not yet due."""
        tallies, patience = self._changed.values(), self._settings.late_periods - 1
        stamps = np.array([tally.period + patience * tally.closed for tally in tallies], np.int64)
        payloads = list(map(msgspec.msgpack.encode, tallies))
        owners = keys_of([tally.key or b"" for tally in tallies])
        self._store.put(np.array(list(self._changed), np.int64), payloads, stamps, owners)
        self._changed = {}


def _key_of(event: Event, period: int) -> int:
    return xxh3_64_intdigest(f"{period} {event.entity}".encode()) >> 1


def _decode(data: bytes, kind: type[_Stored]) -> _Stored:
    try:
        return msgspec.msgpack.decode(data, type=kind)
    except ValueError as error:
        raise DamagedError(f"An open period is damaged: {error}") from error
