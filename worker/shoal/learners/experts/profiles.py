"""A profile of each class: a naive Bayes expert, and the memory of rare classes.

Every other expert learns from each lesson that an absent class did not come, and in the end rules it out. A
profile changes only with the lessons of its own class. So a rare class claims any event that fits its profile
far better than the others', and is given the probability that its past claims have earned.
"""

import math

from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH, every, load, log, maximum, minimum, only, store, total, within
from shoal.learners.arithmetic import highest, likeliest, softmax
from shoal.learners.classifier.clustering.clusters import absorb, mismatch
from shoal.learners.classifier.memory import (
    CENTRE,
    LOG_PRECISION,
    LONG_RUN,
    PRECISION,
    SPREAD,
    Memory,
    Record,
)

LARGEST_PROFILE = 500.0
PROFILE_DOUBT = 2.0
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


@inlined
def consult_profiles(memory: Memory, event: Record) -> None:
    """Also finds the class that fits best, and by how much in log likelihood."""
    classes, fits = memory.core.classes, event.fits
    for label in range(classes):
        fits[label], event.profiles[label] = _fit(memory, label, event)
    temper = TEMPER / math.sqrt(math.sqrt(memory.core.features + 1))
    best = highest(fits, classes)
    event.claimant = likeliest(fits, classes)
    for at in range(0, classes, WIDTH):
        store(event.profiles, at, load(event.profiles, at) * temper)
        store(fits, at, load(fits, at) - only(at, event.claimant) * 1e30)
    event.claim = best - highest(fits, classes) if classes > 1 else 0
    softmax(event.profiles, classes)


@inlined
def _fit(memory: Memory, label: int, event: Record) -> tuple[float, float]:
    """The log likelihood: plain, for claims, since relevance forgets a rare class too; and weighed by relevance."""
    sums, weighed, profiles = every(0.0), every(0.0), memory.profiles
    for at in range(0, memory.core.features, WIDTH):
        surprise = mismatch(profiles, label, event, at) * (load(profiles, (label, PRECISION, at)) + 1.0)
        height = load(profiles, (label, LOG_PRECISION, at))
        sums += (height - minimum(surprise, MOST_SURPRISE)) * load(event.present, at)
        weighed += (height - minimum(surprise, MOST_WEIGHED_SURPRISE)) * load(event.weights, at)
    return total(sums * 0.5), total(weighed * 0.5)


@inlined
def honour_claim(memory: Memory, event: Record) -> None:
    label = event.claimant
    known, given = memory.classes[label], event.probabilities[label]
    if (
        memory.priors[LONG_RUN, label] < RARE
        and event.claim > LOWEST_BAR + known.bar
        and known.caught > given
    ):
        scale = (1 - known.caught) / (1 - given)
        for at in range(0, memory.core.classes, WIDTH):
            store(event.probabilities, at, load(event.probabilities, at) * scale)
        event.probabilities[label] = known.caught


@inlined
def teach_profiles(memory: Memory, event: Record, label: int) -> None:
    _judge_claim(memory, event, label)
    known, features = memory.classes[label], memory.core.features
    known.size = min(known.size + 1, LARGEST_PROFILE)
    if known.size == 1:
        for at in range(0, features, WIDTH):
            store(memory.profiles, (label, CENTRE, at), load(event.values, at))
    absorb(memory.profiles, label, event, features, 1 / known.size)
    for at in range(0, features, WIDTH):
        spread = maximum(load(memory.profiles, (label, SPREAD, at)), 0.0) + LEAST_SPREAD
        precision = (known.size + PROFILE_DOUBT) / (spread * known.size + PROFILE_DOUBT)
        store(memory.profiles, (label, PRECISION, at), (precision - 1.0) * within(at, features))
        store(memory.profiles, (label, LOG_PRECISION, at), log(precision) * within(at, features))


@inlined
def _judge_claim(memory: Memory, event: Record, label: int) -> None:
    """A false claim raises a class's bar, and a missed lesson lowers it.

    The bar settles where the two are as common, and there the share of its lessons that a class catches is
    also the share of its claims that are right.
    """
    claimant, known = memory.classes[event.claimant], memory.classes[label]
    has_claimed = event.claim > LOWEST_BAR + claimant.bar
    is_caught = has_claimed and event.claimant == label
    if has_claimed and not is_caught:
        claimant.bar = min((LOWEST_BAR + claimant.bar) * BAR_STEP - LOWEST_BAR, 1e6)
    if not is_caught:
        known.bar = max((LOWEST_BAR + known.bar) / BAR_STEP - LOWEST_BAR, 0)
    known.caught += (is_caught - known.caught) / min(known.size + 2, RECORD_LENGTH)
