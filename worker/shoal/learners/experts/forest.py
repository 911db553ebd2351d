"""A small forest of extremely randomised trees (Geurts, Ernst and Wehenkel, 2006): the expert for sharp rules.

The trees take turns to be grown afresh from a window of the latest lessons. In between, each lesson moves the class
shares of the leaves that it falls in. A tree draws sixteen features, one for each lane. A node picks two of its
examples that differ in class, tries a cut between them in every lane at once, and takes the purest.
"""

from typing import Annotated, NamedTuple

import numpy as np

from shoal.kernels import lanes
from shoal.kernels.arrays import Doubles, Floats, Record, RecordArray
from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH, Lanes, below, clip, every, greatest, load, store
from shoal.learners.arithmetic import add_rows, fill, shift_shares
from shoal.learners.classifier.memory import ABSENT, CATEGORICAL, CLASS_PLACE, LEVEL, RAW, SHARE, Memory
from shoal.learners.classifier.workspace import CLASS_ROOM
from shoal.learners.draws import draw_below
from shoal.learners.experts.expert import Expert, Opinion, working
from shoal.learners.layout import AMOUNT, COUNT, Array, Lengths, Values, length
from shoal.learners.settings import MOST_FEATURES, MOST_WEIGHT

TREES, MOST_NODES, DEEPEST = 8, 511, 12
WINDOW = 2048
LARGEST_LEAF = 12.0
"""A leaf counts at most this many lessons, so that it follows the newest."""
GROWTH_PARTS, MOST_BETWEEN_TREES = 16, 2048
"""A tree is grown whenever the lessons have increased by one such part, or by that many."""
SMALLEST_SPLIT, SPLITS_IN_WINDOW = 3, 200
"""A node is split if it has that many examples, and one part in this many of the window."""
PARENT_WORTH = 1.0
"""A node's class shares count its parent's as this many examples."""
ATTEMPTS = 3
"""How many pairs of examples a node tries, if no cut parts them."""
FAR_OUT = 1e7
"""Beyond any category's code."""
GOLDEN_RATIO = (5**0.5 - 1) / 2
"""Its multiples' fractional parts spread evenly."""


@inlined
def _node_count(examples: int) -> int:
    return TREES * min(examples + 1, MOST_NODES)


def _nodes(lengths: Lengths) -> int:
    return _node_count(lengths["examples"])


_NODE = {
    "threshold": LEVEL,
    "feature": Values("u2", 0, MOST_FEATURES - 1),
    "is_text": Values("u2", 0, 1),
    "children": Values(
        ("u2", 2), 0, _nodes
    ),  # For events that pass the test, and fail it. A leaf is its own.
}
_EXAMPLE = {"label": CLASS_PLACE, "weight": Values("f4", 0, MOST_WEIGHT)}  # 0 once its class is forgotten.
_WORK = working(
    1,
    laid_out=("f4", (WINDOW, WIDTH)),
    order=("u4", WINDOW),
    spans=("i8", (MOST_NODES + 1, 4)),
    failing=("f4", (CLASS_ROOM, WIDTH)),
    class_weights=("f4", CLASS_ROOM),
    **dict.fromkeys(("lane_is_categorical", "fractions", "cuts"), ("f4", WIDTH)),
    **dict.fromkeys(("lane_origins", "lane_scales"), ("f8", WIDTH)),
    drawn=("u4", WIDTH),
    leaves=("u4", TREES),
    draws="i8",
)


class Forest(NamedTuple):
    counts: Annotated[Record, Array((), {"examples": length(WINDOW), "grown": COUNT, "next_growth": COUNT})]
    nodes: Annotated[RecordArray, Array((_nodes,), _NODE)]
    """Interleaved: tree t has the places t, t + TREES, and so on."""
    node_sizes: Annotated[Floats, Array((_nodes,), AMOUNT)]
    node_shares: Annotated[Floats, Array((_nodes, "classes"), SHARE)]
    examples: Annotated[RecordArray, Array(("examples",), _EXAMPLE)]
    example_values: Annotated[Doubles, Array(("examples", "features"), RAW)]
    work: Annotated[Record, _WORK]


@inlined
def clear_feature(own: Forest, memory: Memory, feature: int) -> None:
    for place in range(own.counts.examples):
        own.example_values[place, feature] = ABSENT


@inlined
def consult(own: Forest, memory: Memory, event: Record) -> None:
    """The trees are descended side by side, so that none waits for its own last step."""
    leaves, chances = own.work.leaves, own.work.chances[0]
    for tree in range(TREES):
        leaves[tree] = tree
    for _ in range(DEEPEST):
        for tree in range(TREES):
            node = own.nodes[leaves[tree]]
            leaves[tree] = node.children[np.uint8(_fails(event, node))]
    fill(chances, memory.core.classes, 0.0)
    add_rows(own.node_shares, leaves, event.ones, TREES, chances, memory.core.classes)


