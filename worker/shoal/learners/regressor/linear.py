"""A robust linear model of the numbers, categories and terms, fitted by one Kalman filter. It carries trends.

The first numbers have a full covariance, since they are often nearly collinear. Every other weight has only its own
variance. Variances are in units of the labels' noise, so no scale matters.
"""

from typing import Annotated, NamedTuple

import numpy as np

from shoal.kernels.arrays import Doubles, Floats, Record
from shoal.kernels.compiled import inlined, part
from shoal.learners.arithmetic import Places
from shoal.learners.classifier.memory import ABSENT, Memory
from shoal.learners.layout import Array, Lengths, Values, scratch
from shoal.learners.regressor.labels import FIRST_LESSONS, QUANTITY, in_scales

MOST_JOINT = 64
"""The weights with a full covariance: the intercept and the first features."""
TERM_SLOTS = 1 << 19
REACH = 64.0
"""Numbers are clipped at this many of their units. It is far, as a long tail is often what matters."""
HUBER = 0.8
"""In scales: a larger error counts by its size, not its square."""
# What each kind of weight starts with, and the process noise that lets it follow drift.
SLOPE_VARIANCE = 0.05
CATEGORY_VARIANCE = 0.7
FEATURE_VARIANCE = 0.01
TERM_VARIANCE = 2.0
SLOPE_NOISE = 1e-7
INTERCEPT_NOISE = 1e-5
CATEGORY_NOISE = 1e-4
EARLY_NOISE = 2.0
EXCESS_NOISE = 1e-3
MOST_LEVERAGE = 64.0
"""A row whose numbers lie farther out than this tells less, not more."""
WEIGHT, KNOWN = range(2)
"""KNOWN is the share of a weight's first variance that lessons have removed. So zeros are a fresh weight."""


def _joint(lengths: Lengths) -> int:
    return min(lengths["features"] + 1, MOST_JOINT)


class Linear(NamedTuple):
    slopes: Annotated[Doubles, Array((_joint,), QUANTITY)]
    covariance: Annotated[Doubles, Array((_joint, _joint), Values("f8"))]
    by_feature: Annotated[Doubles, Array(("features", 2), QUANTITY)]
    by_category: Annotated[Doubles, Array(("categories", 2), QUANTITY)]
    by_term: Annotated[Doubles, Array(("vocabularies", TERM_SLOTS, 2), QUANTITY)]
    inputs: Annotated[Doubles, scratch("f8", MOST_JOINT)]
    gains: Annotated[Doubles, scratch("f8", MOST_JOINT)]


class SparseRows(NamedTuple):
    """A table of weights without covariances, and the rows and values that an event has in it."""

    table: Doubles
    rows: Places
    values: Floats
    variance: float


@inlined
def start(own: Linear, memory: Memory) -> None:
    own.slopes[:] = own.covariance[:] = own.by_feature[:] = own.by_category[:] = own.by_term[:] = 0
    for row in range(1, min(memory.core.features + 1, MOST_JOINT)):
        own.covariance[row, row] = SLOPE_VARIANCE


@inlined
def consult(own: Linear, memory: Memory, event: Record) -> float:
    own.inputs[0], estimate = 1.0, own.slopes[0]
    for place in range(min(memory.core.features, MOST_JOINT - 1)):
        feature, value = memory.features[place], 0.0
        if event.raw[place] != ABSENT and not event.is_categorical[place]:
            value = min(max((event.raw[place] - feature.origin) / feature.unit, -REACH), REACH)
        own.inputs[place + 1] = value
        estimate += own.slopes[place + 1] * value
    for inputs in _sparse_inputs(own, memory, event):
        for turn in range(len(inputs.rows)):
            estimate += inputs.table[_row(inputs, turn), WEIGHT] * inputs.values[turn]
    return float(estimate)


@inlined
def _sparse_inputs(own: Linear, memory: Memory, event: Record) -> tuple[SparseRows, SparseRows, SparseRows]:
    """The further features, the categories and the terms. Without a vocabulary, no term is read."""
    features = memory.core.features
    first = min(features, MOST_JOINT - 1)
    terms = SparseRows(own.by_feature, event.places[:0], event.inputs[:0], TERM_VARIANCE)
    if memory.core.vocabularies:
        reading = memory.vocabulary.readings[0]
        terms = SparseRows(
            own.by_term[0], reading.slots[: event.term_count], reading.values[:], TERM_VARIANCE
        )
    return (
        SparseRows(own.by_feature, event.places[first:features], event.inputs[first:], FEATURE_VARIANCE),
        SparseRows(
            own.by_category, event.categories[1 : event.category_count], event.ones[:], CATEGORY_VARIANCE
        ),
        terms,
    )


