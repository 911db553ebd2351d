"""A design from a window: the terms that the blend weighs, simple candidate forecasts, and the series' traits.

All are in the entity's own unit, about its mean change over a season, so entities of any size can share weights.
"""

import math
from typing import NamedTuple

from shoal.kernels.arrays import Floats
from shoal.kernels.compiled import inlined, part
from shoal.kernels.lanes import WIDTH, absolute, clip, every, load, store, within
from shoal.learners.series.history import SeriesHistory
from shoal.learners.series.memory import (
    DAYS,
    FLOOR,
    PROFILES,
    SHAPES,
    START,
    TERMS,
    VARYING,
    VOLATILITY,
    Design,
    SeriesMemory,
    Windows,
)
from shoal.learners.series.profiles import LATEST, LONG, QUICK, SLOW, set_profiles
from shoal.learners.series.windows import Window, change, mean, median

_LARGEST_TERM = 30.0
ZEROS = 0
"""The trait that is the share of zeros among the latest labels."""
# Where each group of terms begins. The profiles come first, and each has three residuals.
_TRENDS, _SHAPES, _AUTOREGRESSION, _INPUTS = PROFILES, 10, 15, 17
RESIDUALS, _LEVELS = VARYING, VARYING + 3 * PROFILES


class Frame(NamedTuple):
    """Where the series lies in its array, and how it is to be seen."""

    start: int
    end: int
    short: int
    long: int
    recent: int
    """A short season, but at least four periods."""
    steps: int
    zero: float
    level: float
    noisiness: float
    """Near 0 where the season's swing dwarfs the unit, and so a flat forecast is worthless."""


@inlined
def shape_place(cycle: int, period: int) -> int:
    """Among the running means: how far this phase lies above an entity's level, as a share of it."""
    return SHAPES + (37 * cycle + period % cycle) % (DAYS - SHAPES)


@part
def fill_design(
    memory: SeriesMemory,
    history: SeriesHistory,
    window: Window,
    end: int,
    steps: int,
    windows: Windows,
    design: Design,
) -> float:
    """Fill the design for the steps from `end` on. Returns the unit, in the window's scale."""
    head, series = history.head, windows.series
    short, recent = head.short, max(head.short, 4)
    unit = _unit(windows, window, end, short)
    if not head.inputs:
        windows.effect[START : end + steps] = 0
    for at in range(START, end, WIDTH):
        store(series, at, (load(windows.labels, at) - load(windows.effect, at)) / unit)
    zero = 0.0 if head.negative else (window.zero - mean(windows.effect, START, end)) / unit
    start = _extend(memory.means, series, window.first, end, short, zero, not head.negative)
    long = head.long if end - start > head.long else short
    set_profiles(windows, start, end, short, long, recent, steps + 2)
    slow, swing = windows.profiles[SLOW], 0.0
    for phase in range(short):
        swing += abs(slow[recent - short + phase] - slow[recent - 1 - (5 * phase + 1) % short]) / short
    level, noisiness = mean(series, end - short, end), 1 / (1 + (swing / 2) ** 2)
    frame = Frame(start, end, short, long, recent, steps, zero, level, noisiness)
    _set_residuals(frame, windows, design.rows)
    _set_levels(frame, windows, design)
    _set_shapes(frame, windows, memory.means, window.first + end - START, not head.negative, design.rows)
    _set_autoregression(frame, windows, design.rows)
    _set_inputs(frame, windows.effect, unit, design.rows)
    _set_traits(frame, windows, window, design)
    for at in range(0, steps, WIDTH):
        base = load(windows.profiles[QUICK], recent + at) + load(windows.effect, end + at) / unit
        store(design.base, at, base)
        store(design.rows, (FLOOR, at), every(-1e9) if head.negative else window.zero / unit - base)
    for step in range(steps):
        to_zero = max(design.rows[FLOOR, step], -5)
        design.rows[_TRENDS + 3, step] = to_zero * design.traits[ZEROS] * (not head.negative)
    for row in range(TERMS):
        same = design.rows[row, 0]
        for at in range(0, steps, WIDTH):
            terms = load(design.rows, (row, at)) if row < VARYING else every(same)
            store(design.rows, (row, at), clip(terms, -_LARGEST_TERM, _LARGEST_TERM) * within(at, steps))
    return unit


@part
def _unit(windows: Windows, window: Window, end: int, short: int) -> float:
    """The mean absolute change over a season. In a short history it leans on the change over one period."""
    count, seasons = end - START, max(end - START - short, 0)
    step = max(change(windows.labels, START, end, count, 1, 0), 0.0)
    guess = step if step > 0 and count > 2 else step + 0.1 * abs(window.zero) / count**2
    changes = change(windows.labels, START, end, count, short, 0) * seasons
    # Periods that were filled in hardly change.
    return (changes + guess) / (seasons + 1) / max(mean(windows.known, START, end), 0.2) + 0.02 * step + 1e-7


