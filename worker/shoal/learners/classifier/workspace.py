"""The kernels' working space for one event. Lanes beyond the features stay as new, so narrowing needs a new one."""

import numpy as np

from shoal.kernels.arrays import Record
from shoal.kernels.lanes import WIDTH
from shoal.learners.classifier.memory import ABSENT
from shoal.learners.layout import aligned
from shoal.learners.settings import MOST_CLASSES, MOST_CLUSTERS, MOST_FEATURES

NO_CELL = -1

# The odd lengths keep the fields' first values, which are the busy ones, out of each other's cache sets.
FEATURE_ROOM = MOST_FEATURES + 5 * WIDTH
CLASS_ROOM = MOST_CLASSES + 3 * WIDTH

_FIELDS = {
    ("f4", FEATURE_ROOM): (
        "values",  # Standardised, or a category's code; 0 if missing.
        "caps",  # The most that a squared difference counts for.
        "weights",  # Global relevance; 0 if missing.
        "inputs",  # A number's value, drawn in at the extremes; else 0.
        "steps",  # Free for any function, as `sums` and `errors` are.
        *("sums", "present", "is_categorical", "ones"),
    ),
    # `places` is always 0, 1, 2... Those after it are lists, as long as their counts below.
    ("u4", FEATURE_ROOM): ("bins", "places", "scanned", "categories", "unknown_texts"),
    ("f8", FEATURE_ROOM): ("raw",),  # As it came, or a category's code; ABSENT if missing.
    ("i8", FEATURE_ROOM): ("cells",),
    # By neighbouring cluster, but the last by opinion. Gaps go from 0 for the nearest to 1 for the farthest.
    ("u4", WIDTH): ("near",),
    ("f4", WIDTH): ("labels", "distances", "gaps", "is_right", "votes", "pulls", "direction"),
    ("f4", (CLASS_ROOM, WIDTH)): ("opinions",),  # Each expert's log probability.
    ("f4", CLASS_ROOM): ("errors", "probabilities", "class_distances"),
    # For the paper's groups.
    ("i4", CLASS_ROOM): ("nearest_groups",),
    ("f8", CLASS_ROOM): ("class_sizes", "class_sums"),
    ("i4", MOST_CLUSTERS): ("links", "roots"),
    ("f4", MOST_CLUSTERS): ("link_lengths",),
    ("u1", MOST_CLUSTERS): ("is_closed",),
    "i8": (
        *("scanned_count", "category_count", "unknown_count", "found", "nearest", "term_count"),
        "unknown_features",  # Cells with a value, under a name that the model does not know.
        "label",  # The lesson's, as is the weight.
        "last_label",  # The last that the model had when it predicted this event, or -1.
    ),
    "f8": ("weight",),
}
WORKSPACE = np.dtype([(name, kind) for kind, names in _FIELDS.items() for name in names], align=True)


def new_workspace() -> Record:
    event = aligned((), WORKSPACE)
    event["ones"], event["places"] = 1, np.arange(FEATURE_ROOM)
    event["raw"] = ABSENT
    return event[()]
