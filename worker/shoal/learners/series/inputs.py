"""An entity's inputs: its features, and what is known in advance. Each number and each category has a column."""

import math

from shoal.kernels.arrays import Floats
from shoal.kernels.compiled import inlined, part
from shoal.kernels.lanes import WIDTH, clip, load, store
from shoal.learners.forecaster.features import HashedFeatures, key_of
from shoal.learners.forecaster.records import MONTH
from shoal.learners.series.history import SeriesHistory, slot_of
from shoal.learners.series.memory import MEANS, MOST_INPUTS, SLOPES, START, SeriesMemory, Windows
from shoal.learners.series.windows import Window, dot, invert, mean, read

# The rows of `Windows.slopes`.
RELATIVE, CERTAINTY, _SCALE, _PRIOR, _UNEXPLAINED, _SQUARES, _SLOPE = range(7)
_MOST_CATEGORIES = 6
"""Of one input, so that an id leaves room for others."""
_MOST_UNANNOUNCED = 255
"""After this many values with none in advance, an input is only a feature, and lessons no longer see its future."""
_FITTED_PERIODS = 700


@part
def write(history: SeriesHistory, told: HashedFeatures, period: int, step: int) -> bool:
    """Store inputs that are about the period `step` after this one. Returns whether all found a column."""
    slot, fits = slot_of(history.head, period + step), True
    for at in range(len(told.names)):
        if told.names[at] > MONTH:
            word = told.words[at] if math.isnan(told.numbers[at]) else 0
            fits &= _admit(history, told.names[at], word, step)
    for column in range(history.head.inputs):
        each, at = history.inputs[column], 0
        while at < len(told.names) and told.names[at] != each.name:
            at += 1
        if at < len(told.names):
            is_told = told.words[at] == each.word or not each.word
            history.ring[1 + column, slot] = is_told if each.word else told.numbers[at]
            each.idle = 0 if is_told else each.idle
            each.unannounced = each.unannounced + 1 if each.lead and not step else 0
            each.lead = max(each.lead, step) if each.unannounced < _MOST_UNANNOUNCED else 0
    return fits


@part
def _admit(history: SeriesHistory, name: int, word: int, step: int) -> bool:
    """Give an input a column if it has none. Returns False if all are taken.

    A number or a category that has left the history gives up its column. So does a feature, to an input that is
    known in advance.
    """
    head, free, categories = history.head, history.head.inputs, 0
    for column in range(head.inputs):
        each = history.inputs[column]
        if each.name == name and each.word == word:
            return True
        has_left = each.idle > head.capacity
        categories += each.name == name and not has_left
        gives_way = head.inputs == MOST_INPUTS and (has_left or (step > 0 and each.lead == 0))
        free = column if gives_way or (has_left and each.name == name) else free
    if free < MOST_INPUTS and categories < _MOST_CATEGORIES:
        each, head.inputs = history.inputs[free], max(head.inputs, free + 1)
        each.name, each.word, each.lead, each.lag, each.sparse, each.idle = name, word, step, 0, 0, 0
        each.unannounced = 0
        history.ring[1 + free, : head.capacity] = 0 if word else math.nan
    return bool(free < MOST_INPUTS or categories >= _MOST_CATEGORIES)


@part
def mark_absent(history: SeriesHistory, period: int) -> None:
    """Write 0 where a category is missing, if it is one that periods often lack, such as a holiday's name."""
    for column in range(history.head.inputs):
        each, ring = history.inputs[column], history.ring[1 + column]
        each.idle += 1
        each.sparse |= each.word != 0 and math.isnan(ring[slot_of(history.head, period)])
        for step in range(min(each.lead, history.head.first + history.head.opened - 1 - period) + 1):
            if each.sparse and math.isnan(ring[slot_of(history.head, period + step)]):
                ring[slot_of(history.head, period + step)] = 0


@inlined
def slope_place(history: SeriesHistory, column: int) -> int:
    return SLOPES + key_of(0, history.inputs[column].name, history.inputs[column].word) % (MEANS - SLOPES)


