"""No prefetching."""

from benchmarks.handwritten.plain import replace
from shoal.kernels import prefetch
from shoal.kernels.compiled import inlined


def swap_in():
    replace(prefetch, "prefetch", inlined(lambda array, index: None))
