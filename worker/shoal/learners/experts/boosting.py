"""Gradient-boosted trees (Friedman, 2001) on a long memory: the expert for rare classes and features that interact.

The trees take turns to be grown afresh, each on what the others get wrong. The memory keeps a lesson with a chance
that rises with its class's rarity and with the surprise that it was, and weighs it by the inverse of that chance.
How many trees there are, and how often one is grown, go by the weight that the expert has earned in the blend.
"""

from typing import Annotated, NamedTuple

import numpy as np

from shoal.kernels import lanes
from shoal.kernels.arrays import Floats, Record, RecordArray
from shoal.kernels.compiled import inlined, part
from shoal.kernels.lanes import WIDTH, every, load, store
from shoal.learners.arithmetic import add_rows, fill, move_rows, set_errors, softmax
from shoal.learners.classifier.memory import ABSENT, CATEGORICAL, CLASS_PLACE, FREE_TEXT, SHARE, Memory
from shoal.learners.classifier.workspace import CLASS_ROOM, FEATURE_ROOM
from shoal.learners.draws import draw_below
from shoal.learners.experts.expert import Expert, Opinion, working
from shoal.learners.layout import AMOUNT, COUNT, REAL, Array, Values, length
from shoal.learners.trees import (
    DEPTH,
    LARGEST,
    LEAVES,
    MISSING,
    MOST_EXAMPLES,
    TEST,
    VALUE,
    Grower,
    credit_features,
    draw_features,
    find_leaves,
    fit_leaves,
    grow,
    next_node,
    take_as_missing,
    tests_feature,
)

FEWEST_TREES, MOST_TREES = 8, 64
LEARNING_RATE = 0.25
BRANCHES = 16
"""Each tree's nodes at this width have a correction, which every lesson moves."""
CORRECTION_RATE = 0.06

MOST_CELLS = 2**20
"""The memory holds a number for each feature and class of an example. Wide events make it shorter."""
LEAST_KEPT = 1 / 64
"""The share of lessons kept falls as the stream ages, down to this."""
BY_CHANCE, BY_CLASS, BY_SURPRISE = 0.4, 0.1, 0.5
"""How the memory is divided."""

FULL_TRUST, LEAST_EFFORT = 0.3, 1 / 32
"""Below this weight in the blend, the effort falls with the weight's square."""
GROWTH_PARTS, FEWEST_BETWEEN_TREES, MOST_BETWEEN_TREES = 256, 8, 8192
"""At full effort, a tree is grown whenever the lessons have increased by one such part, within these bounds."""
YOUTH = 40_000
"""After this many lessons the trees change little, so the parts grow with the age."""
MANY_CLASSES = 16
"""Beyond this many, the classes are most of a tree's cost, so the parts are larger."""
SPARE_TREES, BETWEEN_REMOVALS = 4, 512
MOST_PENALTY, PENALTY_RATE, BOLDNESS, LEAST_SURPRISE = 16.0, 0.003, 0.05, 0.01

_COUNTS = {
    "trees": length(MOST_TREES),
    "kept": length(MOST_EXAMPLES),
    **dict.fromkeys(("lessons", "admitted", "turn", "last_growth"), COUNT),
    "surprise": SHARE,  # The recent lessons' mean.
    "split_penalty": Values("f4", 0, MOST_PENALTY),
}
_EXAMPLE = {"label": CLASS_PLACE, "weight": Values("f4", 0, 1e4)}  # 0 once its class is forgotten.
_WORK = working(
    1,
    values=("f4", FEATURE_ROOM),
    **dict.fromkeys(("priors", "scores"), ("f4", CLASS_ROOM)),
    **dict.fromkeys(("leaves", "branches"), ("u4", MOST_TREES)),
    **dict.fromkeys(("labels", "weights"), ("f4", WIDTH)),
)


class Boosting(NamedTuple):
    counts: Annotated[Record, Array((), _COUNTS)]
    tests: Annotated[RecordArray, Array(("trees", LEAVES), TEST)]
    leaves: Annotated[Floats, Array((lambda lengths: lengths["trees"] * LEAVES, "classes"), REAL)]
    corrections: Annotated[Floats, Array((lambda lengths: lengths["trees"] * BRANCHES, "classes"), REAL)]
    importances: Annotated[Floats, Array(("features",), AMOUNT)]
    """What each feature's splits have gained lately."""
    examples: Annotated[RecordArray, Array(("kept",), _EXAMPLE)]
    example_values: Annotated[Floats, Array(("kept", "features"), VALUE)]
    example_scores: Annotated[Floats, Array(("classes", "kept"), REAL)]
    """The sum of each example's leaves."""
    grower: Grower
    work: Annotated[Record, _WORK]


