"""What a lesson may need that a kernel cannot give it: a new or a stale name's place, or larger arrays."""

import math
from collections.abc import Collection
from itertools import compress, zip_longest

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.lanes import WIDTH
from shoal.learners.batch import NO_TEXT, Table
from shoal.learners.classifier.memory import BLOCK, CENTRE, Memory
from shoal.learners.classifier.names import FeatureNames
from shoal.learners.classifier.panel import Learned
from shoal.learners.classifier.text.counts import is_count, is_sparse, watch_for_counts
from shoal.learners.classifier.text.wording import NEVER_A_COUNT, name_keys
from shoal.learners.labels import UNKNOWN
from shoal.learners.layout import Lengths, allocate, contents_of, narrowed
from shoal.learners.settings import ClassifierSettings, ModelSettings

SHORTEST_ABSENCE, LONGEST_ABSENCE = 200, 10_000
"""A feature is stale once it has been absent for longer than it was present, within these bounds in lessons."""
FLOOD = 64
"""When a lesson brings this many features, those that soon go stale leave again, limit or no limit."""
CLASS_ABSENCE, LONGEST_CLASS_ABSENCE = 250, 50_000
"""A class is stale once it has been absent for that many labels for each of its lessons, or for this many."""
_STEPS = {"features": WIDTH, "classes": WIDTH, "categories": WIDTH, "clusters": BLOCK, "groups": BLOCK}


def admit_features(
    memory: Memory, known: FeatureNames, table: Table, row: int, settings: ClassifierSettings
) -> tuple[FeatureNames, list[int]]:
    """Give places to the row's new names, in alphabetical order, while there are any. Returns those places too."""
    names, core, limit = FeatureNames(known.names), memory.core, settings.max_features
    offered = _numbers_by_name(table, row)
    watch_for_counts(memory, names, offered, _unknown(names, offered))
    new = _unknown(names, offered)
    if is_sparse(memory):
        keys = zip(new, name_keys(new, settings), strict=True)
        new = [name for name, key in keys if key == NEVER_A_COUNT or not is_count(offered[name])]
    if 0 < core["flood_ends"] <= core["lessons"]:
        _vacate_stale(memory, names, admitted_since=core["flood_ends"] - 2 * SHORTEST_ABSENCE)
        core["flood_ends"] = 0
    if names.count + len(new) > limit and core["lessons"] >= core["next_sweep"]:
        _vacate_stale(memory, names, admitted_since=0)
        core["next_sweep"] = core["lessons"] + SHORTEST_ABSENCE
    places = [names.add(name) for name in new[: limit - names.count]]
    if len(places) >= FLOOD and not core["flood_ends"]:
        core["flood_ends"] = core["lessons"] + 2 * SHORTEST_ABSENCE
    return names, places


def _numbers_by_name(table: Table, row: int) -> dict[str, float]:
    """Of the cells that have a value. A text is NaN. A name that comes twice is a count only if both are."""
    cells = np.arange(table.starts[row], table.starts[row + 1])
    cells = cells[np.isfinite(table.numbers[cells]) | (table.words[cells] != NO_TEXT)]
    names = [table.names[column] for column in table.columns[cells].tolist()]
    pairs = zip(names, table.numbers[cells].tolist(), strict=True)
    return dict(sorted(pairs, key=lambda pair: not is_count(pair[1])))


def _unknown(names: FeatureNames, offered: Collection[str]) -> list[str]:
    return sorted(compress(offered, names.places(offered) == UNKNOWN))


def _vacate_stale(memory: Memory, names: FeatureNames, admitted_since: int) -> None:
    features = memory.features[: len(names.names)]
    patience = (features["seen"] - features["admitted"]).clip(SHORTEST_ABSENCE, LONGEST_ABSENCE)
    is_stale = memory.core["lessons"] - features["seen"] >= patience
    names.vacate(np.flatnonzero(is_stale & (features["admitted"] >= admitted_since)).tolist())


def orphan_categories(memory: Memory, before: FeatureNames, after: FeatureNames) -> None:
    """Those of the features that have left. Nothing finds them again, and they are the first to give way."""
    pairs = enumerate(zip_longest(before.names, after.names))
    if left := [place for place, (old, new) in pairs if old not in (None, new)]:
        categories = memory.categories[: memory.core["categories"]]
        orphans = np.isin(categories["feature"], left)
        categories["feature"][orphans], categories["uses"][orphans], categories["text"][orphans] = -1, 0, 0


def classes_to_keep(memory: Memory) -> NDArray[np.bool_]:
    """At the limit, stale classes make room: the least learned first, so that stray labels push out no real class."""
    classes, core = memory.classes[: memory.core["classes"]], memory.core
    core["next_class_sweep"] = core["labels"] + CLASS_ABSENCE
    lessons = classes["lessons"].clip(1, LONGEST_CLASS_ABSENCE // CLASS_ABSENCE)
    is_stale = core["labels"] - classes["seen"] >= lessons * CLASS_ABSENCE
    return np.asarray(~is_stale | (lessons > 2 * lessons[is_stale].min(initial=lessons.max())))


def without_classes(learned: Learned, kept: NDArray[np.bool_], room: Lengths) -> Learned:
    """The others' clusters go with them. The paper's groups are formed anew at the next lesson."""
    memory = learned.common
    memory.core["groups"] = memory.core["next_grouping"] = memory.core["last_label"] = 0
    clusters = kept[memory.clusters["label"][: memory.core["clusters"]]]
    contents = narrowed(Learned, contents_of(learned, room), "clusters", clusters)
    smaller: Learned = allocate(Learned, room, narrowed(Learned, contents, "classes", kept))
    smaller.common.clusters["group"] = -1
    smaller.common.shares[:] /= max(math.fsum(smaller.common.shares), 1e-9)
    lay_out_scan(smaller.common)
    return smaller


def lay_out_scan(memory: Memory) -> None:
    memory.scan[:] = memory.shapes[:, CENTRE].reshape(-1, BLOCK, len(memory.features)).transpose(0, 2, 1)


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
        "vocabularies": int(memory.limits["wants_vocabulary"]),
    }


def room_of(memory: Memory | None, wanted: Lengths) -> Lengths:
    """Whole lanes or blocks, in steps of a quarter or less, so that steady growth seldom moves the arrays."""
    room = {
        "vocabularies": max(wanted.get("vocabularies", 0), len(memory.vocabulary.readings) if memory else 0)
    }
    for axis, least in _STEPS.items():
        length = max(wanted.get(axis, 1), len(getattr(memory, axis)) if memory else 1)
        step = max(least, 1 << max(length.bit_length() - 3, 0))
        room[axis] = -(-length // step) * step
    return room
