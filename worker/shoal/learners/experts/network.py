"""A network with one hidden layer: the expert for features that interact."""

import math

import numpy as np

from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH, below, clip, every, load, maximum, store, total
from shoal.learners.arithmetic import NEGLIGIBLE, add_rows, fill, move_rows, set_errors, softmax
from shoal.learners.classifier.categories import scrambled
from shoal.learners.classifier.memory import HIDDEN, Floats, Memory, Record

FIRST_FEATURE_SCALE = 0.4
FIRST_CATEGORY_SCALE = 0.2
LEAK = 0.01
MOST_ACTIVE = 30.0
INPUT_RATE = 0.15
CATEGORY_RATE = 1.0
OUTPUT_RATE = 0.03
EARLY_BOOST = 1000.0
DECORRELATION = 0.8
"""How far the first layer's steps follow the linear model's directions, rather than the raw gradient."""


@inlined
def clear_feature_inputs(memory: Memory, feature: int) -> None:
    scale = FIRST_FEATURE_SCALE / math.sqrt(memory.core.features)
    _scatter(memory.feature_inputs[feature], 2 * feature, scale)


@inlined
def clear_category_inputs(memory: Memory, category: int) -> None:
    scale = FIRST_CATEGORY_SCALE / math.sqrt(memory.core.features)
    _scatter(memory.category_inputs[category], 2 * category + 1, scale)


@inlined
def _scatter(weights: Floats, seed: int, scale: float) -> None:
    for unit in range(HIDDEN):
        noise = scrambled(np.uint64(seed * HIDDEN + unit + 1)) >> np.uint64(40)
        weights[unit] = (noise / 2.0**23 - 1) * scale


@inlined
def consult_network(memory: Memory, event: Record) -> None:
    units = event.activations
    fill(units, HIDDEN, 0.0)
    add_rows(memory.feature_inputs, event.places, event.slopes, memory.core.features, units, HIDDEN)
    add_rows(memory.category_inputs, event.categories, event.ones, event.category_count, units, HIDDEN)
    for at in range(0, HIDDEN, WIDTH):
        inputs = clip(load(units, at), -MOST_ACTIVE, MOST_ACTIVE)
        store(units, at, maximum(inputs, inputs * LEAK))
    for label in range(memory.core.classes):
        score = every(0.0)
        for at in range(0, HIDDEN, WIDTH):
            score += load(memory.outputs, (label, at)) * load(units, at)
        event.network[label] = total(score)
    softmax(event.network, memory.core.classes)


@inlined
def teach_network(memory: Memory, event: Record, label: int, weight: float) -> None:
    if event.network[label] > 1 - NEGLIGIBLE:
        return
    features = memory.core.features
    set_errors(event, event.network, memory.core.classes, label)
    rate = weight * (1 + EARLY_BOOST / (memory.core.lessons + 500))
    rate /= 1 + 0.1 * (weight - 1) * abs(event.errors[label])  # A heavy lesson must not overshoot.
    _teach_outputs(memory, event, rate * OUTPUT_RATE)
    scale = rate * INPUT_RATE / math.sqrt(features + 1)
    for at in range(0, HIDDEN, WIDTH):
        slope = LEAK + below(0.0, load(event.activations, at)) * (1 - LEAK)
        store(event.blame, at, clip(load(event.blame, at) * slope * scale, -1.0, 1.0))
    _set_steps(event, features)
    move_rows(memory.feature_inputs, event.places, event.steps, features, event.blame, HIDDEN)
    fill(event.steps, event.category_count, CATEGORY_RATE)
    move_rows(
        memory.category_inputs, event.categories, event.steps, event.category_count, event.blame, HIDDEN
    )


@inlined
def _teach_outputs(memory: Memory, event: Record, rate: float) -> None:
    """Move the last layer, and share out the blame for the errors among the hidden units."""
    energy = every(0.0)
    for at in range(0, HIDDEN, WIDTH):
        energy += load(event.activations, at) * load(event.activations, at)
    rate /= math.sqrt(1 + total(energy) / 8)
    for at in range(0, HIDDEN, WIDTH):
        blame, steps = every(0.0), load(event.activations, at) * rate
        for label in range(memory.core.classes):
            weights = load(memory.outputs, (label, at))
            blame += weights * event.errors[label]
            store(memory.outputs, (label, at), weights + steps * event.errors[label])
        store(event.blame, at, blame)


@inlined
def _set_steps(event: Record, features: int) -> None:
    """The directions are scaled to change this event's activations as much as its slopes would."""
    plain = decorrelated = every(0.0)
    for at in range(0, features, WIDTH):
        plain += load(event.slopes, at) * load(event.slopes, at)
        decorrelated += load(event.slopes, at) * load(event.directions, at)
    scale = DECORRELATION * total(plain) / (max(total(decorrelated), 0.0) + 1e-9)
    for at in range(0, features, WIDTH):
        steps = load(event.slopes, at) * (1 - DECORRELATION) + load(event.directions, at) * scale
        store(event.steps, at, clip(steps, -20.0, 20.0))
