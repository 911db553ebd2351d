"""Pseudo-random numbers that follow from a count, so that a model stays a function of its lessons."""

import numpy as np

from shoal.kernels.arrays import Record
from shoal.kernels.compiled import inlined


@inlined
def mix64(bits: np.uint64) -> np.uint64:
    """The finishing step of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def draw_below(work: Record, choices: int) -> int:
    """The next number below `choices`. `work.draws` is the count."""
    work.draws += 1
    return int(np.int64(mix64(np.uint64(work.draws)) >> np.uint64(32)) * choices >> 32)
