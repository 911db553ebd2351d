"""One call of the serving loop: its arrays before, and what they mean after."""

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Bytes, Floats, Integers
from shoal.learners.batch import NO_LABEL
from shoal.learners.forecaster.history import HEADER, largest_size
from shoal.learners.forecaster.memory import FIRST_CLASS, Shape
from shoal.learners.forecaster.records import (
    ANSWER,
    FUTURE,
    Forecasts,
    Lessons,
    Matured,
    Outlook,
    PeriodRecords,
)
from shoal.learners.forecaster.scale import Scale
from shoal.learners.forecaster.serving import NO_LESSON, Job
from shoal.learners.labels import Label
from shoal.learners.layout import allocate


def job_of(
    records: PeriodRecords, histories: list[bytes], shape: Shape, learning: bool, outlook: bool
) -> Job:
    size, entities, steps = len(records.kinds), len(histories), shape.horizon
    stored = HEADER + np.cumsum([0, *map(len, histories)])
    arena = np.empty(stored[-1] + size * largest_size(shape), np.uint8)
    arena[: stored[-1]] = np.frombuffer(b"".join([bytes(HEADER), *histories]), np.uint8)
    matured = np.empty((size * steps, 2 * steps + 1), np.uint8)
    lengths = {"records": size, "entities": entities, "outlooks": size if outlook else 0}
    lengths |= {"matured": len(matured)}
    lengths |= {**shape.lengths, "classes": shape.classes, "sequences": shape.clusters}
    job: Job = allocate(
        Job, lengths, records=records, learning=learning, arena=arena, stored=stored, matured=matured
    )
    return job


def forecasts_of(job: Job, first: int, classes: list[Label], scale: Scale) -> Forecasts:
    """`first` is the place of the job's first record in the whole batch."""
    rows = np.flatnonzero(job.records.kinds & ANSWER)
    outlook = None
    if len(job.chances):
        chances = job.chances[rows, :, : job.exemplars.shape[1]]
        sequences = (job.representatives[rows], job.exemplars[rows])
        outlook = Outlook(
            chances, *(np.maximum(slots, FIRST_CLASS) - np.uint8(FIRST_CLASS) for slots in sequences)
        )
    current, predicted = _places(job.current[rows]), _places(job.predicted[rows])
    return Forecasts(
        classes, scale, first + rows, job.lessons[rows], current, predicted, job.probabilities[rows], outlook
    )


def overrule(job: Job, predicted: Integers) -> None:
    """Put other answers in the histories, so that those are the ones to be scored."""
    kept_at = job.kept_at[job.records.kinds & ANSWER != 0]
    kept = kept_at > 0
    job.arena[kept_at[kept, None] + np.arange(predicted.shape[1])] = predicted[kept] + FIRST_CLASS


def matured_of(job: Job, count: int, scale: Scale) -> Matured:
    rows, steps = _places(job.matured[:count]), job.predicted.shape[1]
    whole = (rows[:, :-1] != NO_LABEL).all(axis=1)  # A rollback may have taken a forecast class away.
    rows, periods = rows[whole], job.made_in[:count][whole]
    return Matured(scale, rows[:, :steps], rows[:, steps:-1], rows[:, -1], periods)


def lessons_of(job: Job, classes: list[Label], distances: Floats) -> Lessons:
    rows = np.flatnonzero(job.written[:, 2] != NO_LESSON)
    starts, stops, ages = job.written[rows].T.copy()
    records, arena = job.records, job.arena
    histories = [arena[start:stop] for start, stop in zip(starts.tolist(), stops.tolist(), strict=True)]
    ahead = (records.kinds[rows] & FUTURE != 0).astype(np.uint8)
    return Lessons(
        classes=classes,
        distances=distances,
        histories=np.concatenate([arena[:0], *histories]),
        sizes=stops - starts,
        ages=ages,
        ahead=ahead,
        futures=records.futures[rows].astype(np.uint8),
        names=records.features.names[rows],
        numbers=records.features.numbers[rows],
    )


def histories_of(job: Job) -> list[bytes]:
    arena, spans = job.arena.data, np.hstack([job.versions, job.versions + job.sizes]).tolist()
    return [
        b"".join((arena[first:first_end], arena[second:second_end]))
        for first, second, first_end, second_end in spans
    ]


def _places(slots: Bytes) -> NDArray[np.int64]:
    return np.maximum(slots.astype(np.int64) - FIRST_CLASS, NO_LABEL)
