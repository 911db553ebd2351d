"""Arithmetic on rows of scores by class, and on tables with such a row for each input."""

import numpy as np
from numpy.typing import NDArray

from shoal.kernels import lanes
from shoal.kernels.arrays import Floats
from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH, below, every, load, only, store, total, within

Places = NDArray[np.uint32]


@inlined
def fill(values: Floats, width: int, value: float) -> None:
    for at in range(0, width, WIDTH):
        store(values, at, every(value))


@inlined
def add_rows(table: Floats, rows: Places, inputs: Floats, count: int, sums: Floats, width: int) -> None:
    for at in range(0, width, WIDTH):
        lanes = load(sums, at)
        for turn in range(count):
            lanes += load(table, (rows[turn], at)) * inputs[turn]
        store(sums, at, lanes)


@inlined
def move_rows(table: Floats, rows: Places, steps: Floats, count: int, errors: Floats, width: int) -> None:
    for at in range(0, width, WIDTH):
        error = load(errors, at)
        for turn in range(count):
            store(table, (rows[turn], at), load(table, (rows[turn], at)) + error * steps[turn])


@inlined
def shift_shares(shares: Floats, classes: int, label: int, odds: float) -> None:
    """Move the classes' shares towards a lesson that weighs `odds` times as much as all before it."""
    step = odds / (1 + odds)
    for at in range(0, classes, WIDTH):
        old = load(shares, at)
        kept = old * (1 - step) * below(1e-12, old)  # No denormals.
        store(shares, at, kept + only(at, label) * step)


@inlined
def highest(scores: Floats, classes: int) -> float:
    top = every(-1e30)
    for at in range(0, classes, WIDTH):
        top = lanes.maximum(load(scores, at) - (1.0 - within(at, classes)) * 1e30, top)
    return lanes.greatest(top)


@inlined
def likeliest(scores: Floats, classes: int) -> int:
    """The first class with the highest score."""
    peak, first = highest(scores, classes), every(classes - 1)
    for at in range(0, classes, WIDTH):
        first = lanes.minimum(lanes.count_from(at) + below(load(scores, at), peak) * classes, first)
    return max(int(lanes.least(first)), 0)


@inlined
def softmax(scores: Floats, classes: int) -> None:
    peak, sums = highest(scores, classes), every(0.0)
    for at in range(0, classes, WIDTH):
        odds = lanes.exp(load(scores, at) - peak) * within(at, classes)
        store(scores, at, odds)
        sums += odds
    scale = 1.0 / every(total(sums))
    for at in range(0, classes, WIDTH):
        store(scores, at, load(scores, at) * scale)


@inlined
def set_errors(errors: Floats, probabilities: Floats, classes: int, label: int) -> None:
    for at in range(0, classes, WIDTH):
        store(errors, at, only(at, label) - load(probabilities, at))
