"""The limits, which hold over all partitions: a busy one may take the room that the others leave."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from shoal.kernels.arrays import Integers
from shoal.pipeline import join_kernels as kernels
from shoal.state.gauges import SAMPLED_OUT
from shoal.state.partition import PartitionState
from shoal.state.store import Store

_DEPTH_WEIGHT = 2.0**-30  # So that depth only breaks ties in age.


def room_here(limit: int, elsewhere: int, own_partitions: int, all_partitions: int) -> int:
    """What the other replicas leave, and at least this one's share, for which they then make way."""
    return max(1, limit - elsewhere, limit * own_partitions // all_partitions)


def forget_oldest(stores: Sequence[Store], ages: Callable[[Store, Integers], Integers], limit: int) -> int:
    """Delete from the stores' fronts until all together are within the limit. Returns how many."""
    if (excess := sum(map(len, stores)) - limit) <= 0:
        return 0
    fronts = [store.live()[:excess] for store in stores]
    ranks = [
        ages(store, front) + (np.arange(len(front)) - len(store)) * _DEPTH_WEIGHT
        for store, front in zip(stores, fronts, strict=True)
    ]
    holders = np.repeat(np.arange(len(stores)), list(map(len, fronts)))
    chosen = holders[np.argpartition(np.concatenate(ranks), excess - 1)[:excess]]
    for store, front, count in zip(stores, fronts, np.bincount(chosen, minlength=len(stores)), strict=True):
        store.delete(store.keys(front[:count]))
    return excess


def set_sample(state: PartitionState, threshold: int) -> int:
    """Returns how many waiting events had to go."""
    rises, state.gauges[SAMPLED_OUT] = threshold > state.gauges[SAMPLED_OUT], threshold
    return kernels.thin(state.waiting.open(), state.held.open(), threshold) if rises else 0


def share_sample(states: Collection[PartitionState], threshold: int, room: int) -> int:
    """Give all partitions one threshold, at which their waiting events fit. Returns how many had to go."""
    dropped = 0
    while True:
        dropped += sum(set_sample(state, threshold) for state in states)
        if sum(len(state.waiting) for state in states) <= room:
            return dropped
        threshold = kernels.raised(threshold)
