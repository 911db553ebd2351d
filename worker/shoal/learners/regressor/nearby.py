"""The nearest clusters' opinions: each remembers its lessons' labels, and how far the centre missed them."""

from typing import Annotated, NamedTuple

from shoal.kernels.arrays import Floats, Record, RecordArray
from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH, absolute, exp, load, total
from shoal.learners.classifier.clustering.clusters import join_cluster, renew_relevance, start_cluster
from shoal.learners.classifier.clustering.neighbours import found_lanes, learn_from_neighbours
from shoal.learners.classifier.memory import Memory
from shoal.learners.layout import AMOUNT, REAL, Array, Values
from shoal.learners.regressor.labels import QUANTITY, pull_of

OPINIONS = 4
LARGEST_CLUSTER = 4.0
RELEVANCE_PRIOR = 3.2
FEWEST_CLUSTERS = 40
SHARPNESS = 3.0
TOUCHING = 0.05
"""As a part of the usual distance: nearer than this, a cluster is as good as the event's twin."""
TWIN_PRIOR = 10.0
RECENCY = 100.0
_WORK = dict.fromkeys(("labels", "errors", "ages"), Values(("f4", WIDTH)))


class Nearby(NamedTuple):
    clusters: Annotated[RecordArray, Array(("clusters",), {"label": QUANTITY, "error": REAL})]
    usual_distance: Annotated[Floats, Array((1,), AMOUNT)]
    work: Annotated[Record, Array((), _WORK, stored=False)]


@inlined
def consult(
    own: Nearby, memory: Memory, event: Record, centre: float, scale: float, opinions: Floats
) -> None:
    """Write four opinions, in scales from the centre.

    They are the neighbours' label, the recent neighbours' error, the label of a near twin, and the neighbours'
    absolute error.
    """
    work = own.work
    for rank in range(event.found):
        place = event.near[rank]
        work.labels[rank] = pull_of(own.clusters[place].label - centre, scale)
        work.errors[rank] = own.clusters[place].error
        work.ages[rank] = memory.core.lessons - memory.clusters[place].seen
    labels, errors, ages = load(work.labels, 0), load(work.errors, 0), load(work.ages, 0)
    votes = exp(load(event.gaps, 0) * -SHARPNESS) * found_lanes(event)
    nearness = found_lanes(event) / (load(event.distances, 0) / (own.usual_distance[0] + 1e-9) + TOUCHING)
    recent = nearness / (1.0 + ages / RECENCY)
    twins = recent * nearness
    opinions[0] = total(votes * labels) / (total(votes) + 1e-9)
    opinions[1] = total(recent * errors) / (total(recent) + 1.0)
    opinions[2] = total(twins * labels) / (total(twins) + TWIN_PRIOR)
    opinions[3] = total(votes * absolute(errors)) / (total(votes) + 1e-9)


@inlined
def teach(own: Nearby, memory: Memory, event: Record, label: float, error: float) -> None:
    """The lesson joins the nearest cluster if that is of its band."""
    core, place = memory.core, int(event.near[event.nearest])
    if event.found:
        learn_from_neighbours(memory, event, event.label)
        step = 1 / min(core.lessons, 1000)
        own.usual_distance[0] += (event.distances[event.nearest] - own.usual_distance[0]) * step
    is_many = core.clusters >= min(FEWEST_CLUSTERS, memory.limits.max_clusters)
    if is_many and event.labels[event.nearest] == event.label:
        join_cluster(memory, place, event, LARGEST_CLUSTER)
        renew_relevance(memory.shapes, place, core.features, memory.clusters[place].size, RELEVANCE_PRIOR)
    else:
        place = start_cluster(memory, event, event.label)
    cluster, share = own.clusters[place], 1 / memory.clusters[place].size
    cluster.label = cluster.label * (1 - share) + label * share
    cluster.error = cluster.error * (1 - share) + error * share
