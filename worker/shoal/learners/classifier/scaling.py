"""Each numeric feature's level and scale, followed in a way that wild values cannot upset.

Values are standardised by an `origin` and a `unit`, which stand still until the running mean and deviation
have moved well away from them. Only then must the clusters be converted.
"""

import math

from shoal.kernels.arrays import Record
from shoal.kernels.compiled import inlined
from shoal.learners.classifier.memory import LARGEST_VALUE

HORIZON = 1250.0
"""About how many of a feature's values its statistics remember."""
REACH = 8.0
"""Standardised values are cut off at this many units."""
SLACK = 0.15
SETTLING = 8
"""Until a feature has this many values, its range stands in for its moments."""
PATIENCE = 32
"""After this many values in a row that the scale cannot express, it starts afresh."""
TOO_FINE = 3e-5


@inlined
def standardised(feature: Record, value: float) -> float:
    scaled: float = (value - feature.origin) / feature.unit
    return min(max(scaled, -REACH), REACH)


@inlined
def observe(feature: Record, value: float) -> None:
    value = min(max(value, -LARGEST_VALUE), LARGEST_VALUE)
    _watch_fit(feature, value)
    feature.count += 1
    if feature.count == 1:
        feature.lowest = feature.highest = feature.mean = value
        feature.variance = 0.0
        return
    # The two extremes are held back until others pass them, so one wild value never counts, even the first.
    if value > feature.highest:
        value, feature.highest = feature.highest, value
    elif value < feature.lowest:
        value, feature.lowest = feature.lowest, value
    if feature.count > 2:
        _move_moments(feature, value)


@inlined
def _move_moments(feature: Record, value: float) -> None:
    step = 1 / min(feature.count - 2, HORIZON)
    change = value - feature.mean
    if feature.count > 12 and change * change > REACH**2 * feature.variance > 0:
        change = math.copysign(REACH * math.sqrt(feature.variance), change)
    feature.mean = min(max(feature.mean + step * change, -LARGEST_VALUE), LARGEST_VALUE)
    feature.variance = (1 - step) * (feature.variance + step * change * change)


@inlined
def _watch_fit(feature: Record, value: float) -> None:
    """Notice a lasting change: values that stay out of reach, or whose differences are all but invisible."""
    change = abs(value - feature.previous)
    feature.previous = value
    if change == 0:
        return
    misfit = change < TOO_FINE * feature.unit or abs(value - feature.origin) > REACH * feature.unit
    feature.misfits = feature.misfits + 1 if misfit else 0
    if feature.misfits >= PATIENCE:
        feature.count = feature.misfits = 0


@inlined
def has_moved(feature: Record) -> bool:
    if feature.count < 2 * SETTLING < feature.cells - feature.count:
        return False  # It has started afresh, and the old scale is better than a guess from a few values.
    level, scale = _level_and_scale(feature)
    slack = SLACK * feature.unit if feature.lowest < feature.highest else 0.0
    return bool(abs(level - feature.origin) > slack or abs(scale - feature.unit) > slack)


@inlined
def _level_and_scale(feature: Record) -> tuple[float, float]:
    if feature.count >= SETTLING and feature.variance > 1e-290:
        return feature.mean, math.sqrt(feature.variance)
    reach = (feature.highest - feature.lowest) / 2
    return feature.lowest + reach, reach if reach > 1e-145 else feature.unit


@inlined
def catch_up(feature: Record) -> tuple[float, float]:
    """Move the origin and unit. Returns the factor and offset that convert old standardised values."""
    level, scale = _level_and_scale(feature)
    factor, offset = feature.unit / scale, (feature.origin - level) / scale
    feature.origin, feature.unit = level, scale
    return min(factor, 1e30), min(max(offset, -1e30), 1e30)