@inlined
def _row(inputs: SparseRows, turn: int) -> np.uint32:
    """The vocabulary has more slots than there are weights for terms."""
    return np.uint32(inputs.rows[turn] & (TERM_SLOTS - 1 if len(inputs.table) == TERM_SLOTS else -1))


@inlined
def teach(
    own: Linear, memory: Memory, event: Record, error: float, state: Record, excess_error: float
) -> None:
    size, sparse = min(memory.core.features + 1, MOST_JOINT), _sparse_inputs(own, memory, event)
    joint, variance = _set_gains(own, size), 0.0
    for inputs in sparse:
        for turn in range(len(inputs.rows)):
            variance += _variance(inputs, turn) * inputs.values[turn] ** 2
    noise = max(abs(in_scales(error, state.scale)) / np.sqrt(1 + joint + variance), HUBER) / event.weight
    gain = 1 / (noise + variance + joint * (1 + joint / MOST_LEVERAGE))
    for inputs in sparse:
        _move_sparse(inputs, error, gain, CATEGORY_NOISE + EXCESS_NOISE * excess_error)
    drift = SLOPE_NOISE + EARLY_NOISE / (state.age + 10) ** 2 + EXCESS_NOISE * excess_error**2
    for row in range(size):
        own.slopes[row] += own.gains[row] * gain * error
        if own.gains[row]:
            for column in range(size):
                own.covariance[row, column] -= own.gains[row] * own.gains[column] * gain
        own.covariance[row, row] += drift * (own.covariance[row, row] < SLOPE_VARIANCE)
    own.covariance[0, 0] += INTERCEPT_NOISE + (state.age <= FIRST_LESSONS)


@inlined
def _set_gains(own: Linear, size: int) -> float:
    """Returns the variance of the joint weights' estimate."""
    for column in range(size):
        own.gains[column] = 0
    for row in range(size):
        value = own.inputs[row]
        if value:
            for column in range(size):
                own.gains[column] += own.covariance[row, column] * value
    variance = 0.0
    for row in range(size):
        variance += own.gains[row] * own.inputs[row]
    return max(variance, 0.0)


@inlined
def _variance(inputs: SparseRows, turn: int) -> float:
    return float(inputs.variance * (1 - inputs.table[_row(inputs, turn), KNOWN]))


@inlined
def _move_sparse(inputs: SparseRows, error: float, gain: float, drift: float) -> None:
    for turn in range(len(inputs.rows)):
        row, pull = _row(inputs, turn), _variance(inputs, turn) * inputs.values[turn]
        inputs.table[row, WEIGHT] += pull * gain * error
        known = inputs.table[row, KNOWN] + (pull * pull * gain - drift) / inputs.variance
        inputs.table[row, KNOWN] = min(max(known, 0.0), 1.0)


@inlined
def convert(own: Linear, memory: Memory, change: tuple[int, float, float]) -> None:
    """Restate a slope in its number's new origin and unit. After a leap, it starts anew."""
    feature, factor, offset = change
    row, size = feature + 1, min(memory.core.features + 1, MOST_JOINT)
    is_leap = not (0.25 < factor < 4 and abs(offset) < 4)
    if is_leap:
        own.by_feature[feature, WEIGHT] = own.by_feature[feature, KNOWN] = 0
    if row < size:
        kept, moved = (0.0, 0.0) if is_leap else (1 / factor, -offset / factor)
        intercept, slope = own.slopes[0] + own.slopes[row] * moved, own.slopes[row] * kept
        own.slopes[0], own.slopes[row] = min(max(intercept, -1e150), 1e150), min(max(slope, -1e150), 1e150)
        _restate(own.covariance, size, 0, 1.0, row, moved)
        _restate(own.covariance, size, row, kept, row, 0.0)
        own.covariance[row, row] += SLOPE_VARIANCE * is_leap
        for each in 0, row:  # Under a number that keeps growing, the variances would too.
            _restate(own.covariance, size, each, 1 / np.sqrt(max(own.covariance[each, each], 1.0)), each, 0.0)


@part
def _restate(covariance: Doubles, size: int, row: int, kept: float, other: int, added: float) -> None:
    """For a weight that becomes `kept` of itself and `added` of another. It stays exactly symmetric."""
    for column in range(size):
        covariance[row, column] = covariance[row, column] * kept + covariance[other, column] * added
    covariance[row, row] = covariance[row, row] * kept + covariance[row, other] * added
    for column in range(size):
        covariance[column, row] = covariance[row, column]