@inlined
def consult(own: Boosting, memory: Memory, event: Record) -> None:
    """The trees are descended side by side, so that none waits for its own last step."""
    work, trees, features, classes = own.work, own.counts.trees, memory.core.features, memory.core.classes
    for feature in range(features):
        value = event.raw[feature]
        work.values[feature] = MISSING if value == ABSENT else min(max(value, -LARGEST), LARGEST)
    for tree in range(trees):
        work.leaves[tree] = 1
    for _ in range(DEPTH):
        for tree in range(trees):
            work.leaves[tree] = next_node(own.tests, tree, work.leaves[tree], work.values, features)
    for tree in range(trees):
        work.leaves[tree] += (tree - 1) * LEAVES
        work.branches[tree] = work.leaves[tree] // (LEAVES // BRANCHES)
    fill(work.scores, classes, 0.0)
    add_rows(own.leaves, work.leaves, event.ones, trees, work.scores, classes)
    for at in range(0, classes, WIDTH):
        store(work.priors, at, lanes.log(load(memory.shares, at) + (1e-5 + 1 / (memory.core.lessons + 1))))
        store(work.chances[0], at, load(work.priors, at) + load(work.scores, at))
    add_rows(own.corrections, work.branches, event.ones, trees, work.chances[0], classes)
    softmax(work.chances[0], classes)


@inlined
def teach(own: Boosting, memory: Memory, event: Record) -> None:
    if not _has_anything_to_split(memory):
        return
    counts, classes = own.counts, memory.core.classes
    counts.lessons += 1
    own.grower.work.draws = counts.lessons << 20
    set_errors(event.errors, own.work.chances[0], classes, event.label)
    _correct(own, event, classes)
    _adjust_penalty(own, event, classes)
    _consider_keeping(own, memory, event)
    _keep_to_budget(own, memory)


@inlined
def _has_anything_to_split(memory: Memory) -> bool:
    place = 0
    while place < memory.core.features and memory.features[place].kind == FREE_TEXT:
        place += 1
    return bool(place < memory.core.features)


@inlined
def _keep_to_budget(own: Boosting, memory: Memory) -> None:
    counts, trust = own.counts, max(memory.mixer[0, own.work.lane], 0.0) / FULL_TRUST
    effort = min(max(trust * trust, LEAST_EFFORT), 1.0)
    wanted = max(int(effort * MOST_TREES), FEWEST_TREES)
    part_size = counts.lessons * max(memory.core.classes / MANY_CLASSES, 1.0) / GROWTH_PARTS
    part_size *= max(counts.lessons / YOUTH, 1.0)
    pause = min(max(part_size, FEWEST_BETWEEN_TREES), MOST_BETWEEN_TREES)
    if (counts.lessons - counts.last_growth) * effort >= pause:
        counts.last_growth = counts.lessons
        _grow_tree(own, memory, _vacant_tree(own, memory, wanted))
    elif counts.trees > wanted + SPARE_TREES and counts.lessons % BETWEEN_REMOVALS == 0:
        counts.trees -= 1
        _add_tree(own, memory, counts.trees, -1.0)


@inlined
def _correct(own: Boosting, event: Record, classes: int) -> None:
    """The memory is long, so this is what follows drift."""
    trees, odds = own.counts.trees, CORRECTION_RATE * event.weight
    fill(event.steps, trees, odds / (1 + odds) / max(trees, 1))
    move_rows(own.corrections, own.work.branches, event.steps, trees, event.errors, classes)


@inlined
def _adjust_penalty(own: Boosting, event: Record, classes: int) -> None:
    """If new lessons want the trees' scores smaller, the trees have fitted noise, and splits must gain more."""
    sums = every(0.0)
    for at in range(0, classes, WIDTH):
        sums += load(event.errors, at) * load(own.work.scores, at)
    lead = lanes.total(sums) + BOLDNESS * own.counts.surprise
    step = PENALTY_RATE * event.weight * lead / max(own.counts.surprise, LEAST_SURPRISE)
    own.counts.split_penalty = min(max(own.counts.split_penalty - step, 0.0), MOST_PENALTY)


