"""Which features set a cluster apart from those of other classes."""

from shoal.kernels.arrays import Floats, Record, RecordArray
from shoal.kernels.compiled import inlined, leaf_kernel
from shoal.kernels.lanes import WIDTH, every, load, maximum, store, total
from shoal.learners.arithmetic import fill
from shoal.learners.classifier.clustering.clusters import mismatch, weights_in
from shoal.learners.classifier.memory import CATEGORICAL, CENTRE, Memory
from shoal.learners.classifier.reading import CATEGORY_CAP, NUMERIC_CAP


@leaf_kernel
def shares_at_centres(memory: Memory, event: Record, shares: Floats) -> None:
    """For each cluster, the shares of an event at its centre. The event must be new."""
    features, clusters = memory.core.features, memory.clusters[: memory.core.clusters]
    for feature in range(features):
        event.weights[feature] = memory.relevance[feature]
        event.caps[feature] = CATEGORY_CAP if memory.features[feature].kind >= CATEGORICAL else NUMERIC_CAP
    for place in range(len(clusters)):
        for at in range(0, features, WIDTH):
            store(event.values, at, load(memory.shapes, (place, CENTRE, at)))
        _record_shares(clusters, memory.shapes, place, event, features, shares[place])


@inlined
def _record_shares(
    clusters: RecordArray, shapes: Floats, own: int, event: Record, features: int, shares: Floats
) -> None:
    """How much nearer each feature puts the event to its own cluster than to those of other classes.

    Where there are none, or no feature puts it nearer, the shares are the cluster's relevance alone.
    """
    for at in range(0, features, WIDTH):
        store(event.steps, at, weights_in(shapes, own, event, at))
    pulls, leads = _sum_rivals(clusters, shapes, own, event, features), every(0.0)
    for at in range(0, features, WIDTH):
        lead = load(event.sums, at) / (pulls + 1e-30) - mismatch(shapes, own, event, at)
        store(shares, at, maximum(lead, 0.0) * load(event.steps, at))
        leads += load(shares, at)
    if total(leads) == 0:
        for at in range(0, features, WIDTH):
            store(shares, at, load(event.steps, at))


@inlined
def _sum_rivals(clusters: RecordArray, shapes: Floats, own: int, event: Record, features: int) -> float:
    """Sum the other classes' mismatches into `event.sums`, the large and near ones most. Returns their weight."""
    fill(event.sums, features, 0.0)
    pulls = 0.0
    for rival in range(len(clusters)):
        if clusters[rival].label != clusters[own].label:
            squares = every(1e-4)
            for at in range(0, features, WIDTH):
                squares += load(event.steps, at) * mismatch(shapes, rival, event, at)
            pull = clusters[rival].size / total(squares) ** 2
            pulls += pull
            for at in range(0, features, WIDTH):
                store(event.sums, at, load(event.sums, at) + mismatch(shapes, rival, event, at) * pull)
    return pulls
