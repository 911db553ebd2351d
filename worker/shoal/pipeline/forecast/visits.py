"""A batch's steps as what they mean for entities."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import cast

import msgspec
import numpy as np
from numpy.typing import NDArray

from shoal.learners.batch import LEARN, LEARN_LATE, NO_LABEL, PREDICT, Answers
from shoal.learners.forecaster.records import ANSWER, CORRECT, FUTURE, RESTART
from shoal.learners.labels import Label
from shoal.pipeline.batch import LABELS_TOPIC, TOMBSTONE, Batch
from shoal.pipeline.join import Joined
from shoal.records.types import Event, Identifier
from shoal.state.gauges import CLOCK
from shoal.state.partition import PartitionState

ERASE = 128
"""A kind of visit beside the forecaster's: a tombstone for its key."""


class Visit(msgspec.Struct, gc=False):
    """One record's business with one entity."""

    kind: int
    event: Event
    """Has the entity, the period and the features."""
    label: Label | None
    guess: Label | None
    row: int
    """The event's place in the batch's table, or -1."""
    cause: int
    """The place in the batch of the record that brought this about; the batch's length if none did."""
    key: bytes | None
    partition: int
    clock: int
    stamp: int
    """The clock, or the record's own timestamp if the clock has not yet followed it."""

    @classmethod
    def without_event(
        cls, kind: int, *, cause: int, key: bytes | None, partition: int, clock: int
    ) -> "Visit":
        return cls(kind, TOMBSTONE, None, None, -1, cause, key, partition, clock, stamp=clock)


def visits_of(
    batch: Batch,
    join: Joined,
    answers: Answers,
    chosen: NDArray[np.int64],
    partitions: Mapping[int, PartitionState],
    counts: Counter[str],
    cuts_periods: bool,
) -> list[Visit]:
    """In the order of arrival."""
    if cuts_periods:
        _time_events(batch)
    steps, keys = join.steps, [*batch.keys, None]
    labels = np.where(steps.actions & (LEARN | LEARN_LATE), steps.labels, NO_LABEL)
    guesses = np.full(len(labels), NO_LABEL)
    guesses[steps.actions & PREDICT != 0] = chosen
    kinds = np.where(steps.actions & PREDICT, ANSWER, np.where(steps.actions == LEARN_LATE, CORRECT, 0))
    clocks = np.append(join.clocks, 0)[join.causes]
    for step in np.flatnonzero(join.causes == len(batch.events)).tolist():
        clocks[step] = partitions[int(join.homes[step])].gauges[CLOCK]
    rows, causes = steps.rows.tolist(), join.causes.tolist()
    visits = map(
        Visit,
        kinds.tolist(),
        map(join.rows.events.__getitem__, rows),
        np.array([*steps.classes, None], object)[labels].tolist(),
        np.array([*answers.classes, None], object)[guesses].tolist(),
        rows,
        causes,
        map(keys.__getitem__, causes),
        join.homes.tolist(),
        clocks.tolist(),
        np.maximum(clocks, np.append(batch.timestamps, 0)[join.causes]).tolist(),
    )
    if erasures := list(_erasures(batch, join)):
        return list(
            _relevant(sorted([*visits, *erasures], key=lambda visit: visit.cause), counts, cuts_periods)
        )
    return list(_relevant(visits, counts, cuts_periods))


def _erasures(batch: Batch, join: Joined) -> Iterator[Visit]:
    for place in [place for place, event in enumerate(batch.events) if event is TOMBSTONE]:
        key, partition, clock = batch.keys[place], int(batch.partitions[place]), int(join.clocks[place])
        if key and partition != LABELS_TOPIC:
            yield Visit.without_event(ERASE, cause=place, key=key, partition=partition, clock=clock)


def _relevant(visits: Iterable[Visit], counts: Counter[str], cuts_periods: bool) -> Iterator[Visit]:
    for visit in visits:
        event = visit.event
        if event.future is not None and visit.kind != CORRECT:
            yield from _with_future(visit)
        elif event.entity is not None and event.period is None and not cuts_periods:
            counts["no_period"] += visit.kind != CORRECT
        elif event.entity is not None or visit.kind == ERASE:
            yield visit


def _with_future(visit: Visit) -> Iterator[Visit]:
    """The labels that followed come as a visit of their own, so that the forecast is made before they are seen."""
    if entity_of(visit) is None:
        visit.kind |= RESTART
    yield visit
    yield msgspec.structs.replace(visit, kind=FUTURE, label=None)


def entity_of(visit: Visit) -> Identifier | None:
    """None if the event stands alone: it has no history, but only its features and the labels that followed."""
    return None if visit.event.period is None else visit.event.entity


def _time_events(batch: Batch) -> None:
    """Give events the time of their record where they have none, so that a late label finds their period."""
    for event, timestamp in zip(batch.events, batch.timestamps.tolist(), strict=True):
        if event.time is None and event.entity is not None:
            event.time = timestamp


def time_of(event: Event) -> int:
    return cast(int, event.time or 0)
