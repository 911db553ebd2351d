"""The kernels that find, add, evict and restore the table's rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.formats.aggregates import NO_KEY
from shoal.kernels.arrays import Floats, Integers
from shoal.kernels.compiled import inlined, leaf_kernel, part
from shoal.state.entries import LENGTH, LIVE, NOWHERE, Entries, find, link, unlink

# Further places in the index's counters.
FREE, HAND, NOTED, IDLED, CROWDED_OUT, MISDATED, CLOCK, PREVIOUS, OUTLYING, LEFT, LANDED = range(4, 15)
COUNTERS = 15
FADED, LAST_EVENT = 0, 1
SWEPT_PER_KEY = 2
"""The rows that are checked for idleness with each update of a key. One would not keep up with new keys."""
NOTES_PER_KEY = SWEPT_PER_KEY + 4
"""At most: those swept, the key's idle row, the one that makes room, and its new row twice."""
_CANDIDATES = 16


class Rows(NamedTuple):
    keys: Integers
    times: Integers
    """A free row has the next free one in place of its first time."""
    sums: Floats
    recent: NDArray[np.uint16]


class Arrays(NamedTuple):
    entries: Entries
    """The index. It shares its keys with the rows."""
    rows: Rows
    undo: Rows
    """Each row as it was before a change, since the last commit."""
    undo_places: Integers
    """Empty in a table that is never rolled back."""
    windows: Integers
    idle: int
    """A key is forgotten after this many milliseconds."""
    max_keys: int


@inlined
def note(table: Arrays, row: int) -> None:
    """Call before changing a row."""
    if len(table.undo_places):
        noted = table.entries.counters[NOTED]
        _copy(table.rows, row, table.undo, noted)
        table.undo_places[noted] = row
        table.entries.counters[NOTED] += 1


@part
def add(table: Arrays, key: int, time: int) -> int:
    counters, rows = table.entries.counters, table.rows
    if counters[LIVE] >= table.max_keys:
        remove(table, _idlest(table))
        counters[CROWDED_OUT] += 1
    row = int(counters[FREE])
    if row == NOWHERE:
        row = int(counters[LENGTH])
        counters[LENGTH] += 1
    else:
        counters[FREE] = rows.times[row, FADED]
    note(table, row)
    rows.keys[row], rows.times[row, FADED], rows.times[row, LAST_EVENT] = key, time, time
    link(table.entries, row)
    return row


@part
def remove(table: Arrays, row: int) -> None:
    counters, rows = table.entries.counters, table.rows
    note(table, row)
    unlink(table.entries, row)
    rows.keys[row], rows.times[row, FADED], rows.times[row, LAST_EVENT] = NO_KEY, counters[FREE], 0
    counters[FREE] = row
    for plane in range(rows.sums.shape[1]):
        for window in range(rows.sums.shape[2]):
            rows.sums[row, plane, window] = 0
    for place in range(rows.recent.shape[1]):
        rows.recent[row, place] = 0


@inlined
def evict_if_idle(table: Arrays, row: int, now: int) -> bool:
    is_idle = bool(table.entries.alive[row] and now - table.rows.times[row, FADED] > table.idle)
    if is_idle:
        remove(table, row)
        table.entries.counters[IDLED] += 1
    return is_idle


@inlined
def next_in_turn(table: Arrays) -> int:
    counters = table.entries.counters
    counters[HAND] = counters[HAND] + 1 if counters[HAND] + 1 < counters[LENGTH] else 0
    return int(counters[HAND])


@inlined
def _idlest(table: Arrays) -> int:
    """Of the next few keys in turn. An exact order would cost memory for each key, and time for each event."""
    idlest, seen, times = NOWHERE, 0, table.rows.times
    while seen < _CANDIDATES:
        row = next_in_turn(table)
        if table.entries.alive[row]:
            seen += 1
            if idlest == NOWHERE or times[row, FADED] < times[idlest, FADED]:
                idlest = row
    return idlest


@inlined
def _copy(source: Rows, row: int, target: Rows, at: int) -> None:
    target.keys[at] = source.keys[row]
    target.times[at, 0], target.times[at, 1] = source.times[row, 0], source.times[row, 1]
    for plane in range(source.sums.shape[1]):
        for window in range(source.sums.shape[2]):
            target.sums[at, plane, window] = source.sums[row, plane, window]
    for place in range(source.recent.shape[1]):
        target.recent[at, place] = source.recent[row, place]


@leaf_kernel
def put_all(table: Arrays, given: Rows) -> None:
    for place in range(len(given.keys)):
        row = find(table.entries, given.keys[place])
        if row == NOWHERE:
            row = add(table, given.keys[place], 0)
        note(table, row)
        _copy(given, place, table.rows, row)


@leaf_kernel
def undo(table: Arrays) -> None:
    """Put back the rows. The caller restores the counters."""
    for noted in range(table.entries.counters[NOTED] - 1, -1, -1):
        row = table.undo_places[noted]
        if table.entries.alive[row]:
            unlink(table.entries, row)
        _copy(table.undo, noted, table.rows, row)
        if table.rows.keys[row] != NO_KEY:
            link(table.entries, row)
