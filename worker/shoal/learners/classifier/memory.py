"""Everything that a classifier has learned, as the arrays that its kernels work on.

Each array is declared once, with its axes and the range of its values. Growing, copying, saving and checking
all follow from that. Arrays have room to spare, which holds their fill value and never affects a result.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH
from shoal.learners.settings import MOST_FEATURES

Record = Any
"""One element of a structured array. Compiled code reads its fields as attributes."""
Records = Any
Floats = NDArray[np.float32]

EXPERTS = 12
SERVED = EXPERTS
"""After the experts' opinions of a class comes the blend of them that was served."""
HIDDEN = 64
BLOCK = 4 * WIDTH
"""Clusters are scanned this many at a time."""
WAYS = 8
"""The categories that may share a hash bucket."""
BINS = 24
BAND = 64
"""The linear model follows the covariance within each run of this many features."""
TEXT_BYTES = 40
TREES = 8
MOST_NODES = 511
"""In each tree."""
WINDOW = 2048
"""How many of the latest lessons the trees are grown from."""

LARGE = 1e9
MOST_DOUBT = 8.0
FOREVER = 2**62
LARGEST_VALUE = 1e150
ABSENT = LARGEST_VALUE
"""To the trees, a missing value is larger than any other."""

UNSEEN, NUMERIC, TEXT = range(3)
RECENT, LONG_RUN = range(2)
BIAS = 0
"""The first category belongs to no feature, and every event has it."""


class Span(NamedTuple):
    """A type and range of values. `high` may name an axis, which the values then index."""

    kind: Any
    low: float = -LARGE
    high: float | str = LARGE


class Declared(NamedTuple):
    axes: tuple[str | int, ...]
    values: Span | dict[str, Span]
    fill: float = 0

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.values.kind) if isinstance(self.values, Span) else record_type(self.values)


def record_type(fields: Mapping[str, Span]) -> np.dtype[Any]:
    return np.dtype([(name, span.kind) for name, span in fields.items()], align=True)


_COUNT = Span("i8", 0, FOREVER)
_VALUE = Span("f8", -LARGEST_VALUE, LARGEST_VALUE)
_AMOUNT = Span("f4", 0)
_REAL = Span("f4")
_DOUBT = Span("f4", 0, MOST_DOUBT)
_COVARIANCE = Span("f4", -MOST_DOUBT, MOST_DOUBT)

# What is in use along each axis, and the model's clocks.
COUNTS = dict.fromkeys(("features", "classes", "clusters", "groups", "categories", "examples"), _COUNT)
CLOCKS = dict.fromkeys(
    (
        "lessons",
        "clusters_made",
        "hand",
        "next_sweep",
        "next_grouping",
        "next_planting",
        "plantings",
        "last_label",
        "saved_errors",
    ),
    _COUNT,
)
LIMITS = dict.fromkeys(
    ("max_clusters", "max_classes", "grid_intervals", "global_relevance", "vacancies"), _COUNT
)
CORE = record_type(COUNTS | CLOCKS | LIMITS)

FEATURE = {
    "origin": Span("f8", -2 * LARGEST_VALUE, 2 * LARGEST_VALUE),
    "unit": Span("f8", 1 / LARGEST_VALUE, 10 * LARGEST_VALUE),
    "mean": _VALUE,
    "variance": Span("f8", 0, 10 * LARGEST_VALUE**2),
    "lowest": _VALUE,
    "highest": _VALUE,
    "previous": _VALUE,
    "count": _COUNT,
    "misfits": _COUNT,
    "cells": _COUNT,
    "seen": _COUNT,
    "number_share": Span("f8", 0, 1),
    "kind": Span("i4", UNSEEN, TEXT),
}
CLASS = {
    "key": Span("u4", 1, 2**32),
    "clusters": Span("i4"),
    "outlier_size": Span("i4", 0),
    "size": _AMOUNT,
    "bar": _AMOUNT,
    "caught": Span("f4", 0, 1),
}
EXAMPLE = {"label": Span("i4", 0, "classes"), "weight": Span("f4", 1, 1e3)}
NODE = {
    "threshold": Span("f8", -2 * LARGEST_VALUE, 2 * LARGEST_VALUE),
    "feature": Span("u2", 0, MOST_FEATURES - 1),
    "is_text": Span("u2", 0, 1),
    "children": Span(("u2", 2), 0, "nodes"),  # For events that pass the test, and fail it. A leaf is its own.
}
CLUSTER = {
    "number": _COUNT,
    "seen": _COUNT,
    "label": Span("i4", 0, "classes"),
    "group": Span("i4", -1, "groups"),
    "size": Span("f4", 1),
    "hits": _AMOUNT,
    "misses": _AMOUNT,
}
CATEGORY = {
    "key": Span("u8", 0, 2**64),
    "feature": Span("i4", -1, "features"),
    "uses": _AMOUNT,
    "text": Span(("u1", TEXT_BYTES), 0, 255),
}

