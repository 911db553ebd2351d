"""A forecast: the candidates, weighted by how they have done on this entity, with quantiles around them."""

import math

from shoal.kernels.arrays import Doubles, Floats
from shoal.kernels.compiled import inlined, part
from shoal.learners.forecaster.records import PeriodRecords
from shoal.learners.series.blend import blend
from shoal.learners.series.calendar import day_place, proven_effect
from shoal.learners.series.history import SeriesHistory
from shoal.learners.series.inputs import fit_effect
from shoal.learners.series.job import SeriesWorkspace
from shoal.learners.series.memory import (
    CANDIDATE_ERRORS,
    CANDIDATES,
    FLOOR,
    LEVELS,
    START,
    SeriesMemory,
)
from shoal.learners.series.terms import ZEROS, fill_design
from shoal.learners.series.windows import Window, insert_ranked

_SHARPNESS = 15


@part
def consult(memory: SeriesMemory, window: Window, end: int, search: bool, work: SeriesWorkspace) -> float:
    """Fill `work.design`, with all its candidates, for the steps from `end` on. Returns the design's unit."""
    steps, design = work.shape.horizon, work.design
    if work.history.head.inputs:
        fit_effect(memory, work.history, window, end, steps, search, work.windows)
    unit = fill_design(memory, work.history, window, end, steps, work.windows, design)
    blend(memory, memory.averaged, steps, design)
    for forecast in design.candidates:
        for step in range(steps):
            forecast[step] = max(forecast[step], design.rows[FLOOR, step])
    return unit


@part
def answer(
    memory: SeriesMemory,
    records: PeriodRecords,
    record: int,
    window: Window,
    end: int,
    search: bool,
    work: SeriesWorkspace,
    values: Doubles,
) -> None:
    """Write the forecast into `values`, which is [step, level]."""
    unit = consult(memory, window, end, search, work) * window.spread
    head, design, shares, offsets = work.history.head, work.design, work.design.spare[0], work.design.spare[1]
    _set_shares(memory, work.history, work.shape.horizon, shares)
    for level, place in enumerate(work.places):
        below = min(int(place), len(LEVELS) - 2)
        low, high = memory.quantiles[below], memory.quantiles[below + 1]
        offset = low + (place - below) * (high - low)
        offsets[level] = offset * math.exp(head.below if offset < 0 else head.above)
    # Where zeros are common, next to nothing is nothing.
    negligible = -math.inf if head.negative else 0.1 * unit * design.traits[ZEROS]
    for step in range(work.shape.horizon):
        middle = design.base[step] + proven_effect(memory, day_place(records, record, 1 + step))
        for candidate in range(CANDIDATES):
            middle += shares[candidate] * design.candidates[candidate, step]
        for level in range(len(work.places)):
            value = window.centre + unit * (middle + design.widths[step] * offsets[level])
            values[step, level] = value if value > negligible else 0
        for cycle in head.short, head.long:
            if _is_closed(work.windows.labels, window.zero, end + step % cycle, cycle, design.traits[ZEROS]):
                values[step] = 0


@inlined
def _is_closed(labels: Floats, zero: float, at: int, cycle: int, zeros: float) -> bool:
    """Whether this phase has been zero for more cycles than chance explains, as at night in a shop."""
    cycles, chance = 0, 1.0
    while 0 < zeros < 0.9 and at - cycle >= START and abs(labels[at - cycle] - zero) < 1e-6:
        at, cycles, chance = at - cycle, cycles + 1, chance * zeros
        if cycles >= 3 and chance < 0.03:
            return cycle > 3
    return False


@part
def _set_shares(memory: SeriesMemory, history: SeriesHistory, steps: int, shares: Floats) -> None:
    """Weigh the candidates by their errors on this entity. While it is new, their errors on all stand in."""
    borrowed, least, whole = max(steps, 4) / (max(steps, 4) + history.head.compared), math.inf, 0.0
    for candidate in range(CANDIDATES):
        usual = min(memory.means[CANDIDATE_ERRORS + candidate], 1.5 * memory.means[CANDIDATE_ERRORS])
        shares[candidate] = (1 - borrowed) * history.errors[candidate] + borrowed * usual + 1e-3
        least = min(least, shares[candidate])
    for candidate in range(CANDIDATES):
        shares[candidate] = (least / shares[candidate]) ** _SHARPNESS
        whole += shares[candidate]
    for candidate in range(CANDIDATES):
        shares[candidate] /= whole


@part
def answer_from_others(memory: SeriesMemory, work: SeriesWorkspace, values: Doubles) -> None:
    """For an entity without a label: the quantiles of the latest labels of all."""
    ranked, count = work.windows.raw, min(memory.core.lessons, len(memory.labels))
    ranked[:count] = -math.inf
    for at in range(count):
        insert_ranked(ranked, at + 1, memory.labels[at])
    for place, level in enumerate(work.levels):
        values[:, place] = ranked[count - 1 - int(level * count)] if count else math.nan
