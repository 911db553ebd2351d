"""A small forest: the expert for sharp rules over several features.

The latest lessons are kept in a window, and the trees take turns to be grown afresh from it, in `planting.py`.
In between, each lesson moves the class shares of the leaves that it falls in.

The trees' nodes are interleaved: tree t has the places t, t + TREES, and so on.
"""

import numpy as np

from shoal.kernels.compiled import inlined
from shoal.learners.arithmetic import add_rows, fill, shift_shares
from shoal.learners.classifier.memory import ABSENT, TREES, WINDOW, Memory, Record
from shoal.learners.experts.planting import DEEPEST, plant_tree

LARGEST_LEAF = 12.0
"""A leaf counts at most this many lessons, so that it follows the newest."""
PLANTINGS = 16
LONGEST_WAIT = 1024
"""A tree is planted whenever the lessons have grown by one part in PLANTINGS, or by this many."""


@inlined
def consult_forest(memory: Memory, event: Record) -> None:
    """The trees are descended side by side, so that none waits for its own last step."""
    for tree in range(TREES):
        event.leaves[tree] = tree
    for _ in range(DEEPEST):
        for tree in range(TREES):
            node = memory.nodes[event.leaves[tree]]
            event.leaves[tree] = node.children[np.uint8(_fails(event, node))]
    fill(event.forest, memory.core.classes, 0.0)
    add_rows(memory.node_shares, event.leaves, event.ones, TREES, event.forest, memory.core.classes)


@inlined
def _fails(event: Record, node: Record) -> bool:
    """A number passes up to the threshold, and a text if it is that category."""
    value = event.raw[node.feature]
    return bool((value > node.threshold) | ((value < node.threshold) & (node.is_text != 0)))


@inlined
def teach_forest(memory: Memory, event: Record, label: int, weight: float) -> None:
    core = memory.core
    for tree in range(TREES):
        leaf = event.leaves[tree]
        size = memory.node_sizes[leaf]
        shift_shares(memory.node_shares[leaf], core.classes, label, weight / (size + 0.5))
        memory.node_sizes[leaf] = min(size + weight, LARGEST_LEAF * weight)
    _keep_example(memory, event, label, weight)
    if core.lessons >= core.next_planting and core.features:
        plant_tree(memory, event, core.plantings % TREES)
        core.plantings += 1
        core.next_planting = core.lessons + min(core.lessons // PLANTINGS, LONGEST_WAIT)


@inlined
def _keep_example(memory: Memory, event: Record, label: int, weight: float) -> None:
    core = memory.core
    place = core.examples if core.examples < WINDOW else core.lessons % WINDOW
    core.examples = min(core.examples + 1, WINDOW)
    memory.examples[place].label, memory.examples[place].weight = label, weight
    for feature in range(core.features):
        memory.example_values[place, feature] = min(max(event.raw[feature], -ABSENT), ABSENT)


@inlined
def clear_examples(memory: Memory, feature: int) -> None:
    for place in range(memory.core.examples):
        memory.example_values[place, feature] = ABSENT
