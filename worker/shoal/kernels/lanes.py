"""Sixteen float32 values that compiled code treats as one.

The model's loops are too short for the compiler's own vectoriser, which also may not reorder a sum unless
allowed to round differently from run to run. `Lanes` is LLVM's portable vector type: one AVX-512 register,
two of AVX2 or four of NEON. It has `+`, `-`, `*`, `/` and the functions below; a number stands for sixteen
copies of itself. None of this works outside compiled code.
"""

import operator
from collections.abc import Callable
from typing import Any, Protocol

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from shoal.kernels.compiled import inlined

WIDTH = 16
TAG_BITS = 12

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)


class Lanes(Protocol):
    def __add__(self, other: "Lanes | float") -> "Lanes": ...
    def __sub__(self, other: "Lanes | float") -> "Lanes": ...
    def __mul__(self, other: "Lanes | float") -> "Lanes": ...
    def __truediv__(self, other: "Lanes | float") -> "Lanes": ...
    def __radd__(self, other: float) -> "Lanes": ...
    def __rsub__(self, other: float) -> "Lanes": ...
    def __rmul__(self, other: float) -> "Lanes": ...
    def __rtruediv__(self, other: float) -> "Lanes": ...


_LanesType = type("_LanesType", (types.Type,), {"__module__": __name__})
_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    def widened(value: Any, kind: Any) -> Any:
        if kind == _LANES:
            return value
        number = context.cast(builder, value, kind, types.float32)
        first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, _INTEGERS(None))

    return list(map(widened, values, signature.args))


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, *call: emit(builder, *_operands(context, builder, *call))


def _unary(emit: Callable[..., Any], result: Any = _LANES) -> Any:
    return intrinsic(lambda typing, a: (result(a), _lowering(emit)))


def _binary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda typing, a, b: (_LANES(a, b), _lowering(emit)))


def _define_operator(symbol: Any, emit: Callable[..., Any]) -> None:
    type_callable(symbol)(lambda typing: lambda a, b: _LANES if _LANES in (a, b) else None)
    for kinds in (_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType):
        lower_builtin(symbol, *kinds)(_lowering(emit))


for _symbol, _in_place, _emit in (
    (operator.add, operator.iadd, ir.IRBuilder.fadd),
    (operator.sub, operator.isub, ir.IRBuilder.fsub),
    (operator.mul, operator.imul, ir.IRBuilder.fmul),
    (operator.truediv, operator.itruediv, ir.IRBuilder.fdiv),
):
    _define_operator(_symbol, _emit)
    _define_operator(_in_place, _emit)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    kind, index_kind = signature.args[:2]
    if isinstance(index_kind, types.BaseTuple):
        index = list(zip(cgutils.unpack_tuple(builder, values[1]), index_kind, strict=True))
    else:
        index = [(values[1], index_kind)]
    places = [context.cast(builder, *place, types.intp) for place in index]
    array = context.make_array(kind)(context, builder, values[0])
    first = cgutils.get_item_pointer(context, builder, kind, array, places)
    return builder.bitcast(first, _FLOATS.as_pointer())


def _load(typing: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_address(context, builder, *call), align=4, typ=_FLOATS)

    return (_LANES(array, index), emit) if array.dtype == types.float32 else None


def _store(typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        bits = values[2]
        if array.dtype == types.uint32:
            bits = builder.bitcast(builder.fptosi(bits, _INTEGERS), _FLOATS)
        builder.store(bits, _address(context, builder, signature, values), align=4)

    return (types.void(array, index, _LANES), emit) if array.dtype in (types.float32, types.uint32) else None


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *operands: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * len(operands))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
        return builder.call(function, operands)

    return emit


