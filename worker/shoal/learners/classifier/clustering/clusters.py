"""One-class clusters: their distance from an event, and how they start, grow and give way.

A cluster's shape has three planes, each with a value for every feature: the centre, the spread about it, and
the cluster's own relevance, which is stored less 1 so that a feature new to the cluster weighs as usual.
"""

from shoal.kernels.arrays import Floats, Record
from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH, Lanes, below, every, load, maximum, minimum, store, total, within
from shoal.learners.classifier.memory import BLOCK, CENTRE, OWN_RELEVANCE, SPREAD, Memory
from shoal.learners.classifier.scaling import REACH

CANDIDATES = 32
"""How many clusters are weighed up when one must give way."""
# A cluster's record is worth as much as having been seen later, or earlier, by some turnovers of all clusters.
HIT_WORTH = 0.5
MISS_WORTH = 0.5
MOST_HITS = 4.0
MOST_MISSES = 4.0
PROTECTED_SHARE = 0.25
"""The classes divide this share of the clusters evenly, and none loses a cluster from within its part."""


@inlined
def mismatch(shapes: Floats, place: int, event: Record, at: int) -> Lanes:
    """The capped squared differences between an event and a centre, for the features from `at` on."""
    difference = load(event.values, at) - load(shapes, (place, CENTRE, at))
    return minimum(difference * difference, load(event.caps, at))


@inlined
def weights_in(shapes: Floats, place: int, event: Record, at: int) -> Lanes:
    return load(event.weights, at) * maximum(load(shapes, (place, OWN_RELEVANCE, at)) + 1.0, 0.0)


@inlined
def distance(shapes: Floats, place: int, event: Record, features: int) -> float:
    """The squared distance under both the global relevance and the cluster's own."""
    sums = every(0.0)
    for at in range(0, features, WIDTH):
        sums += weights_in(shapes, place, event, at) * mismatch(shapes, place, event, at)
    return total(sums)


@inlined
def plain_distance(shapes: Floats, place: int, event: Record, features: int) -> float:
    sums = every(0.0)
    for at in range(0, features, WIDTH):
        sums += load(event.present, at) * mismatch(shapes, place, event, at)
    return total(sums)


@inlined
def absorb(shapes: Floats, place: int, event: Record, features: int, share: float) -> None:
    """Move a shape by `share` of the way to the event. A category is replaced once it is mostly wrong."""
    for at in range(0, features, WIDTH):
        values, centre = load(event.values, at), load(shapes, (place, CENTRE, at))
        step, is_categorical = load(event.present, at) * share, load(event.is_categorical, at)
        square = mismatch(shapes, place, event, at)
        spread = load(shapes, (place, SPREAD, at))
        spread = (1.0 - step) * (spread + step * square) + is_categorical * step * step * square
        replaced = load(event.present, at) * below(0.5 * load(event.caps, at), spread)
        move = is_categorical * replaced + (1.0 - is_categorical) * step
        store(shapes, (place, CENTRE, at), centre + move * (values - centre))
        store(shapes, (place, SPREAD, at), spread * below(1e-12, spread))  # No denormals.


@inlined
def renew_relevance(shapes: Floats, place: int, features: int, size: float, prior: float) -> None:
    """The tighter a cluster is along a feature, the more that weighs in it. The weights average 1.

    `prior` adds that many imaginary samples of ordinary spread, so a small cluster weighs all about equally.
    """
    sums = every(0.0)
    for at in range(0, features, WIDTH):
        spread = maximum(load(shapes, (place, SPREAD, at)), 0.0)
        tightness = within(at, features) / (spread * size + prior)
        store(shapes, (place, OWN_RELEVANCE, at), tightness)
        sums += tightness
    scale = features / (total(sums) + 1e-30)
    for at in range(0, features, WIDTH):
        relevance = load(shapes, (place, OWN_RELEVANCE, at)) * scale
        store(shapes, (place, OWN_RELEVANCE, at), relevance - within(at, features))


@inlined
def join_cluster(memory: Memory, place: int, event: Record, largest: float) -> None:
    """A cluster counts at most `largest` samples, so that it goes on following the newest."""
    cluster = memory.clusters[place]
    cluster.size = min(cluster.size + 1, largest)
    cluster.seen = memory.core.lessons
    absorb(memory.shapes, place, event, memory.core.features, 1 / cluster.size)
    _publish(memory, place)


@inlined
def start_cluster(memory: Memory, event: Record, label: int) -> int:
    core = memory.core
    if core.clusters < memory.limits.max_clusters:
        place: int = core.clusters
        core.clusters += 1
    else:
        place = _least_useful(memory)
        memory.classes[memory.clusters[place].label].clusters -= 1
    memory.classes[label].clusters += 1
    cluster = memory.clusters[place]
    cluster.number, cluster.seen, cluster.label, cluster.group = core.clusters_made, core.lessons, label, -1
    cluster.size, cluster.hits, cluster.misses = 1.0, 0.0, 0.0
    core.clusters_made += 1
    for at in range(0, core.features, WIDTH):
        store(memory.shapes, (place, CENTRE, at), load(event.values, at))
        store(memory.shapes, (place, SPREAD, at), every(0.0))
        store(memory.shapes, (place, OWN_RELEVANCE, at), every(0.0))
    _publish(memory, place)
    return place


@inlined
def _least_useful(memory: Memory) -> int:
    """Of the next few clusters in turn, the one that is stalest or most often wrong."""
    core = memory.core
    protected = max(PROTECTED_SHARE * core.clusters / core.classes, 1.0)
    place = worst = int(core.hand % core.clusters)
    lowest = 1e30
    for looked in range(core.clusters):
        if looked >= CANDIDATES and lowest < 1e30:
            break
        cluster = memory.clusters[place]
        merit = HIT_WORTH * min(cluster.hits, MOST_HITS) - MISS_WORTH * min(cluster.misses, MOST_MISSES)
        usefulness = cluster.seen + core.clusters * merit
        if usefulness < lowest and memory.classes[cluster.label].clusters > protected:
            worst, lowest = place, usefulness
        place = place + 1 if place + 1 < core.clusters else 0
    core.hand = place
    return worst


@inlined
def _publish(memory: Memory, place: int) -> None:
    scan, centre = memory.scan[place // BLOCK], memory.shapes[place, CENTRE]
    for feature in range(memory.core.features):
        scan[feature, place & (BLOCK - 1)] = centre[feature]


@inlined
def convert_feature(memory: Memory, change: tuple[int, float, float]) -> None:
    """Restate every cluster in a feature's new origin and unit, by a factor and an offset."""
    feature = change[0]
    convert_shapes(memory.shapes, memory.core.clusters, change)
    convert_shapes(memory.group_shapes, memory.core.groups, change)
    for place in range(memory.core.clusters):
        memory.scan[place // BLOCK, feature, place & (BLOCK - 1)] = memory.shapes[place, CENTRE, feature]


@inlined
def convert_shapes(shapes: Floats, count: int, change: tuple[int, float, float]) -> None:
    feature, factor, offset = change
    for place in range(count):
        centre = shapes[place, CENTRE, feature] * factor + offset
        shapes[place, CENTRE, feature] = min(max(centre, -4 * REACH), 4 * REACH)
        shapes[place, SPREAD, feature] = min(shapes[place, SPREAD, feature] * factor * factor, REACH**2)
