"""The search for the clusters nearest to an event, and the global relevance that it teaches."""

from shoal.kernels import lanes
from shoal.kernels.arrays import Floats, Record
from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH, Lanes, below, clip, every, load, minimum, store, total
from shoal.learners.classifier.clustering.clusters import distance, mismatch, weights_in
from shoal.learners.classifier.memory import BLOCK, Memory

FAR = 1e30
TINY = 1e-9
MOST_SCANNED, FEWEST_SCANNED, SCANNED_PART = 64, 16, 4
"""The shortlist is drawn up on the most relevant features: a quarter of them within these bounds, once settled."""
SETTLING_LESSONS = 256
SHARPNESS = 4.0
"""How much more the nearest neighbours teach than the farthest."""
RELEVANCE_RATE = 0.1
EARLY_BOOST = 1600.0
LEAST_RELEVANCE = 0.025


@inlined
def find_neighbours(memory: Memory, event: Record) -> None:
    """Shortlist sixteen clusters by the global relevance, then measure each by its own as well."""
    core = memory.core
    _choose_features(event, core.features, core.is_settled)
    _scan(memory, event)
    event.found = min(core.clusters, WIDTH)
    store(event.distances, 0, every(FAR))
    for rank in range(event.found):
        event.labels[rank] = memory.clusters[event.near[rank]].label
        event.distances[rank] = distance(memory.shapes, event.near[rank], event, core.features)
    event.nearest = lanes.place_of_least(load(event.distances, 0))
    beyond = load(event.distances, 0) - lanes.least(load(event.distances, 0))
    store(event.gaps, 0, minimum(beyond / (lanes.greatest(beyond * found_lanes(event)) + TINY), 1.0))


@inlined
def found_lanes(event: Record) -> Lanes:
    return lanes.within(0, event.found)


@inlined
def _choose_features(event: Record, features: int, is_settled: int) -> None:
    """Bisect for the relevance that just enough features exceed."""
    low, high, most = 0.0, 16.0, MOST_SCANNED
    if is_settled and features > FEWEST_SCANNED:
        low, most = 1.01 * LEAST_RELEVANCE, min(max(features // SCANNED_PART, FEWEST_SCANNED), MOST_SCANNED)
    for _ in range(12 if features > most else 0):
        middle, above = (low + high) / 2, every(0.0)
        for at in range(0, features, WIDTH):
            above += below(middle, load(event.weights, at))
        low, high = (middle, high) if total(above) >= most else (low, middle)
    count = 0
    for feature in range(features):
        event.scanned[count] = feature
        count += event.weights[feature] > low
    event.scanned_count = min(count, 2 * MOST_SCANNED)  # Ties can keep more.


@inlined
def _scan(memory: Memory, event: Record) -> None:
    """Keep the nearest two of every 32nd cluster: no branches, and seldom short of the best sixteen."""
    used = memory.core.clusters
    first = second = other_first = other_second = every(2 * FAR)
    for start in range(0, used, BLOCK):
        a, b, c, d = _block_distances(memory.scan[start // BLOCK], event)
        first, second = _best_two(first, second, a, start, used)
        other_first, other_second = _best_two(other_first, other_second, b, start + WIDTH, used)
        first, second = _best_two(first, second, c, start + 2 * WIDTH, used)
        other_first, other_second = _best_two(other_first, other_second, d, start + 3 * WIDTH, used)
    best = lanes.lowest_of(lanes.lowest_of(first, other_first), lanes.lowest_of(second, other_second))
    store(event.near, 0, lanes.count_from(0) if used <= WIDTH else minimum(lanes.tags_of(best), used - 1))


@inlined
def _block_distances(block: Floats, event: Record) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    a = b = c = d = every(TINY)
    for turn in range(event.scanned_count):
        feature = event.scanned[turn]
        value, cap, weight = event.values[feature], event.caps[feature], event.weights[feature]
        a += weight * _capped_square(load(block, (feature, 0)) - value, cap)
        b += weight * _capped_square(load(block, (feature, WIDTH)) - value, cap)
        c += weight * _capped_square(load(block, (feature, 2 * WIDTH)) - value, cap)
        d += weight * _capped_square(load(block, (feature, 3 * WIDTH)) - value, cap)
    return a, b, c, d


@inlined
def _capped_square(difference: Lanes, cap: float) -> Lanes:
    return minimum(difference * difference, cap)


@inlined
def _best_two(first: Lanes, second: Lanes, distances: Lanes, start: int, used: int) -> tuple[Lanes, Lanes]:
    places = lanes.count_from(start)
    keys = lanes.tagged(distances + below(used - 1, places) * FAR, places)
    return minimum(first, keys), minimum(second, lanes.maximum(first, keys))


@inlined
def learn_from_neighbours(memory: Memory, event: Record, label: int) -> None:
    """Score each neighbour, and move the relevance so that those of the right class come nearer."""
    memory.core.is_settled = memory.core.lessons >= SETTLING_LESSONS
    right = lanes.equal(load(event.labels, 0), label)
    store(event.is_right, 0, right)
    votes = lanes.exp(load(event.gaps, 0) * -SHARPNESS) * found_lanes(event)
    votes /= total(votes)
    store(event.votes, 0, votes)
    for rank in range(event.found):
        cluster = memory.clusters[event.near[rank]]
        cluster.hits += event.votes[rank] * event.is_right[rank]
        cluster.misses += event.votes[rank] - event.votes[rank] * event.is_right[rank]
    support = total(votes * right)
    if 0 < support < 0.999:
        reach = lanes.greatest(load(event.distances, 0) * found_lanes(event)) + TINY
        store(event.pulls, 0, (votes - votes * right / support) / reach)
        _move_relevance(memory, event)


@inlined
def _move_relevance(memory: Memory, event: Record) -> None:
    """A gradient step on the soft nearest-neighbour loss, given each neighbour's pull."""
    features, sums = memory.core.features, every(0.0)
    rate = RELEVANCE_RATE * (1 + EARLY_BOOST / (memory.core.lessons + 300))
    for at in range(0, features, WIDTH):
        push = every(0.0)
        for rank in range(event.found):
            place = event.near[rank]
            terms = weights_in(memory.shapes, place, event, at) * mismatch(memory.shapes, place, event, at)
            push += terms * event.pulls[rank]
        moved = load(memory.relevance, at) * (1.0 + clip(push * rate, -0.2, 0.2))
        store(event.sums, at, moved)
        sums += moved * load(event.present, at)
    before = every(0.0)
    for at in range(0, features, WIDTH):
        before += load(event.weights, at)
    scale = total(before) / (total(sums) + TINY)
    for at in range(0, features, WIDTH):
        present = load(event.present, at)
        moved = clip(load(event.sums, at) * scale, LEAST_RELEVANCE, 1e4)
        store(memory.relevance, at, present * moved + (1.0 - present) * load(memory.relevance, at))
