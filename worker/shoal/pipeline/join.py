"""The label join: turns a batch of events and labels into the model's steps, and stores what must wait."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.formats.waiting import Predicted
from shoal.kernels.arrays import Bytes, Integers
from shoal.learners.batch import LEARN, LEARN_LATE, NO_LABEL, PREDICT, Steps
from shoal.pipeline import join_arrays as codes
from shoal.pipeline import join_kernels as kernels
from shoal.pipeline.batch import LABELS_TOPIC, Batch
from shoal.pipeline.clock import END_OF_TIME
from shoal.pipeline.join_arrays import Arrivals, Decisions, Rules, Stores
from shoal.pipeline.labels import BatchLabels
from shoal.records.scanning.features import table_of_events
from shoal.records.types import Event
from shoal.state.gauges import CLOCK
from shoal.state.partition import PartitionState
from shoal.state.store import NO_KEYS, Store, keys_of
from shoal.state.waiting import recall_events, store_events


class Joined(NamedTuple):
    batch: Batch
    labels: BatchLabels
    rows: Predicted
    """The batch's events, then the waiting events that its labels recalled. Steps' rows point here."""
    steps: Steps
    """A tombstone's has no action."""
    origins: Integers
    """Three rows: the record that caused each step (for a stray's, their count), its partition, and its clock."""
    delays: Integers
    counts: Counter[str]


