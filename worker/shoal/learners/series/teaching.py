"""Learning from a new label: the forecast of one horizon before is made again, and compared with what followed."""

import math

from shoal.kernels.arrays import Floats
from shoal.kernels.compiled import inlined, part
from shoal.learners.forecaster.features import key_of
from shoal.learners.series.answering import consult
from shoal.learners.series.blend import learn_design, periods_a_design, write_design
from shoal.learners.series.calendar import NO_DAY, day_place, judge_effect
from shoal.learners.series.inputs import CERTAINTY, RELATIVE, slope_place
from shoal.learners.series.job import (
    DESIGNS_TAUGHT,
    LABELS_TAUGHT,
    SAMPLES_TAUGHT,
    SeriesJob,
    SeriesWorkspace,
    next_row,
)
from shoal.learners.series.memory import (
    CANDIDATE_ERRORS,
    CANDIDATES,
    DAYS,
    SLOPES,
    START,
    TARGET,
    SeriesMemory,
)
from shoal.learners.series.terms import shape_place
from shoal.learners.series.windows import Window, change, mean

_MOST_EVIDENCE = 2000


@part
def learn_label(memory: SeriesMemory, label: float) -> None:
    memory.labels[memory.core.lessons % len(memory.labels)] = label
    memory.core.lessons += 1


@part
def learn_sample(memory: SeriesMemory, sample: Floats) -> None:
    """Update one of the running means."""
    place, value, weight = int(sample[0]), sample[1], sample[2]
    if DAYS <= place < SLOPES:
        judge_effect(memory, place, value, weight)
    memory.evidence[place] = min(memory.evidence[place] + weight, _MOST_EVIDENCE)
    memory.means[place] += weight * (value - memory.means[place]) / (memory.evidence[place] + 0.5)


@part
def _teach_sample(memory: SeriesMemory, job: SeriesJob, place: int, value: float, weight: float) -> None:
    if job.learning:
        sample = job.taught.samples[next_row(job, SAMPLES_TAUGHT)]
        sample[0], sample[1], sample[2] = place, min(max(value, -10.0), 10.0), weight
        learn_sample(memory, sample)


@part
def teach(
    memory: SeriesMemory, job: SeriesJob, record: int, window: Window, end: int, work: SeriesWorkspace
) -> None:
    head, labels, steps = work.history.head, work.windows.labels, work.shape.horizon
    period, origin = job.records.periods[record], end - steps
    if job.learning:
        job.taught.labels[next_row(job, LABELS_TAUGHT)] = job.labels[record]
        learn_label(memory, job.labels[record])
    every = periods_a_design(memory, steps)
    if key_of(0, job.records.turns[record], period % 1_000_003) % every:
        return
    size = mean(labels, max(end - head.short, START), end) - window.zero
    if end - START >= head.short > 1 and size > 1e-3 and not head.negative:
        above = (labels[end - 1] - window.zero) / size - 1
        _teach_sample(memory, job, shape_place(head.short, period), above, 1.0)
    # A series that had never changed has no unit to measure errors in.
    if origin <= START or (origin > START + 2 and change(labels, START, origin, origin, 1, 0) == 0):
        return
    unit, design = consult(memory, window, origin, False, work), work.design
    for step in range(steps):
        target = labels[origin + step] / unit - design.base[step]
        design.rows[TARGET, step] = target if work.windows.known[origin + step] else math.nan
    _compare_candidates(memory, job, every, work)
    for column in range(head.inputs):
        slope, certainty = work.windows.slopes[RELATIVE, column], work.windows.slopes[CERTAINTY, column]
        _teach_sample(memory, job, slope_place(work.history, column), slope, certainty)
    _teach_calendar(memory, job, record, design.rows[TARGET, steps - 1] - design.candidates[0, steps - 1])
    if job.learning:
        row = next_row(job, DESIGNS_TAUGHT)
        write_design(design, steps, job.taught.designs[row])
        job.taught.periods[row] = period
        learn_design(memory, job.taught.designs[row], period, steps, design)


@inlined
def _teach_calendar(memory: SeriesMemory, job: SeriesJob, record: int, miss: float) -> None:
    """The day's effect learns what the blend missed."""
    place = day_place(job.records, record, 0)
    if place != NO_DAY and not math.isnan(miss):
        _teach_sample(memory, job, place, miss, 1 / max(memory.core.period_size, 1))


@part
def _compare_candidates(memory: SeriesMemory, job: SeriesJob, periods: int, work: SeriesWorkspace) -> None:
    """Update each candidate's mean error, for this entity and for all."""
    history, design, steps = work.history, work.design, work.shape.horizon
    history.head.compared = min(history.head.compared + periods, 8.0 * max(steps, 4))
    for candidate in range(CANDIDATES):
        errors, count = 0.0, 0
        for step in range(steps):
            if not math.isnan(design.rows[TARGET, step]):
                errors += min(abs(design.rows[TARGET, step] - design.candidates[candidate, step]), 10.0)
                count += 1
        if count:
            gap = errors / count - history.errors[candidate]
            history.errors[candidate] += gap * periods / history.head.compared
            _teach_sample(memory, job, CANDIDATE_ERRORS + candidate, errors / count, 1.0)
