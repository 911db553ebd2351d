"""The kernels' working space for one event. Nothing in it outlasts a step."""

import numpy as np

from shoal.kernels.arrays import Record
from shoal.kernels.lanes import WIDTH
from shoal.learners.layout import aligned
from shoal.learners.settings import MOST_CLASSES, MOST_CLUSTERS, MOST_FEATURES

NO_CELL = -1

# The odd lengths keep the fields' first values, which are the busy ones, out of each other's cache sets.
FEATURE_ROOM = MOST_FEATURES + 5 * WIDTH
CLASS_ROOM = MOST_CLASSES + 3 * WIDTH

WORKSPACE = np.dtype(
    [
        # By feature.
        ("values", "f4", FEATURE_ROOM),  # Standardised, or a category's code; 0 if missing.
        ("present", "f4", FEATURE_ROOM),
        ("is_text", "f4", FEATURE_ROOM),
        ("caps", "f4", FEATURE_ROOM),  # The most that a squared difference counts for.
        ("weights", "f4", FEATURE_ROOM),  # Global relevance; 0 if missing.
        ("sums", "f4", FEATURE_ROOM),
        ("slopes", "f4", FEATURE_ROOM),  # A number's value, drawn in at the extremes; else 0.
        ("steps", "f4", FEATURE_ROOM),  # Free for any function, as `errors` is.
        ("bins", "u4", FEATURE_ROOM),
        ("raw", "f8", FEATURE_ROOM),  # As it came, or a category's code; ABSENT if missing.
        ("cells", "i8", FEATURE_ROOM),
        ("places", "u4", FEATURE_ROOM),  # Always 0, 1, 2...
        ("ones", "f4", FEATURE_ROOM),
        # Lists, as long as the counts below.
        ("scanned", "u4", FEATURE_ROOM),
        ("categories", "u4", FEATURE_ROOM),
        ("unknown_texts", "u4", FEATURE_ROOM),
        # By neighbouring cluster.
        ("near", "u4", WIDTH),
        ("labels", "f4", WIDTH),
        ("distances", "f4", WIDTH),
        ("gaps", "f4", WIDTH),  # From 0 for the nearest to 1 for the farthest.
        ("is_right", "f4", WIDTH),
        ("votes", "f4", WIDTH),
        ("pulls", "f4", WIDTH),
        # By opinion.
        ("direction", "f4", WIDTH),
        # By class.
        ("errors", "f4", CLASS_ROOM),
        ("probabilities", "f4", CLASS_ROOM),
        ("opinions", "f4", (CLASS_ROOM, WIDTH)),  # Each expert's log probability.
        ("nearest_groups", "i4", CLASS_ROOM),
        ("class_distances", "f4", CLASS_ROOM),
        ("class_sizes", "f8", CLASS_ROOM),
        ("class_sums", "f8", CLASS_ROOM),
        # By cluster, while the paper's groups are formed.
        ("links", "i4", MOST_CLUSTERS),
        ("link_lengths", "f4", MOST_CLUSTERS),
        ("roots", "i4", MOST_CLUSTERS),
        ("is_closed", "u1", MOST_CLUSTERS),
        # Counts.
        ("scanned_count", "i8"),
        ("category_count", "i8"),
        ("unknown_count", "i8"),
        ("found", "i8"),
        ("nearest", "i8"),
        ("strangers", "i8"),  # Cells with a value, under a name that the model does not know.
        # The lesson.
        ("label", "i8"),
        ("weight", "f8"),
        ("last_label", "i8"),  # The last that the model had when it predicted this event, or -1.
    ],
    align=True,
)


def new_workspace() -> Record:
    event = aligned((), WORKSPACE)
    event["ones"], event["places"] = 1, np.arange(FEATURE_ROOM)
    return event[()]
