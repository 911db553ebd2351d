"""The events of a batch that `shoal serve` has answered. What the caller got stands in place of the step's answer.

The model is still consulted on them, which gives their lessons a view, and the drift monitors their features.
"""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np

from shoal.formats.served import ServedEvent
from shoal.formats.waiting import STANDS_FOR
from shoal.kernels.arrays import Integers
from shoal.learners.batch import NO_LABEL, PREDICT, Answers, Estimates
from shoal.learners.labels import class_name
from shoal.monitor.served import summarise
from shoal.monitor.served_numbers import summarise_numbers
from shoal.pipeline.join import Joined
from shoal.pipeline.join_arrays import HAS_ID, NAMED_EVENT, NOT_NOTED, NOTED_WAITING, Arrivals
from shoal.records.types import Event, NumberPrediction, Prediction
from shoal.state.partition import PartitionState
from shoal.state.store import Store
from shoal.state.waiting import recall_events

_UNUSED = np.zeros(0, np.int64)


class ServedEvents:
    def __init__(self, events: list[Event]) -> None:
        self.records: dict[int, Any] = {
            at: it.record for at, it in enumerate(events) if type(it) is ServedEvent
        }
        """By their place in the batch."""
        self.places = np.fromiter(self.records, np.int64, len(self.records))
        self._displacing, self._given_way = _UNUSED, 0
        self._earlier: list[tuple[Integers, np.ndarray]] = []
        """Copies that bring a label, and what was said of their ids in earlier batches."""

    def __len__(self) -> int:
        return len(self.records)

    def displace(self, records: Arrivals, partitions: Mapping[int, PartitionState], notes: Store) -> None:
        """Before the join: see that of an id's copies the served one waits, whichever came first."""
        self._given_way = _give_way(notes, partitions) if len(notes) else 0
        named, labelled = self.places[records.traits[self.places] & HAS_ID != 0], self._labelled(records)
        ids, waits = records.ids[named], np.zeros(len(named), np.bool_)
        for state in partitions.values():
            if (found := (entries := state.waiting.find(records.ids[labelled])) >= 0).any():
                self._earlier.append((labelled[found], recall_events(state, entries[found]).served))
            if (here := state.waiting.has(ids) & ~state.labelled.has(ids)).any():
                state.waiting.delete(np.unique(ids[here]))
                waits |= here
        self._displacing = np.flatnonzero(np.isin(records.ids, ids[waits]))
        records.noted[self._displacing] = NOT_NOTED
        copies = np.isin(records.ids, ids) & (records.labels == NO_LABEL)
        copies[named] = False
        records.noted[copies & (records.noted == NOT_NOTED)] = NOTED_WAITING

    def mark(self, joined: Joined) -> None:
        """After the join, and before anything is counted or blocked."""
        again = np.isin(joined.steps.rows, self._displacing) & (joined.steps.actions & PREDICT != 0)
        resent = self._given_way + int(np.count_nonzero(again & ~joined.repeats))
        joined.repeats[again] = True
        stands_for = joined.rows.weights[self.places, STANDS_FOR] = [
            it.stands_for for it in self.records.values()
        ]
        joined.counts.update(served=len(self), resent=resent, held_out=sum(it > 1 for it in stands_for))

    def summarise(self, joined: Joined) -> None:
        """Put what the callers got where it is stored and scored, also for a copy that brings the label."""
        served, ids = joined.rows.served, joined.ids
        for places, summaries in self._earlier:
            served[places] = summaries
        if self:
            said = groupby(self.predictions().values(), _shape)
            served[self.places] = np.concatenate([_summaries(names, [*group]) for names, group in said])
            copies = np.intersect1d(
                self._labelled(joined.records), np.flatnonzero(np.isin(ids, ids[self.places]))
            )
            by_id = dict(zip(ids[self.places].tolist(), self.places.tolist(), strict=True))
            served[copies] = served[[by_id[it] for it in ids[copies].tolist()]]

    def _labelled(self, records: Arrivals) -> Integers:
        """The other events that have an id and a label."""
        chosen = (records.traits == NAMED_EVENT) & (records.labels >= 0)
        chosen[self.places] = False
        return np.flatnonzero(chosen)

    def predictions(self) -> dict[int, Any]:
        return {place: record.prediction for place, record in self.records.items()}

    def note_homes(self, records: Arrivals, notes: Store, offset: int) -> None:
        """Add to their ids' new notes which partition has them, for `_give_way`."""
        new = self.places[records.noted[self.places] == NOT_NOTED]
        new = new[notes.has(records.ids[new])]
        homes, stamps = records.homes[new].astype("<i8"), notes.stamps(notes.find(records.ids[new]))
        notes.put(records.ids[new], homes.view("V8").tolist(), stamps, np.full(len(new), offset))


def _give_way(notes: Store, partitions: Mapping[int, PartitionState]) -> int:
    """Two replicas may each take a copy before they hear of the other's. Only the served one goes on waiting."""
    dropped = 0
    for number, state in partitions.items():
        entries = notes.unseen_by(number)
        if len(entries := entries[notes.spans(entries).sizes > 0]):
            keys = notes.keys(entries[notes.spans(entries).joined().view("<i8") != number])
            state.waiting.delete(keys := keys[state.waiting.has(keys) & ~state.labelled.has(keys)])
            dropped += len(keys)
    return dropped


def _shape(prediction: Prediction | NumberPrediction) -> tuple[str, ...]:
    return tuple(prediction.probabilities if isinstance(prediction, Prediction) else prediction.quantiles)


def _summaries(names: tuple[str, ...], said: list[Any]) -> np.ndarray:
    if isinstance(said[0], Prediction):
        places = {name: place for place, name in enumerate(names)}
        chosen = np.array(
            [-1 if it.predicted is None else places.get(class_name(it.predicted), -1) for it in said]
        )
        chances = np.array([[*it.probabilities.values()] for it in said], np.float32)
        return summarise(Answers([*names], chances, _UNUSED, _UNUSED, {}, {}), chosen)
    values = np.array(
        [[it.predicted, it.mean, *(it.quantiles.values() or [None])] for it in said], np.float64
    )
    levels = tuple(map(float, names)) or (0.5,)
    return summarise_numbers(
        Estimates(levels, values[:, 2:], values[:, 0], values[:, 1], _UNUSED, _UNUSED, {}, {})
    )
