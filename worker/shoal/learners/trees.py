"""Regression trees with several outputs, grown on errors and curvatures as gradient boosting needs them.

A tree is a heap of tests: an event goes from node n to 2n + 1 if it passes, and else to 2n. It is grown on sixteen
features, one for each lane. Its cuts are values of the node's own examples, so no scale or skew matters to it.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Floats, Record, RecordArray
from shoal.kernels.compiled import inlined, part
from shoal.kernels.lanes import WIDTH, Lanes, below, every, greatest, load, maximum, place_of_least, store
from shoal.learners.draws import draw_below
from shoal.learners.layout import LARGE, Array, Values, length, scratch
from shoal.learners.settings import MOST_FEATURES

DEPTH = 7
LEAVES = 1 << DEPTH
MOST_EXAMPLES = 16384
LARGEST, MISSING = 2.0**126, 2.0**127
"""Values are single floats, up to the first in size."""
VALUE = Values("f4", -MISSING, MISSING)
TEST = {"low": VALUE, "high": VALUE, "feature": Values("u2", 0, MOST_FEATURES - 1)}
"""A value passes from `low` to `high`, both included. So one form serves thresholds, categories and gaps."""

ATTEMPTS = 3
"""How many cuts a node tries in each lane, before it tries sixteen more of the best feature."""
SMALLEST_SPLIT, LEAST_CURVATURE = 4, 0.3
RIDGE, PARENT_WORTH = 0.3, 10.0
"""In units of curvature: how hard a node's value is drawn to zero, and to its parent's."""
LARGEST_STEP = 3.0
OUTPUT_SAMPLES = 3
"""How many of a node's examples choose the output that it is split for."""
LEAST_GRADIENT = 0.04
"""An example with less error and curvature is as good as learned, and has no say in a split."""
ALL_LANES = -1
IMPORTANCE_KEPT, CANDIDATES = 0.9, 12

_WORK = {
    **dict.fromkeys(("is_category", "gains", "lows", "highs"), Values(("f4", WIDTH))),
    "features": Values(("u4", WIDTH)),
    "spans": Values(("i8", (2 * LEAVES, 2))),
    **dict.fromkeys(("errors", "curvatures", "steps"), Values(("f4", 2 * LEAVES))),
    **dict.fromkeys(("error", "curvature", "best"), Values("f4")),
    **dict.fromkeys(("draws", "lane", "active"), Values("i8")),
}


class Grower(NamedTuple):
    """Working space. The caller sets `work.draws`, draws features, and fills in their kinds, errors and curvatures."""

    values: Annotated[Floats, scratch("f4", "growing", WIDTH)]
    errors: Annotated[Floats, scratch("f4", "classes", "growing")]
    curvatures: Annotated[Floats, scratch("f4", "classes", "growing")]
    order: Annotated[NDArray[np.uint32], scratch("u4", "growing")]
    """A node's examples are a span of these."""
    active: Annotated[NDArray[np.uint32], scratch("u4", "growing")]
    """The examples that a node's cuts are tried on."""
    gradients: Annotated[Floats, scratch("f4", "growing", 2)]
    """Their error and curvature, in the output that the node is split for."""
    leaves: Annotated[NDArray[np.uint8], scratch("u1", "growing")]
    work: Annotated[Record, Array((), _WORK, stored=False)]
    counts: Annotated[Record, Array((), {"growing": length(MOST_EXAMPLES)})]
    """Always 0, so that a copy of the model takes none of this space along."""


@inlined
def draw_features(own: Grower, importances: Floats, examples: Floats, features: int) -> None:
    """Narrow events give all their features. Of wide ones, half the lanes get useful features, and half any."""
    for lane in range(WIDTH):
        chosen = lane if lane < features <= WIDTH else draw_below(own.work, features)
        for _ in range(CANDIDATES if features > WIDTH > 2 * lane else 0):
            candidate = draw_below(own.work, features)
            if _importance(own, importances, candidate, lane) > _importance(own, importances, chosen, lane):
                chosen = candidate
        own.work.features[lane] = chosen
    for place in range(len(examples)):
        for lane in range(WIDTH):
            own.values[place, lane] = examples[place, own.work.features[lane]]


@inlined
def _importance(own: Grower, importances: Floats, feature: int, lane: int) -> float:
    """None, if an earlier lane has it."""
    return -1.0 if feature in own.work.features[:lane] else float(importances[feature])


@inlined
def credit_features(own: Grower, importances: Floats) -> None:
    """With what their splits gained in the tree just grown."""
    for lane in range(WIDTH):
        feature = own.work.features[lane]
        importances[feature] = min(importances[feature] * IMPORTANCE_KEPT + own.work.gains[lane], LARGE)


