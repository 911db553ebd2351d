"""The kernels' working space for one event. Nothing in it outlasts a step."""

import numpy as np

from shoal.kernels.lanes import WIDTH
from shoal.learners.classifier.allocation import aligned
from shoal.learners.classifier.memory import HIDDEN, MOST_NODES, TREES, WINDOW, Record
from shoal.learners.settings import MOST_CLASSES, MOST_CLUSTERS, MOST_FEATURES

NO_CELL = -1

# The odd lengths keep the fields' first values, which are the busy ones, out of each other's cache sets.
_FEATURES = MOST_FEATURES + 5 * WIDTH
_CLASSES = MOST_CLASSES + 3 * WIDTH

EVENT = np.dtype(
    [
        # By feature.
        ("values", "f4", _FEATURES),  # Standardised, or a category's code; 0 if missing.
        ("present", "f4", _FEATURES),
        ("is_text", "f4", _FEATURES),
        ("caps", "f4", _FEATURES),  # The most that a squared difference counts for.
        ("weights", "f4", _FEATURES),  # Global relevance; 0 if missing.
        ("sums", "f4", _FEATURES),
        ("slopes", "f4", _FEATURES),  # A number's value, drawn in at the extremes; else 0.
        ("directions", "f4", _FEATURES),  # The slopes, without what features have in common.
        ("steps", "f4", _FEATURES),
        ("bins", "u4", _FEATURES),
        ("raw", "f8", _FEATURES),  # As it came, or a category's code; ABSENT if missing.
        ("cells", "i8", _FEATURES),
        ("places", "u4", _FEATURES),  # Always 0, 1, 2...
        ("ones", "f4", _FEATURES),
        # Lists, as long as the counts below.
        ("scanned", "u4", _FEATURES),
        ("categories", "u4", _FEATURES),
        ("unknown_texts", "u4", _FEATURES),
        # By neighbouring cluster.
        ("near", "u4", WIDTH),
        ("labels", "f4", WIDTH),
        ("distances", "f4", WIDTH),
        ("gaps", "f4", WIDTH),  # From 0 for the nearest to 1 for the farthest.
        ("sizes", "f4", WIDTH),
        ("ages", "f4", WIDTH),
        ("is_right", "f4", WIDTH),
        ("votes", "f4", WIDTH),
        ("pulls", "f4", WIDTH),
        ("ballots", "f4", (WIDTH, WIDTH)),
        # By hidden unit, and by expert.
        ("activations", "f4", HIDDEN),
        ("blame", "f4", HIDDEN),
        ("direction", "f4", WIDTH),
        # By tree.
        ("leaves", "u4", TREES),
        # While a tree is planted: by example, by node, by class and by lane.
        ("laid_out", "f4", (WINDOW, WIDTH)),
        ("order", "u4", WINDOW),
        ("spans", "i8", (MOST_NODES + 1, 4)),
        ("failing", "f4", (_CLASSES, WIDTH)),
        ("class_weights", "f4", _CLASSES),
        ("drawn", "u4", WIDTH),
        ("lane_is_text", "f4", WIDTH),
        ("lane_origins", "f8", WIDTH),
        ("lane_scales", "f8", WIDTH),
        ("fractions", "f4", WIDTH),
        ("cuts", "f4", WIDTH),
        # By class.
        ("forest", "f4", _CLASSES),
        ("fits", "f4", _CLASSES),
        ("profiles", "f4", _CLASSES),
        ("linear", "f4", _CLASSES),
        ("additive", "f4", _CLASSES),
        ("network", "f4", _CLASSES),
        ("errors", "f4", _CLASSES),
        ("probabilities", "f4", _CLASSES),
        ("opinions", "f4", (_CLASSES, WIDTH)),  # Each expert's log probability.
        ("nearest_groups", "i4", _CLASSES),
        ("class_distances", "f4", _CLASSES),
        ("class_sizes", "f8", _CLASSES),
        ("class_sums", "f8", _CLASSES),
        # By cluster, while the paper's groups are formed.
        ("links", "i4", MOST_CLUSTERS),
        ("link_lengths", "f4", MOST_CLUSTERS),
        ("roots", "i4", MOST_CLUSTERS),
        ("is_closed", "u1", MOST_CLUSTERS),
        # Counts.
        ("scanned_count", "i8"),
        ("category_count", "i8"),
        ("unknown_count", "i8"),
        ("lots", "i8"),
        ("claimant", "i8"),  # The class whose profile fits best, and its lead.
        ("claim", "f8"),
        ("found", "i8"),
        ("nearest", "i8"),
        ("strangers", "i8"),  # Cells with a value, under a name that the model does not know.
    ],
    align=True,
)


def new_event() -> Record:
    event = aligned((1,), EVENT)
    event["ones"], event["places"] = 1, np.arange(_FEATURES)
    return event[0]
