"""What is known of an entity in one period, as the inputs of the additive model and of the clusters."""

import math
from typing import NamedTuple

import numpy as np

from shoal.kernels.arrays import Bytes, Floats, Integers
from shoal.kernels.compiled import inlined, part
from shoal.kernels.lanes import WIDTH, Lanes, below, count_from, every, load, store
from shoal.learners.forecaster.encoding import (
    MIDDLE,
    PER_DEVIATION,
    TEXT_SCORE,
    add_linear,
    feature_at,
    row_to_learn,
    tagged,
)
from shoal.learners.forecaster.features import key_of
from shoal.learners.forecaster.history import FEATURES, History, class_at, inputs_ahead
from shoal.learners.forecaster.memory import (
    FEATURE_BYTES,
    FIRST_CLASS,
    KEYS,
    NO_CLASS,
    PATTERNS,
    InputRows,
    Seasons,
    Shape,
    Workspace,
)
from shoal.learners.forecaster.seasons import cycle_of, read_trend
from shoal.learners.forecaster.shares import likeliest, total_of

_RECENT_PERIODS, _USUAL_PERIODS, _LASTING_PERIODS = 6, 30, 64
# Kinds of input, beside LINEAR and the patterns.
_BIN, _CROSSED, _PATTERN, _RECENT, _LASTING, _SHARE, _CHANGE, _MOVE = range(2, 10)
_STREAK_PLACE = 4
"""Among the patterns, the one whose fact is no class."""


class Context(NamedTuple):
    """An entity's inputs in one period, as rows of the weights and their values. The arrays are a `Workspace`'s."""

    rows: Integers
    values: Floats
    current: int
    trend: int
    last: int
    """The class before the present one."""
    streak: int
    period: int
    cycle: int


@part
def context_at(
    cells: InputRows,
    seasons: Seasons,
    shape: Shape,
    history: History,
    age: int,
    learning: bool,
    work: Workspace,
) -> Context:
    """The context of the period at `age`. While `learning`, new inputs get rows, and guessed classes do not count."""
    period, keys, values = history.period - age, work.rows, work.values
    labels, guessing = history.labels[age:], not learning
    current = class_at(labels, 0, guessing)
    _count_classes(labels, guessing, work.recent, work.usual, work.lasting)
    trend = read_trend(seasons, period, work.shares, work.change)

    end = FIRST_CLASS + shape.classes
    modes = likeliest(work.recent[:end], FIRST_CLASS), likeliest(work.lasting[:end], FIRST_CLASS)
    streak = 1
    while streak <= _LASTING_PERIODS and class_at(labels, streak, guessing) == current:
        streak += 1
    count = _add_patterns(labels, guessing, streak, modes, keys, values)
    for kind, counts in (_RECENT, work.recent), (_LASTING, work.lasting):
        count = _add_shares(kind, counts[:end], 1 / max(1.0, total_of(counts)), keys, values, count)
    count = _add_shares(_SHARE, work.shares[:end], 0.5, keys, values, count)
    count = _add_shares(_CHANGE, work.change[:end], 3.0, keys, values, count)
    start, stop = _features_at(history, age)
    features = history.origins[age, start:stop]
    count = _add_features(features, current, keys, values, count)
    if age + 1 < len(history.origins):
        start, stop = _features_at(history, age + 1)
        count = _add_moves(features, history.origins[age + 1, start:stop], keys, values, count)

    find_rows(cells, keys[:count], learning)
    last, cycle = class_at(labels, 1, guessing), cycle_of(seasons, shape)
    return Context(keys[:count], values[:count], current, trend, last, streak, period, cycle)


@inlined
def weighted_sum(weights: Floats, context: Context, where: tuple[int, ...]) -> Lanes:
    """The sum over the context's inputs of each value times the lanes at `weights[row, *where]`."""
    sums = every(0.0)
    for place in range(len(context.rows)):
        sums += load(weights, (context.rows[place],) + where) * context.values[place]  # noqa: RUF005 - numba
    return sums


