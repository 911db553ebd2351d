"""Stream time: each partition's clock."""

from shoal.kernels.arrays import Integers
from shoal.kernels.compiled import part
from shoal.state.gauges import CLOCK, LAST_TIME, TIME_BEFORE_LAST

END_OF_TIME = 1 << 61
_TRUSTED_STEP_MS = 60_000


@part
def advance(gauges: Integers, timestamp: int) -> int:
    """Move a clock by a record. It takes a long jump only when three records in a row agree."""
    trusted = timestamp
    if timestamp - gauges[CLOCK] > _TRUSTED_STEP_MS:
        trusted = min(timestamp, gauges[LAST_TIME], gauges[TIME_BEFORE_LAST])
    gauges[TIME_BEFORE_LAST], gauges[LAST_TIME] = gauges[LAST_TIME], timestamp
    gauges[CLOCK] = max(gauges[CLOCK], trusted)
    return int(gauges[CLOCK])
