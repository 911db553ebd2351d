"""A network with one hidden layer, for interactions between inputs. It corrects the transition counts.

All steps share the hidden layer and one set of outputs, and each has a second set of its own.
"""

import numpy as np

from shoal.kernels.arrays import Floats
from shoal.kernels.compiled import inlined, part
from shoal.kernels.lanes import WIDTH, load, maximum, store
from shoal.learners.forecaster.additive import finish, to_slopes
from shoal.learners.forecaster.context import Context, weighted_sum
from shoal.learners.forecaster.evidence import TRANSITIONS
from shoal.learners.forecaster.memory import ClassFacts, NetworkWeights, Workspace
from shoal.learners.forecaster.shares import add_scaled, dot

_OWN_RATE, _SHARED_RATE, _INPUT_RATE = 0.04, 0.06, 0.3
_KEPT_EFFORT = 0.9999


@inlined
def activate(model: NetworkWeights, context: Context, hidden: Floats) -> None:
    for at in range(0, len(hidden), WIDTH):
        store(hidden, at, maximum(weighted_sum(model.inputs, context, (at,)), 0.0))


@inlined
def predict(
    model: NetworkWeights, classes: ClassFacts, context: Context, step: int, work: Workspace, out: Floats
) -> None:
    """It needs `work.hidden`, and the signal of the transitions."""
    shared = len(model.outputs) - 1
    for at in range(0, len(out), WIDTH):
        scores = load(work.signals, (TRANSITIONS, at)) * load(classes.known, at)
        for unit in range(len(work.hidden)):
            weights = load(model.outputs, (step, unit, at)) + load(model.outputs, (shared, unit, at))
            scores += weights * work.hidden[unit]
        store(out, at, scores)
    finish(classes, context, out)


@part
def learn(
    model: NetworkWeights, classes: ClassFacts, context: Context, step: int, truth: int, work: Workspace
) -> None:
    hidden, errors, hidden_errors = work.hidden, work.scores, work.hidden_errors
    outputs, shared = model.outputs, len(model.outputs) - 1
    activate(model, context, hidden)
    predict(model, classes, context, step, work, errors)
    to_slopes(classes, context, truth, errors)
    squared = dot(errors, errors) * dot(hidden, hidden) / len(hidden)
    own = _OWN_RATE * _step_size(model.output_effort, step, squared)
    common = _SHARED_RATE * _step_size(model.output_effort, shared, squared)
    for unit in range(len(hidden)):
        own_row, shared_row = outputs[step, unit], outputs[shared, unit]
        hidden_errors[unit] = dot(errors, own_row) + dot(errors, shared_row) if hidden[unit] else 0
        add_scaled(own_row, errors, own * hidden[unit])
        add_scaled(shared_row, errors, common * hidden[unit])
    squared = dot(hidden_errors, hidden_errors)
    for place in range(len(context.rows)):
        row, value = context.rows[place], context.values[place]
        step_size = _step_size(model.input_effort, row, squared * value * value)
        add_scaled(model.inputs[row], hidden_errors, _INPUT_RATE * value * step_size)


@inlined
def _step_size(efforts: Floats, place: int, squared: float) -> float:
    """AdaGrad's factor."""
    efforts[place] = effort = np.float32(efforts[place] * _KEPT_EFFORT + squared)
    return float(np.float32(1) / np.sqrt(effort + np.float32(1)))
