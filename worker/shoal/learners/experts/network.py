"""Softmax regression, and a network with one hidden layer for features that interact.

A Kalman filter fits the regression. Following the covariance of the slopes lets it learn as quickly from correlated
features as from independent ones. The network's steps follow that covariance too, so the two are one expert with two
opinions. All classes share the covariance, and categories have only a variance each.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np

from shoal.kernels.arrays import Floats, Record
from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH, below, clip, every, load, maximum, store, total
from shoal.learners import kalman
from shoal.learners.arithmetic import add_rows, fill, move_rows, set_errors, softmax
from shoal.learners.classifier.memory import BIAS, Memory
from shoal.learners.classifier.workspace import FEATURE_ROOM
from shoal.learners.draws import mix64
from shoal.learners.experts.expert import Expert, Opinion, working
from shoal.learners.kalman import MOST_VARIANCE, NEGLIGIBLE, curvature_of, kalman_steps, variance_of
from shoal.learners.layout import COUNT, REAL, Array

BAND = 64
"""The covariance is followed within each run of this many features."""
FIRST_SLOPE_VARIANCE, FIRST_OFFSET_VARIANCE = 6.0, 0.12
SLOPE_NOISE, OFFSET_NOISE = 0.0003, 5e-5
NOISE_EVERY = 2
PARTS = 1000

HIDDEN = 64
FIRST_FEATURE_SCALE, FIRST_CATEGORY_SCALE = 0.4, 0.2
LEAK = 0.01
MOST_ACTIVE = 30.0
INPUT_RATE, CATEGORY_RATE, OUTPUT_RATE = 0.15, 1.0, 0.03
EARLY_BOOST = 1000.0
DECORRELATION = 0.8
"""How far the first layer's steps follow the regression's directions, rather than the raw gradient."""

# The directions are the event's inputs, without what features have in common.
_WORK = working(2, directions=("f4", FEATURE_ROOM), activations=("f4", HIDDEN), hidden_errors=("f4", HIDDEN))


class Network(NamedTuple):
    slopes: Annotated[Floats, Array(("features", "classes"), REAL)]
    covariance: Annotated[Floats, Array(("features", BAND), kalman.COVARIANCE)]
    offsets: Annotated[Floats, Array(("categories", "classes"), REAL)]
    offset_variances: Annotated[Floats, Array(("categories",), kalman.VARIANCE)]
    saved: Annotated[Record, Array((), {"errors": COUNT})]
    feature_inputs: Annotated[Floats, Array(("features", HIDDEN), REAL)]
    category_inputs: Annotated[Floats, Array(("categories", HIDDEN), REAL)]
    outputs: Annotated[Floats, Array(("classes", HIDDEN), REAL)]
    work: Annotated[Record, _WORK]


def start(own: Network) -> None:
    own.offset_variances[BIAS] = kalman.BIAS_VARIANCE
    own.category_inputs[BIAS, 0] = 1  # One unit starts always on, and serves as the outputs' bias.


@inlined
def clear_feature(own: Network, memory: Memory, feature: int) -> None:
    features = memory.core.features
    fill(own.slopes[feature], memory.core.classes, 0.0)
    fill(own.covariance[feature], BAND, 0.0)
    for other in _band(feature, features):
        own.covariance[other, feature % BAND] = 0
    own.covariance[feature, feature % BAND] = FIRST_SLOPE_VARIANCE / math.sqrt(features)
    _initialise(own.feature_inputs[feature], 2 * feature, FIRST_FEATURE_SCALE / math.sqrt(features))


@inlined
def clear_category(own: Network, memory: Memory, category: int) -> None:
    fill(own.offsets[category], memory.core.classes, 0.0)
    own.offset_variances[category] = FIRST_OFFSET_VARIANCE
    scale = FIRST_CATEGORY_SCALE / math.sqrt(memory.core.features)
    _initialise(own.category_inputs[category], 2 * category + 1, scale)


@inlined
def _initialise(weights: Floats, seed: int, scale: float) -> None:
    for unit in range(HIDDEN):
        noise = mix64(np.uint64(seed * HIDDEN + unit + 1)) >> np.uint64(40)
        weights[unit] = (noise / 2.0**23 - 1) * scale


@inlined
def _band(feature: int, features: int) -> range:
    start = feature - feature % BAND
    return range(start, min(start + BAND, features))


@inlined
def consult(own: Network, memory: Memory, event: Record) -> None:
    features, classes, units = memory.core.features, memory.core.classes, own.work.activations
    linear, layered = own.work.chances[0], own.work.chances[1]
    fill(linear, classes, 0.0)
    add_rows(own.slopes, event.places, event.inputs, features, linear, classes)
    add_rows(own.offsets, event.categories, event.ones, event.category_count, linear, classes)
    softmax(linear, classes)
    fill(units, HIDDEN, 0.0)
    add_rows(own.feature_inputs, event.places, event.inputs, features, units, HIDDEN)
    add_rows(own.category_inputs, event.categories, event.ones, event.category_count, units, HIDDEN)
    for at in range(0, HIDDEN, WIDTH):
        inputs = clip(load(units, at), -MOST_ACTIVE, MOST_ACTIVE)
        store(units, at, maximum(inputs, inputs * LEAK))
    for label in range(classes):
        score = every(0.0)
        for at in range(0, HIDDEN, WIDTH):
            score += load(own.outputs, (label, at)) * load(units, at)
        layered[label] = total(score)
    softmax(layered, classes)


@inlined
def teach(own: Network, memory: Memory, event: Record) -> None:
    linear, layered = own.work.chances[0, event.label], own.work.chances[1, event.label]
    _add_noise(own, memory, 1 - linear)
    if min(linear, layered) <= 1 - NEGLIGIBLE:
        _teach_regression(own, memory, event)
    if layered <= 1 - NEGLIGIBLE:
        _teach_layers(own, memory, event)


@inlined
def _teach_regression(own: Network, memory: Memory, event: Record) -> None:
    features, classes, count = memory.core.features, memory.core.classes, event.category_count
    set_errors(event.errors, own.work.chances[0], classes, event.label)
    curvature, variances = curvature_of(own.work.chances[0], classes), own.offset_variances
    variance = _set_directions(own, memory, event) + variance_of(variances, event.categories, count)
    gain = event.weight / (1 + event.weight * curvature * variance)
    for at in range(0, features, WIDTH):
        store(event.steps, at, load(own.work.directions, at) * gain)
    move_rows(own.slopes, event.places, event.steps, features, event.errors, classes)
    _lessen_covariance(own, memory, event, gain * curvature)
    kalman_steps(variances, event.categories, count, gain, curvature, OFFSET_NOISE, event.steps)
    move_rows(own.offsets, event.categories, event.steps, count, event.errors, classes)


@inlined
def _set_directions(own: Network, memory: Memory, event: Record) -> float:
    """Multiply the event's inputs by the covariance. Returns the variance of the score."""
    features, variance = memory.core.features, every(0.0)
    for at in range(0, features, WIDTH):
        direction = every(0.0)
        for other in _band(at, features):
            direction += load(own.covariance, (other, at % BAND)) * event.inputs[np.uint32(other)]
        store(own.work.directions, at, direction)
        variance += direction * load(event.inputs, at)
    return max(total(variance), 0.0)