def _choice(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _test(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.uitofp(builder.fcmp_ordered(comparison, a, b), _FLOATS)


def _swapped(builder: Any, lanes: Any, stride: int) -> Any:
    return builder.shuffle_vector(lanes, lanes, _INTEGERS([lane ^ stride for lane in range(WIDTH)]))


def _sorted(builder: Any, lanes: Any) -> Any:
    """Batcher's bitonic network."""
    for size in 1, 2, 3, 4:
        for stride in reversed(range(size)):
            partners = _swapped(builder, lanes, 1 << stride)
            low, high = _choice("<")(builder, lanes, partners), _choice(">")(builder, lanes, partners)
            picks = [lane + WIDTH * ((lane >> stride ^ lane >> size) & 1) for lane in range(WIDTH)]
            lanes = builder.shuffle_vector(low, high, _INTEGERS(picks))
    return lanes


def _lowest(builder: Any, a: Any, b: Any) -> Any:
    return _choice("<")(builder, _sorted(builder, a), _swapped(builder, _sorted(builder, b), WIDTH - 1))


def _folding(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, lanes: Any) -> Any:
        for half in 8, 4, 2, 1:
            lanes = combine(builder, lanes, _swapped(builder, lanes, half))
        return builder.extract_element(lanes, ir.IntType(32)(0))

    return emit


def _tag(builder: Any, lanes: Any, tags: Any) -> Any:
    kept = builder.and_(builder.bitcast(lanes, _INTEGERS), _INTEGERS([-1 << TAG_BITS] * WIDTH))
    return builder.bitcast(builder.or_(kept, builder.fptosi(tags, _INTEGERS)), _FLOATS)


def _tags(builder: Any, lanes: Any) -> Any:
    tags = builder.and_(builder.bitcast(lanes, _INTEGERS), _INTEGERS([(1 << TAG_BITS) - 1] * WIDTH))
    return builder.sitofp(tags, _FLOATS)


Index = int | tuple[int, ...]
Unary = Callable[[Lanes | float], Lanes]
Binary = Callable[[Lanes | float, Lanes | float], Lanes]
Fold = Callable[[Lanes], float]

load: Callable[[Any, Index], Lanes] = intrinsic(_load)
"""The sixteen values of a contiguous float32 array from an index on."""
store: Callable[[Any, Index, Lanes], None] = intrinsic(_store)
"""Write to a float32 array, or the whole parts to a uint32 array."""
every: Unary = _unary(lambda builder, lanes: lanes)
count_from: Unary = _unary(lambda builder, first: builder.fadd(first, _FLOATS(list(range(WIDTH)))))
sqrt: Unary = _unary(_llvm("sqrt"))
absolute: Unary = _unary(_llvm("fabs"))
floor: Unary = _unary(_llvm("floor"))
minimum: Binary = _binary(_choice("<"))
"""The smaller value; the second where either is NaN. So too `maximum`."""
maximum: Binary = _binary(_choice(">"))
below: Binary = _binary(_test("<"))
"""1 where the first is less than the second, else 0. So too `equal`."""
equal: Binary = _binary(_test("=="))
tagged: Binary = _binary(_tag)
"""Values with their lowest TAG_BITS replaced by whole numbers, which then travel with them through a sort."""
tags_of: Unary = _unary(_tags)
lowest_of: Binary = _binary(_lowest)
"""The lowest sixteen of the thirty-two values, in no order."""
total: Fold = _unary(_folding(ir.IRBuilder.fadd), types.float32)
least: Fold = _unary(_folding(_choice("<")), types.float32)
greatest: Fold = _unary(_folding(_choice(">")), types.float32)
_bits: Unary = _unary(lambda builder, lanes: builder.sitofp(builder.bitcast(lanes, _INTEGERS), _FLOATS))
_from_bits: Unary = _unary(lambda builder, bits: builder.bitcast(builder.fptosi(bits, _INTEGERS), _FLOATS))


@inlined
def within(at: int, count: int) -> Lanes:
    """1 in those lanes from `at` on that are among the first `count`, else 0."""
    return below(count_from(at), count)


@inlined
def only(at: int, place: int) -> Lanes:
    """1 in the lane of `place`, if it is among those from `at` on, else 0."""
    return equal(count_from(at), place)


@inlined
def place_of_least(lanes: Lanes) -> int:
    """The first lane that holds the least value, found without a branch. Always a lane, even among NaNs."""
    return int(least(count_from(0) + WIDTH * below(least(lanes), lanes))) & (WIDTH - 1)


@inlined
def clip(lanes: Lanes, low: float, high: float) -> Lanes:
    """NaN becomes `low`."""
    return minimum(maximum(lanes, low), high)


@inlined
def exp(lanes: Lanes) -> Lanes:
    """Good to four digits between -40 and 40, and level beyond."""
    doublings = clip(lanes, -40.0, 40.0) * 1.442695
    whole = floor(doublings)
    rest = doublings - whole
    return _from_bits((whole + 127.0) * 2.0**23) * (
        1.0 + rest * (0.695425 + rest * (0.226308 + rest * 0.078267))
    )


@inlined
def log(lanes: Lanes) -> Lanes:
    """Good to three decimals, for positive values."""
    whole = floor(_bits(lanes) * 2.0**-23)
    rest = lanes * _from_bits((254.0 - whole) * 2.0**23) - 1.0
    return (whole - 127.0) * 0.693147 + rest * (0.986191 + rest * (-0.406742 + rest * 0.113698))
