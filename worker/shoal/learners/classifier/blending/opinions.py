"""What each expert says of an event: a log probability for every class."""

from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import every, exp, least, load, log, store, within
from shoal.learners.classifier.clustering.neighbours import TINY
from shoal.learners.classifier.memory import EXPERTS, LONG_RUN, RECENT, Memory, Record

EXPERT_NAMES = (
    "closest clusters",
    "clusters by size",
    "clusters by recency",
    "nearest of each class",
    "forest",
    "class profiles",
    "recent labels",
    "after the last label",
    "all labels",
    "linear",
    "additive",
    "network",
)
CLOSEST, BY_SIZE, BY_RECENCY, NEAREST = range(4)
FOREST, PROFILES, LATELY, SEQUEL, OVERALL, LINEAR, ADDITIVE, NETWORK = range(4, EXPERTS)

# From the nearest neighbour to the farthest, a vote falls by this many powers of e.
GENTLE_FALL = 2.0
STEEP_FALL = 8.0
# No expert may rule a class out. Those that count votes, before OVERALL, are trusted least far.
VOTE_FLOOR = 0.07
FLOOR = 0.01
FLOOR_BY_SHARE = 0.8
"""This part of a floor goes by the classes' shares, so that a rare class's small chances stay apart."""
EVEN_SEQUEL = 0.05


@inlined
def gather_opinions(memory: Memory, event: Record) -> None:
    classes, opinions = memory.core.classes, event.opinions
    for label in range(classes):
        store(opinions, (label, 0), every(0.0))
        opinions[label, FOREST], opinions[label, PROFILES] = event.forest[label], event.profiles[label]
        opinions[label, LATELY] = memory.priors[RECENT, label]
        opinions[label, SEQUEL] = memory.sequels[memory.core.last_label, label] + EVEN_SEQUEL / classes
        opinions[label, OVERALL] = memory.priors[LONG_RUN, label]
        opinions[label, LINEAR], opinions[label, ADDITIVE] = event.linear[label], event.additive[label]
        opinions[label, NETWORK] = event.network[label]
    _count_votes(memory, event)
    sums = every(1e-30)
    for label in range(classes):
        sums += load(opinions, (label, 0))
    scale, floors = 1.0 / sums, FLOOR + (VOTE_FLOOR - FLOOR) * within(0, OVERALL)
    for label in range(classes):
        share = (1 - FLOOR_BY_SHARE) / classes + FLOOR_BY_SHARE * memory.priors[LONG_RUN, label]
        logs = log(load(opinions, (label, 0)) * scale + floors * share)
        store(opinions, (label, 0), logs * within(0, EXPERTS))


@inlined
def _count_votes(memory: Memory, event: Record) -> None:
    for rank in range(event.found):
        cluster = memory.clusters[event.near[rank]]
        event.sizes[rank], event.ages[rank] = cluster.size, memory.core.lessons - cluster.seen
    soft, ages = exp(load(event.gaps, 0) * -GENTLE_FALL), load(event.ages, 0)
    closeness = (least(load(event.distances, 0)) + TINY) / (load(event.distances, 0) + TINY)
    store(event.ballots, (CLOSEST, 0), exp(load(event.gaps, 0) * -STEEP_FALL))
    store(event.ballots, (BY_SIZE, 0), soft * load(event.sizes, 0))
    store(event.ballots, (BY_RECENCY, 0), soft / (ages * ages + 0.1))
    store(event.ballots, (NEAREST, 0), closeness * closeness)
    for rank in range(event.found):
        opinions = event.opinions[int(event.labels[rank])]
        for vote in range(NEAREST):
            opinions[vote] += event.ballots[vote, rank]
        opinions[NEAREST] = max(opinions[NEAREST], event.ballots[NEAREST, rank])
