"""What is known in advance of a period, as a correction to the experts' blend.

It learns from what each forecast was told of its viewed step, and from how that forecast erred. A weight moves by
its own uncertainty, so that a rare input, such as a planned stop, counts after a few cases.
"""

from shoal.kernels.arrays import Bytes, Floats
from shoal.kernels.compiled import inlined, part
from shoal.kernels.lanes import WIDTH, Lanes, clip, every, load, only, store
from shoal.learners.forecaster.context import find_rows
from shoal.learners.forecaster.encoding import CALENDAR, TEXT_SCORE, add_linear, feature_at, tagged
from shoal.learners.forecaster.features import key_of
from shoal.learners.forecaster.memory import FEATURE_BYTES, AheadWeights, InputRows, Workspace
from shoal.learners.forecaster.shares import add_scaled

_VALUE, _CROSSED = 20, 21
_TAIL, _MOST_CURVATURE = 0.25, 1000.0
_CALENDAR_VALUE = 0.05
"""Most days and months mean nothing, so they need far more evidence than an input that a user chose."""


@part
def read_inputs(
    cells: InputRows, told: Bytes, width: int, current: int, learning: bool, work: Workspace
) -> int:
    """For each: its text or magnitude, the same with the present class, and for a number its standard score."""
    keys, values, count = work.ahead_rows, work.ahead_values, 0
    for at in range(0, FEATURE_BYTES * width, FEATURE_BYTES):
        key, score, magnitude = feature_at(told, at)
        value = _CALENDAR_VALUE if score == TEXT_SCORE and magnitude == CALENDAR else 1.0
        keys[count], values[count] = key_of(_VALUE, key, magnitude), value
        crossed = tagged(key_of(_CROSSED, key, 256 * current + magnitude), current)
        keys[count + 1], values[count + 1] = crossed, value / 2
        count = add_linear(key, score, keys, values, count + 2)
    find_rows(cells, keys[:count], learning)
    return count


@inlined
def correct(model: AheadWeights, inputs: int, work: Workspace, scores: Floats) -> None:
    for place in range(inputs):
        add_scaled(scores, model.weights[work.ahead_rows[place]], work.ahead_values[place])


@part
def learn(model: AheadWeights, inputs: int, truth: int, errors: Floats, work: Workspace) -> None:
    """A Kalman filter that keeps no covariances."""
    rows, values = work.ahead_rows, work.ahead_values
    for at in range(0, len(errors), WIDTH):
        chances = only(at, truth) - load(errors, at)
        curvature, variance = clip(chances * (1.0 - chances), 0.0, 1.0), every(0.0)
        for place in range(inputs):
            variance += values[place] ** 2 / _precision(model, rows[place], at)
        pull = load(errors, at) / (variance * curvature + 1.0)
        for place in range(inputs):
            where, value = (rows[place], at), values[place]
            known, precision = load(model.curvatures, where), _precision(model, rows[place], at)
            store(model.weights, where, load(model.weights, where) + pull * value / precision)
            store(model.curvatures, where, clip(known + curvature * (value * value), 0.0, _MOST_CURVATURE))


@inlined
def _precision(model: AheadWeights, row: int, at: int) -> Lanes:
    """The prior has heavy tails: a weight that is pushed one way again and again moves ever faster."""
    weights = load(model.weights, (row, at))
    return load(model.curvatures, (row, at)) + 1.0 / (weights * weights * _TAIL + 1.0)
