"""What a classifier has learned besides its experts: the features, classes and clusters, and the blend."""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Floats, Record, RecordArray
from shoal.kernels.lanes import WIDTH
from shoal.learners.classifier.text.vocabulary import Vocabulary
from shoal.learners.kalman import COVARIANCE
from shoal.learners.layout import AMOUNT, COUNT, REAL, Array, Lengths, Values, length, scratch

BLOCK = 4 * WIDTH
"""Clusters are scanned this many at a time."""
WAYS = 8
"""The categories that may share a hash bucket."""
BINS = 24
TEXT_BYTES = 40
SIGHTINGS = 8192
"""How many whole numbers are remembered with their last label, over all features."""
YOUTH = 128
"""After this many values, a feature is followed in one lesson of four, to save time."""

LARGEST_VALUE = 1e150
ABSENT = LARGEST_VALUE
"""Among raw values, a missing one is larger than any other."""

UNSEEN, NUMERIC, CATEGORICAL, FREE_TEXT = range(4)
"""The kinds of feature. A CATEGORICAL value is matched whole, and FREE_TEXT is split into terms besides."""
BIAS = 0
"""The first category belongs to no feature, and every event has it."""
# The planes of a cluster's or a group's shape.
CENTRE, SPREAD, OWN_RELEVANCE = range(3)

RAW = Values("f8", -LARGEST_VALUE, LARGEST_VALUE)
LEVEL = Values("f8", -2 * LARGEST_VALUE, 2 * LARGEST_VALUE)
SHARE = Values("f4", 0, 2)
CLASS_PLACE = Values("i4", 0, "classes")

# `labels` counts the refused lessons too. `flood_ends` is 0, or when to review the features that came in a flood.
_SWEEPS = ("next_sweep", "flood_ends", "labels", "next_class_sweep")
_CORE = {
    "features": length("max_features"),
    "classes": length("max_classes"),
    "clusters": length("max_clusters"),
    "groups": length("max_clusters"),
    "categories": length("categories_and_bias", least=1),
    "vocabularies": length("max_vocabularies"),
    "is_settled": Values("i8", 0, 1),  # Whether the relevance can be trusted to narrow the search.
    "last_label": Values("i8", 0, lambda lengths: max(lengths["classes"], 1)),
} | dict.fromkeys(("lessons", "clusters_made", "hand", "next_grouping", *_SWEEPS), COUNT)
# `leaving` is 0, or 1 more than the place of a feature that the next call is only to clear.
_LIMITS = dict.fromkeys(
    ("max_clusters", "max_classes", "grid_intervals", "global_relevance", "vacancies", "wants_vocabulary"),
    COUNT,
) | dict.fromkeys(("is_paper", "samples_routine", "leaving"), COUNT)
_FEATURE = {
    "origin": LEVEL,
    "unit": Values("f8", 1 / LARGEST_VALUE, 10 * LARGEST_VALUE),
    "variance": Values("f8", 0, 10 * LARGEST_VALUE**2),
    **dict.fromkeys(("mean", "lowest", "highest", "previous"), RAW),
    **dict.fromkeys(("count", "misfits", "cells", "seen", "admitted"), COUNT),
    "number_share": Values("f8", 0, 1),
    **dict.fromkeys(("kind", "declared"), Values("i4", UNSEEN, FREE_TEXT)),
    "strangers": Values("i4", 0),  # Values in a row that are not of its kind.
    **dict.fromkeys(("is_code", "wins", "losses"), Values("i4", 0)),
}
_CLASS = {"key": Values("u4", 1, 2**32), "clusters": Values("i4"), "outlier_size": Values("i4", 0)}
_CLASS |= {"lessons": COUNT, "seen": COUNT}
_SIGHTING = Values("u4", 0, 2**32)
_CLUSTER = {
    "number": COUNT,
    "seen": COUNT,
    "label": CLASS_PLACE,
    "group": Values("i4", -1, "groups"),
    "size": Values("f4", 1),
    "hits": AMOUNT,
    "misses": AMOUNT,
}
_CATEGORY = {
    "key": Values("u8", 0, 2**64),
    "feature": Values("i4", -1, "features"),
    "uses": AMOUNT,
    "text": Values(("u1", TEXT_BYTES), 0, 255),
}


def bin_count(lengths: Lengths) -> int:
    return lengths["features"] * BINS


def _blocks(lengths: Lengths) -> int:
    return -(-lengths["clusters"] // BLOCK)


class Memory(NamedTuple):
    core: Annotated[Record, Array((), _CORE)]
    """What is in use along each axis, and the clocks."""
    limits: Annotated[Record, Array((), _LIMITS, stored=False)]
    """What the kernels need of the settings."""
    features: Annotated[RecordArray, Array(("features",), _FEATURE)]
    relevance: Annotated[Floats, Array(("features",), Values("f4", 0, 1e4), fill=1)]
    """Each feature's global weight in a distance."""
    last_in_bin: Annotated[NDArray[np.uint32], Array((bin_count,), _SIGHTING)]
    sightings: Annotated[NDArray[np.uint32], Array((SIGHTINGS,), _SIGHTING)]
    """Both are for `codes.py`."""
    wordiness: Annotated[Floats, Array(("features",), AMOUNT)]
    """The evidence that a feature is free text."""
    vocabulary: Vocabulary
    classes: Annotated[RecordArray, Array(("classes",), _CLASS)]
    shares: Annotated[Floats, Array(("classes",), SHARE)]
    """Each class's, in the long run."""
    categories: Annotated[RecordArray, Array(("categories",), _CATEGORY)]
    buckets: Annotated[NDArray[np.int32], Array(("buckets", WAYS), Values("i4", -1, "categories"), fill=-1)]
    """The hash table that finds a category."""
    clusters: Annotated[RecordArray, Array(("clusters",), _CLUSTER)]
    shapes: Annotated[Floats, Array(("clusters", 3, "features"), REAL)]
    scan: Annotated[Floats, scratch("f4", _blocks, "features", BLOCK)]
    """The clusters' centres again, in the order in which they are searched."""
    groups: Annotated[RecordArray, Array(("groups",), _CLUSTER)]
    """The paper's merged clusters."""
    group_shapes: Annotated[Floats, Array(("groups", 3, "features"), REAL)]
    calibration: Annotated[Floats, Array((2,), Values("f4", 0, 1e4))]
    mixer: Annotated[Floats, Array((lambda lengths: 1 + lengths["opinions"], WIDTH), COVARIANCE)]
    """The opinions' weights, then their covariance."""
