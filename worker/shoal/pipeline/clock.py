"""Stream time: each partition's clock, and how far the other partitions have come."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.compiled import part
from shoal.state.partition import CLOCK, LAST_TIME, TIME_BEFORE_LAST

FOREVER = 1 << 61
_TRUSTED_STEP_MS = 60_000


class Progress(NamedTuple):
    """Where the whole deployment stands, in milliseconds of stream time. The default suits a single partition."""

    read_until: int = FOREVER
    """Every input partition has been read up to here. Nothing expires later, as its other half may be unread."""
    newest: int = 0
    """The latest clock of any events partition."""


@part
def advance(gauges: NDArray[np.int64], timestamp: int) -> int:
    """Move a clock by a record. It takes a long jump only when three records in a row agree."""
    trusted = timestamp
    if timestamp - gauges[CLOCK] > _TRUSTED_STEP_MS:
        trusted = min(timestamp, gauges[LAST_TIME], gauges[TIME_BEFORE_LAST])
    gauges[TIME_BEFORE_LAST], gauges[LAST_TIME] = gauges[LAST_TIME], timestamp
    gauges[CLOCK] = max(gauges[CLOCK], trusted)
    return int(gauges[CLOCK])