@inlined
def find_rows(cells: InputRows, keys: Integers, learning: bool) -> None:
    """Replace each key by its row. An unknown key gets a new row while `learning`, and else row 0."""
    for place in range(len(keys)):
        row = int(cells.rows[keys[place] & (KEYS - 1)])
        keys[place] = row_to_learn(cells, keys[place]) if learning and not row else row


@inlined
def _features_at(history: History, age: int) -> tuple[int, int]:
    origin, at = history.origins[age], history.features_at
    return at + FEATURE_BYTES * inputs_ahead(origin), at + FEATURE_BYTES * int(origin[FEATURES])


@part
def _count_classes(labels: Bytes, guessing: bool, recent: Floats, usual: Floats, lasting: Floats) -> None:
    """Count the entity's classes over three spans, each of which includes the shorter ones."""
    for at in range(0, len(lasting), WIDTH):
        slots, counts = count_from(at), every(0.0)
        for first, stop, target in (
            (0, _RECENT_PERIODS, recent),
            (_RECENT_PERIODS, _USUAL_PERIODS, usual),
            (_USUAL_PERIODS, _LASTING_PERIODS, lasting),
        ):
            for age in range(first, min(stop, len(labels))):
                apart = slots - class_at(labels, age, guessing)
                counts += below(apart * apart, 0.5)
            store(target, at, counts * below(NO_CLASS, slots))


@part
def _add_patterns(
    labels: Bytes, guessing: bool, streak: int, modes: tuple[int, int], keys: Integers, values: Floats
) -> int:
    """A constant, then the present class with each of a few facts about its past."""
    current = class_at(labels, 0, guessing)
    last, before = class_at(labels, 1, guessing), class_at(labels, 2, guessing)
    doublings = 0
    while streak > 1 << doublings:
        doublings += 1
    ended = class_at(labels, streak, guessing)
    facts = (0, 0, last, 128 * last + before, doublings, ended, modes[0], modes[1])
    for place in range(PATTERNS):
        present, others = current if place else 0, 0 if place == _STREAK_PLACE else facts[place]
        keys[place] = tagged(key_of(_PATTERN, 128 * place + present, facts[place]), 128 * others + present)
        values[place] = 1
    return PATTERNS


@inlined
def _add_shares(kind: int, shares: Floats, factor: float, keys: Integers, values: Floats, count: int) -> int:
    for slot in range(FIRST_CLASS, len(shares)):
        if shares[slot]:
            keys[count], values[count] = tagged(key_of(kind, slot, 0), slot), shares[slot] * factor
            count += 1
    return count


@part
def _add_features(features: Bytes, current: int, keys: Integers, values: Floats, count: int) -> int:
    """For each feature: its bin, its magnitude with the present class, and for a number its standard score."""
    for at in range(0, len(features), FEATURE_BYTES):
        key, score, magnitude = feature_at(features, at)
        quarters = 0 if score == TEXT_SCORE else min(max((score - MIDDLE) * 4 // PER_DEVIATION, -8), 8)
        keys[count], values[count] = key_of(_BIN, key, quarters), 1
        keys[count + 1], values[count + 1] = (
            tagged(key_of(_CROSSED, key, 256 * current + magnitude), current),
            1,
        )
        count = add_linear(key, score, keys, values, count + 2)
    return count


@part
def _add_moves(features: Bytes, before: Bytes, keys: Integers, values: Floats, count: int) -> int:
    """How far each number has moved since the period before. The root lets small moves count."""
    for at in range(0, len(features), FEATURE_BYTES):
        for shift in range(0, len(before) * (features[at + 2] != TEXT_SCORE), FEATURE_BYTES):
            other = (at + shift) % len(before)  # It is nearly always in the same place.
            if features[at] == before[other] and features[at + 1] == before[other + 1]:
                change = (np.int64(features[at + 2]) - np.int64(before[other + 2])) / PER_DEVIATION
                keys[count] = key_of(_MOVE, int(features[at]), int(features[at + 1]))
                values[count] = 2 * math.copysign(math.sqrt(abs(change)), change)
                count += change != 0
                break
    return count
