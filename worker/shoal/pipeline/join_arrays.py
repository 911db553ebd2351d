"""What the join's kernels take and fill. A label is a place among the batch's labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Bytes, Integers
from shoal.pipeline.clock import Conditions
from shoal.state.verbs import OpenStore

# A record's traits. One with none is ignored.
HAS_FEATURES, HAS_ID, LEARN_ONLY, ERASES = 1, 2, 4, 8

OUTCOMES = ("matched", "stray", "duplicate", "changed", "unmatched")
FATES = ("expired", "defaulted", "sampled_out", "erased", "resent")
MATCHED, STRAY, DUPLICATE, CHANGED, UNMATCHED, EXPIRED, DEFAULTED, DROPPED, REMOVED, RESENT = range(10)
PLANNED = 10  # A further place in `Decisions.counts`: the number of steps.


class Arrivals(NamedTuple):
    traits: Bytes
    ids: Integers
    owners: Integers
    timestamps: Integers
    labels: NDArray[np.int32]
    early_labels: NDArray[np.int32]
    """The label that was already waiting for the record's id before this batch."""
    label_keys: Integers
    """For each of the batch's labels. Two are the same if their keys are."""


class Rules(NamedTuple):
    wait: int
    early_wait: int
    default_label: int
    default_burst: int
    max_waiting: int
    max_labelled: int
    max_strays: int
    expires_strays: bool
    conditions: Conditions


class Stores(NamedTuple):
    partition: int
    gauges: Integers
    waiting: OpenStore
    held: OpenStore
    labelled: OpenStore
    strays: OpenStore


class Decisions(NamedTuple):
    counts: Integers
    steps: Integers
    """A row for each: its cause, partition, clock, action, event and label. The last two may be a store's `source`."""
    delays: Integers
    """One for each matched label."""
