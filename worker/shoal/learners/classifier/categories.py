"""The texts that each feature has taken, in a hash table of bounded size."""

import numpy as np

from shoal.kernels.compiled import inlined
from shoal.learners.classifier.memory import WAYS, Memory
from shoal.learners.draws import mix64
from shoal.learners.labels import UNKNOWN

CODE_STEP = 2.0
"""Clusters hold a category as a number. Any two are far enough apart to count as a full mismatch."""
USES_KEPT = 0.98


@inlined
def code_of(category: int) -> float:
    """Never 0, which is the centre of a cluster that has not met the feature."""
    return CODE_STEP * (category + 2)


def category_of(code: float) -> int:
    return round(code / CODE_STEP) - 2


@inlined
def _bucket(memory: Memory, feature: int, key: np.uint64) -> int:
    spread = mix64(key + np.uint64(feature)) >> np.uint64(32)
    return int((spread * np.uint64(len(memory.buckets))) >> np.uint64(32))


@inlined
def find_category(memory: Memory, feature: int, key: np.uint64) -> int:
    bucket = _bucket(memory, feature, key)
    for way in range(WAYS):
        place = int(memory.buckets[bucket, way])
        if place == UNKNOWN:
            break
        if memory.categories[place].key == key and memory.categories[place].feature == feature:
            return place
    return UNKNOWN


@inlined
def admit_category(memory: Memory, feature: int, key: np.uint64) -> tuple[int, bool]:
    """Give a category a place, and say whether it took another's. Its weights need clearing."""
    core, bucket = memory.core, _bucket(memory, feature, key)
    place = _rarest(memory, bucket)
    evicts = place != UNKNOWN
    if not evicts:
        place, way = core.categories, 0
        while memory.buckets[bucket, way] != UNKNOWN:
            way += 1
        memory.buckets[bucket, way] = place
        core.categories += 1
    category = memory.categories[place]
    category.key, category.feature, category.uses = key, feature, 1.0
    return place, evicts


@inlined
def _rarest(memory: Memory, bucket: int) -> int:
    """The least used category of a full bucket. All fade, so that those once common give way in the end."""
    rarest = int(memory.buckets[bucket, WAYS - 1])
    for way in range(WAYS):
        if memory.buckets[bucket, way] == UNKNOWN:
            return UNKNOWN
    for way in range(WAYS):
        place = int(memory.buckets[bucket, way])
        memory.categories[place].uses *= USES_KEPT
        if memory.categories[place].uses < memory.categories[rarest].uses:
            rarest = place
    return rarest
