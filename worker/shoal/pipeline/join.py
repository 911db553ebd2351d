"""The label join: turns a batch of events and labels into the model's steps, and keeps what must wait."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.learners.batch import NO_LABEL, Steps
from shoal.pipeline import join_kernels as kernels
from shoal.pipeline import waiting
from shoal.pipeline.batch import LABELS_TOPIC, Batch
from shoal.pipeline.classes import Classes
from shoal.pipeline.clock import FOREVER
from shoal.pipeline.join_arrays import Partition, Plan, Records, Rules, Strays
from shoal.records.types import Event
from shoal.state.entries import NOWHERE
from shoal.state.partition import CLOCK, PartitionState
from shoal.state.store import Integers, Store, keys_of

_RECORD, _ACTION, _ENTRY, _LABEL = range(4)


class _Opened(NamedTuple):
    state: PartitionState
    arrays: Partition


class Join:
    """One batch's way through the join: construct it, run the model on `steps`, then call `keep`."""

    def __init__(
        self,
        batch: Batch,
        partitions: Mapping[int, PartitionState],
        strays: Store,
        classes: Classes,
        rules: Rules,
    ) -> None:
        self._recalled: list[waiting.Rows] = []
        self.clocks = np.zeros(len(batch.events), np.int64)
        """The partition's clock at each record."""
        self.counts: Counter[str] = Counter()
        self._strays, self._classes, self._rules = strays, classes, rules
        self._opened: list[_Opened] = []
        self._planned = [np.zeros((0, 4), np.int64)]
        self._homes = [np.zeros(0, np.int64)]
        self._numbers = {id(state): number for number, state in partitions.items()}
        self._delays = [np.zeros(0, np.int64)]

        self._route(batch, partitions)
        for number, state in partitions.items():
            self._claim_strays(number, state)
            if not batch.events and rules.read_until != FOREVER and len(state.waiting):
                self._catch_up(state)
        self._expire_strays(partitions)

        self.rows = waiting.Rows.of(batch.events, self._recalled, batch.table)
        """The batch's events, then the waiting events that its labels recalled. Steps' rows point here."""
        planned = np.concatenate(self._planned)
        order = np.argsort(planned[:, _RECORD], kind="stable")
        planned = planned[order]
        self.homes = np.concatenate(self._homes)[order]
        """The partition of each step's event."""
        self.causes = planned[:, _RECORD]
        """The record that caused each step. A stray's step comes after all records, and has their count."""
        rows, labels = planned[:, _ENTRY].astype(np.int32), planned[:, _LABEL].astype(np.int32)
        weights = np.ones(len(planned), np.float32)
        self.steps = Steps(classes.labels, rows, planned[:, _ACTION].astype(np.uint8), labels, weights)
        self.delays = np.concatenate(self._delays)

    def keep(self) -> None:
        """Store the events that now wait, with what was said of each row."""
        for state, arrays in self._opened:
            if len(rows := arrays.origins[: state.waiting.length - arrays.first_waiting]):
                waiting.keep(state, self.rows.take(rows))
                waiting.forget_unused_shapes(state)

    def _route(self, batch: Batch, partitions: Mapping[int, PartitionState]) -> None:
        records, size = self._records(batch), len(batch.events)
        self._strays.reserve(size)
        strays = Strays(self._strays.entries, self._strays.length, np.empty(size, np.int32))
        for number in (np.flatnonzero(np.bincount(batch.partitions - LABELS_TOPIC)) + LABELS_TOPIC).tolist():
            places = np.flatnonzero(batch.partitions == number)
            if number == LABELS_TOPIC:
                plan = self._plan(0, 0)
                kernels.route_labels(records, places, strays, self._rules, plan)
                self._count(plan)
                continue
            state = partitions[number]
            erased = records.owners[places[records.traits[places] == kernels.TOMBSTONE]]
            defaults = self._most_defaults(state, len(places))
            arrays, plan = _open(state, len(places), defaults, erased), self._plan(len(places), defaults)
            kernels.route(records, places, arrays, strays, self._rules, plan)
            self._opened.append(_Opened(state, arrays))
            self._resolve(state, arrays, plan)
        self._strays.fill(self._classes.packed(strays.labels[: self._strays.length - strays.first]))

    def _records(self, batch: Batch) -> Records:
        events, size = batch.events, len(batch.events)
        labels = self._classes.places([event.label for event in events])
        traits = _traits(events)
        ids = keys_of([str(event.id) for event in events])
        owners, early = np.zeros(size, np.int64), np.full(size, NO_LABEL, np.int32)
        if (labels == NO_LABEL).any():  # Only what waits or erases needs an owner.
            owners = keys_of([key or b"" for key in batch.keys])
            self.counts["tombstones"] = int(np.count_nonzero(traits == kernels.TOMBSTONE))
            traits[(traits == kernels.TOMBSTONE) & (owners == keys_of([b""]))] = 0
            found = self._strays.find(ids)
            early[found != NOWHERE] = self._classes.stored_in(self._strays, found[found != NOWHERE])
        return Records(traits, ids, owners, batch.timestamps, labels, early, self._classes.keys())

    def _claim_strays(self, number: int, state: PartitionState) -> None:
        """Offer a partition the strays that it has not seen."""
        strays, bookmark = self._strays, f"offered to {number}"
        unseen = strays.live(strays.bookmarks.get(bookmark, 0))
        strays.bookmarks[bookmark] = strays.length
        if not len(unseen):
            return
        ids = strays.entries.keys[unseen]
        known = (state.waiting.find(ids) != NOWHERE) | (state.labelled.find(ids) != NOWHERE)
        if not (size := int(known.sum())):
            return
        ids, times = ids[known], strays.entries.stamps[unseen[known]]
        labels = self._classes.stored_in(strays, unseen[known])
        records = self._bare_labels(ids, times, labels)
        arrays, plan = _open(state, size, 0, ids[:0]), self._plan(size, 0)
        kernels.claim(records, np.arange(size), arrays, self._rules, plan)
        plan.steps[:, _RECORD] = len(self.clocks)
        # Events that began to wait earlier in this batch have no payload yet, only a row.
        routed = next((opened.arrays for opened in self._opened if opened.state is state), arrays)
        self._resolve(
            state, arrays._replace(first_waiting=routed.first_waiting, origins=routed.origins), plan
        )
        strays.delete(ids)

    def _catch_up(self, state: PartitionState) -> None:
        none, defaults = np.zeros(0, np.int64), self._most_defaults(state, 0)
        arrays, plan = _open(state, 0, defaults, none), self._plan(0, defaults)
        kernels.catch_up(self._bare_labels(none, none, none.astype(np.int32)), arrays, self._rules, plan)
        self._resolve(state, arrays, plan)

    def _bare_labels(self, ids: Integers, times: Integers, labels: NDArray[np.int32]) -> Records:
        return Records(np.zeros(len(ids), np.uint8), ids, ids, times, labels, labels, self._classes.keys())

    def _expire_strays(self, partitions: Mapping[int, PartitionState]) -> None:
        if len(self._strays) and partitions:
            plan, clock = self._plan(0, 0), max(int(state.gauges[CLOCK]) for state in partitions.values())
            kernels.expire_strays(self._strays.entries, clock, self._rules, plan.counts)
            self._count(plan)

    def _resolve(self, state: PartitionState, arrays: Partition, plan: Plan) -> None:
        """Turn a plan's entries into rows, and its held labels into classes."""
        steps = plan.steps[: plan.counts[kernels.STEPS]]
        state.labelled.fill()
        state.held.fill(self._classes.packed(arrays.held_labels[: state.held.length - arrays.first_held]))
        if (held := steps[:, _LABEL] < NO_LABEL).any():
            steps[held, _LABEL] = self._classes.stored_in(state.held, kernels.held_entry(steps[held, _LABEL]))
        entries, rows = steps[:, _ENTRY], steps[:, _RECORD].copy()
        recent = entries >= arrays.first_waiting
        rows[recent] = arrays.origins[entries[recent] - arrays.first_waiting]
        if (older := (entries != NOWHERE) & ~recent).any():
            first = len(self.clocks) + sum(len(old.events) for old in self._recalled)
            rows[older] = first + np.arange(older.sum())
            self._recalled.append(waiting.recall(state, entries[older]))
        steps[:, _ENTRY] = rows
        self._planned.append(steps)
        self._homes.append(np.full(len(steps), self._numbers[id(state)]))
        self._count(plan)

    def _most_defaults(self, state: PartitionState, records: int) -> int:
        if self._rules.default_label == NO_LABEL and not len(state.held):
            return 0
        return min(
            len(state.waiting) + records, self._rules.default_burst + kernels.DEFAULTS_PER_RECORD * records
        )

    def _plan(self, records: int, defaults: int) -> Plan:
        steps = np.empty((2 * records + defaults, 4), np.int64)
        return Plan(np.zeros(kernels.DELAYS + 1, np.int64), steps, np.empty(records, np.int64), self.clocks)

    def _count(self, plan: Plan) -> None:
        self.counts.update(dict(zip(kernels.OUTCOMES + kernels.FATES, plan.counts.tolist(), strict=False)))
        self._delays.append(plan.delays[: plan.counts[kernels.DELAYS]])


def _open(state: PartitionState, records: int, defaults: int, erased: Integers) -> Partition:
    """Make room for all that a kernel can add."""
    state.waiting.reserve(records)
    state.held.reserve(records)
    state.labelled.reserve(records + defaults)
    return Partition(
        waiting=state.waiting.entries,
        held=state.held.entries,
        labelled=state.labelled.entries,
        gauges=state.gauges,
        erasable=state.waiting.owned_by(erased),
        first_waiting=state.waiting.length,
        origins=np.empty(records, np.int64),
        first_held=state.held.length,
        held_labels=np.empty(records, np.int32),
    )


def _traits(events: list[Event]) -> NDArray[np.uint8]:
    def flags(values: list[bool]) -> NDArray[np.uint8]:
        return np.frombuffer(bytes(values), np.uint8)

    traits = (
        flags([event.features is not None for event in events]) * kernels.HAS_FEATURES
        + flags([event.id is not None for event in events]) * kernels.HAS_ID
        + flags([event.learn_only for event in events]) * kernels.LEARN_ONLY
    )
    return np.where(traits, traits, kernels.TOMBSTONE)  # Nothing else has neither features nor an id.