# The planes of a cluster's or a group's shape.
CENTRE, SPREAD, OWN_RELEVANCE = range(3)
# After its centre and spread, a class's profile has the inverse of its variance, less 1, and the log of that.
PRECISION, LOG_PRECISION = 2, 3

ARRAYS = {
    "features": Declared(("features",), FEATURE),
    "relevance": Declared(("features",), Span("f4", 0, 1e4), fill=1),
    "classes": Declared(("classes",), CLASS),
    "priors": Declared((2, "classes"), Span("f4", 0, 2)),
    "sequels": Declared(("classes", "classes"), Span("f4", 0, 2)),
    "categories": Declared(("categories",), CATEGORY),
    "buckets": Declared(("buckets", WAYS), Span("i4", -1, "categories"), fill=-1),
    "clusters": Declared(("clusters",), CLUSTER),
    "shapes": Declared(("clusters", 3, "features"), _REAL),
    "groups": Declared(("groups",), CLUSTER),
    "group_shapes": Declared(("groups", 3, "features"), _REAL),
    "slopes": Declared(("features", "classes"), _REAL),
    "slope_covariance": Declared(("features", BAND), _COVARIANCE),
    "offsets": Declared(("categories", "classes"), _REAL),
    "offset_doubts": Declared(("categories",), _DOUBT),
    "bin_effects": Declared(("bins", "classes"), _REAL),
    "bin_doubts": Declared(("bins",), _DOUBT),
    "category_effects": Declared(("categories", "classes"), _REAL),
    "category_doubts": Declared(("categories",), _DOUBT),
    "feature_inputs": Declared(("features", HIDDEN), _REAL),
    "category_inputs": Declared(("categories", HIDDEN), _REAL),
    "outputs": Declared(("classes", HIDDEN), _REAL),
    "nodes": Declared(("nodes",), NODE),
    "node_sizes": Declared(("nodes",), _AMOUNT),
    "node_shares": Declared(("nodes", "classes"), Span("f4", 0, 2)),
    "examples": Declared(("examples",), EXAMPLE),
    "example_values": Declared(("examples", "features"), _VALUE, fill=ABSENT),
    "profiles": Declared(("classes", 4, "features"), _REAL),
    "calibration": Declared((2,), Span("f4", 0, 1e4)),
    "mixer": Declared((1 + EXPERTS, WIDTH), _COVARIANCE),
}


class Memory(NamedTuple):
    core: Record
    features: Records
    relevance: Floats
    """Each feature's global weight in a distance."""
    classes: Records
    priors: Floats
    """Each class's share, lately and in the long run."""
    sequels: Floats
    """The classes' shares after each last label."""
    categories: Records
    buckets: NDArray[np.int32]
    """The hash table that finds a category."""
    clusters: Records
    shapes: Floats
    groups: Records
    """The paper's merged clusters."""
    group_shapes: Floats
    slopes: Floats
    """From here, the linear model's weights. A doubt is the variance of a weight's estimate."""
    slope_covariance: Floats
    offsets: Floats
    offset_doubts: Floats
    bin_effects: Floats
    """From here, the additive model's."""
    bin_doubts: Floats
    category_effects: Floats
    category_doubts: Floats
    feature_inputs: Floats
    """From here, the network's."""
    category_inputs: Floats
    outputs: Floats
    nodes: Records
    """From here, the forest's."""
    node_sizes: Floats
    node_shares: Floats
    examples: Records
    example_values: NDArray[np.float64]
    profiles: Floats
    """Each class's shape."""
    calibration: Floats
    mixer: Floats
    """The experts' weights, then their covariance."""
    scan: Floats
    """The clusters' centres again, as [block, feature, cluster], the order in which they are searched."""


@inlined
def node_count(examples: int) -> int:
    return TREES * min(examples + 1, MOST_NODES)
