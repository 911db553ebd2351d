"""What the join's kernels take and fill. A label is a place among the batch's labels."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Bytes, Integers
from shoal.state.verbs import OpenStore

# A record's traits. One that OBSERVES is a label, and an entity's period too if no event has its id.
HAS_FEATURES, HAS_ID, LEARN_ONLY, ERASES, OBSERVES = 1, 2, 4, 8, 16
NAMED_EVENT = HAS_FEATURES | HAS_ID
# What other replicas have noted of an id, unless it is the key of its label.
NOT_NOTED, NOTED_WAITING = 0, 1
# In place of the label of a record that says `learn: false`, and of that label's key.
VETO, VETO_KEY = -2, 2
# Beside the model's actions. A step that only TELLS makes a held label known. One that is a REPEAT brings an event,
# or else a late label, that an earlier step has brought. One BY_DEFAULT teaches the default label.
TELLS, REPEAT, BY_DEFAULT = 8, 16, 32

OUTCOMES = ("matched", "stray", "duplicate", "changed", "unmatched", "dropped", "veto")
FATES = ("expired", "defaulted", "sampled_out", "erased", "resent", "no_id", "withheld", "blocked")
MATCHED, STRAY, DUPLICATE, CHANGED, UNMATCHED, DROPPED, VETOED = range(7)
EXPIRED, DEFAULTED, SAMPLED, REMOVED, RESENT, NO_ID, WITHHELD, BLOCKED = range(7, 15)
PLANNED = 15  # A further place in `Decisions.counts`: the number of steps.


class Arrivals(NamedTuple):
    traits: Bytes
    ids: Integers
    owners: Integers
    times: Integers
    sent: Integers
    """The later of the time and the Kafka timestamp."""
    partitions: Integers
    """Whose clock each record moves."""
    homes: Integers
    """The partition that joins each record: the one that knows its id."""
    noted: Integers
    labels: NDArray[np.int32]
    early_labels: NDArray[np.int32]
    """The label that was already waiting for the record's id before this batch."""
    early_times: Integers
    label_keys: Integers
    """For each of the batch's labels. Two are the same if their keys are."""


class Rules(NamedTuple):
    wait: int
    early_wait: int
    leap: int
    default_label: int
    default_burst: int
    max_waiting: int
    """On this replica, as are the next two."""
    max_labelled: int
    max_strays: int
    expires_strays: bool
    tells_labels: bool
    """Whether a label that the default holds back gets a step when it becomes known."""
    learns_first_copy: bool
    """Whether an event that comes again with a label gives it to the copy that waits."""
    # From the conditions.
    read_until: int
    newest: int
    strays_offset: int
    offered_until: int
    most_late: int
    served_until: int
    """Every event up to this time, and of this time, has been served."""
    sampled_elsewhere: int


class Stores(NamedTuple):
    partition: int
    gauges: Integers
    waiting_beside: int
    """On this replica's other partitions."""
    waiting: OpenStore
    held: OpenStore
    labelled: OpenStore
    strays: OpenStore


class Due(NamedTuple):
    """The labels that may be held for their time, in order of time."""

    ids: Integers
    times: Integers


class Decisions(NamedTuple):
    counts: Integers
    steps: Integers
    """A row for each: its cause, partition, clock, action, event and label. The last two may be a store's `source`."""
    delays: Integers
    """One for each matched label."""
