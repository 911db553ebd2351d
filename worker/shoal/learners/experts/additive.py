"""An additive model: a score for each class in every bin and category, fitted by a diagonal Kalman filter."""

import math
from typing import Annotated, NamedTuple

from shoal.kernels.arrays import Floats, Record
from shoal.kernels.compiled import inlined
from shoal.learners.arithmetic import add_rows, fill, move_rows, set_errors, softmax
from shoal.learners.classifier.memory import BIAS, BINS, Memory, bin_count
from shoal.learners.experts.expert import Expert, Opinion, working
from shoal.learners.kalman import BIAS_VARIANCE, NEGLIGIBLE, VARIANCE, curvature_of, kalman_steps, variance_of
from shoal.learners.layout import REAL, Array

FIRST_BIN_VARIANCE = 2.5
FIRST_EFFECT_VARIANCE = 1.0
# The filter's process noise goes with the squared error, so a surprise opens the weights to change.
BIN_NOISE = 0.004
EFFECT_NOISE = 0.015


class Effects(NamedTuple):
    by_bin: Annotated[Floats, Array((bin_count, "classes"), REAL)]
    bin_variances: Annotated[Floats, Array((bin_count,), VARIANCE)]
    by_category: Annotated[Floats, Array(("categories", "classes"), REAL)]
    category_variances: Annotated[Floats, Array(("categories",), VARIANCE)]
    work: Annotated[Record, working(1)]


def start(own: Effects) -> None:
    own.category_variances[BIAS] = BIAS_VARIANCE


@inlined
def clear_feature(own: Effects, memory: Memory, feature: int) -> None:
    for row in range(feature * BINS, (feature + 1) * BINS):
        fill(own.by_bin[row], memory.core.classes, 0.0)
        own.bin_variances[row] = FIRST_BIN_VARIANCE / (memory.core.features + 2)


@inlined
def clear_category(own: Effects, memory: Memory, category: int) -> None:
    fill(own.by_category[category], memory.core.classes, 0.0)
    own.category_variances[category] = FIRST_EFFECT_VARIANCE / math.sqrt(memory.core.features)


@inlined
def consult(own: Effects, memory: Memory, event: Record) -> None:
    classes, scores = memory.core.classes, own.work.chances[0]
    fill(scores, classes, 0.0)
    add_rows(own.by_bin, event.bins, event.ones, memory.core.features, scores, classes)
    add_rows(own.by_category, event.categories, event.ones, event.category_count, scores, classes)
    softmax(scores, classes)


@inlined
def teach(own: Effects, memory: Memory, event: Record) -> None:
    said, label, weight = own.work.chances[0], event.label, event.weight
    if said[label] > 1 - NEGLIGIBLE:
        return
    features, classes, count = memory.core.features, memory.core.classes, event.category_count
    set_errors(event.errors, said, classes, label)
    curvature = curvature_of(said, classes)
    variance = variance_of(own.bin_variances, event.bins, features)
    variance += variance_of(own.category_variances, event.categories, count)
    gain, share = weight / (1 + weight * curvature * variance), event.errors[label] ** 2 / (features + 1)
    kalman_steps(own.bin_variances, event.bins, features, gain, curvature, BIN_NOISE * share, event.steps)
    move_rows(own.by_bin, event.bins, event.steps, features, event.errors, classes)
    noise = EFFECT_NOISE * share
    kalman_steps(own.category_variances, event.categories, count, gain, curvature, noise, event.steps)
    move_rows(own.by_category, event.categories, event.steps, count, event.errors, classes)


_OPINIONS = (Opinion("additive"),)
EXPERT = Expert(Effects, _OPINIONS, consult, teach, clear_feature, clear_category, start=start)
