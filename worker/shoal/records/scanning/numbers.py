"""Reads a JSON number in compiled code: exactly as Python would, or not at all."""

import numpy as np

from shoal.kernels.arrays import Bytes
from shoal.kernels.compiled import inlined
from shoal.records.scanning.tokens import POINT, ZERO

_NINE, _MINUS, _PLUS, _SMALL_E, _LARGE_E = b"9-+eE"
_EXACT_POWERS = np.array([float(10**power) for power in range(23)])
_EXACT_INTEGERS = 1 << 53
_FULL = 10**17
_TOO_LONG = -1


@inlined
def read_number(data: Bytes, at: int) -> tuple[float, int]:
    """The value and its end. The value is NaN where it is too long or too extreme to be sure of."""
    negative = data[at] == _MINUS
    digits, at = _read_digits(data, at + negative, 0)
    power = 0
    if data[at] == POINT:
        point = at + 1
        digits, at = _read_digits(data, point, digits)
        power = point - at
    if data[at] == _SMALL_E or data[at] == _LARGE_E:
        sign = data[at + 1]
        exponent, at = _read_digits(data, at + 1 + (sign == _MINUS) + (sign == _PLUS), 0)
        power += -exponent if sign == _MINUS else exponent
        digits = _TOO_LONG if exponent == _TOO_LONG else digits
    value = _scaled(digits, power)
    return -value if negative else value, at


@inlined
def _read_digits(data: Bytes, at: int, value: int) -> tuple[int, int]:
    while ZERO <= data[np.uint64(at)] <= _NINE:
        value = value * 10 + (data[np.uint64(at)] - ZERO) if 0 <= value < _FULL else _TOO_LONG
        at += 1
    return value, at


@inlined
def _scaled(digits: int, power: int) -> float:
    """Both operands are exact, so the result is rounded only once."""
    if not 0 <= digits <= _EXACT_INTEGERS or abs(power) >= len(_EXACT_POWERS):
        return np.nan
    return float(digits * _EXACT_POWERS[power] if power > 0 else digits / _EXACT_POWERS[-power])
