"""Reads a JSON number in compiled code: exactly as Python would, or not at all."""

import numpy as np
from numba import float64
from numba.extending import intrinsic

from shoal.kernels.arrays import Bytes
from shoal.kernels.compiled import inlined
from shoal.records.scanning.tokens import POINT, ZERO

_NINE, MINUS, _PLUS, _SMALL_E, _LARGE_E = b"9-+eE"
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])
_EXACT_INTEGERS = 1 << 53
_FULL = 10**17
_TOO_LONG = -1
_MARGIN = 2.0**-40

_fused_multiply_add = intrinsic(
    lambda typing, a, b, c: (float64(a, b, c), lambda context, builder, _, values: builder.fma(*values))
)


@inlined
def read_number(data: Bytes, at: int) -> tuple[float, int]:
    """The value and its end. The value is NaN where it is too long or too extreme to be sure of."""
    negative = data[at] == MINUS
    digits, at = _read_digits(data, at + negative, 0)
    power = 0
    if data[at] == POINT:
        point = at + 1
        digits, at = _read_digits(data, point, digits)
        power = point - at
    if is_exponent(data[at]):
        sign = data[at + 1]
        exponent, at = _read_digits(data, at + 1 + (sign == MINUS) + (sign == _PLUS), 0)
        power += -exponent if sign == MINUS else exponent
        digits = _TOO_LONG if exponent == _TOO_LONG else digits
    value = _scaled(digits, power)
    return -value if negative else value, at


@inlined
def is_digit(byte: int) -> bool:
    return ZERO <= byte <= _NINE


@inlined
def is_exponent(byte: int) -> bool:
    return (byte == _SMALL_E) | (byte == _LARGE_E)


@inlined
def _read_digits(data: Bytes, at: int, value: int) -> tuple[int, int]:
    while is_digit(data[np.uint64(at)]):
        value = value * 10 + (data[np.uint64(at)] - ZERO) if 0 <= value < _FULL else _TOO_LONG
        at += 1
    return value, at


@inlined
def _scaled(digits: int, power: int) -> float:
    """Where both operands are exact, the result is rounded only once."""
    if digits == _TOO_LONG or abs(power) >= len(_EXACT_POWERS):
        return np.nan
    if digits > _EXACT_INTEGERS:
        return _long_quotient(digits, _EXACT_POWERS[-power]) if power < 0 else np.nan
    return float(digits * _EXACT_POWERS[power] if power > 0 else digits / _EXACT_POWERS[-power])


@inlined
def _long_quotient(digits: int, divisor: float) -> float:
    """For floats that were printed in full. The remainder corrects the quotient, unless that is all but a tie."""
    rounded = float(digits)
    quotient = rounded / divisor
    correction = (_fused_multiply_add(-quotient, divisor, rounded) + (digits - int(rounded))) / divisor
    one, other = quotient + correction * (1 - _MARGIN), quotient + correction * (1 + _MARGIN)
    return float(one) if one == other else np.nan
