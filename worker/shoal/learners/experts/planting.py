"""Growing one extremely randomised tree (Geurts, Ernst and Wehenkel, 2006) from the window of examples.

A tree draws sixteen features, one for each lane. A node picks two of its examples that differ in class, tries a
cut between them in every lane at once, and takes the cut that leaves its children purest.
"""

import numpy as np

from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import (
    WIDTH,
    Lanes,
    below,
    clip,
    count_from,
    every,
    floor,
    greatest,
    load,
    place_of_least,
    store,
    total,
)
from shoal.learners.arithmetic import fill
from shoal.learners.classifier.categories import scrambled
from shoal.learners.classifier.memory import TEXT, TREES, Memory, Record, node_count

SMALLEST_SPLIT = 3
SPLITS_IN_WINDOW = 200
"""A node is split if it has SMALLEST_SPLIT examples, and one part in this many of the window."""
PARENT_WORTH = 1.0
"""A node's class shares count its parent's as this many examples."""
ATTEMPTS = 3
"""How many pairs of examples a node tries, if no cut parts them."""
DEEPEST = 12
FAR_OUT = 1e7
"""Beyond any category's code."""
GOLDEN_RATIO = (5**0.5 - 1) / 2
"""Its multiples' fractional parts spread evenly."""


@inlined
def plant_tree(memory: Memory, event: Record, tree: int) -> None:
    """Breadth first. A node's examples are `event.order[start:end]`, by its span."""
    examples = memory.core.examples
    event.lots = memory.core.plantings << 32
    _draw_features(memory, event)
    _lay_out_examples(memory, event)
    _add_node(event, 0, 0, examples, 0, 0)
    count, turn, smallest = 1, 0, max(SMALLEST_SPLIT, examples / SPLITS_IN_WINDOW)
    while turn < count:
        place, (start, end, parent, depth) = tree + turn * TREES, _span(event, turn)
        node = memory.nodes[place]
        node.children[0] = node.children[1] = place
        _set_shares(memory, event, place, tree + parent * TREES, start, end)
        if end - start >= smallest and depth < DEEPEST and (count + 2) * TREES <= node_count(examples):
            middle = _split(memory, event, node, start, end)
            if start < middle < end:
                _add_node(event, count, start, middle, turn, depth + 1)
                _add_node(event, count + 1, middle, end, turn, depth + 1)
                node.children[0], node.children[1] = tree + count * TREES, tree + (count + 1) * TREES
                count += 2
        turn += 1


@inlined
def _add_node(event: Record, turn: int, start: int, end: int, parent: int, depth: int) -> None:
    span = event.spans[turn]
    span[0], span[1], span[2], span[3] = start, end, parent, depth


@inlined
def _span(event: Record, turn: int) -> tuple[int, int, int, int]:
    span = event.spans[turn]
    return span[0], span[1], span[2], span[3]


@inlined
def _lot(event: Record, choices: int) -> int:
    """The next pseudo-random number below `choices`."""
    event.lots += 1
    return int(np.int64(scrambled(np.uint64(event.lots)) >> np.uint64(32)) * choices >> 32)


