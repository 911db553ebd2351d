"""What the Kalman filters of the experts and the mixer share. A variance is that of a weight's estimate."""

import numpy as np

from shoal.kernels.arrays import Floats
from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH, every, load, total
from shoal.learners.arithmetic import Places
from shoal.learners.layout import Values

NEGLIGIBLE = 0.005
"""An expert that errs by less than this is spared the lesson."""
LEAST_CURVATURE = 0.01
BIAS_VARIANCE = 0.3
MOST_VARIANCE = 8.0
VARIANCE, COVARIANCE = Values("f4", 0, MOST_VARIANCE), Values("f4", -MOST_VARIANCE, MOST_VARIANCE)


@inlined
def curvature_of(probabilities: Floats, classes: int) -> float:
    """How much a lesson tells about the weights, as one figure for all classes."""
    squares = every(0.0)
    for at in range(0, classes, WIDTH):
        squares += load(probabilities, at) * load(probabilities, at)
    return float((max(1 - total(squares), 0.0) / 2 + LEAST_CURVATURE) / np.sqrt(max(classes - 1, 1)))


@inlined
def variance_of(variances: Floats, rows: Places, count: int) -> float:
    variance = np.float32(0)
    for turn in range(count):
        variance += variances[rows[turn]]
    return float(variance)


@inlined
def kalman_steps(
    variances: Floats, rows: Places, count: int, gain: float, curvature: float, noise: float, steps: Floats
) -> None:
    """Set the steps of rows whose input is 1. A variance falls with each lesson, and the process noise adds to it."""
    for turn in range(count):
        variance = variances[rows[turn]]
        step = steps[turn] = variance * np.float32(gain)
        lessened = variance - variance * step * np.float32(curvature) + np.float32(noise)
        variances[rows[turn]] = min(max(lessened, np.float32(0)), np.float32(MOST_VARIANCE))
