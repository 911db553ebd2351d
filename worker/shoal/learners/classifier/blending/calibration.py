"""One factor on the blended scores, learned from the answers as they were really given.

The mixer judges a late lesson under today's weights, which have learned from the events just before it. The
answer had no such help, so the mixer ends up too sure. The factor takes that back, and changes no ranking.
"""

from shoal.kernels.arrays import Floats, Record
from shoal.kernels.compiled import inlined
from shoal.learners.arithmetic import highest, softmax
from shoal.learners.experts import SERVED

SHRINKAGE, EVIDENCE = range(2)
"""The factor is 1 less the shrinkage. The evidence is the curvature of the lessons that it rests on."""
LEAST_EVIDENCE = 100.0
MOST_EVIDENCE = 2000.0
MOST_SHRINKAGE = 0.7
FADING = 1e-3


@inlined
def calibrate(calibration: Floats, event: Record, classes: int) -> None:
    """Turn the event's blended scores into probabilities, and keep the scores for its view."""
    peak = highest(event.probabilities, classes)
    for label in range(classes):
        event.opinions[label, SERVED] = event.probabilities[label] - peak
    _set_probabilities(calibration, event, classes)


@inlined
def _set_probabilities(calibration: Floats, event: Record, classes: int) -> None:
    for label in range(classes):
        event.probabilities[label] = event.opinions[label, SERVED] * (1 - calibration[SHRINKAGE])
    softmax(event.probabilities, classes)


@inlined
def teach_calibration(calibration: Floats, event: Record, classes: int, label: int, weight: float) -> None:
    """A Newton step on the log loss of a view's answer."""
    _set_probabilities(calibration, event, classes)
    mean = square = 0.0
    for other in range(classes):
        score = event.opinions[other, SERVED]
        mean += event.probabilities[other] * score
        square += event.probabilities[other] * score * score
    calibration[EVIDENCE] = min(calibration[EVIDENCE] + weight * max(square - mean * mean, 0), MOST_EVIDENCE)
    step = weight * (mean - event.opinions[label, SERVED]) / (calibration[EVIDENCE] + LEAST_EVIDENCE)
    calibration[SHRINKAGE] = min(max(calibration[SHRINKAGE] + step, 0), MOST_SHRINKAGE)


@inlined
def fade_calibration(calibration: Floats) -> None:
    """A lesson that comes at once is judged as it was answered, and needs no shrinkage."""
    calibration[SHRINKAGE] = max(calibration[SHRINKAGE] - FADING * MOST_SHRINKAGE, 0)