@part
def _extend(
    means: Floats, series: Floats, first: int, end: int, cycle: int, zero: float, shaped: bool
) -> int:
    """Complete a young entity's first season backwards, in the shape that others have. Returns the new start."""
    start, size, shares = min(START, end - cycle), 0.0, 1e-9
    for at in range(START, end if start < START else 0):
        size += series[at] - zero
        shares += max(1 + shaped * means[shape_place(cycle, first + at - START)], 0.2)
    for at in range(start, START):
        series[at] = zero + size / shares * (1 + shaped * means[shape_place(cycle, first + at - START)])
    for at in range(start - 1, start - 1 - max(cycle, 4), -1):
        series[at] = series[at + cycle]
    return start


@part
def _set_residuals(frame: Frame, windows: Windows, rows: Floats) -> None:
    """Each profile, and by how much the labels have lately exceeded it."""
    recent, residuals = frame.recent, windows.spare[0]
    for kind in range(PROFILES):
        profile, row = windows.profiles[kind], RESIDUALS + 3 * kind
        for at in range(0, recent, WIDTH):
            store(residuals, at, load(windows.series, frame.end - recent + at) - load(profile, at))
        rows[row, 0] = residuals[recent - 1]
        rows[row + 1, 0] = mean(residuals, recent - max(2, recent // 6), recent)
        rows[row + 2, 0] = mean(residuals, recent - frame.short, recent)
        for at in range(0, frame.steps, WIDTH):
            base = load(windows.profiles[QUICK], recent + at)
            flat = (frame.level - base) * frame.noisiness
            store(rows, (kind, at), flat if kind == QUICK else load(profile, recent + at) - base)
        if kind == QUICK:
            rows[_LEVELS, 0] = residuals[recent - 2]


@part
def _set_levels(frame: Frame, windows: Windows, design: Design) -> None:
    """Set the terms that are means and medians over several spans, and then the candidates."""
    series, rows, level = windows.series, design.rows, frame.level
    start, end, short, recent = frame.start, frame.end, frame.short, frame.recent
    for row, span in enumerate((2 * short, 4 * recent, 12 * recent), _LEVELS + 1):
        rows[row, 0] = mean(series, max(start, end - span), end) - level
    overall = mean(series, start, end) - level
    usual = median(series, max(start, end - max(32, 4 * recent)), end)
    rows[_LEVELS + 4, 0], rows[_LEVELS + 5, 0] = overall / (1 + abs(overall) / 4), 1
    last, lately = mean(series, end - 1, end), median(series, max(start, end - 2 * recent), end)
    for row, other in enumerate((last, mean(series, end - 3, end), lately, usual), _LEVELS + 6):
        rows[row, 0] = (other - level) * frame.noisiness
    back = min((end - start) // short - 1, 4)
    drift = (level - mean(series, start, start + short)) * short / max(end - start - short, 1)
    recent_drift = (level - mean(series, end - (back + 1) * short, end - back * short)) / max(back, 1)
    _set_candidates(frame, windows, usual, last, drift, recent_drift, design)


@inlined
def _set_candidates(
    frame: Frame,
    windows: Windows,
    usual: float,
    last: float,
    drift: float,
    recent_drift: float,
    design: Design,
) -> None:
    """The two trends, and the seven simple forecasts that compete with the blend.

    They are the median, Theta, the last season shifted or with drift, and the slow and the long profile, each
    shifted; and the slow one with drift.
    """
    rows, candidates, short, recent = design.rows, design.candidates, frame.short, frame.recent
    latest, slow, long, fading = RESIDUALS + 3 * LATEST, RESIDUALS + 3 * SLOW, RESIDUALS + 3 * LONG, 1.0
    steady = rows[slow + 2, 0] + (rows[_LEVELS + 2, 0] + drift * (4 * recent / short - 1) / 2) / 2
    for step in range(frame.steps):
        cycles, base = step // short + 1, windows.profiles[QUICK, recent + step]
        rows[_TRENDS, step], rows[_TRENDS + 1, step] = cycles * drift, cycles * recent_drift
        candidates[1, step], candidates[2, step] = usual - base, last + cycles * drift / 2 - base
        candidates[3, step] = rows[LATEST, step] + rows[latest + 2, 0]
        candidates[4, step] = rows[LATEST, step] + cycles * recent_drift
        candidates[5, step] = rows[SLOW, step] + (rows[slow + 1, 0] + rows[slow + 2, 0]) / 2
        candidates[6, step] = rows[LONG, step] + (rows[long + 2, 0] + rows[long, 0] * fading) / 2
        candidates[7, step] = rows[SLOW, step] + steady + (cycles - 1) * drift
        fading *= 0.9


@part
def _set_shapes(
    frame: Frame, windows: Windows, means: Floats, period: int, positive: bool, rows: Floats
) -> None:
    """Ways in which the season's shape may differ from the profiles: grown, shared, still changing, or smoother."""
    series, profiles, short, size = windows.series, windows.profiles, frame.short, frame.level - frame.zero
    usual = mean(profiles[SLOW], frame.recent - short, frame.recent)
    growth = min(max(size / max(usual - frame.zero, 1e-3) - 1, -1.0), 1.0) * positive
    for step in range(frame.steps):
        at, shared = frame.recent + step, frame.level + size * means[shape_place(short, period + step)]
        rows[_TRENDS + 2, step] = (profiles[SLOW, at] - usual) * growth
        rows[_SHAPES, step] = (shared - profiles[SLOW, at]) * frame.noisiness * positive
        for row, cycle in enumerate((short, frame.long), _SHAPES + 1):
            then = frame.end + step % cycle - cycle
            rows[row, step] = series[then] - series[then - short] if then - short >= frame.start else 0
    for row, (kind, far) in enumerate(((SLOW, 1), (LONG, 2)), _SHAPES + 3):
        profile = profiles[kind]
        for at in range(frame.recent, frame.recent + frame.steps, WIDTH):
            around = load(profile, at - 1) + load(profile, at + 1)
            around += load(profile, at - far) + load(profile, at + far)
            store(rows, (row, at - frame.recent), (around / 4.0 - load(profile, at)) * frame.noisiness)


@part
def _set_inputs(frame: Frame, effect: Floats, unit: float, rows: Floats) -> None:
    """Set the terms by which the blend can scale back the inputs' effect, all of which is in the base."""
    end = frame.end
    usual = mean(effect, max(START, end - 4 * frame.recent), end)
    for step in range(frame.steps):
        before = effect[max(START, end + step % frame.short - frame.short)]
        rows[_INPUTS, step] = (effect[end + step] - before) / unit
        rows[_INPUTS + 1, step] = (effect[end + step] - usual) / unit
    rows[TERMS - 1, 0] = (effect[end - 1] - effect[max(START, end - 1 - frame.short)]) / unit


@part
def _set_traits(frame: Frame, windows: Windows, window: Window, design: Design) -> None:
    """Mostly how much the series changes over various lags, beside its change over a season."""
    series, traits, start, end, short = windows.series, design.traits, frame.start, frame.end, frame.short
    span, wide, looked, zeros = max(10 * short, 64), max(short, 2), min(end - START, 8 * frame.recent), 0
    for at in range(end - looked, end):
        zeros += abs(windows.labels[at] - window.zero) < 1e-6
    usual = abs(change(series, start, end, span, short, 0)) + 0.05
    traits[ZEROS], traits[1], traits[2] = zeros / looked, frame.noisiness, short == 1
    traits[3], traits[4] = 2 / math.sqrt(min((end - START) / short, 48) + 1), math.log(usual)
    traits[5] = math.log(0.3 + min(abs(design.rows[RESIDUALS, 0]), 5.0) / usual)
    long, recent, quarter = max(frame.long, 3 * wide), frame.recent, max(3, short // 4)
    # Each is the periods looked at, the lag, and the second lag if it is a change of changes.
    changes = (
        (span, 1, 0), (span, 2 * wide, 0), (span, long, 0), (recent, short, 0), (span, 1, 1),
        (span, 1, short), (span, 1, 3 * wide), (span, wide, wide), (recent, 1, short), (span, quarter, short),
    )  # fmt: skip
    for trait, (most, lag, second) in enumerate(changes, 6):
        size = change(series, start, end, most, lag, second)
        traits[trait] = min(max(math.log((size + 0.05) / usual), -2.0), 2.0) if size >= 0 else 0


@part
def _set_autoregression(frame: Frame, windows: Windows, rows: Floats) -> None:
    """Regress each step on the last residual and on its change, at this phase of earlier cycles. Set its volatility."""
    series, short, end, recent = windows.series, frame.short, frame.end, frame.recent
    cycles, latest = -(-frame.steps // short), rows[RESIDUALS + 3 * LATEST, 0]
    latest_turn = latest - series[end - 3] + windows.profiles[LATEST, recent - 3]
    for at in range(0, frame.steps, WIDTH):
        sizes, with_residual, with_turn = every(1.0), every(0.0), every(0.0)
        whole, residuals, turns, fading = 1.0, 2.0, 2.0, 1.0
        for back in range(cycles, min((end - frame.start) // short - cycles, cycles + 28)):
            then = end - back * short
            followed = (load(series, then + at) - load(series, then + at - cycles * short)) * fading
            residual = series[then - 1] - series[then - 1 - short]
            turn = residual - series[then - 3] + series[then - 3 - short]
            sizes, whole = sizes + absolute(followed), whole + fading
            with_residual, residuals = with_residual + followed * residual, residuals + fading * residual**2
            with_turn, turns = with_turn + followed * turn, turns + fading * turn**2
            fading *= 0.95
        store(rows, (VOLATILITY, at), clip(sizes / whole, 0.02, _LARGEST_TERM))
        store(rows, (_AUTOREGRESSION, at), with_residual * (rows[RESIDUALS, 0] / residuals))
        store(rows, (_AUTOREGRESSION + 1, at), with_turn * (latest_turn / turns * (short > 1)))
