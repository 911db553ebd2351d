"""Pseudo-random numbers that follow from a count, so that a model stays a function of its lessons."""

import numpy as np

from shoal.kernels.arrays import Record
from shoal.kernels.compiled import inlined
from shoal.learners.classifier.categories import scrambled


@inlined
def lot(work: Record, choices: int) -> int:
    """The next number below `choices`. `work.lots` is the count."""
    work.lots += 1
    return int(np.int64(scrambled(np.uint64(work.lots)) >> np.uint64(32)) * choices >> 32)
