"""The table's time, which a few wrong timestamps cannot move."""

from shoal.kernels.arrays import Integers
from shoal.kernels.compiled import inlined
from shoal.state.aggregates.rows import (
    CLOCK,
    FADED,
    LANDED,
    LAST_EVENT,
    LEFT,
    MISDATED,
    OUTLYING,
    PREVIOUS,
    Arrays,
    note,
)

LEAP_MS = 8 * 86_400_000
"""The longest step forward that one event may take. Weekly data stays within it."""
CONFIRMING_EVENTS = 16
"""This many events in a row take any step."""
_TOLERATED_MS = 60_000


@inlined
def latest(counters: Integers) -> int:
    return int(max(counters[CLOCK], counters[PREVIOUS]))


@inlined
def present(counters: Integers) -> int:
    """The date of a label: the latest time, unless the events may be coming back from a leap."""
    is_back = counters[OUTLYING] and counters[PREVIOUS] < counters[LANDED]
    return int(counters[PREVIOUS]) if is_back else latest(counters)


@inlined
def believed(counters: Integers, time: int, idle: int) -> int:
    """An event's own time, or the latest one if it has none that can be right."""
    now = latest(counters)
    # An old event is usual, but one from before the latest leap says that the leap was wrong.
    oldest = LEAP_MS if time < counters[LANDED] else max(idle, LEAP_MS)
    if not time or (counters[CLOCK] and not -oldest <= time - now <= LEAP_MS):
        counters[OUTLYING] += time != 0
        if (
            counters[OUTLYING] < CONFIRMING_EVENTS
            and max(0, counters[LEFT] - LEAP_MS) < time < counters[LANDED]
        ):
            counters[PREVIOUS] = time
            return time
        if not time or counters[OUTLYING] < CONFIRMING_EVENTS:
            counters[MISDATED] += 1
            return now
        counters[LEFT], counters[LANDED] = now, time * (time > now)
        counters[CLOCK] = counters[PREVIOUS] = time
    # The clock is the latest time that two events in a row have reached.
    counters[CLOCK] = max(counters[CLOCK], min(time, counters[PREVIOUS]))
    counters[PREVIOUS], counters[OUTLYING] = time, 0
    return time


@inlined
def sure(counters: Integers) -> int:
    """The time by which keys are idle. A leap counts only once the stream has gone on from it for a while."""
    is_new = counters[LANDED] and counters[CLOCK] < counters[LANDED] + LEAP_MS
    return int(counters[LEFT if is_new else CLOCK])


@inlined
def pull_back(table: Arrays, row: int) -> None:
    """A time that the stream did not go on from was wrong, and would keep its key's sums from fading."""
    now, times = latest(table.entries.counters), table.rows.times
    if times[row, FADED] > now + _TOLERATED_MS:
        note(table, row)
        times[row, FADED], times[row, LAST_EVENT] = now, min(times[row, LAST_EVENT], now)
