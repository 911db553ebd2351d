"""A profile of each class: a naive Bayes expert, and the memory of rare classes.

Every other expert learns from each lesson that an absent class did not come, and in the end rules it out. A
profile changes only with the lessons of its own class. So a rare class claims any event that fits its profile
far better than the others', and is given the probability that its past claims have earned.
"""

import math
from typing import Annotated, NamedTuple

from shoal.kernels.arrays import Floats, Record, RecordArray
from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH, every, load, log, maximum, minimum, only, store, total, within
from shoal.learners.arithmetic import highest, likeliest, softmax
from shoal.learners.classifier.clustering.clusters import absorb, convert_shapes, mismatch
from shoal.learners.classifier.memory import CENTRE, SPREAD, Memory
from shoal.learners.classifier.workspace import CLASS_ROOM
from shoal.learners.experts.expert import Expert, Opinion, working
from shoal.learners.layout import AMOUNT, REAL, Array, Values

LARGEST_PROFILE = 500.0
PROFILE_PRIOR = 2.0
"""Imaginary samples of ordinary spread, which keep a new class's profile broad."""
LEAST_SPREAD = 0.05
MOST_SURPRISE = 25.0
MOST_WEIGHED_SURPRISE = 10.0
TEMPER = 0.3
"""Naive Bayes counts related features many times over, so its scores are scaled down."""
RARE = 0.001
"""A class may claim events while its long-run share is below this."""
LOWEST_BAR = 3.0
"""The least lead in log likelihood that makes a claim. Each class adds a bar of its own."""
BAR_STEP = 1.1
RECORD_LENGTH = 20.0
"""About how many of a class's lessons its record of catches remembers."""
# After its centre and spread, a profile has the inverse of its variance, less 1, and the log of that.
PRECISION, LOG_PRECISION = 2, 3

_RECORD = {"size": AMOUNT, "bar": AMOUNT, "caught": Values("f4", 0, 1)}


class Profiles(NamedTuple):
    shapes: Annotated[Floats, Array(("classes", 4, "features"), REAL)]
    classes: Annotated[RecordArray, Array(("classes",), _RECORD)]
    work: Annotated[Record, working(1, fits=("f4", CLASS_ROOM), claimant="i8", claim="f8")]


@inlined
def rescale(own: Profiles, memory: Memory, change: tuple[int, float, float]) -> None:
    convert_shapes(own.shapes, memory.core.classes, change)


@inlined
def consult(own: Profiles, memory: Memory, event: Record) -> None:
    """Also finds the class that fits best, and by how much in log likelihood."""
    classes, fits, chances = memory.core.classes, own.work.fits, own.work.chances[0]
    for label in range(classes):
        fits[label], chances[label] = _fit(own, memory, label, event)
    temper = TEMPER / math.sqrt(math.sqrt(memory.core.features + 1))
    best = highest(fits, classes)
    own.work.claimant = likeliest(fits, classes)
    for at in range(0, classes, WIDTH):
        store(chances, at, load(chances, at) * temper)
        store(fits, at, load(fits, at) - only(at, own.work.claimant) * 1e30)
    own.work.claim = best - highest(fits, classes) if classes > 1 else 0
    softmax(chances, classes)


@inlined
def _fit(own: Profiles, memory: Memory, label: int, event: Record) -> tuple[float, float]:
    """The log likelihood: plain, for claims, since relevance forgets a rare class too; and weighed by relevance."""
    sums, weighed, profiles = every(0.0), every(0.0), own.shapes
    for at in range(0, memory.core.features, WIDTH):
        surprise = mismatch(profiles, label, event, at) * (load(profiles, (label, PRECISION, at)) + 1.0)
        height = load(profiles, (label, LOG_PRECISION, at))
        sums += (height - minimum(surprise, MOST_SURPRISE)) * load(event.present, at)
        weighed += (height - minimum(surprise, MOST_WEIGHED_SURPRISE)) * load(event.weights, at)
    return total(sums * 0.5), total(weighed * 0.5)


@inlined
def honour_claim(own: Profiles, memory: Memory, event: Record) -> None:
    label = own.work.claimant
    known, given = own.classes[label], event.probabilities[label]
    if memory.shares[label] < RARE and own.work.claim > LOWEST_BAR + known.bar and known.caught > given:
        scale = (1 - known.caught) / (1 - given)
        for at in range(0, memory.core.classes, WIDTH):
            store(event.probabilities, at, load(event.probabilities, at) * scale)
        event.probabilities[label] = known.caught


@inlined
def teach(own: Profiles, memory: Memory, event: Record) -> None:
    label = event.label
    _judge_claim(own, label)
    known, features = own.classes[label], memory.core.features
    known.size = min(known.size + 1, LARGEST_PROFILE)
    if known.size == 1:
        for at in range(0, features, WIDTH):
            store(own.shapes, (label, CENTRE, at), load(event.values, at))
    absorb(own.shapes, label, event, features, 1 / known.size)
    for at in range(0, features, WIDTH):
        spread = maximum(load(own.shapes, (label, SPREAD, at)), 0.0) + LEAST_SPREAD
        precision = (known.size + PROFILE_PRIOR) / (spread * known.size + PROFILE_PRIOR)
        store(own.shapes, (label, PRECISION, at), (precision - 1.0) * within(at, features))
        store(own.shapes, (label, LOG_PRECISION, at), log(precision) * within(at, features))


@inlined
def _judge_claim(own: Profiles, label: int) -> None:
    """A false claim raises a class's bar, and a missed lesson lowers it.

    The bar settles where the two are as common, and there the share of its lessons that a class catches is
    also the share of its claims that are right.
    """
    claimant, known = own.classes[own.work.claimant], own.classes[label]
    has_claimed = own.work.claim > LOWEST_BAR + claimant.bar
    is_caught = has_claimed and own.work.claimant == label
    if has_claimed and not is_caught:
        claimant.bar = min((LOWEST_BAR + claimant.bar) * BAR_STEP - LOWEST_BAR, 1e6)
    if not is_caught:
        known.bar = max((LOWEST_BAR + known.bar) / BAR_STEP - LOWEST_BAR, 0)
    known.caught += (is_caught - known.caught) / min(known.size + 2, RECORD_LENGTH)


EXPERT = Expert(
    Profiles,
    (Opinion("class profiles", is_coarse=True),),
    consult,
    teach,
    amend=honour_claim,
    rescale=rescale,
)