@inlined
def _lessen_covariance(own: Network, memory: Memory, event: Record, share: float) -> None:
    features, covariance = memory.core.features, own.covariance
    for at in range(0, features, WIDTH):
        store(event.steps, at, load(own.work.directions, at) * math.sqrt(share))
    for at in range(0, features, WIDTH):
        steps = load(event.steps, at)
        for other in _band(at, features):
            lessened = load(covariance, (other, at % BAND)) - steps * event.steps[np.uint32(other)]
            store(covariance, (other, at % BAND), clip(lessened, -MOST_VARIANCE, MOST_VARIANCE))


@inlined
def _add_noise(own: Network, memory: Memory, error: float) -> None:
    """The process noise goes with the squared errors. They are saved up, in whole PARTS, to add it less often."""
    core, saved = memory.core, own.saved
    saved.errors += int(error * error * PARTS)
    if saved.errors >= NOISE_EVERY * PARTS:
        saved.errors, noise = 0, SLOPE_NOISE * NOISE_EVERY / (core.features + 2)
        for feature in range(core.features):
            if own.covariance[feature, feature % BAND] < 1:
                own.covariance[feature, feature % BAND] += noise


@inlined
def _teach_layers(own: Network, memory: Memory, event: Record) -> None:
    features, count, hidden_errors = memory.core.features, event.category_count, own.work.hidden_errors
    set_errors(event.errors, own.work.chances[1], memory.core.classes, event.label)
    rate = event.weight * (1 + EARLY_BOOST / (memory.core.lessons + 500))
    # A heavy lesson must not overshoot.
    rate /= 1 + 0.1 * (event.weight - 1) * abs(event.errors[event.label])
    _teach_outputs(own, memory, event, rate * OUTPUT_RATE)
    scale = rate * INPUT_RATE / math.sqrt(features + 1)
    for at in range(0, HIDDEN, WIDTH):
        slope = LEAK + below(0.0, load(own.work.activations, at)) * (1 - LEAK)
        store(hidden_errors, at, clip(load(hidden_errors, at) * slope * scale, -1.0, 1.0))
    _set_steps(own, event, features)
    move_rows(own.feature_inputs, event.places, event.steps, features, hidden_errors, HIDDEN)
    fill(event.steps, count, CATEGORY_RATE)
    move_rows(own.category_inputs, event.categories, event.steps, count, hidden_errors, HIDDEN)


@inlined
def _teach_outputs(own: Network, memory: Memory, event: Record, rate: float) -> None:
    """Move the last layer, and pass the errors back to the hidden units."""
    squares = every(0.0)
    for at in range(0, HIDDEN, WIDTH):
        squares += load(own.work.activations, at) * load(own.work.activations, at)
    rate /= math.sqrt(1 + total(squares) / 8)
    for at in range(0, HIDDEN, WIDTH):
        hidden_errors, steps = every(0.0), load(own.work.activations, at) * rate
        for label in range(memory.core.classes):
            weights = load(own.outputs, (label, at))
            hidden_errors += weights * event.errors[label]
            store(own.outputs, (label, at), weights + steps * event.errors[label])
        store(own.work.hidden_errors, at, hidden_errors)


@inlined
def _set_steps(own: Network, event: Record, features: int) -> None:
    """The directions are scaled to change this event's activations as much as its inputs would."""
    plain = decorrelated = every(0.0)
    for at in range(0, features, WIDTH):
        plain += load(event.inputs, at) * load(event.inputs, at)
        decorrelated += load(event.inputs, at) * load(own.work.directions, at)
    scale = DECORRELATION * total(plain) / (max(total(decorrelated), 0.0) + 1e-9)
    for at in range(0, features, WIDTH):
        steps = load(event.inputs, at) * (1 - DECORRELATION) + load(own.work.directions, at) * scale
        store(event.steps, at, clip(steps, -20.0, 20.0))


_OPINIONS = (Opinion("linear"), Opinion("network"))
EXPERT = Expert(Network, _OPINIONS, consult, teach, clear_feature, clear_category, start=start)
