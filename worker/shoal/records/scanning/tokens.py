"""What both scans know of JSON. They rely on its syntax having been checked."""

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Bytes, Integers
from shoal.kernels.compiled import inlined, leaf_kernel

QUOTE, BACKSLASH, COLON, COMMA, SPACE, OPEN, CLOSE, POINT, ZERO = b'"\\:, {}.0'
BRACE = 0x20
"""The bit that turns a square bracket into a brace."""


@inlined
def end_of_string(data: Bytes, at: int) -> int:
    at += 1
    while data[np.uint64(at)] != QUOTE:
        at += 2 if data[np.uint64(at)] == BACKSLASH else 1
    return at + 1


@inlined
def start_of_value(data: Bytes, at: int) -> int:
    while data[np.uint64(at)] == COLON or data[np.uint64(at)] <= SPACE:
        at += 1
    return at


@leaf_kernel
def repeats_a_name(row_starts: Integers, columns: NDArray[np.int32], last_rows: Integers) -> bool:
    for row in range(len(row_starts) - 1):
        for cell in range(row_starts[row], row_starts[row + 1]):
            if last_rows[columns[cell]] == row:
                return True
            last_rows[columns[cell]] = row
    return False
