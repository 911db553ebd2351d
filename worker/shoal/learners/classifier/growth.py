"""What a lesson may need that a kernel cannot give it: a place for a new name, or larger arrays."""

import numpy as np

from shoal.learners.batch import NO_TEXT, Table
from shoal.learners.classifier.allocation import with_room
from shoal.learners.classifier.job import UNKNOWN
from shoal.learners.classifier.memory import UNSEEN, WINDOW, Memory
from shoal.learners.classifier.names import Names, class_key
from shoal.learners.labels import Label, class_name
from shoal.learners.settings import ModelSettings

ABSENCE = 10_000
"""At the limit on features, one that has been absent for this many lessons gives up its place."""


def apply_settings(memory: Memory, names: Names, settings: ModelSettings) -> None:
    """Tell the kernels what they need of the settings."""
    core = memory.core
    core["max_clusters"], core["max_classes"] = settings.max_clusters, settings.max_classes
    core["grid_intervals"] = settings.grid_intervals if settings.preset == "paper" else 0
    core["global_relevance"] = settings.relevance == "global"
    core["vacancies"] = settings.max_features - names.feature_count
    outlier_sizes = memory.classes["outlier_size"]
    outlier_sizes[: len(names.classes)] = settings.outlier_size
    if settings.outlier_sizes:
        for place, label in enumerate(names.classes):
            outlier_sizes[place] = settings.outlier_sizes.get(class_name(label), settings.outlier_size)


def admit_class(memory: Memory, names: Names, label: Label) -> Memory:
    place = len(names.classes)
    memory = with_room(memory, classes=place + 1)
    names.add_class(label)
    memory.classes["key"][place] = class_key(label)
    memory.core["classes"] += 1
    return memory


def admit_features(memory: Memory, names: Names, table: Table, row: int, limit: int) -> Memory:
    """Give places to the row's new names, in alphabetical order, while there are any."""
    cells = slice(table.starts[row], table.starts[row + 1])
    has_value = np.isfinite(table.numbers[cells]) | (table.words[cells] != NO_TEXT)
    offered = sorted({table.names[column] for column in table.columns[cells][has_value].tolist()})
    new = [
        name for name, place in zip(offered, names.feature_places(offered), strict=True) if place == UNKNOWN
    ]
    if names.feature_count + len(new) > limit and memory.core["lessons"] >= memory.core["next_sweep"]:
        _vacate_absent(memory, names)
    places = [names.add_feature(name) for name in new[: limit - names.feature_count]]
    memory = with_room(memory, features=len(names.features))
    memory.core["features"] = len(names.features)
    memory.features["kind"][places], memory.features["cells"][places] = UNSEEN, 0
    return memory


def _vacate_absent(memory: Memory, names: Names) -> None:
    lessons = int(memory.core["lessons"])
    for place in np.flatnonzero(memory.features["seen"][: len(names.features)] <= lessons - ABSENCE):
        names.vacate(int(place))
    memory.core["next_sweep"] = lessons + ABSENCE // 10


def make_room(memory: Memory, settings: ModelSettings) -> Memory:
    """Room for one more cluster, group and example, and for a new category in every feature."""
    clusters = _next_room(memory, "clusters", settings.max_clusters)
    return with_room(
        memory,
        clusters=clusters,
        groups=clusters if settings.preset == "paper" else 0,
        examples=_next_room(memory, "examples", WINDOW),
        categories=int(memory.core["categories"] + memory.core["features"]),
    )


def _next_room(memory: Memory, axis: str, limit: int) -> int:
    room = len(getattr(memory, axis))
    return min(4 * room, limit) if memory.core[axis] == room else room
