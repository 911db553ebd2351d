"""No fused multiply-add: msgspec reads the numbers that have too many digits for one exact division."""

import numpy as np

from benchmarks.handwritten.plain import replace
from benchmarks.handwritten.plain.numbers import leave_the_rest_to_msgspec
from shoal.kernels.compiled import inlined
from shoal.records.scanning import numbers


def swap_in():
    replace(numbers, "_divided", inlined(lambda digits, divisor: np.nan))
    leave_the_rest_to_msgspec()