@inlined
def _draw_features(memory: Memory, event: Record) -> None:
    """Narrow events give all their features. The other lanes each get the most relevant of a few."""
    features = memory.core.features
    for lane in range(WIDTH):
        chosen = _lot(event, features)
        for _ in range(1 + features // 32):
            other = _lot(event, features)
            chosen = other if memory.relevance[other] > memory.relevance[chosen] else chosen
        event.drawn[lane] = lane if lane < features <= WIDTH else chosen


@inlined
def _lay_out_examples(memory: Memory, event: Record) -> None:
    """Copy the drawn features into lanes, in units near 1, so that single precision will do."""
    for lane in range(WIDTH):
        feature = memory.features[event.drawn[lane]]
        is_text = feature.kind == TEXT
        event.lane_is_text[lane], event.lane_origins[lane] = is_text, feature.origin
        event.lane_scales[lane] = 1 if is_text else 1 / feature.unit
    for place in range(memory.core.examples):
        event.order[place], values = place, memory.example_values[place]
        for lane in range(WIDTH):
            scaled = (values[event.drawn[lane]] - event.lane_origins[lane]) * event.lane_scales[lane]
            event.laid_out[place, lane] = scaled
    for place in range(memory.core.examples):
        store(event.laid_out, (place, 0), clip(load(event.laid_out, (place, 0)), -FAR_OUT, FAR_OUT))


@inlined
def _set_shares(memory: Memory, event: Record, place: int, parent: int, start: int, end: int) -> None:
    """Make the node a leaf. Leaves its classes' weights in `event.class_weights`."""
    classes, weights = memory.core.classes, event.class_weights
    fill(weights, classes, 0.0)
    for turn in range(start, end):
        example = memory.examples[event.order[np.uint32(turn)]]
        weights[np.uint32(example.label)] += example.weight
    sums, worth = every(0.0), PARENT_WORTH if parent != place else 0.0
    for at in range(0, classes, WIDTH):
        sums += load(weights, at)
    size = total(sums) + worth
    for at in range(0, classes, WIDTH):
        shares = (load(weights, at) + load(memory.node_shares, (parent, at)) * worth) / size
        store(memory.node_shares, (place, at), shares * below(1e-12, shares))  # No denormals.
    memory.node_sizes[place] = size


@inlined
def _split(memory: Memory, event: Record, node: Record, start: int, end: int) -> int:
    """Set the node's test, and put the examples that pass it first. Returns where the others begin."""
    for _ in range(ATTEMPTS):
        one, other = _differing_pair(memory, event, start, end)
        if one == other:
            break
        _set_cuts(event, one, other)
        purities = _purities(memory, event, start, end)
        if greatest(purities) > 0:
            # Among equal cuts, the fractions choose by lot.
            lane = place_of_least(1e30 * below(purities, greatest(purities)) + load(event.fractions, 0))
            node.feature, node.is_text = event.drawn[lane], event.lane_is_text[lane]
            low, high = memory.example_values[one, node.feature], memory.example_values[other, node.feature]
            node.threshold = low if node.is_text else low + (high - low) * event.fractions[lane]
            return _partition(event, lane, start, end)
    return start


@inlined
def _differing_pair(memory: Memory, event: Record, start: int, end: int) -> tuple[int, int]:
    """Two examples of different classes, or else the same one twice."""
    one, turn = np.int64(event.order[start + _lot(event, end - start)]), start + _lot(event, end - start)
    for _ in range(end - start):
        other = np.int64(event.order[turn])
        if memory.examples[other].label != memory.examples[one].label:
            return int(one), int(other)
        turn = turn + 1 if turn + 1 < end else start
    return int(one), int(one)


@inlined
def _set_cuts(event: Record, one: int, other: int) -> None:
    """Somewhere between two examples' numbers, or at the first one's category."""
    turns = count_from(_lot(event, 1000)) * GOLDEN_RATIO
    fractions = 0.05 + 0.9 * (turns - floor(turns))
    store(event.fractions, 0, fractions)
    low, high = load(event.laid_out, (one, 0)), load(event.laid_out, (other, 0))
    store(event.cuts, 0, low + (high - low) * fractions * (1.0 - load(event.lane_is_text, 0)))


@inlined
def _purities(memory: Memory, event: Record, start: int, end: int) -> Lanes:
    """Each cut's Gini purity, times the node's weight; 0 if it parts nothing."""
    classes, cuts, is_text = memory.core.classes, load(event.cuts, 0), load(event.lane_is_text, 0)
    for label in range(classes):
        store(event.failing, (label, 0), every(0.0))
    for turn in range(start, end):
        place = event.order[np.uint32(turn)]
        values, example = load(event.laid_out, (place, 0)), memory.examples[place]
        fails = (below(cuts, values) + below(values, cuts) * is_text) * example.weight
        store(event.failing, (example.label, 0), load(event.failing, (example.label, 0)) + fails)
    failed = passed = failed_squares = passed_squares = every(0.0)
    for label in range(classes):
        fails = load(event.failing, (label, 0))
        passes = event.class_weights[label] - fails
        failed, failed_squares = failed + fails, failed_squares + fails * fails
        passed, passed_squares = passed + passes, passed_squares + passes * passes
    purities = failed_squares / (failed + 1e-6) + passed_squares / (passed + 1e-6)
    return clip(purities * below(0.01, failed) * below(0.01, passed), 0.0, 1e30)


@inlined
def _partition(event: Record, lane: int, start: int, end: int) -> int:
    middle, cut, is_number = np.uint64(start), event.cuts[lane], event.lane_is_text[lane] == 0
    for signed in range(start, end):
        turn = np.uint64(signed)
        place = event.order[turn]
        value = event.laid_out[place, np.uint32(lane)]
        event.order[turn], event.order[middle] = event.order[middle], place
        middle += np.uint64((value <= cut) & (is_number | (value == cut)))
    return int(np.int64(middle))
