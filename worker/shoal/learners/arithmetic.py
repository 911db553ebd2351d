"""What the linear, additive and network experts share: tables with a row of weights for each input."""

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import (
    WIDTH,
    below,
    count_from,
    every,
    exp,
    greatest,
    least,
    load,
    maximum,
    minimum,
    only,
    store,
    total,
    within,
)
from shoal.learners.classifier.memory import MOST_DOUBT, Floats, Record

Rows = NDArray[np.uint32]

NEGLIGIBLE = 0.005
"""An expert that errs by less than this is spared the lesson."""
LEAST_CURVATURE = 0.01


@inlined
def fill(values: Floats, width: int, value: float) -> None:
    for at in range(0, width, WIDTH):
        store(values, at, every(value))


@inlined
def add_rows(table: Floats, rows: Rows, inputs: Floats, count: int, sums: Floats, width: int) -> None:
    for at in range(0, width, WIDTH):
        lanes = load(sums, at)
        for turn in range(count):
            lanes += load(table, (rows[turn], at)) * inputs[turn]
        store(sums, at, lanes)


@inlined
def move_rows(table: Floats, rows: Rows, steps: Floats, count: int, errors: Floats, width: int) -> None:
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
        top = maximum(load(scores, at) - (1.0 - within(at, classes)) * 1e30, top)
    return greatest(top)


@inlined
def likeliest(scores: Floats, classes: int) -> int:
    """The first class with the highest score."""
    peak, first = highest(scores, classes), every(classes - 1)
    for at in range(0, classes, WIDTH):
        first = minimum(count_from(at) + below(load(scores, at), peak) * classes, first)
    return max(int(least(first)), 0)


@inlined
def softmax(scores: Floats, classes: int) -> None:
    peak, sums = highest(scores, classes), every(0.0)
    for at in range(0, classes, WIDTH):
        odds = exp(load(scores, at) - peak) * within(at, classes)
        store(scores, at, odds)
        sums += odds
    scale = 1.0 / every(total(sums))
    for at in range(0, classes, WIDTH):
        store(scores, at, load(scores, at) * scale)


@inlined
def set_errors(event: Record, probabilities: Floats, classes: int, label: int) -> None:
    for at in range(0, classes, WIDTH):
        store(event.errors, at, only(at, label) - load(probabilities, at))


@inlined
def curvature_of(probabilities: Floats, classes: int) -> float:
    """How much a lesson tells about the weights, as one figure for all classes."""
    squares = every(0.0)
    for at in range(0, classes, WIDTH):
        squares += load(probabilities, at) * load(probabilities, at)
    return float((max(1 - total(squares), 0.0) / 2 + LEAST_CURVATURE) / np.sqrt(max(classes - 1, 1)))


@inlined
def doubt_of(doubts: Floats, rows: Rows, count: int) -> float:
    doubt = np.float32(0)
    for turn in range(count):
        doubt += doubts[rows[turn]]
    return float(doubt)


@inlined
def kalman_steps(
    doubts: Floats, rows: Rows, count: int, gain: float, curvature: float, wander: float, steps: Floats
) -> None:
    """Set the steps of rows whose input is 1. Doubt falls with each lesson, and grows back by `wander`."""
    for turn in range(count):
        doubt = doubts[rows[turn]]
        step = steps[turn] = doubt * np.float32(gain)
        lessened = doubt - doubt * step * np.float32(curvature) + np.float32(wander)
        doubts[rows[turn]] = min(max(lessened, np.float32(0)), np.float32(MOST_DOUBT))
