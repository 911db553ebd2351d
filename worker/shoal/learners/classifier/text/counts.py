"""Tells sparse counts, such as a bag of words, from features: lesson after lesson brings new names and lacks the old.

In such a stream an absent name is zero rather than missing, and a count is a term that needs no place as a feature.
"""

import math
from statistics import median

import numpy as np
from xxhash import xxh32_intdigest

from shoal.kernels.compiled import inlined
from shoal.learners.classifier.memory import NUMERIC, YOUTH, Memory
from shoal.learners.classifier.names import FeatureNames
from shoal.learners.labels import encoded

LARGEST_COUNT = 100.0
ENOUGH_SIGNS = 48
SIGNS_OF_A_BAG = 4
"""What a lesson counts for if its new names hold whole counts, mostly 1. With other numbers it counts for 1."""
FEWEST_NEW_NAMES = 2
STEADY_SHARE = 0.9
"""A feature that was in this share of the lessons keeps its place when the stream proves sparse."""


@inlined
def is_count(number: float) -> bool:
    """A small whole number, or a fraction such as TF-IDF gives."""
    return bool(0 < number <= 1 or (1 < number <= LARGEST_COUNT and number == np.floor(number)))


def is_sparse(memory: Memory) -> bool:
    return bool(memory.vocabulary.taught["sparse_signs"] >= ENOUGH_SIGNS)


def watch_for_counts(memory: Memory, names: FeatureNames, offered: dict[str, float], new: list[str]) -> None:
    """Takes a lesson's numbers by name, and the names without a place. At the last sign, counts give up theirs."""
    if not new or not _is_due(memory):
        return
    taught, key = memory.vocabulary.taught, xxh32_intdigest(encoded("".join(new)))
    numbers = [offered[name] for name in new if math.isfinite(offered[name])]
    lacks_the_old = len(offered) - len(new) <= names.count / 2
    if len(numbers) >= FEWEST_NEW_NAMES and lacks_the_old and key != taught["last_new_names"]:
        is_bag = median(numbers) < 2 and all(number >= 1 and is_count(number) for number in numbers)
        taught["sparse_signs"] += SIGNS_OF_A_BAG if is_bag else 1
    else:
        taught["sparse_signs"] = max(taught["sparse_signs"] - 1, 0)
    taught["next_watch"], taught["last_new_names"] = memory.core["lessons"] + 1, key
    if is_sparse(memory):
        _vacate_counts(memory, names)


def _is_due(memory: Memory) -> bool:
    """Once a lesson, where the kernel stops for new names. Its stops for room depend on how the arrays have grown."""
    core, taught = memory.core, memory.vocabulary.taught
    if is_sparse(memory) or core["lessons"] < taught["next_watch"] or memory.limits["is_paper"]:
        return False
    return bool(memory.limits["vacancies"] or core["lessons"] >= core["next_sweep"] or taught["sparse_signs"])


def _vacate_counts(memory: Memory, names: FeatureNames) -> None:
    features = memory.features[: len(names.names)]
    are_numbers = (features["kind"] == NUMERIC) & (features["declared"] == 0)
    are_small = (features["lowest"] > 0) & (features["highest"] <= LARGEST_COUNT)
    are_rare = features["cells"] < STEADY_SHARE * min(memory.core["lessons"], YOUTH)
    names.vacate(np.flatnonzero(are_numbers & are_small & are_rare).tolist())