class Join(NamedTuple):
    partitions: Mapping[int, PartitionState]
    strays: Store

    def plan(self, batch: Batch, labels: BatchLabels, rules: Rules) -> Joined:
        size = len(batch.events)
        claims, defaults = size + len(self.strays), _most_defaults(rules, size, len(self.partitions))
        planned, delays = np.empty((size + claims + defaults, 6), np.int64), np.empty(claims, np.int64)
        out = Decisions(np.zeros(codes.PLANNED + 1, np.int64), planned, delays)
        counts = Counter(tombstones=self._route(batch, labels, rules, out))
        routed = out.counts[codes.PLANNED]
        for number in self.partitions:
            self._settle(number, not size and rules.conditions.read_until != END_OF_TIME, labels, rules, out)
        if len(self.strays) and self.partitions:
            clock = max(int(state.gauges[CLOCK]) for state in self.partitions.values())
            kernels.expire_strays(self.strays.open(), clock, rules, out.counts)
        counts.update(dict(zip(codes.OUTCOMES + codes.FATES, out.counts.tolist(), strict=False)))

        planned = planned[: out.counts[codes.PLANNED]]
        planned[routed:, 0] = size
        columns = planned.take(np.argsort(planned[:, 0], kind="stable"), axis=0).T
        rows, steps = self._read_stored(batch, labels, columns)
        return Joined(batch, labels, rows, steps, columns[:3], delays[: counts["matched"]].copy(), counts)

    def finish(self, joined: Joined) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """Store what now waits. Returns the row of each event that got its label, and that label."""
        for state in self.partitions.values():
            if len(rows := state.waiting.pending):
                store_events(state, joined.rows.take(rows))
            if len(held := state.held.pending):
                state.held.fill(joined.labels.packed(held))
            state.labelled.fill()
        steps = joined.steps
        judged = (steps.actions == PREDICT | LEARN) | (steps.actions == LEARN_LATE)
        return steps.rows[judged], steps.labels[judged]

    def _route(self, batch: Batch, labels: BatchLabels, rules: Rules, out: Decisions) -> int:
        """Take each partition's records in order. Returns the number of tombstones."""
        events, tombstones = batch.events, 0
        traits, given = _traits(events), labels.places([event.label for event in events])
        ids, owners, early = id_keys(events), np.zeros(len(events), np.int64), np.full_like(given, NO_LABEL)
        if (given == NO_LABEL).any():  # Only what waits or erases needs an owner.
            owners = keys_of([key or b"" for key in batch.keys])
            tombstones = int(np.count_nonzero(traits == codes.ERASES))
            traits[(traits == codes.ERASES) & (owners == keys_of([b""]))] = 0
            found = self.strays.find(ids)
            early[found >= 0] = labels.unpacked(self.strays.payloads(found[found >= 0]))
        records = Arrivals(traits, ids, owners, batch.timestamps, given, early, labels.keys())
        for number in (np.flatnonzero(np.bincount(batch.partitions - LABELS_TOPIC)) + LABELS_TOPIC).tolist():
            places = np.flatnonzero(batch.partitions == number)
            if number == LABELS_TOPIC:
                kernels.route_labels(records, places, self.strays.open(ids[places]), rules, out)
            else:
                erased = owners[places[traits[places] == codes.ERASES]]
                kernels.route(records, places, self._open(number, ids[places], erased, rules), rules, out)
        self.strays.fill(labels.packed(self.strays.pending))
        return tombstones

    def _settle(self, number: int, idle: bool, labels: BatchLabels, rules: Rules, out: Decisions) -> None:
        """Offer a partition the strays that it has not seen."""
        state, strays = self.partitions[number], self.strays
        if len(entries := strays.unseen_by(number)):
            ids = strays.keys(entries)
            entries = entries[state.waiting.has(ids) | state.labelled.has(ids)]
        if len(entries) or (idle and len(state.waiting)):
            ids, given = strays.keys(entries), labels.unpacked(strays.payloads(entries))
            traits = np.zeros(len(ids), np.uint8)
            claimed = Arrivals(traits, ids, ids, strays.stamps(entries), given, given, labels.keys())
            kernels.settle(claimed, idle, self._open(number, ids, NO_KEYS, rules), rules, out)

    def _open(self, number: int, ids: Integers, erased: Integers, rules: Rules) -> Stores:
        state = self.partitions[number]
        expiring = min(len(state.waiting) + len(ids), _most_defaults(rules, len(ids), 1))
        labelled = state.labelled.open(ids, spare=0 if rules.default_label == NO_LABEL else expiring)
        waiting, held = state.waiting.open(ids, erased), state.held.open(ids)
        return Stores(number, state.gauges, waiting, held, labelled, self.strays.open(ids))

    def _read_stored(self, batch: Batch, labels: BatchLabels, columns: Integers) -> tuple[Predicted, Steps]:
        """Recall the events and held labels of earlier batches, and point the steps at them."""
        _, homes, _, actions, rows, places = columns
        late, recalled, first = np.flatnonzero(actions == LEARN_LATE), [], len(batch.events)
        for number in np.flatnonzero(np.bincount(homes[late])).tolist():
            own, state = late[homes[late] == number], self.partitions[number]
            if len(held := own[places[own] < 0]):
                places[held] = labels.unpacked(state.held.payloads(~places[held]))
            if len(older := own[rows[own] < 0]):
                recalled.append(recall_events(state, ~rows[older]))
                rows[older], first = first + np.arange(len(older)), first + len(older)
        steps = rows.astype(np.int32), actions.astype(np.uint8), places.astype(np.int32)
        events = Predicted.of(batch.events, batch.table or table_of_events(batch.events), recalled)
        return events, Steps(labels.labels, *steps, weights=np.ones(len(rows), np.float32))


def id_keys(events: list[Event]) -> Integers:
    return keys_of([str(event.id) for event in events])


def _most_defaults(rules: Rules, records: int, partitions: int) -> int:
    return partitions * rules.default_burst + kernels.DEFAULTS_PER_RECORD * records


def _traits(events: list[Event]) -> Bytes:
    def flags(values: list[bool]) -> Bytes:
        return np.frombuffer(bytes(values), np.uint8)

    traits = (
        flags([event.features is not None for event in events]) * codes.HAS_FEATURES
        + flags([event.id is not None for event in events]) * codes.HAS_ID
        + flags([event.learn_only for event in events]) * codes.LEARN_ONLY
    )
    return np.where(traits, traits, codes.ERASES)  # Nothing else has neither features nor an id.
