"""Reads the plain numbers of a delimited file's clean copy. DuckDB takes ten times as long to check and convert one."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Bytes, Doubles
from shoal.kernels.compiled import inlined, leaf_kernel
from shoal.kernels.spans import NEWLINE
from shoal.records.scanning.numbers import MINUS, is_digit, is_exponent, read_number
from shoal.records.scanning.tokens import ZERO

MARK, QUOTE = b"\x1f\x1e"
"""The copy's separator and quote, which few cells hold. It ends with a newline, and its empty lines are no rows."""
_CELLS_A_BLOCK, _BYTES_A_MAPPING = 200_000, 8 << 20
_SKIPPED = -1
_LONGEST_NUMBER = 1e15
"""One with more digits is likely a code."""


class PlainNumbers:
    """Finds the columns whose every cell is empty, or a number that has only one reading."""

    def __init__(self, copy: Path, columns: list[str]) -> None:
        self._copy, self._width, slots = copy, len(columns), np.arange(len(columns))
        for _ in self._blocks(1 + _CELLS_A_BLOCK // len(columns), slots):
            pass
        self.places = {name: place for place, name in enumerate(columns) if slots[place] != _SKIPPED}

    def blocks(self, size: int, places: list[int]) -> Iterator[Doubles]:
        """These plain columns in the file's order, `size` rows at a time."""
        slots = np.full(self._width, _SKIPPED)
        slots[places] = range(len(places))
        return self._blocks(size, slots)

    def _blocks(self, size: int, slots: NDArray[np.int64]) -> Iterator[Doubles]:
        """`slots` has each column's place in a block. One that turns out not to be plain is skipped from then on."""
        start, end = 0, self._copy.stat().st_size
        while start < end and slots.max() != _SKIPPED:
            numbers, filled = np.empty((size, slots.max() + 1)), 0
            while filled < size and start < end:
                # Mapped afresh, so that what has been read leaves the memory.
                data = np.asarray(np.memmap(self._copy, mode="r", offset=start))
                rows, used = _read_rows(data, numbers[filled:], slots)
                filled, start = filled + rows, start + used
            yield numbers[:filled]


@leaf_kernel
def _read_rows(data: Bytes, numbers: Doubles, slots: NDArray[np.int64]) -> tuple[int, int]:
    """Returns how many rows and bytes it took."""
    at = row = column = 0
    while row < len(numbers) and at < len(data) and (at < _BYTES_A_MAPPING or column):
        if column == 0 and data[at] == NEWLINE:
            at += 1
            continue
        end = at
        if slots[column] != _SKIPPED:
            numbers[row, slots[column]], end = _read_cell(data, at)
            if not _ends_a_cell(data[end]):
                slots[column] = _SKIPPED
        at, column = _end_of_cell(data, end) + 1, column + 1
        if column == len(slots):
            row, column = row + 1, 0
    return row, at


@inlined
def _read_cell(data: Bytes, at: int) -> tuple[float, int]:
    """A plain number and its end; else NaN, and the cell's start."""
    first = at + (data[at] == MINUS)
    if not is_digit(data[first]) or (data[first] == ZERO and is_digit(data[first + 1])):
        return np.nan, at
    value, end = read_number(data, at)
    if abs(value) < _LONGEST_NUMBER and is_digit(data[end - 1]) and not _may_be_a_code(data, value, first):
        return value + 0.0, end
    return np.nan, at


@inlined
def _may_be_a_code(data: Bytes, value: float, at: int) -> bool:
    """As "12E3" may."""
    if value != np.floor(value):
        return False
    while is_digit(data[at]):
        at += 1
    return is_exponent(data[at])


@inlined
def _end_of_cell(data: Bytes, at: int) -> int:
    is_quoted = False
    while is_quoted or not _ends_a_cell(data[np.uint64(at)]):
        is_quoted ^= data[np.uint64(at)] == QUOTE
        at += 1
    return at


@inlined
def _ends_a_cell(byte: int) -> bool:
    return (byte == MARK) | (byte == NEWLINE)
