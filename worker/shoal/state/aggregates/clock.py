"""The table's time, which a few wrong timestamps cannot move."""

from shoal.kernels.arrays import Integers
from shoal.kernels.compiled import inlined
from shoal.state.aggregates.rows import CLOCK, DOUBTS, FADED, LAST_EVENT, MISDATED, PREVIOUS, Arrays, note

LEAP_MS = 8 * 86_400_000
"""The longest step forward that one event may take. Weekly data stays within it."""
WITNESSES = 16
"""This many events in a row take any step."""
_TOLERATED_MS = 60_000


@inlined
def latest(counters: Integers) -> int:
    return int(max(counters[CLOCK], counters[PREVIOUS]))


@inlined
def believed(counters: Integers, time: int, idle: int) -> int:
    """An event's own time, or the latest one if it has none that can be right."""
    now = latest(counters)
    if not time or (counters[CLOCK] and not -max(idle, LEAP_MS) <= time - now <= LEAP_MS):
        counters[DOUBTS] += time != 0
        if not time or counters[DOUBTS] < WITNESSES:
            counters[MISDATED] += 1
            return now
        counters[CLOCK] = counters[PREVIOUS] = time
    # The clock is the latest time that two events in a row have reached.
    counters[CLOCK] = max(counters[CLOCK], min(time, counters[PREVIOUS]))
    counters[PREVIOUS], counters[DOUBTS] = time, 0
    return time


@inlined
def pull_back(table: Arrays, row: int) -> None:
    """A time that the stream did not go on from was wrong, and would keep its key's sums from fading."""
    now, times = latest(table.entries.counters), table.rows.times
    if times[row, FADED] > now + _TOLERATED_MS:
        note(table, row)
        times[row, FADED], times[row, LAST_EVENT] = now, min(times[row, LAST_EVENT], now)
