"""Notices an entity whose events arrive on several partitions, each of which then knows only part of its history."""

from collections.abc import Mapping

import numpy as np

from shoal.kernels.arrays import Integers
from shoal.learners.forecaster.history import latest_period
from shoal.learners.forecaster.records import CORRECT
from shoal.pipeline.forecast.compression import expanded
from shoal.pipeline.forecast.histories import entity_keys
from shoal.pipeline.forecast.visits import ERASE, Visit, entity_of
from shoal.state.gauges import PARTITIONS
from shoal.state.partition import PartitionState
from shoal.state.store import Store, keys_of


def count_moved(partitions: Mapping[int, PartitionState], partition_count: int) -> int:
    """The entities that were known before the topic gained partitions. Any may since have moved, unseen."""
    moved = 0
    for state in partitions.values():
        moved += len(state.histories) if 0 < state.gauges[PARTITIONS] < partition_count else 0
        state.gauges[PARTITIONS] = partition_count
    return moved


def count_split(visits: list[Visit], partitions: Mapping[int, PartitionState]) -> int:
    """The entities of a batch that seem to be split. It goes by the histories as they were before the batch."""
    visits = [each for each in visits if not each.kind & (CORRECT | ERASE) and entity_of(each) is not None]
    keys, homes = entity_keys(map(entity_of, visits)), np.array([visit.partition for visit in visits])
    split = np.zeros(len(visits), np.bool_)
    for number, state in partitions.items():
        here, found = homes == number, state.histories.find(keys)
        # Only on arrival at a partition, so that an entity that has moved for good is counted once.
        arriving = keys[here & (found < 0)]
        for other, other_state in partitions.items() if len(arriving) else ():
            if other != number:
                elsewhere = other_state.histories.has(arriving) | np.isin(arriving, keys[homes == other])
                split |= np.isin(keys, arriving[elsewhere])
        known = np.flatnonzero(here & (found >= 0))
        first = known[np.unique(keys[known], return_index=True)[1]]
        split[first] |= _scattered([visits[at] for at in first.tolist()], state.histories, found[first])
    return len(np.unique(keys[split]))


def _scattered(visits: list[Visit], store: Store, entries: Integers) -> np.ndarray:
    """What shows even when other replicas have the other partitions: no steady key, and a gap in the periods.

    A period that was cut from time has many events, so a part of them leaves no gap.
    """
    owners = keys_of([visit.key or b"" for visit in visits])
    unsteady = (owners != store.owners(entries)) | (owners == keys_of([b""]))
    suspects = np.flatnonzero(unsteady).tolist()
    for at, history in zip(suspects, expanded(store.payloads(entries[unsteady])), strict=True):
        cut_from_time = visits[at].row < 0
        unsteady[at] = cut_from_time or (visits[at].event.period or 0) > latest_period(history) + 1
    return np.asarray(unsteady)
