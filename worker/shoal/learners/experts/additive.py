"""An additive model: a score for each class in every bin and category, fitted by a diagonal Kalman filter."""

import math

from shoal.kernels.compiled import inlined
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
from shoal.learners.classifier.memory import BINS, Memory, Record

FIRST_BIN_DOUBT = 2.5
FIRST_CATEGORY_DOUBT = 1.0
# Doubt grows back with the squared error, so a surprise opens the weights to change.
BIN_WANDER = 0.004
CATEGORY_WANDER = 0.015


@inlined
def clear_bins(memory: Memory, feature: int) -> None:
    for row in range(feature * BINS, (feature + 1) * BINS):
        fill(memory.bin_effects[row], memory.core.classes, 0.0)
        memory.bin_doubts[row] = FIRST_BIN_DOUBT / (memory.core.features + 2)


@inlined
def clear_category_effects(memory: Memory, category: int) -> None:
    fill(memory.category_effects[category], memory.core.classes, 0.0)
    memory.category_doubts[category] = FIRST_CATEGORY_DOUBT / math.sqrt(memory.core.features)


@inlined
def consult_additive(memory: Memory, event: Record) -> None:
    classes, scores = memory.core.classes, event.additive
    fill(scores, classes, 0.0)
    add_rows(memory.bin_effects, event.bins, event.ones, memory.core.features, scores, classes)
    add_rows(memory.category_effects, event.categories, event.ones, event.category_count, scores, classes)
    softmax(scores, classes)


@inlined
def teach_additive(memory: Memory, event: Record, label: int, weight: float) -> None:
    if event.additive[label] > 1 - NEGLIGIBLE:
        return
    features, classes, count = memory.core.features, memory.core.classes, event.category_count
    set_errors(event, event.additive, classes, label)
    curvature = curvature_of(event.additive, classes)
    doubt = doubt_of(memory.bin_doubts, event.bins, features)
    doubt += doubt_of(memory.category_doubts, event.categories, count)
    gain, share = weight / (1 + weight * curvature * doubt), event.errors[label] ** 2 / (features + 1)
    kalman_steps(memory.bin_doubts, event.bins, features, gain, curvature, BIN_WANDER * share, event.steps)
    move_rows(memory.bin_effects, event.bins, event.steps, features, event.errors, classes)
    wander = CATEGORY_WANDER * share
    kalman_steps(memory.category_doubts, event.categories, count, gain, curvature, wander, event.steps)
    move_rows(memory.category_effects, event.categories, event.steps, count, event.errors, classes)
