"""Additive models of the centre's error, side by side in the lanes. They differ in memory, loss and what they predict.

Each has a weight for every bin, slope and category, fitted by a diagonal Kalman filter. Errors are in scales.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from shoal.kernels.arrays import Floats, Record
from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH, Lanes, absolute, clip, every, load, maximum, sqrt, store
from shoal.learners.arithmetic import Places
from shoal.learners.classifier.memory import BINS, Memory, bin_count
from shoal.learners.layout import REAL, Array, Values
from shoal.learners.regressor.labels import FARTHEST

_MODELS = [
    # The process noise of the intercept, a category, a slope and a bin; then their first variances; then the share
    # that a weight keeps at each lesson, whether the loss is Huber's, and whether it predicts the error's size.
    (1e-5, 1e-5, 1e-7, 1e-6, 0.1, 0.01, 0.01, 0.03, 1.0, 1, 0),
    (1e-3, 1e-3, 1e-4, 1e-3, 0.1, 0.03, 0.01, 0.03, 0.998, 1, 0),
    (1e-2, 3e-2, 0.0, 0.0, 0.1, 0.2, 0.0, 0.0, 0.95, 1, 0),
    (0.3, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0, 0.95, 1, 0),
    (1e-2, 1e-2, 1e-2, 1e-2, 0.1, 0.1, 0.1, 0.1, 0.97, 1, 0),
    (1e-6, 1e-7, 1e-8, 1e-7, 0.02, 0.005, 0.001, 0.001, 1.0, 0, 0),
    (1e-5, 1e-5, 1e-7, 1e-6, 0.3, 0.03, 0.01, 0.02, 1.0, 0, 1),
    (3e-3, 1e-3, 1e-5, 1e-4, 0.3, 0.03, 0.01, 0.02, 1.0, 0, 1),
]
MODELS, SIZES = len(_MODELS), 2
"""The last SIZES of the models predict the logarithm of the error's size."""
INTERCEPT, CATEGORY, SLOPE, BIN = range(4)
FIRST, KEPT, IS_ROBUST, IS_SIZE = 4, 8, 9, 10
WEIGHTS, KNOWN = range(2)
"""KNOWN is how far lessons have lowered a weight's variance. So an array of zeros is a fresh model."""
HUBER = 0.7
LEAST_SIZE = 0.03
_TRAITS = np.pad(np.array(_MODELS, np.float32).T, ((0, 0), (0, WIDTH - MODELS)))


class AdditiveModels(NamedTuple):
    by_category: Annotated[Floats, Array(("categories", 2, WIDTH), REAL)]
    by_slope: Annotated[Floats, Array(("features", 2, WIDTH), REAL)]
    by_bin: Annotated[Floats, Array((bin_count, 2, WIDTH), REAL)]
    traits: Annotated[Floats, Array(_TRAITS.shape, Values("f4"), fill=_TRAITS, stored=False)]


class WeightRows(NamedTuple):
    """The weights of one kind that an event has."""

    kind: int
    table: Floats
    places: Places
    values: Floats


@inlined
def _rows(
    own: AdditiveModels, memory: Memory, event: Record
) -> tuple[WeightRows, WeightRows, WeightRows, WeightRows]:
    features = memory.core.features
    return (
        WeightRows(int(INTERCEPT), own.by_category, event.categories[:1], event.ones[:]),
        WeightRows(int(CATEGORY), own.by_category, event.categories[1 : event.category_count], event.ones[:]),
        WeightRows(int(SLOPE), own.by_slope, event.places[:features], event.inputs[:]),
        WeightRows(int(BIN), own.by_bin, event.bins[:features], event.ones[:]),
    )


@inlined
def consult(own: AdditiveModels, memory: Memory, event: Record) -> Lanes:
    sums = every(0.0)
    for rows in _rows(own, memory, event):
        for turn in range(len(rows.places)):
            sums += load(rows.table, (rows.places[turn], WEIGHTS, 0)) * rows.values[turn]
    return sums


@inlined
def teach(own: AdditiveModels, memory: Memory, event: Record, said: Lanes, error: float) -> None:
    traits, variance, share = own.traits, every(0.0), min(8 / (memory.core.features + 1), 1.0)
    for rows in _rows(own, memory, event):
        first = load(traits, (FIRST + rows.kind, 0)) * share
        for turn in range(len(rows.places)):
            unknown = first - load(rows.table, (rows.places[turn], KNOWN, 0))
            variance += maximum(unknown, 0.0) * rows.values[turn] ** 2
    is_size, kept = load(traits, (IS_SIZE, 0)), load(traits, (KEPT, 0))
    errors = is_size * math.log(abs(error) + LEAST_SIZE) + (1.0 - is_size) * error - said
    excess = maximum(absolute(errors) / sqrt(1.0 + variance), HUBER) - 1.0
    gain = 1.0 / (variance + (1.0 + excess * load(traits, (IS_ROBUST, 0))) / event.weight)
    for rows in _rows(own, memory, event):
        first, noise = load(traits, (FIRST + rows.kind, 0)) * share, load(traits, (rows.kind, 0)) * share
        for turn in range(len(rows.places)):
            weights, known = (rows.places[turn], WEIGHTS, 0), (rows.places[turn], KNOWN, 0)
            pull = maximum(first - load(rows.table, known), 0.0) * rows.values[turn]
            moved = load(rows.table, weights) * kept + pull * gain * errors
            store(rows.table, weights, clip(moved + 1.0, -FARTHEST, FARTHEST) - 1.0)  # No denormals.
            store(rows.table, known, clip(load(rows.table, known) + pull * pull * gain - noise, 0.0, 1.0))


@inlined
def clear_feature(own: AdditiveModels, feature: int) -> None:
    own.by_slope[feature] = 0
    own.by_bin[feature * BINS : (feature + 1) * BINS] = 0