@inlined
def next_node(tests: RecordArray, tree: int, node: int, values: Floats, features: int) -> np.uint32:
    test = tests[np.uint32(tree), np.uint32(node)]
    value = values[test.feature] if test.feature < features else np.float32(MISSING)
    return np.uint32(2 * node + ((test.low <= value) & (value <= test.high)))


@inlined
def tests_feature(tests: RecordArray, feature: int) -> bool:
    node = 1
    while node < LEAVES and tests[node].feature != feature:
        node += 1
    return node < LEAVES


@inlined
def take_as_missing(tests: RecordArray, feature: int) -> None:
    """From now on, a tree's tests of this feature send every event where a missing value went."""
    for node in range(1, LEAVES):
        test = tests[node]
        if test.feature == feature:
            passes = test.low <= MISSING <= test.high
            test.feature, test.low, test.high = 0, -MISSING if passes else 1.0, MISSING if passes else 0.0


@inlined
def find_leaves(grower: Grower, tests: RecordArray, tree: int, rows: Floats, features: int) -> None:
    """Set each row's leaf. A few rows descend side by side, so that none waits for its own last step."""
    nodes = grower.leaves
    for first in range(0, len(rows), WIDTH):
        last = min(first + WIDTH, len(rows))
        for place in range(first, last):
            nodes[place] = 1
        for _ in range(DEPTH):
            for signed in range(first, last):
                row = np.uint64(signed)
                nodes[row] = next_node(tests, tree, nodes[row], rows[row], features) % LEAVES


@part
def grow(grower: Grower, tests: RecordArray, examples: int, outputs: int, split_penalty: float) -> None:
    """Set a tree's tests, each example's leaf, and in `work.gains` what each lane's feature has gained.

    A split must gain `split_penalty` times what a cut at random would.
    """
    work = grower.work
    store(work.gains, 0, every(0.0))
    for example in range(examples):
        grower.order[example] = example
    work.spans[1, 0], work.spans[1, 1] = 0, examples
    for node in range(1, LEAVES):
        test, (start, end) = tests[node], work.spans[node]
        middle = end
        if end - start >= SMALLEST_SPLIT and _find_split(grower, test, start, end, outputs, split_penalty):
            middle = _partition(grower, test, start, end)
        else:
            test.feature, test.low, test.high = 0, 1, 0
        work.spans[2 * node, 0], work.spans[2 * node, 1] = start, middle
        work.spans[2 * node + 1, 0], work.spans[2 * node + 1, 1] = middle, end
    for leaf in range(LEAVES):
        for turn in range(work.spans[LEAVES + leaf, 0], work.spans[LEAVES + leaf, 1]):
            grower.leaves[grower.order[turn]] = leaf


