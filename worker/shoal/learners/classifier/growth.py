"""What a lesson may need that a kernel cannot give it: a place for a new name, or larger arrays."""

import numpy as np

from shoal.kernels.lanes import WIDTH
from shoal.learners.batch import NO_TEXT, Table
from shoal.learners.classifier.memory import BLOCK, Memory
from shoal.learners.classifier.names import FeatureNames
from shoal.learners.labels import UNKNOWN
from shoal.learners.layout import Lengths
from shoal.learners.settings import ModelSettings

ABSENCE = 10_000
"""At the limit on features, one that has been absent for this many lessons gives up its place."""
_STEPS = {"features": WIDTH, "classes": WIDTH, "categories": WIDTH, "clusters": BLOCK, "groups": BLOCK}


def admit_features(
    memory: Memory, known: FeatureNames, table: Table, row: int, limit: int
) -> tuple[FeatureNames, list[int]]:
    """Give places to the row's new names, in alphabetical order, while there are any. Returns those places too."""
    cells, names = slice(table.starts[row], table.starts[row + 1]), FeatureNames(known.names)
    has_value = np.isfinite(table.numbers[cells]) | (table.words[cells] != NO_TEXT)
    offered = sorted({table.names[column] for column in table.columns[cells][has_value].tolist()})
    new = [name for name, place in zip(offered, names.places(offered), strict=True) if place == UNKNOWN]
    if names.count + len(new) > limit and memory.core["lessons"] >= memory.core["next_sweep"]:
        _vacate_absent(memory, names)
    return names, [names.add(name) for name in new[: limit - names.count]]


def _vacate_absent(memory: Memory, names: FeatureNames) -> None:
    lessons = int(memory.core["lessons"])
    for place in np.flatnonzero(memory.features["seen"][: len(names.names)] <= lessons - ABSENCE):
        names.vacate(int(place))
    memory.core["next_sweep"] = lessons + ABSENCE // 10


def wanted_for_a_lesson(memory: Memory, settings: ModelSettings, features: int, classes: int) -> Lengths:
    """Room for one more cluster and group, and for a new category in every feature."""
    room = len(memory.clusters)
    clusters = min(4 * room, settings.max_clusters) if memory.core["clusters"] == room else room
    return {
        "features": features,
        "classes": classes,
        "categories": int(memory.core["categories"]) + features,
        "clusters": clusters,
        "groups": clusters if settings.preset == "paper" else 0,
    }


def room_of(memory: Memory | None, wanted: Lengths) -> Lengths:
    """Whole lanes or blocks, in steps of a quarter or less, so that steady growth seldom moves the arrays."""
    room = {}
    for axis, least in _STEPS.items():
        length = max(wanted.get(axis, 1), len(getattr(memory, axis)) if memory else 1)
        step = max(least, 1 << max(length.bit_length() - 3, 0))
        room[axis] = -(-length // step) * step
    return room
