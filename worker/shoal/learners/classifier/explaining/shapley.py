"""Each part's effect on the log odds, as a sampled Shapley value (Štrumbelj and Kononenko, 2014).

A walk turns a baseline into the event one part at a time, and credits each part with the change that it makes. Taken
away one at a time, features that stand in for each other would all seem idle. Along a walk they share the credit.
"""

import math
from functools import cache

import numpy as np

from shoal.kernels.arrays import Doubles, Integers
from shoal.learners.classifier.explaining.hybrids import Hybrids

BASELINES = 8
MOST_SCREENED = 64
FEWEST_MEASURED = 12
LEAST_OF_AN_ID = math.log(2)
"""Each id has few lessons, so chance alone gives it some effect. One that matters doubles or halves the odds."""


def spread_over(places: Integers) -> Integers:
    """The baselines among these candidates."""
    count = min(len(places), BASELINES)
    return places[np.arange(1, 2 * count, 2) * len(places) // (2 * count)] if count else places


def effects_of(hybrids: Hybrids, wanted: int) -> Doubles:
    """By part. Of a wide event only the strongest are measured, and the others are given 0."""
    parts, room = np.arange(hybrids.part_count), max(wanted, FEWEST_MEASURED)
    if len(parts) > room:
        screened = np.argsort(-hybrids.screening_scores, kind="stable")[:MOST_SCREENED]
        changes = _walk(hybrids, screened, np.array([hybrids.contrast]), np.arange(len(screened) + 1)[None])
        parts = np.sort(screened[np.argsort(-abs(changes), kind="stable")[:room]])
    effects = np.zeros(hybrids.part_count)
    turns = _shuffled(len(parts) + (len(parts) < hybrids.part_count))
    effects[parts] = _walk(hybrids, parts, np.arange(BASELINES) % hybrids.baseline_count, turns)
    return np.where(hybrids.is_id & (abs(effects) < LEAST_OF_AN_ID), 0, effects)


def _walk(hybrids: Hybrids, parts: Integers, others: Integers, turns: Integers) -> Doubles:
    """The parts' mean changes. Each walk has a row of turns: those of the parts, and last that of all the rest."""
    all_turns = turns[:, -1:].repeat(hybrids.part_count, axis=1)
    all_turns[:, parts] = turns[:, : len(parts)]
    is_own = all_turns[:, None] < np.arange(all_turns.max() + 2)[:, None]
    changes = np.diff(hybrids.scores(others, is_own))
    means: Doubles = np.take_along_axis(changes, all_turns[:, parts], axis=1).mean(axis=0)
    return means


@cache
def _shuffled(count: int) -> Integers:
    """Every order is also walked backwards, so each of two parts comes first equally often."""
    # Unlike the newer generators, it is the same in every version of numpy.
    random = np.random.RandomState(0)
    turns = np.array([random.permutation(count) for _ in range(BASELINES // 2)])
    return np.vstack([turns, count - 1 - turns])
