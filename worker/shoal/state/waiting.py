"""The payloads of a partition's waiting events, and the lists of feature names that they share."""

import numpy as np

from shoal.formats.waiting import Predicted, pack_events, pack_shapes, shape_keys, unpack_events
from shoal.kernels.arrays import Integers
from shoal.state.partition import PartitionState
from shoal.state.store import keys_of

_SPARE_SHAPES = 1024


def store_events(state: PartitionState, pending: Predicted) -> None:
    shapes, rows = pack_shapes(pending.table)
    keys = keys_of(shapes)
    if len(new := np.flatnonzero(~state.shapes.has(keys))):
        unused = np.zeros(len(new), np.int64)
        state.shapes.put(keys[new], [shapes[place] for place in new.tolist()], unused, unused)
    state.waiting.fill(pack_events(pending, keys[rows]))
    # The scan is slow, so it waits until most shapes are certain to be unused.
    if len(state.shapes) > 2 * len(state.waiting) + _SPARE_SHAPES:
        used = shape_keys(state.waiting.spans(state.waiting.live()))
        state.shapes.delete(np.setdiff1d(state.shapes.keys(state.shapes.live()), used))


def recall_events(state: PartitionState, entries: Integers) -> Predicted:
    payloads = state.waiting.spans(entries)
    keys, rows = np.unique(shape_keys(payloads), return_inverse=True)
    return unpack_events(payloads, state.shapes.get(keys), rows)