@inlined
def _consider_keeping(own: Boosting, memory: Memory, event: Record) -> None:
    counts, core, surprise = own.counts, memory.core, max(event.errors[event.label], 0.0)
    counts.surprise += (surprise - counts.surprise) / min(counts.lessons, 1000)
    room = min(MOST_CELLS // (core.features + core.classes), MOST_EXAMPLES)
    rarity = 1 / (core.classes * memory.shares[event.label] + 1e-9)
    interest = BY_CHANCE + BY_CLASS * rarity + BY_SURPRISE * surprise / (counts.surprise + 1e-9)
    chance = min(event.weight * interest * max(room / counts.lessons, LEAST_KEPT), 1.0)
    chance = chance if counts.kept >= room else 1.0
    if draw_below(own.grower.work, 2**20) >= chance * 2**20:
        return
    place = counts.kept if counts.kept < room else counts.admitted % room
    counts.kept, counts.admitted = min(counts.kept + 1, room), counts.admitted + 1
    own.examples[place].label, own.examples[place].weight = event.label, event.weight / chance
    for feature in range(core.features):
        own.example_values[place, feature] = own.work.values[feature]
    for label in range(core.classes):
        own.example_scores[label, place] = own.work.scores[label]


@inlined
def _vacant_tree(own: Boosting, memory: Memory, wanted: int) -> int:
    """A further place, or else that of the tree whose turn it is to go."""
    counts = own.counts
    if counts.trees < wanted:
        counts.trees += 1
        return int(counts.trees - 1)
    counts.turn = (counts.turn + 1) % counts.trees
    _add_tree(own, memory, counts.turn, -1.0)
    return int(counts.turn)


@part
def _grow_tree(own: Boosting, memory: Memory, tree: int) -> None:
    counts, classes = own.counts, memory.core.classes
    draw_features(own.grower, own.importances, own.example_values[: counts.kept], memory.core.features)
    for lane in range(WIDTH):
        own.grower.work.is_category[lane] = (
            memory.features[own.grower.work.features[lane]].kind >= CATEGORICAL
        )
    _set_errors(own, classes)
    grow(own.grower, own.tests[tree], counts.kept, classes, counts.split_penalty)
    credit_features(own.grower, own.importances)
    # Two classes' steps mirror each other, so together they would go twice as far.
    rate = LEARNING_RATE * (0.5 if classes == 2 else 1.0)
    for label in range(classes):
        fit_leaves(own.grower, counts.kept, label)
        for leaf in range(LEAVES):
            own.leaves[tree * LEAVES + leaf, label] = rate * own.grower.work.steps[LEAVES + leaf]
    for branch in range(tree * BRANCHES, (tree + 1) * BRANCHES):
        fill(own.corrections[branch], classes, 0.0)
    _add_leaves(own, classes, tree, 1.0)


@part
def _add_tree(own: Boosting, memory: Memory, tree: int, sign: float) -> None:
    """Add a tree to the examples' scores, or take it from them."""
    find_leaves(own.grower, own.tests, tree, own.example_values[: own.counts.kept], memory.core.features)
    _add_leaves(own, memory.core.classes, tree, sign)


@inlined
def _add_leaves(own: Boosting, classes: int, tree: int, sign: float) -> None:
    leaves = own.leaves[tree * LEAVES :]
    for label in range(classes):
        for place in range(own.counts.kept):
            own.example_scores[label, place] += np.float32(sign) * leaves[own.grower.leaves[place], label]


@inlined
def _set_errors(own: Boosting, classes: int) -> None:
    """The log loss's slope and curvature in each class's score, for sixteen examples at a time."""
    work, grower = own.work, own.grower
    for at in range(0, own.counts.kept, WIDTH):
        for lane in range(WIDTH):
            example = own.examples[at + lane]
            work.labels[lane], work.weights[lane] = example.label, example.weight
        sums = every(0.0)
        for label in range(classes):
            odds = lanes.exp(load(own.example_scores, (label, at)) + work.priors[label])
            store(grower.errors, (label, at), odds)
            sums += odds
        labels, weights = load(work.labels, 0), load(work.weights, 0)
        for label in range(classes):
            chances = lanes.clip(load(grower.errors, (label, at)) / sums, 1e-9, 1.0)  # No denormals.
            store(grower.errors, (label, at), (lanes.equal(labels, label) - chances) * weights)
            store(grower.curvatures, (label, at), chances * (1.0 - chances) * weights)


@part
def clear_feature(own: Boosting, memory: Memory, feature: int) -> None:
    for tree in range(own.counts.trees):
        if tests_feature(own.tests[tree], feature):
            _add_tree(own, memory, tree, -1.0)
            take_as_missing(own.tests[tree], feature)
            _add_tree(own, memory, tree, 1.0)
    for place in range(own.counts.kept):
        own.example_values[place, feature] = MISSING
    own.importances[feature] = 0


EXPERT = Expert(Boosting, (Opinion("boosted trees", first_weight=0.15),), consult, teach, clear_feature)
