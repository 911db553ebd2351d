"""Entities' histories: fetched from their partitions for a batch, and put back after it."""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import msgspec
import numpy as np

from shoal.learners.forecaster.records import CORRECT
from shoal.pipeline.forecast.compression import compressed, expanded
from shoal.pipeline.forecast.visits import ERASE, Visit, entity_of
from shoal.records.types import Identifier
from shoal.state.partition import CLOCK, ERASED, PartitionState
from shoal.state.store import Integers, keys_of


class Limits(NamedTuple):
    idle_ms: int
    entities: int
    """In each partition."""
    uncompressed: int
    """With more entities than this in a partition, memory is worth more than the time to compress."""


class _Entity(msgspec.Struct, gc=False):
    stamp: int
    owner: int
    place: int = -1
    """In the batch's histories, once it has had a visit."""


class Histories:
    """Entities expire, are erased and make room at the very record that causes it, however batches are cut."""

    def __init__(
        self,
        visits: list[Visit],
        partitions: Mapping[int, PartitionState],
        limits: Limits,
        counts: Counter[str],
    ) -> None:
        self._partitions, self._limits, self._counts = partitions, limits, counts
        self.histories: list[bytes] = []
        self._known: dict[int, OrderedDict[int, _Entity]] = {}
        self._fetched: dict[int, Integers] = {}
        keys = entity_keys(map(entity_of, visits))
        owners = keys_of([visit.key or b"" for visit in visits])
        homes, places = np.array([visit.partition for visit in visits]), np.full(len(visits), -1)
        for number in np.unique(homes).tolist():
            own = np.flatnonzero(homes == number)
            places[own] = self._follow(number, [visits[at] for at in own.tolist()], keys[own], owners[own])
        served = np.flatnonzero(places >= 0)
        self.visits = [visits[at] for at in served.tolist()]
        """Those that have a history to work on."""
        self.places, self.keys = places[served], keys[served]

    def keep(self) -> None:
        for number, known in self._known.items():
            store, kept = self._partitions[number].histories, np.array(list(known), np.int64)
            store.delete(np.setdiff1d(self._fetched[number], kept))
            visited = [(key, it.stamp, it.owner, it.place) for key, it in known.items() if it.place >= 0]
            keys, stamps, owners, places = np.array(visited, np.int64).reshape(-1, 4).T.copy()
            histories = [self.histories[place] for place in places.tolist()]
            crowded = len(store) > self._limits.uncompressed
            store.put(keys, compressed(histories) if crowded else histories, stamps, owners)

    def _follow(self, number: int, visits: list[Visit], keys: Integers, owners: Integers) -> list[int]:
        """Each visit's place in `histories`, or -1."""
        state, limits = self._partitions[number], self._limits
        erased = owners[[visit.kind == ERASE for visit in visits]]
        known = self._fetch(number, keys, erased)
        suspects = _keys_by_owner(known, keys, owners) if len(erased) else {}
        room, places = limits.entities - (len(state.histories) - len(known)), []
        unread: list[tuple[int, int]] = []
        for visit, key, owner in zip(visits, keys.tolist(), owners.tolist(), strict=True):
            entity = known.get(key)
            if entity and visit.clock - entity.stamp > limits.idle_ms:
                self._counts["expired_entities"] += 1
                del known[key]
                entity = None
            if visit.kind == ERASE:
                self._erase(state, known, owner, suspects[owner])
            elif entity is None and visit.kind != CORRECT:
                entity = known[key] = _Entity(visit.stamp, owner, len(self.histories))
                self.histories.append(b"")
                if len(known) > max(room, 1):
                    known.popitem(last=False)
                    self._counts["evicted_entities"] += 1
            elif entity:
                if entity.place < 0:
                    entity.place = len(self.histories)
                    self.histories.append(b"")
                    unread.append((key, entity.place))
                entity.stamp, entity.owner = visit.stamp, entity.owner if visit.kind == CORRECT else owner
                known.move_to_end(key)
            places.append(entity.place if entity and visit.kind != ERASE else -1)
        store = state.histories
        stored = expanded(store.payloads(store.find(np.array([key for key, _ in unread], np.int64))))
        for (_, place), history in zip(unread, stored, strict=True):
            self.histories[place] = history
        return places

    def _fetch(self, number: int, keys: Integers, erased: Integers) -> OrderedDict[int, _Entity]:
        """The stored entities that this batch can touch, the one idle longest first."""
        store = self._partitions[number].histories
        found = store.find(keys)
        oldest = (
            store.live()[: 2 * len(keys)] if len(store) + len(keys) > self._limits.entities else found[:0]
        )
        entries = np.unique(np.concatenate([found[found >= 0], store.owned_by(erased), oldest]))
        self._fetched[number] = store.entries.keys[entries]
        entities = map(
            _Entity, store.entries.stamps[entries].tolist(), store.entries.owners[entries].tolist()
        )
        self._known[number] = OrderedDict(zip(self._fetched[number].tolist(), entities, strict=True))
        return self._known[number]

    def _erase(
        self, state: PartitionState, known: OrderedDict[int, _Entity], owner: int, suspects: set[int]
    ) -> None:
        for key in [key for key in suspects if key in known and known[key].owner == owner]:
            del known[key]
            state.gauges[ERASED] = 1
            self._counts["erased_entities"] += 1


def _keys_by_owner(known: Mapping[int, _Entity], keys: Integers, owners: Integers) -> dict[int, set[int]]:
    """Each entity that a record key owns at some point of the batch, so that a tombstone need not search."""
    owned = defaultdict(set)
    for key, owner in zip(keys.tolist(), owners.tolist(), strict=True):
        owned[owner].add(key)
    for key, entity in known.items():
        owned[entity.owner].add(key)
    return owned


def expire(state: PartitionState, limits: Limits, counts: Counter[str]) -> None:
    """Free the room of the entities that no visit would find alive."""
    store = state.histories
    idle = store.entries.stamps[: store.length] < state.gauges[CLOCK] - limits.idle_ms
    expired = np.flatnonzero(idle & store.entries.alive[: store.length])
    counts["expired_entities"] += len(expired)
    store.delete(store.entries.keys[expired])


def entity_keys(entities: Iterable[Identifier | None]) -> Integers:
    """The events that stand alone all use one history in turn."""
    return keys_of(["" if entity is None else f" {entity}" for entity in entities])