@inlined
def _fails(event: Record, node: Record) -> bool:
    """A number passes up to the threshold, and a text if it is that category."""
    value = event.raw[node.feature]
    return bool((value > node.threshold) | ((value < node.threshold) & (node.is_text != 0)))


@inlined
def teach(own: Forest, memory: Memory, event: Record) -> None:
    core, counts, weight = memory.core, own.counts, event.weight
    for tree in range(TREES):
        leaf = own.work.leaves[tree]
        size = own.node_sizes[leaf]
        shift_shares(own.node_shares[leaf], core.classes, event.label, weight / (size + 0.5))
        own.node_sizes[leaf] = min(size + weight, LARGEST_LEAF * weight)
    # Where routine lessons are skipped, older examples stay in their places.
    place = counts.examples if counts.examples < WINDOW else core.lessons % WINDOW
    counts.examples = min(counts.examples + 1, WINDOW)
    own.examples[place].label, own.examples[place].weight = event.label, weight
    for feature in range(core.features):
        own.example_values[place, feature] = min(max(event.raw[feature], -ABSENT), ABSENT)
    if core.lessons >= counts.next_growth and core.features:
        _grow_tree(own, memory, counts.grown % TREES)
        counts.grown += 1
        counts.next_growth = core.lessons + min(core.lessons // GROWTH_PARTS, MOST_BETWEEN_TREES)


@inlined
def _grow_tree(own: Forest, memory: Memory, tree: int) -> None:
    """Breadth first. A node's examples are `work.order[start:end]`, by its span."""
    work = own.work
    examples = own.counts.examples
    work.draws = own.counts.grown << 32
    _draw_features(own, memory)
    _lay_out_examples(own, memory)
    _add_node(work, 0, 0, examples, 0, 0)
    count, turn, smallest = 1, 0, max(SMALLEST_SPLIT, examples / SPLITS_IN_WINDOW)
    while turn < count:
        place, (start, end, parent, depth) = tree + turn * TREES, work.spans[turn]
        node = own.nodes[place]
        node.children[0] = node.children[1] = place
        _set_shares(own, memory, place, tree + parent * TREES, start, end)
        if end - start >= smallest and depth < DEEPEST and (count + 2) * TREES <= _node_count(examples):
            middle = _split(own, memory, node, start, end)
            if start < middle < end:
                _add_node(work, count, start, middle, turn, depth + 1)
                _add_node(work, count + 1, middle, end, turn, depth + 1)
                node.children[0], node.children[1] = tree + count * TREES, tree + (count + 1) * TREES
                count += 2
        turn += 1


@inlined
def _add_node(work: Record, turn: int, start: int, end: int, parent: int, depth: int) -> None:
    span = work.spans[turn]
    span[0], span[1], span[2], span[3] = start, end, parent, depth


@inlined
def _draw_features(own: Forest, memory: Memory) -> None:
    """Narrow events give all their features. The other lanes each get the most relevant of a few."""
    features = memory.core.features
    for lane in range(WIDTH):
        chosen = draw_below(own.work, features)
        for _ in range(1 + features // 32):
            other = draw_below(own.work, features)
            chosen = other if memory.relevance[other] > memory.relevance[chosen] else chosen
        own.work.drawn[lane] = lane if lane < features <= WIDTH else chosen


@inlined
def _lay_out_examples(own: Forest, memory: Memory) -> None:
    """Copy the drawn features into lanes, in units near 1, so that single precision will do."""
    work = own.work
    for lane in range(WIDTH):
        feature = memory.features[work.drawn[lane]]
        is_categorical = feature.kind >= CATEGORICAL
        work.lane_is_categorical[lane], work.lane_origins[lane] = is_categorical, feature.origin
        work.lane_scales[lane] = 1 if is_categorical else 1 / feature.unit
    for place in range(own.counts.examples):
        work.order[place], values = place, own.example_values[place]
        for lane in range(WIDTH):
            scaled = (values[work.drawn[lane]] - work.lane_origins[lane]) * work.lane_scales[lane]
            work.laid_out[place, lane] = scaled
    for place in range(own.counts.examples):
        store(work.laid_out, (place, 0), clip(load(work.laid_out, (place, 0)), -FAR_OUT, FAR_OUT))


@inlined
def _set_shares(own: Forest, memory: Memory, place: int, parent: int, start: int, end: int) -> None:
    """Make the node a leaf. Leaves its classes' weights in `own.work.class_weights`."""
    classes, weights = memory.core.classes, own.work.class_weights
    fill(weights, classes, 0.0)
    for turn in range(start, end):
        example = own.examples[own.work.order[np.uint32(turn)]]
        weights[np.uint32(example.label)] += example.weight
    sums, worth = every(0.0), PARENT_WORTH if parent != place else 0.0
    for at in range(0, classes, WIDTH):
        sums += load(weights, at)
    size = lanes.total(sums) + worth
    for at in range(0, classes, WIDTH):
        shares = (load(weights, at) + load(own.node_shares, (parent, at)) * worth) / size
        store(own.node_shares, (place, at), shares * below(1e-12, shares))  # No denormals.
    own.node_sizes[place] = size


@inlined
def _split(own: Forest, memory: Memory, node: Record, start: int, end: int) -> int:
    """Set the node's test, and put the examples that pass it first. Returns where the others begin."""
    work = own.work
    for _ in range(ATTEMPTS):
        one, other = _differing_pair(own, start, end)
        if one == other:
            break
        _set_cuts(work, one, other)
        purities = _purities(own, memory, start, end)
        if greatest(purities) > 0:
            # Among equal cuts, the fractions choose at random.
            lane = lanes.place_of_least(1e30 * below(purities, greatest(purities)) + load(work.fractions, 0))
            node.feature, node.is_text = work.drawn[lane], work.lane_is_categorical[lane]
            low, high = own.example_values[one, node.feature], own.example_values[other, node.feature]
            node.threshold = low if node.is_text else low + (high - low) * work.fractions[lane]
            return _partition(work, lane, start, end)
    return start


@inlined
def _differing_pair(own: Forest, start: int, end: int) -> tuple[int, int]:
    """Two examples of different classes, or else the same one twice."""
    work = own.work
    one, turn = (
        np.int64(work.order[start + draw_below(work, end - start)]),
        start + draw_below(work, end - start),
    )
    for _ in range(end - start):
        other = np.int64(work.order[turn])
        if own.examples[other].label != own.examples[one].label:
            return int(one), int(other)
        turn = turn + 1 if turn + 1 < end else start
    return int(one), int(one)


@inlined
def _set_cuts(work: Record, one: int, other: int) -> None:
    """Somewhere between two examples' numbers, or at the first one's category."""
    turns = lanes.count_from(draw_below(work, 1000)) * GOLDEN_RATIO
    fractions = 0.05 + 0.9 * (turns - lanes.floor(turns))
    store(work.fractions, 0, fractions)
    low, high = load(work.laid_out, (one, 0)), load(work.laid_out, (other, 0))
    store(work.cuts, 0, low + (high - low) * fractions * (1.0 - load(work.lane_is_categorical, 0)))


@inlined
def _purities(own: Forest, memory: Memory, start: int, end: int) -> Lanes:
    """Each cut's Gini purity, times the node's weight; 0 if it parts nothing."""
    work = own.work
    classes, cuts, is_categorical = memory.core.classes, load(work.cuts, 0), load(work.lane_is_categorical, 0)
    for label in range(classes):
        store(work.failing, (label, 0), every(0.0))
    for turn in range(start, end):
        place = work.order[np.uint32(turn)]
        values, example = load(work.laid_out, (place, 0)), own.examples[place]
        fails = (below(cuts, values) + below(values, cuts) * is_categorical) * example.weight
        store(work.failing, (example.label, 0), load(work.failing, (example.label, 0)) + fails)
    failed = passed = failed_squares = passed_squares = every(0.0)
    for label in range(classes):
        fails = load(work.failing, (label, 0))
        passes = work.class_weights[label] - fails
        failed, failed_squares = failed + fails, failed_squares + fails * fails
        passed, passed_squares = passed + passes, passed_squares + passes * passes
    purities = failed_squares / (failed + 1e-6) + passed_squares / (passed + 1e-6)
    return clip(purities * below(0.01, failed) * below(0.01, passed), 0.0, 1e30)


@inlined
def _partition(work: Record, lane: int, start: int, end: int) -> int:
    middle, cut, is_number = np.uint64(start), work.cuts[lane], work.lane_is_categorical[lane] == 0
    for signed in range(start, end):
        turn = np.uint64(signed)
        place = work.order[turn]
        value = work.laid_out[place, np.uint32(lane)]
        work.order[turn], work.order[middle] = work.order[middle], place
        middle += np.uint64((value <= cut) & (is_number | (value == cut)))
    return int(np.int64(middle))


_OPINION = Opinion("forest", first_weight=0.25, is_coarse=True)
EXPERT = Expert(Forest, (_OPINION,), consult, teach, clear_feature)
