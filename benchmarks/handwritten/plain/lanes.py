"""Lanes as tuples of sixteen numbers, in straight-line code that LLVM may vectorise by itself.

Sums and sorts go in the same order as the explicit code's, so the answers are the same to the bit.
"""

import operator
from collections import namedtuple

import numpy as np
from numba import types
from numba.extending import overload

from benchmarks.handwritten.plain import replace
from shoal.kernels import lanes
from shoal.kernels.compiled import inlined

Sixteen = namedtuple("Sixteen", [f"lane{lane}" for lane in range(16)])
TAGS = (1 << lanes.TAG_BITS) - 1
INLINED = {"jit_options": {"error_model": "numpy", "_nrt": False, "forceinline": True}}


def is_lanes(kind):
    return getattr(kind, "instance_class", None) is Sixteen


def by_lane(function):
    """From a function of two values and a lane's number."""
    f = inlined(function)

    @inlined
    def sixteen(a, b):
        return Sixteen(
            f(a, b, 0), f(a, b, 1), f(a, b, 2), f(a, b, 3), f(a, b, 4), f(a, b, 5), f(a, b, 6), f(a, b, 7),
            f(a, b, 8), f(a, b, 9), f(a, b, 10), f(a, b, 11), f(a, b, 12), f(a, b, 13), f(a, b, 14), f(a, b, 15),
        )  # fmt: skip

    return sixteen


def every(a):
    """Lanes as they are, or sixteen copies of a number."""


def row_and_place(array, index):
    """An unsigned place spares the check for a negative one, which would stand in the vectoriser's way."""


def stored(array, value):
    """A value as the array holds it."""


copies = by_lane(lambda number, _, lane: np.float32(number))


@overload(every, **INLINED)
def _every(a):
    return (lambda a: a) if is_lanes(a) else (lambda a: copies(a, 0))


@overload(row_and_place, **INLINED)
def _row_and_place(array, index):
    if isinstance(index, types.BaseTuple):
        return lambda array, index: (array[index[:-1]], np.uint64(index[-1]))
    return lambda array, index: (array, np.uint64(index))


@overload(stored, **INLINED)
def _stored(array, value):
    return (
        (lambda array, value: value)
        if array.dtype == types.float32
        else (lambda array, value: np.int32(value))
    )


def binary(function):
    scalar = inlined(function)
    each = by_lane(lambda a, b, lane: np.float32(scalar(a[lane], b[lane])))
    return inlined(lambda a, b: each(every(a), every(b)))


def unary(function):
    scalar = inlined(function)
    each = by_lane(lambda a, _, lane: np.float32(scalar(a[lane])))
    return inlined(lambda a: each(every(a), 0))


def define(function, *symbols):
    for symbol in symbols:
        overload(symbol, **INLINED)(
            lambda a, b: (lambda a, b: function(a, b)) if is_lanes(a) or is_lanes(b) else None
        )


def folding(function):
    f = inlined(function)
    four = inlined(lambda a, at: f(f(a[at], a[at + 8]), f(a[at + 4], a[at + 12])))
    return inlined(lambda a: f(f(four(a, 0), four(a, 2)), f(four(a, 1), four(a, 3))))


@inlined
def lesser(a, b):
    return a if a < b else b


@inlined
def greater(a, b):
    return a if a > b else b


@inlined
def bits(a):
    return np.float32(a).view(np.int32)


@inlined
def from_bits(a):
    return np.int32(a).view(np.float32)


def exchanged(a, step, lane):
    size, stride = step
    partner = a[lane ^ 1 << stride]
    return greater(a[lane], partner) if (lane >> stride ^ lane >> size) & 1 else lesser(a[lane], partner)


exchange = by_lane(exchanged)
lower_half = by_lane(lambda a, b, lane: lesser(a[lane], b[15 - lane]))
read = by_lane(lambda row, at, lane: row[at + np.uint64(lane)])
counted = by_lane(lambda first, _, lane: np.float32(first) + np.float32(lane))


@inlined
def in_order(a):
    a = exchange(exchange(exchange(a, (1, 0)), (2, 1)), (2, 0))
    a = exchange(exchange(exchange(a, (3, 2)), (3, 1)), (3, 0))
    return exchange(exchange(exchange(exchange(a, (4, 3)), (4, 2)), (4, 1)), (4, 0))


@inlined
def load(array, index):
    row, at = row_and_place(array, index)
    return read(row, at)


@inlined
def store(array, index, values):
    row, at = row_and_place(array, index)
    for lane in range(16):
        row[at + np.uint64(lane)] = stored(array, values[lane])


def swap_in():
    define(binary(lambda a, b: a + b), operator.add, operator.iadd)
    define(binary(lambda a, b: a - b), operator.sub, operator.isub)
    define(binary(lambda a, b: a * b), operator.mul, operator.imul)
    define(binary(lambda a, b: a / b), operator.truediv, operator.itruediv)
    functions = {
        "load": load,
        "store": store,
        "every": every,
        "count_from": inlined(lambda first: counted(first, 0)),
        "sqrt": unary(lambda a: np.sqrt(a)),
        "absolute": unary(lambda a: abs(a)),
        "floor": unary(lambda a: np.floor(a)),
        "minimum": binary(lambda a, b: lesser(a, b)),
        "maximum": binary(lambda a, b: greater(a, b)),
        "below": binary(lambda a, b: a < b),
        "equal": binary(lambda a, b: a == b),
        "tagged": binary(lambda a, tag: from_bits(bits(a) & ~TAGS | np.int32(tag))),
        "tags_of": unary(lambda a: np.int32(bits(a) & TAGS)),
        "lowest_of": inlined(lambda a, b: lower_half(in_order(every(a)), in_order(every(b)))),
        "total": folding(lambda a, b: a + b),
        "least": folding(lambda a, b: lesser(a, b)),
        "greatest": folding(lambda a, b: greater(a, b)),
        "_bits": unary(lambda a: bits(a)),
        "_from_bits": unary(lambda a: from_bits(a)),
    }
    for name, function in functions.items():
        replace(lanes, name, function)
