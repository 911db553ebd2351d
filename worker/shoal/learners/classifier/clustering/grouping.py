"""The paper's supervised grouping, and the relevance of features in and across the groups.

Single linkage takes the edges of the minimum spanning tree from the shortest up. An edge joins two groups
that are mutually nearest. If their classes differ, each has met its nearest group and cannot merge with it, so
both are closed; and so, later, is any group whose nearest is closed.
"""

from shoal.kernels.arrays import Record
from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH, load, store, within
from shoal.learners.arithmetic import fill
from shoal.learners.classifier.clustering.clusters import absorb, plain_distance, renew_relevance
from shoal.learners.classifier.clustering.neighbours import FAR
from shoal.learners.classifier.memory import CATEGORICAL, CENTRE, OWN_RELEVANCE, SPREAD, Memory
from shoal.learners.layout import LARGE

GROUP_PRIOR = 1.0
"""One imaginary sample of ordinary spread keeps a feature with no variance from taking all the weight."""


@inlined
def regroup(memory: Memory, event: Record) -> None:
    """Uses up the event."""
    _span_tree(memory, event)
    _link(memory, event)
    _gather(memory, event)
    for feature in range(memory.core.features):
        is_global = memory.limits.global_relevance
        memory.relevance[feature] = _association(memory, event, feature) if is_global else 1


@inlined
def start_group(memory: Memory, place: int) -> None:
    """Make a cluster a group of its own. If there is no room, it waits for the next grouping."""
    core, cluster = memory.core, memory.clusters[place]
    if core.groups < core.clusters:
        group = memory.groups[core.groups]
        group.number, group.label, group.size, group.group = cluster.number, cluster.label, cluster.size, -1
        for plane in range(3):
            for at in range(0, core.features, WIDTH):
                store(memory.group_shapes, (core.groups, plane, at), load(memory.shapes, (place, plane, at)))
        cluster.group = core.groups
        core.groups += 1


@inlined
def weigh_group(memory: Memory, place: int) -> None:
    if memory.limits.global_relevance:
        fill(memory.group_shapes[place, OWN_RELEVANCE], memory.core.features, 0.0)
    else:
        size = memory.groups[place].size
        renew_relevance(memory.group_shapes, place, memory.core.features, size, GROUP_PRIOR)


@inlined
def _take_centre(memory: Memory, place: int, event: Record) -> None:
    for at in range(0, memory.core.features, WIDTH):
        store(event.values, at, load(memory.shapes, (place, CENTRE, at)))
        store(event.present, at, within(at, memory.core.features))


@inlined
def _span_tree(memory: Memory, event: Record) -> None:
    """Prim's algorithm. Every cluster but the first gets a link to another."""
    count, latest = memory.core.clusters, 0
    for place in range(count):
        event.links[place], event.link_lengths[place], event.is_closed[place] = 0, FAR, False
    for _ in range(count - 1):
        event.is_closed[latest] = True
        _take_centre(memory, latest, event)
        for place in range(count):
            if not event.is_closed[place]:
                square = plain_distance(memory.shapes, place, event, memory.core.features)
                if square < event.link_lengths[place]:
                    event.links[place], event.link_lengths[place] = latest, square
        latest = _shortest_link(event, count, True)


@inlined
def _shortest_link(event: Record, count: int, only_open: bool) -> int:
    best, shortest = 0, 4 * FAR
    for place in range(1, count):
        if event.link_lengths[place] < shortest and not (only_open and event.is_closed[place]):
            best, shortest = place, event.link_lengths[place]
    return best


@inlined
def _link(memory: Memory, event: Record) -> None:
    """Give each cluster a root: the first cluster of its group."""
    count = memory.core.clusters
    for place in range(count):
        event.roots[place], event.is_closed[place] = place, False
    for _ in range(count - 1):
        place = _shortest_link(event, count, False)
        event.link_lengths[place] = 2 * FAR
        one, other = event.roots[place], event.roots[event.links[place]]
        if (
            memory.clusters[one].label != memory.clusters[other].label
            or event.is_closed[one]
            or event.is_closed[other]
        ):
            event.is_closed[one] = event.is_closed[other] = True
        else:
            for member in range(count):
                root = event.roots[member]
                event.roots[member] = min(one, other) if root == max(one, other) else root


@inlined
def _gather(memory: Memory, event: Record) -> None:
    core = memory.core
    core.groups = 0
    for place in range(core.clusters):
        if event.roots[place] == place:
            start_group(memory, place)
        else:
            _merge(memory, place, int(memory.clusters[event.roots[place]].group), event)
    for place in range(core.groups):
        weigh_group(memory, place)


@inlined
def _merge(memory: Memory, place: int, into: int, event: Record) -> None:
    cluster, group, shapes = memory.clusters[place], memory.groups[into], memory.group_shapes
    cluster.group, group.size = into, min(group.size + cluster.size, LARGE)
    group.number = min(group.number, cluster.number)
    share = cluster.size / group.size
    _take_centre(memory, place, event)
    absorb(shapes, into, event, memory.core.features, share)
    for at in range(0, memory.core.features, WIDTH):
        spread = load(shapes, (into, SPREAD, at)) + load(memory.shapes, (place, SPREAD, at)) * share
        store(shapes, (into, SPREAD, at), spread)


@inlined
def _association(memory: Memory, event: Record, feature: int) -> float:
    """ECCAS's weight: a feature's squared correlation with the class, generalised to any number of classes."""
    whole = 0.0
    for label in range(memory.core.classes):
        event.class_sizes[label] = event.class_sums[label] = 0
    for place in range(memory.core.clusters):
        cluster = memory.clusters[place]
        event.class_sizes[cluster.label] += cluster.size
        event.class_sums[cluster.label] += cluster.size * memory.shapes[place, CENTRE, feature]
        whole += cluster.size
    if memory.features[feature].kind >= CATEGORICAL:
        explained = _goodman_kruskal_tau(memory, event, feature, whole)
    else:
        explained = _correlation_ratio(memory, event, feature, whole)
    return min(explained, 1.0) if explained > 1e-6 else 1e-6


@inlined
def _correlation_ratio(memory: Memory, event: Record, feature: int, whole: float) -> float:
    mean = between = overall = 0.0
    for label in range(memory.core.classes):
        mean += event.class_sums[label] / whole
    for label in range(memory.core.classes):
        size = event.class_sizes[label]
        between += (event.class_sums[label] - size * mean) ** 2 / max(size, 1)
    for place in range(memory.core.clusters):
        shape = memory.shapes[place]
        square = shape[SPREAD, feature] + (shape[CENTRE, feature] - mean) ** 2
        overall += memory.clusters[place].size * square
    return between / (overall + 1e-9)


@inlined
def _goodman_kruskal_tau(memory: Memory, event: Record, feature: int, whole: float) -> float:
    """How much likelier two samples are to share a class when they share the category."""
    by_chance = given = 0.0
    for label in range(memory.core.classes):
        by_chance += (event.class_sizes[label] / whole) ** 2
    for place in range(memory.core.clusters):
        cluster, alike, agreeing = memory.clusters[place], 0.0, 0.0
        for other in range(memory.core.clusters):
            if memory.shapes[other, CENTRE, feature] == memory.shapes[place, CENTRE, feature]:
                alike += memory.clusters[other].size
                agreeing += memory.clusters[other].size * (memory.clusters[other].label == cluster.label)
        given += cluster.size / whole * agreeing / alike
    return (given - by_chance) / (1 - by_chance + 1e-9)
