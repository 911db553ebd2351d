"""The votes of the clusters nearest to an event."""

from typing import Annotated, NamedTuple

from shoal.kernels.arrays import Record
from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH, exp, least, load, store
from shoal.learners.arithmetic import fill
from shoal.learners.classifier.clustering.neighbours import TINY
from shoal.learners.classifier.memory import Memory
from shoal.learners.experts.expert import Expert, Opinion, working

_NAMES = ("closest clusters", "clusters by size", "clusters by recency", "nearest of each class")
CLOSEST, BY_SIZE, BY_RECENCY, NEAREST = range(4)
# From the nearest neighbour to the farthest, a vote falls by this many powers of e.
GENTLE_FALL = 2.0
STEEP_FALL = 8.0


class Votes(NamedTuple):
    work: Annotated[Record, working(4, ballots=("f4", (4, WIDTH)), sizes=("f4", WIDTH), ages=("f4", WIDTH))]


@inlined
def consult(own: Votes, memory: Memory, event: Record) -> None:
    chances, ballots = own.work.chances, own.work.ballots
    _fill_ballots(own.work, memory, event)
    for vote in range(len(chances)):
        fill(chances[vote], memory.core.classes, 0.0)
    for rank in range(event.found):
        label = int(event.labels[rank])
        for vote in range(NEAREST):
            chances[vote, label] += ballots[vote, rank]
        chances[NEAREST, label] = max(chances[NEAREST, label], ballots[NEAREST, rank])


@inlined
def _fill_ballots(work: Record, memory: Memory, event: Record) -> None:
    for rank in range(event.found):
        cluster = memory.clusters[event.near[rank]]
        work.sizes[rank], work.ages[rank] = cluster.size, memory.core.lessons - cluster.seen
    soft, ages = exp(load(event.gaps, 0) * -GENTLE_FALL), load(work.ages, 0)
    closeness = (least(load(event.distances, 0)) + TINY) / (load(event.distances, 0) + TINY)
    store(work.ballots, (CLOSEST, 0), exp(load(event.gaps, 0) * -STEEP_FALL))
    store(work.ballots, (BY_SIZE, 0), soft * load(work.sizes, 0))
    store(work.ballots, (BY_RECENCY, 0), soft / (ages * ages + 0.1))
    store(work.ballots, (NEAREST, 0), closeness * closeness)


EXPERT = Expert(Votes, tuple(Opinion(name, is_coarse=True) for name in _NAMES), consult)