@inlined
def fit_leaves(grower: Grower, examples: int, output: int) -> None:
    """Set `work.steps` to each node's Newton step for one output. With little evidence it keeps near its parent's."""
    work = grower.work
    errors, curvatures, steps = work.errors, work.curvatures, work.steps
    for leaf in range(LEAVES, 2 * LEAVES):
        errors[leaf] = curvatures[leaf] = 0
    for example in range(examples):
        errors[LEAVES + grower.leaves[example]] += grower.errors[output, example]
        curvatures[LEAVES + grower.leaves[example]] += grower.curvatures[output, example]
    for node in range(LEAVES - 1, 0, -1):
        errors[node] = errors[2 * node] + errors[2 * node + 1]
        curvatures[node] = curvatures[2 * node] + curvatures[2 * node + 1]
    for node in range(1, 2 * LEAVES):
        step = steps[node // 2]
        if node == 1 or curvatures[node] < curvatures[node // 2]:
            step = (errors[node] + PARENT_WORTH * step) / (curvatures[node] + PARENT_WORTH + RIDGE)
        steps[node] = min(max(step, -LARGEST_STEP), LARGEST_STEP)


@inlined
def _find_split(
    grower: Grower, test: Record, start: int, end: int, outputs: int, split_penalty: float
) -> bool:
    work = grower.work
    noise = _set_gradients(grower, _output_to_split_for(grower, start, end, outputs), start, end)
    unsplit = work.error**2 / (work.curvature + RIDGE)
    if work.curvature < 2 * LEAST_CURVATURE:
        return False
    work.best = 0
    for _ in range(ATTEMPTS):
        _try_all_features(grower, test)
    if work.best > 0:
        _try_best_feature(grower, test)
    if work.best <= unsplit + split_penalty * noise / work.curvature:
        return False
    test.feature = work.features[work.lane]
    work.gains[work.lane] += work.best - unsplit
    return True


@inlined
def _any_example(grower: Grower, start: int, end: int) -> int:
    return int(np.int64(grower.order[start + draw_below(grower.work, end - start)]))


@inlined
def _any_active(grower: Grower) -> int:
    return int(np.int64(grower.active[draw_below(grower.work, grower.work.active)]))


@inlined
def _output_to_split_for(grower: Grower, start: int, end: int, outputs: int) -> int:
    """The one that falls shortest, among a few examples."""
    chosen, largest = 0, 0.0
    for _ in range(OUTPUT_SAMPLES if outputs > 2 else 0):
        example = _any_example(grower, start, end)
        for output in range(outputs):
            if grower.errors[output, example] > largest:
                chosen, largest = output, grower.errors[output, example]
    return chosen


@inlined
def _set_gradients(grower: Grower, output: int, start: int, end: int) -> float:
    """List the active examples. Leaves their sums in `work`, and returns the sum of their errors' squares."""
    errors = curvatures = squares = 0.0
    count = np.uint64(0)
    for turn in range(start, end):
        example = grower.order[np.uint64(turn)]
        error, curvature = grower.errors[output, example], grower.curvatures[output, example]
        grower.active[count], grower.gradients[count, 0], grower.gradients[count, 1] = (
            example,
            error,
            curvature,
        )
        count += np.uint64(abs(error) + curvature > np.float32(LEAST_GRADIENT))
    for turn in range(count):
        error, curvature = grower.gradients[turn, 0], grower.gradients[turn, 1]
        errors, curvatures, squares = errors + error, curvatures + curvature, squares + error * error
    grower.work.active = count
    grower.work.error, grower.work.curvature = errors, curvatures
    return squares


@inlined
def _try_all_features(grower: Grower, test: Record) -> None:
    """Cut at one example's values."""
    work = grower.work
    lows = load(grower.values, (_any_active(grower), 0))
    lane = _try_cuts(grower, test, lows, ALL_LANES)
    if lane >= 0:
        work.lane = lane


@inlined
def _try_best_feature(grower: Grower, test: Record) -> None:
    """Cut at sixteen examples' values."""
    work = grower.work
    for each in range(WIDTH):
        work.lows[each] = grower.values[_any_active(grower), work.lane]
    _try_cuts(grower, test, load(work.lows, 0), work.lane)


@inlined
def _try_cuts(grower: Grower, test: Record, lows: Lanes, lane: int) -> int:
    """Of one lane's feature, or each of its own. Missing numbers go with the high ones or the low, at random."""
    work, column = grower.work, np.uint32(lane)
    is_category = load(work.is_category, 0) if lane == ALL_LANES else every(work.is_category[column])
    highs = maximum(
        lows, lows * is_category + (1.0 - is_category) * (MISSING if draw_below(work, 2) else LARGEST)
    )
    errors = curvatures = every(0.0)
    for turn in range(work.active):
        example = grower.active[turn]
        values = (
            load(grower.values, (example, 0)) if lane == ALL_LANES else every(grower.values[example, column])
        )
        fails = below(values, lows) + below(highs, values)
        errors += fails * grower.gradients[turn, 0]
        curvatures += fails * grower.gradients[turn, 1]
    return _keep_best(work, test, lows, highs, errors, curvatures)


@inlined
def _keep_best(
    work: Record, test: Record, lows: Lanes, highs: Lanes, errors: Lanes, curvatures: Lanes
) -> int:
    """Given the sums of what fails each cut. Returns the lane of one that is the best so far, or -1."""
    other_errors, others = work.error - errors, work.curvature - curvatures
    gains = errors * errors / (curvatures + RIDGE) + other_errors * other_errors / (others + RIDGE)
    gains = maximum(gains * below(LEAST_CURVATURE, curvatures) * below(LEAST_CURVATURE, others), 0.0)
    if greatest(gains) <= work.best:
        return -1
    store(work.lows, 0, lows)
    store(work.highs, 0, highs)
    lane = place_of_least(0.0 - gains)
    work.best, test.low, test.high = greatest(gains), work.lows[lane], work.highs[lane]
    return lane


@inlined
def _partition(grower: Grower, test: Record, start: int, end: int) -> int:
    """Put the examples that fail first. Returns where the others begin."""
    order, middle, lane = grower.order, np.uint64(start), np.uint32(grower.work.lane)
    low, high = test.low, test.high
    for signed in range(start, end):
        turn = np.uint64(signed)
        example = order[turn]
        value = grower.values[example, lane]
        order[turn], order[middle] = order[middle], example
        middle += np.uint64((value < low) | (value > high))
    return int(np.int64(middle))
