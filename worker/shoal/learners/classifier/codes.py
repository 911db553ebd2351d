"""Tells codes, such as postcodes, from quantities, among features that hold whole numbers.

Of a quantity, a value tells little more than its neighbours do. So a lesson's label is compared with two earlier
ones: the last of the same value, and the last of another value in the same bin. For a code, the first is right more
often. The second is always the more recent, so runs of labels make no quantity look like a code.
"""

import numpy as np

from shoal.kernels.arrays import Record
from shoal.kernels.compiled import inlined
from shoal.learners.classifier.memory import SIGHTINGS, Memory
from shoal.learners.draws import mix64

LABEL_BITS = 11
LABEL_MASK = (1 << LABEL_BITS) - 1
"""A sighting is a hash of a feature's value, with the label and 1 in its lowest bits."""
MOST_COMPARISONS = 512
SURE_DEVIATIONS = 3.5
# The ratios of wins to losses at which a feature becomes a code, and stops being one.
CODE_ODDS, QUANTITY_ODDS = 1.5, 1.1


@inlined
def watch_for_code(memory: Memory, place: int, number: float, bin: int, label: int) -> bool:
    """Returns whether the feature has just become a code, or stopped being one."""
    bits = mix64(np.float64(number + 0.0).view(np.uint64) + np.uint64(place))
    value, neighbour = np.int64(bits >> np.uint64(32 + LABEL_BITS)), np.int64(memory.last_in_bin[bin])
    memory.last_in_bin[bin] = value << LABEL_BITS | label + 1
    if neighbour == 0 or neighbour >> LABEL_BITS == value:
        return False
    same = np.int64(memory.sightings[value % SIGHTINGS])
    memory.sightings[(neighbour >> LABEL_BITS) % SIGHTINGS] = neighbour
    lead = int(same & LABEL_MASK == label + 1) - int(neighbour & LABEL_MASK == label + 1)
    return bool(same >> LABEL_BITS == value and lead != 0 and _judge(memory.features[place], lead))


@inlined
def _judge(feature: Record, lead: int) -> bool:
    """A sign test, over the latest comparisons."""
    wins, losses = feature.wins + (lead > 0), feature.losses + (lead < 0)
    comparisons = wins + losses
    feature.wins, feature.losses = (
        (wins // 2, losses // 2) if comparisons >= MOST_COMPARISONS else (wins, losses)
    )
    if feature.is_code:
        changes = wins < QUANTITY_ODDS * losses
    else:
        changes = wins > CODE_ODDS * losses and (wins - losses) ** 2 > SURE_DEVIATIONS**2 * comparisons
    feature.is_code ^= changes
    return bool(changes)
