"""Boosted trees on what the linear model got wrong, under Huber's loss. They take turns to be grown afresh.

The first column of an example is the linear estimate itself, as it was before that lesson. Through it the trees see
texts and categories of many values, and bend a sum into a product.
"""

from typing import Annotated, NamedTuple

import numpy as np

from shoal.kernels.arrays import Doubles, Floats, Record, RecordArray
from shoal.kernels.compiled import inlined, part
from shoal.kernels.lanes import WIDTH
from shoal.learners.classifier.memory import ABSENT, CATEGORICAL, LEVEL, Memory
from shoal.learners.classifier.workspace import FEATURE_ROOM
from shoal.learners.draws import draw_below
from shoal.learners.layout import AMOUNT, COUNT, Array, Lengths, Values, length
from shoal.learners.regressor.labels import QUANTITY, SIZE, in_scales
from shoal.learners.settings import MOST_FEATURES
from shoal.learners.trees import (
    DEPTH,
    LARGEST,
    LEAVES,
    MISSING,
    TEST,
    VALUE,
    Grower,
    credit_features,
    draw_features,
    find_leaves,
    fit_leaves,
    grow,
    next_node,
    tests_feature,
)

TREES = 40
LEARNING_RATE = 0.4
HUBER = 0.6
LEAF_PENALTY = 4.0
RATE_STEP, RATE_BIAS = 0.01, 0.03
"""The learning rate's logarithm rises while the trees' sum is too small, and else falls."""
MOST_CELLS = 2**20
ROOM = 8192
LEAST_KEPT = 1 / 16
"""The share of lessons kept falls as the stream ages, down to this."""
GROWTH_PARTS, FEWEST_BETWEEN_TREES, MOST_BETWEEN_TREES = 128, 8, 2048
"""A tree is grown whenever the lessons have increased by one such part, within these bounds."""
LEAP = 1000.0

_COUNTS = {"trees": length(TREES), "kept": length(ROOM)}
_COUNTS |= dict.fromkeys(("admitted", "grown", "last_growth"), COUNT) | {"log_rate": Values("f4", -1, 1)}
_EXAMPLE = {"error": QUANTITY, "weight": Values("f4", 0, 1e4), "number": COUNT}
_WORK = {"values": Values(("f4", FEATURE_ROOM)), "nodes": Values(("u4", TREES))}


def _columns(lengths: Lengths) -> int:
    return lengths["features"] + 1


class ResidualTrees(NamedTuple):
    counts: Annotated[Record, Array((), _COUNTS)]
    tests: Annotated[RecordArray, Array(("trees", LEAVES), TEST)]
    leaves: Annotated[Doubles, Array(("trees", LEAVES), QUANTITY)]
    importances: Annotated[Floats, Array((_columns,), AMOUNT)]
    anchors: Annotated[RecordArray, Array(("features",), {"origin": LEVEL, "unit": SIZE})]
    """Numbers are kept in single precision, so they are first centred. An anchor moves only after a leap."""
    examples: Annotated[RecordArray, Array(("kept",), _EXAMPLE)]
    """Each one's error is what today's trees leave of it."""
    example_values: Annotated[Floats, Array(("kept", _columns), VALUE)]
    grower: Grower
    work: Annotated[Record, Array((), _WORK, stored=False)]


@inlined
def consult(own: ResidualTrees, memory: Memory, event: Record, estimate: float) -> float:
    work, trees, features = own.work, own.counts.trees, memory.core.features
    work.values[0] = min(max(estimate, -LARGEST), LARGEST)
    for feature in range(features):
        value, anchor = event.raw[feature], own.anchors[feature]
        if not event.is_categorical[feature]:
            value = min(max((value - anchor.origin) / (anchor.unit or 1.0), -LARGEST), LARGEST)
        work.values[feature + 1] = MISSING if event.raw[feature] == ABSENT else value
    for tree in range(trees):
        work.nodes[tree] = 1
    for _ in range(DEPTH):
        for tree in range(trees):
            work.nodes[tree] = next_node(own.tests, tree, work.nodes[tree], work.values, features + 1)
    total = 0.0
    for tree in range(trees):
        total += own.leaves[tree, work.nodes[tree] % np.uint32(LEAVES)]
    return total


