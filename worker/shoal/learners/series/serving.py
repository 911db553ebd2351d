"""The compiled loops: over records while serving, and over lessons when replaying the log."""

import math

from shoal.kernels.compiled import leaf_kernel, merged, part
from shoal.learners.forecaster.features import HashedFeatures
from shoal.learners.forecaster.records import (
    ANSWER,
    CORRECT,
    EMPTY,
    LABEL_ONLY,
    LEAP,
    RESTART,
    TOO_LATE,
    PeriodRecords,
)
from shoal.learners.series import history as histories
from shoal.learners.series import inputs, kept, seasons
from shoal.learners.series.answering import answer, answer_from_others
from shoal.learners.series.blend import learn_design
from shoal.learners.series.history import LABELS, SeriesHistory, label_at, slot_of, words_of
from shoal.learners.series.job import TOO_WIDE, VOTES_TAUGHT, SeriesJob, SeriesWorkspace, next_row
from shoal.learners.series.memory import START, SeriesMemory
from shoal.learners.series.records import SeriesLessons
from shoal.learners.series.teaching import learn_label, learn_sample, teach
from shoal.learners.series.windows import Window, change, mean, read


@leaf_kernel
def serve(memory: SeriesMemory, job: SeriesJob, work: SeriesWorkspace) -> int:
    """Returns how many records were served. It stops early when the arena or the table of matured rows is full."""
    records, history, shape = job.records, work.history, work.shape
    free, largest = job.spans[-1, 0] + job.spans[-1, 2], history.words.size + history.ring.size
    for record in range(len(records.kinds)):
        if free + 2 * largest > len(work.arena) or job.due.filled[0] > len(records.kinds):
            return record
        kind = records.kinds[record]
        period = records.periods[record]
        span = job.spans[records.entities[record]]
        histories.unpack(history, work.arena[span[0] : span[0] + (0 if kind & RESTART else span[1])])
        # Old events that are sent again turn time back, and the periods since then seem empty.
        if kind & EMPTY and abs(label_at(history.head, history.ring, period)) > 0:
            continue
        standing = histories.place(history, shape, kind, period, job.labels[record])
        job.counts[standing] += standing == TOO_LATE or not kind & (CORRECT | LABEL_ONLY)
        if standing == TOO_LATE:
            continue
        # A leap is stored first and served after, so that its period stays out of the stored history. Other records
        # take the opposite order. It is a loop so that `_serve_one`, which is large, is compiled only once.
        for storing in (True, False) if standing == LEAP else (False, True):
            if not storing:
                _serve_one(memory, job, record, standing != LEAP, work)
                continue
            span[1] = words_of(history.head)
            if span[1] > span[2]:
                span[0], span[2], free = free, span[1] + 64, free + span[1] + 64
            histories.pack(history, work.arena[span[0] :])
    return len(records.kinds)


@merged
def _serve_one(
    memory: SeriesMemory, job: SeriesJob, record: int, lasting: bool, work: SeriesWorkspace
) -> None:
    history, head, label = work.history, work.history.head, job.labels[record]
    kind, period = job.records.kinds[record], job.records.periods[record]
    histories.reach(history, work.shape, period)
    if not kind & (CORRECT | LABEL_ONLY):
        job.counts[TOO_WIDE] += not _write_inputs(history, job.records, record)
    # A period's second label corrects the history, and teaches nothing.
    is_new = lasting and not math.isnan(label) and math.isnan(label_at(head, history.ring, period))
    if not math.isnan(label):
        history.ring[LABELS, slot_of(head, period)] = label
        head.negative |= label < 0
    if is_new and head.latest - period > max(work.shape.late_periods, work.shape.horizon):
        job.counts[TOO_LATE], is_new = job.counts[TOO_LATE] + 1, False
    first = histories.oldest(head)
    while first <= period and math.isnan(label_at(head, history.ring, first)):
        first += 1
    window = read(history, LABELS, first, period + 1 - first, period + 1 - first, work.windows)
    end = START + period + 1 - first
    search = end > START and (head.search_in == 0 or (is_new and head.search_in == 1))
    head.search_in -= is_new
    if search:
        _find_seasons(memory, job, end, is_new, work)
    cycle = max(work.shape.cycle, 1) if work.shape.cycle >= 0 else head.short
    if is_new:
        _score(job, record, window, end, cycle, work)
        teach(memory, job, record, window, end, work)
    if kind & ANSWER:
        job.lessons[record], values = memory.core.lessons, job.values[record]
        if end > START:
            answer(memory, job.records, record, window, end, search, work, values)
            kept.keep(history, work.shape, period, values, _last_label(history, period), cycle)
        else:
            answer_from_others(memory, work, values)


@part
def _last_label(history: SeriesHistory, period: int) -> float:
    while math.isnan(label_at(history.head, history.ring, period)):
        period -= 1
    return label_at(history.head, history.ring, period)


@part
def _write_inputs(history: SeriesHistory, records: PeriodRecords, record: int) -> bool:
    """Returns whether all found room."""
    (names, words, numbers), own, period = records.ahead, records.features, records.periods[record]
    fits = True
    for step in range(names.shape[1] if names.shape[2] else 0):
        told = HashedFeatures(names[record, step], words[record, step], numbers[record, step])
        fits &= inputs.write(history, told, period, step)
    told = HashedFeatures(own.names[record], own.words[record], own.numbers[record])
    fits &= inputs.write(history, told, period, 0)
    inputs.mark_absent(history, period)
    return fits


@part
def _find_seasons(memory: SeriesMemory, job: SeriesJob, end: int, votes: bool, work: SeriesWorkspace) -> None:
    head, (short, long) = work.history.head, seasons.search(work.windows, end, max(memory.core.cycle, 1))
    if votes and job.learning and end - START >= 8:
        job.taught.votes[next_row(job, VOTES_TAUGHT)] = short
        seasons.vote(memory, short)
    shared, declared = memory.core.cycle, work.shape.cycle
    head.short, head.long = seasons.choose(short, long, shared, declared, work.windows.labels, end)
    head.search_in = min(1 + (end - START) // 8, 64)


@part
def _score(job: SeriesJob, record: int, window: Window, end: int, cycle: int, work: SeriesWorkspace) -> None:
    unit = max(change(work.windows.labels, START, end, end, cycle, 0), 0.0)
    job.due.units[record] = unit * window.spread / max(mean(work.windows.known, START, end), 0.2)
    kept.mature(work.history, job.records.periods[record], window.span, work.middle, job.due, record)
    kept.adjust_interval(work.history, job.labels[record], job.due.said[record], work.lower, work.upper)


@leaf_kernel
def replay(memory: SeriesMemory, lessons: SeriesLessons, work: SeriesWorkspace) -> None:
    for label in lessons.labels:
        learn_label(memory, label)
    for cycle in lessons.votes:
        seasons.vote(memory, cycle)
    for row in range(len(lessons.samples)):
        learn_sample(memory, lessons.samples[row])
    for row in range(len(lessons.designs)):
        learn_design(memory, lessons.designs[row], lessons.periods[row], work.shape.horizon, work.design)