@part
def fit_effect(
    memory: SeriesMemory,
    history: SeriesHistory,
    window: Window,
    end: int,
    steps: int,
    search: bool,
    windows: Windows,
) -> None:
    """Set `windows.effect`: what the inputs add to the labels before `end`, and to the steps after.

    It regresses the labels' seasonal changes on the inputs', with the slopes of all entities as the prior. It reads
    only what was known at `end`.
    """
    count, cycle, slopes = history.head.inputs, history.head.short, windows.slopes
    cycle = cycle if end - START > 2 * cycle else 1
    start = min(max(START + cycle + 1, end - _FITTED_PERIODS), end)
    _changes(windows.labels, start, end, cycle, windows.changes[count])
    size, proportions = abs(mean(windows.labels, START, end) - window.zero) + 0.1, windows.spare[1]
    season = 1 if history.head.negative else cycle
    _set_proportions(windows.labels, window.zero, end, season, steps, proportions)
    for column in range(count):
        each, values, past = history.inputs[column], windows.inputs[column], end - START
        own = read(history, 1 + column, window.first, past + min(each.lead, steps), past + steps, windows)
        values[START - 256 : START] = values[START]
        if search:
            each.lag = _best_lag(windows, column, count, start, end, cycle, steps)
        for at in range(end + steps - 1, START - 1, -1):
            values[at] = values[at - each.lag] * proportions[at]
        _changes(values, start, end, cycle, windows.changes[column])
        # Shared slopes are relative to the label's size and the input's, which for a flag is 1.
        slopes[_SCALE, column] = size / (abs(own.zero) + 0.5) if own.span > 0 else 0
        slopes[_PRIOR, column] = 0.8 * memory.means[slope_place(history, column)] * slopes[_SCALE, column]
    _fit(windows, count, end - start)
    windows.effect[START : end + steps] = 0
    for column in range(count):
        values, slope = windows.inputs[column], slopes[_SLOPE, column]
        for at in range(START, end + steps, WIDTH):
            store(windows.effect, at, clip(load(windows.effect, at) + load(values, at) * slope, -1e3, 1e3))


@part
def _set_proportions(
    labels: Floats, zero: float, end: int, cycle: int, steps: int, proportions: Floats
) -> None:
    """An input acts in proportion to the season: an offer adds much at noon, and nothing at night."""
    usual = mean(labels, START, end) - zero
    for phase in range(START, START + cycle):
        size, count = 1.0, 1
        for at in range(phase, end if cycle > 1 and usual > 1e-3 else 0, cycle):
            size, count = size + (labels[at] - zero) / usual, count + 1
        proportions[phase : end + steps : cycle] = size / count


@part
def _changes(values: Floats, start: int, end: int, cycle: int, target: Floats) -> None:
    """The change over a season, less half of the period before's, since neighbouring periods err alike."""
    for at in range(start, end, WIDTH):
        now = load(values, at) - load(values, at - cycle)
        before = load(values, at - 1) - load(values, at - 1 - cycle)
        store(target, at - start, now - before * 0.5)


@part
def _best_lag(
    windows: Windows, column: int, labels: int, start: int, end: int, cycle: int, steps: int
) -> int:
    """How many periods the input runs ahead of the labels: none, unless another lag is clearly better."""
    own, others, count, best = windows.changes[column], windows.changes[labels], end - start, 0
    _changes(windows.inputs[column], start - steps, end, cycle, own)
    chance = math.sqrt(dot(own[steps:], own[steps:], count) * dot(others, others, count) / max(count, 1))
    strongest = max(1.3 * abs(dot(own[steps:], others, count)), 5 * chance)
    for lag in range(1, steps + 1):
        strength = abs(dot(own[steps - lag :], others, count))
        if strength > strongest:
            best, strongest = lag, strength
    return best


@part
def _fit(windows: Windows, count: int, periods: int) -> None:
    """Ridge regression towards the prior. A slope's own part is shrunk where the evidence is weak."""
    changes, slopes, system = windows.changes, windows.slopes, windows.system
    noise = dot(changes[count], changes[count], periods) / max(periods, 1) + 1e-12
    for row in range(count):
        slopes[_UNEXPLAINED, row] = dot(changes[row], changes[count], periods)
        for column in range(count):
            system[row, column] = dot(changes[row], changes[column], periods)
            slopes[_UNEXPLAINED, row] -= system[row, column] * slopes[_PRIOR, column]
        slopes[_SQUARES, row] = squares = system[row, row]
        system[row, row] += 10 * squares / max(periods, 1) + 0.05
    invert(system, count)
    for row in range(count):
        own, squares = 0.0, slopes[_SQUARES, row]
        for column in range(count):
            own += system[row, column] * slopes[_UNEXPLAINED, column]
        evidence = own**2 * squares / noise
        slopes[_SLOPE, row] = slopes[_PRIOR, row] + own * evidence / (evidence + 4)
        slopes[RELATIVE, row] = slopes[_SLOPE, row] / (slopes[_SCALE, row] + 1e-12)
        slopes[CERTAINTY, row] = squares / (squares + 5)
