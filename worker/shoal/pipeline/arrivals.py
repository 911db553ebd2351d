"""A batch's records as the join's kernels take them: what each is, its time, and the partition that joins it."""

import numpy as np

from shoal.config import Settings
from shoal.formats.strays import untimed
from shoal.kernels.arrays import Bytes, Integers
from shoal.learners.batch import NO_LABEL
from shoal.pipeline import join_arrays as codes
from shoal.pipeline.batch import LABELS_TOPIC, Batch
from shoal.pipeline.homes import Homes
from shoal.pipeline.join_arrays import Arrivals
from shoal.pipeline.labels import BatchLabels
from shoal.pipeline.timestamps import stream_times
from shoal.records.types import Event
from shoal.state.shared import SharedState
from shoal.state.store import Store, keys_of, keys_of_bytes, parts_of


def arrivals_of(
    batch: Batch,
    labels: BatchLabels,
    known: Homes,
    shared: SharedState,
    settings: Settings,
    weighed: list[int],
) -> Arrivals:
    """`weighed` has the indexes of the records that have a `weight` or a `learn`."""
    events = batch.events
    ids, given = id_keys(events), labels.places([event.label for event in events])
    _weigh_labels(events, weighed, given, labels)
    traits, times = _traits(batch, given, settings), stream_times(events, batch.timestamps, settings.labels)
    owners, noted, early_times = (np.zeros(len(events), np.int64) for _ in range(3))
    early, sent = np.full_like(given, NO_LABEL), np.maximum(times, batch.timestamps)
    if (given == NO_LABEL).any():  # Only what waits or erases needs an owner.
        owners, found = keys_of_bytes([key or b"" for key in batch.keys]), shared.strays.find(ids)
        traits[
            (traits == codes.ERASES) & ((owners == keys_of([b""])) | (batch.partitions == LABELS_TOPIC))
        ] = 0
        if len(met := np.flatnonzero(found >= 0)):
            early_times[met], early[met] = _read_strays(shared.strays, found[met], labels)
    if len(shared.ids):
        found = shared.ids.find(ids)
        noted[found >= 0] = shared.ids.stamps(found[found >= 0])
    origins, homes = batch.partitions, known.of(ids, traits, batch.partitions)
    return Arrivals(
        traits, ids, owners, times, sent, origins, homes, noted, given, early, early_times, labels.keys()
    )


def arrivals_of_strays(strays: Store, entries: Integers, labels: BatchLabels) -> Arrivals:
    (times, given), unused = _read_strays(strays, entries, labels), np.zeros(len(entries), np.int64)
    columns = dict.fromkeys(Arrivals._fields, unused) | {"ids": strays.keys(entries), "times": times}
    columns |= {"label_keys": labels.keys()}
    others = {"traits": unused.astype(np.uint8), "labels": given, "early_labels": given}
    return Arrivals._make((columns | others).values())


def id_keys(events: list[Event]) -> Integers:
    return keys_of_bytes([str(event.id).encode() for event in events])


def _weigh_labels(events: list[Event], weighed: list[int], given: np.ndarray, labels: BatchLabels) -> None:
    for place in weighed:
        if (event := events[place]).is_veto:
            given[place] = codes.VETO
        elif event.features is None and event.label is not None and event.weight is not None:
            given[place] = labels.with_weight(int(given[place]), event.weight)


def _read_strays(strays: Store, entries: Integers, labels: BatchLabels) -> tuple[Integers, np.ndarray]:
    times, packed = untimed(strays.spans(entries))
    return times, labels.unpacked(parts_of(packed))


def _traits(batch: Batch, labels: np.ndarray, settings: Settings) -> Bytes:
    def flags(values: list[bool]) -> Bytes:
        return np.frombuffer(bytes(values), np.uint8)

    events = batch.events
    traits = (
        flags([event.features is not None for event in events]) * codes.HAS_FEATURES
        + flags([event.id is not None for event in events]) * codes.HAS_ID
        + flags([event.learn_only for event in events]) * codes.LEARN_ONLY
    )
    bare = traits & codes.NAMED_EVENT == 0
    if settings.forecast.horizon:
        dated = flags([event.entity is not None and event.period is not None for event in events])
        traits |= dated * (batch.partitions != LABELS_TOPIC) * np.uint8(codes.OBSERVES)
    # Without an id, a label can only be an entity's own record.
    traits[bare] = np.where(labels[bare] == NO_LABEL, codes.ERASES, traits[bare] | codes.HAS_FEATURES)
    return traits
