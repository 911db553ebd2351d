"""A softmax regression for each step, in two versions: its latest weights, and their average over time.

Beside a weight for each class, an input has one for staying in the present class and one for moving up the
order. Those two carry what was learned about one class over to the others.
"""

import math

import numpy as np

from shoal.kernels.arrays import Floats
from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH, load, store
from shoal.learners.forecaster.context import Context, weighted_sum
from shoal.learners.forecaster.memory import NO_CLASS, Additive, ClassFacts
from shoal.learners.forecaster.shares import add_scaled, dot, softmax, to_errors

LATEST, AVERAGED = 0, 1
_STAY, _RISE = 0, 1
_RATE = 0.06
_USUAL_INPUTS = 80
_KEPT_EFFORT = np.float32(0.999)
_AVERAGED_LESSONS = np.float32(100_000)


@inlined
def predict(
    model: Additive, classes: ClassFacts, context: Context, step: int, version: int, out: Floats
) -> None:
    for at in range(0, len(out), WIDTH):
        store(out, at, weighted_sum(model.weights, context, (step, version, at)))
    finish(classes, context, out)


@inlined
def finish(classes: ClassFacts, context: Context, scores: Floats) -> None:
    """Turn scores into probabilities. The first two lanes hold the scores for staying and rising."""
    if context.current != NO_CLASS:
        scores[context.current] += scores[_STAY]
        add_scaled(scores, classes.offsets[context.current], scores[_RISE])
    softmax(scores, classes.known)


@inlined
def to_slopes(classes: ClassFacts, context: Context, truth: int, probabilities: Floats) -> float:
    """Turn probabilities into the gradient of the scores, those for staying and rising too. As `to_errors`."""
    squared = to_errors(probabilities, truth)
    if context.current != NO_CLASS:
        probabilities[_RISE] = dot(probabilities, classes.offsets[context.current])
        probabilities[_STAY] = probabilities[context.current]
    return squared


@inlined
def learn(
    model: Additive, classes: ClassFacts, context: Context, step: int, truth: int, errors: Floats
) -> None:
    predict(model, classes, context, step, LATEST, errors)
    squared = np.float32(to_slopes(classes, context, truth, errors))
    rate = np.float32(_RATE * min(1.0, math.sqrt(_USUAL_INPUTS / len(context.rows))))
    one, weights = np.float32(1), model.weights
    for place in range(len(context.rows)):
        row, value = context.rows[place], context.values[place]
        effort = model.effort[row, step]
        spent = effort[0] * _KEPT_EFFORT + squared * value * value
        lessons = min(effort[1] + one, _AVERAGED_LESSONS)
        effort[0], effort[1] = spent, lessons
        # Later weights count for more in the average, which so forgets how the model began.
        move, share = rate * value / math.sqrt(spent + one), np.float32(3) / (lessons + np.float32(2))
        for at in range(0, len(errors), WIDTH):
            latest = load(weights, (row, step, LATEST, at)) + load(errors, at) * move
            averaged = load(weights, (row, step, AVERAGED, at))
            store(weights, (row, step, LATEST, at), latest)
            store(weights, (row, step, AVERAGED, at), averaged + (latest - averaged) * share)