@inlined
def teach(
    own: ResidualTrees, memory: Memory, event: Record, error: float, state: Record, said: float
) -> None:
    counts, lessons, scale, columns = own.counts, state.age, state.scale, memory.core.features + 1
    lead = min(max(in_scales(error, scale), -1.0), 1.0) * min(max(in_scales(said, scale), -2.0), 2.0)
    counts.log_rate = min(max(counts.log_rate + RATE_STEP * (lead + RATE_BIAS), -1.0), 1.0)
    own.grower.work.draws = lessons << 20
    room = min(MOST_CELLS // columns, ROOM)
    if draw_below(own.grower.work, 2**20) < max(2 * room / lessons, LEAST_KEPT) * 2**20:
        place = counts.kept if counts.kept < room else counts.admitted % room
        counts.kept, counts.admitted = min(counts.kept + 1, room), counts.admitted + 1
        example = own.examples[place]
        example.error, example.weight, example.number = error, event.weight, counts.admitted
        for column in range(columns):
            own.example_values[place, column] = own.work.values[column]
    between_trees = min(max(lessons / GROWTH_PARTS, FEWEST_BETWEEN_TREES), MOST_BETWEEN_TREES)
    if lessons - counts.last_growth >= between_trees:
        counts.last_growth = lessons
        _grow_tree(own, memory, scale)


@part
def _grow_tree(own: ResidualTrees, memory: Memory, scale: float) -> None:
    counts, grower, tree = own.counts, own.grower, min(own.counts.grown % TREES, own.counts.trees)
    if tree < counts.trees:
        _add_tree(own, memory, tree, -1.0)
    counts.trees, counts.grown = max(counts.trees, tree + 1), counts.grown + 1
    columns = min(memory.core.features + 1, MOST_FEATURES)
    draw_features(grower, own.importances, own.example_values[: counts.kept], columns)
    for lane in range(WIDTH):
        column = grower.work.features[lane]
        grower.work.is_category[lane] = column > 0 and memory.features[column - 1].kind >= CATEGORICAL
    for place in range(counts.kept):
        example = own.examples[place]
        error, age = in_scales(example.error, scale), abs(counts.admitted - example.number) / counts.kept
        curvature = example.weight / (max(abs(error), HUBER) * (1 + age))
        grower.errors[0, place], grower.curvatures[0, place] = error * curvature, curvature
    grow(grower, own.tests[tree], counts.kept, 1, LEAF_PENALTY)
    credit_features(grower, own.importances)
    fit_leaves(grower, counts.kept, 0)
    rate = LEARNING_RATE * np.exp(counts.log_rate) * scale
    for leaf in range(LEAVES):
        own.leaves[tree, leaf] = rate * grower.work.steps[LEAVES + leaf]
    _add_leaves(own, tree, 1.0)


@part
def _add_tree(own: ResidualTrees, memory: Memory, tree: int, sign: float) -> None:
    """Take a tree's predictions out of the examples' errors; or, with a `sign` of -1, put them back."""
    find_leaves(own.grower, own.tests, tree, own.example_values[: own.counts.kept], memory.core.features + 1)
    _add_leaves(own, tree, sign)


@inlined
def _add_leaves(own: ResidualTrees, tree: int, sign: float) -> None:
    for place in range(own.counts.kept):
        own.examples[place].error -= sign * own.leaves[tree, own.grower.leaves[place]]


@inlined
def start(own: ResidualTrees) -> None:
    own.counts.trees = own.counts.kept = own.counts.admitted = own.counts.grown = own.counts.last_growth = 0


@part
def convert(own: ResidualTrees, memory: Memory, change: tuple[int, float, float]) -> None:
    """Follow a change in a feature's origin or unit. After a large one, its earlier values count as missing."""
    column, anchor, feature = change[0] + 1, own.anchors[change[0]], memory.features[change[0]]
    is_alike = anchor.unit / LEAP < feature.unit < anchor.unit * LEAP
    if change[1] and is_alike and abs(feature.origin - anchor.origin) < LEAP * feature.unit:
        return
    anchor.origin, anchor.unit, own.importances[column] = feature.origin, feature.unit, 0
    for tree in range(own.counts.trees):
        if tests_feature(own.tests[tree], column):
            _add_tree(own, memory, tree, -1.0)
            own.leaves[tree, :] = 0
    for place in range(own.counts.kept):
        own.example_values[place, column] = MISSING
