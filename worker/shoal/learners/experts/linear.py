"""Softmax regression, fitted by a Kalman filter.

Following the covariance of the slopes lets it learn as quickly from correlated features as from independent
ones. All classes share one covariance, and categories have only a variance each.
"""

import math

import numpy as np

from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH, clip, every, load, store, total
from shoal.learners.arithmetic import (
    NEGLIGIBLE,
    add_rows,
    curvature_of,
    doubt_of,
    fill,
    kalman_steps,
    move_rows,
    set_errors,
    softmax,
)
from shoal.learners.classifier.memory import BAND, MOST_DOUBT, Memory, Record

FIRST_SLOPE_DOUBT = 6.0
FIRST_OFFSET_DOUBT = 0.12
SLOPE_WANDER = 0.0003
OFFSET_WANDER = 5e-5
WANDER_EVERY = 2
PARTS = 1000


@inlined
def clear_slopes(memory: Memory, feature: int) -> None:
    features, covariance = memory.core.features, memory.slope_covariance
    fill(memory.slopes[feature], memory.core.classes, 0.0)
    fill(covariance[feature], BAND, 0.0)
    for other in _band(feature, features):
        covariance[other, feature % BAND] = 0
    covariance[feature, feature % BAND] = FIRST_SLOPE_DOUBT / math.sqrt(features)


@inlined
def clear_offsets(memory: Memory, category: int) -> None:
    fill(memory.offsets[category], memory.core.classes, 0.0)
    memory.offset_doubts[category] = FIRST_OFFSET_DOUBT


@inlined
def _band(feature: int, features: int) -> range:
    start = feature - feature % BAND
    return range(start, min(start + BAND, features))


@inlined
def consult_linear(memory: Memory, event: Record) -> None:
    classes = memory.core.classes
    fill(event.linear, classes, 0.0)
    add_rows(memory.slopes, event.places, event.slopes, memory.core.features, event.linear, classes)
    add_rows(memory.offsets, event.categories, event.ones, event.category_count, event.linear, classes)
    softmax(event.linear, classes)


@inlined
def teach_linear(memory: Memory, event: Record, label: int, weight: float) -> None:
    """Also sets the event's directions, for the network."""
    features, classes, count = memory.core.features, memory.core.classes, event.category_count
    _wander(memory, 1 - event.linear[label])
    if min(event.linear[label], event.network[label]) > 1 - NEGLIGIBLE:
        return
    set_errors(event, event.linear, classes, label)
    curvature = curvature_of(event.linear, classes)
    doubt = _set_directions(memory, event) + doubt_of(memory.offset_doubts, event.categories, count)
    gain = weight / (1 + weight * curvature * doubt)
    for at in range(0, features, WIDTH):
        store(event.steps, at, load(event.directions, at) * gain)
    move_rows(memory.slopes, event.places, event.steps, features, event.errors, classes)
    _lessen_covariance(memory, event, gain * curvature)
    kalman_steps(memory.offset_doubts, event.categories, count, gain, curvature, OFFSET_WANDER, event.steps)
    move_rows(memory.offsets, event.categories, event.steps, count, event.errors, classes)


@inlined
def _set_directions(memory: Memory, event: Record) -> float:
    """Multiply the event's slopes by the covariance. Returns the variance of the score."""
    features, doubt = memory.core.features, every(0.0)
    for at in range(0, features, WIDTH):
        direction = every(0.0)
        for other in _band(at, features):
            direction += load(memory.slope_covariance, (other, at % BAND)) * event.slopes[np.uint32(other)]
        store(event.directions, at, direction)
        doubt += direction * load(event.slopes, at)
    return max(total(doubt), 0.0)


@inlined
def _lessen_covariance(memory: Memory, event: Record, share: float) -> None:
    features, covariance = memory.core.features, memory.slope_covariance
    for at in range(0, features, WIDTH):
        store(event.steps, at, load(event.directions, at) * math.sqrt(share))
    for at in range(0, features, WIDTH):
        steps = load(event.steps, at)
        for other in _band(at, features):
            lessened = load(covariance, (other, at % BAND)) - steps * event.steps[np.uint32(other)]
            store(covariance, (other, at % BAND), clip(lessened, -MOST_DOUBT, MOST_DOUBT))


@inlined
def _wander(memory: Memory, error: float) -> None:
    """Doubt grows back with the squared errors. They are saved up, in whole PARTS, to do it less often."""
    core = memory.core
    core.saved_errors += int(error * error * PARTS)
    if core.saved_errors >= WANDER_EVERY * PARTS:
        core.saved_errors, wander = 0, SLOPE_WANDER * WANDER_EVERY / (core.features + 2)
        for feature in range(core.features):
            if memory.slope_covariance[feature, feature % BAND] < 1:
                memory.slope_covariance[feature, feature % BAND] += wander
