"""The scan only finds each number, and msgspec reads all of a batch's in one call."""

import numpy as np

from benchmarks.handwritten.plain import replace
from shoal.kernels.compiled import inlined
from shoal.records.scanning import features
from shoal.records.scanning.tokens import CLOSE, COMMA, SPACE


@inlined
def skip_number(data, at):
    while data[np.uint64(at)] > SPACE and data[np.uint64(at)] != COMMA and data[np.uint64(at)] != CLOSE:
        at += 1
    return np.nan, at


def swap_in():
    replace(features, "read_number", skip_number)
