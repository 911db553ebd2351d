"""One call of the serving loop: its arrays before, and what they mean after."""

from collections.abc import Iterable
from typing import Annotated, Any, NamedTuple

import numpy as np

from shoal.kernels.arrays import Doubles, Integers
from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH
from shoal.learners.forecaster.matured import Matured, MaturedSteps
from shoal.learners.forecaster.memory import Shape
from shoal.learners.forecaster.records import COUNTED, PeriodRecords
from shoal.learners.layout import Array, Values, allocate, scratch
from shoal.learners.series.blend import bases_of, design_size
from shoal.learners.series.history import SeriesHistory
from shoal.learners.series.kept import TAIL, MaturedRows
from shoal.learners.series.memory import CANDIDATES, LEVELS, MOST_INPUTS, Design, Windows
from shoal.learners.series.records import SeriesForecasts, SeriesLessons

OUTCOMES, TOO_WIDE = (*COUNTED, "too_wide"), len(COUNTED)
LABELS_TAUGHT, VOTES_TAUGHT, SAMPLES_TAUGHT, DESIGNS_TAUGHT = range(4)
_SAMPLES_A_RECORD = CANDIDATES + MOST_INPUTS + 2


class SeriesWorkspace(NamedTuple):
    shape: Shape
    history: SeriesHistory
    windows: Windows
    design: Design
    levels: Doubles
    """The quantiles' levels: those asked for, the median, and the two that `adjust_interval` goes by."""
    places: Doubles
    """Where each lies among the learned quantiles."""
    lower: int
    middle: int
    upper: int
    arena: Doubles
    """The stored histories, and after them those that have outgrown their place."""

    @classmethod
    def of(cls, shape: Shape, asked: tuple[float, ...]) -> "SeriesWorkspace":
        levels = tuple(sorted({*asked, TAIL, 0.5, 1 - TAIL}))
        design = allocate(Design, {"lanes": -(-shape.horizon // WIDTH) * WIDTH})
        design.bases[:, : shape.horizon] = bases_of(shape.horizon)
        history = SeriesHistory.blank(shape, levels)
        places = np.interp(levels, LEVELS, np.arange(len(LEVELS)))
        arena = np.empty(4 * (history.words.size + history.ring.size))
        windows, (lower, middle, upper) = allocate(Windows, {}), map(levels.index, (TAIL, 0.5, 1 - TAIL))
        return cls(shape, history, windows, design, np.array(levels), places, lower, middle, upper, arena)


class SeriesJob(NamedTuple):
    """Records to serve, and room for the results."""

    records: PeriodRecords
    """Their entities are places in `spans`."""
    labels: Doubles
    learning: bool
    spans: Integers
    """[entity]: where its history begins in the arena, how many words it has, and how many it has room for."""
    taught: SeriesLessons
    due: MaturedRows
    filled: Annotated[Integers, scratch("i8", 4)]
    """How many labels, votes, samples and designs have been taught."""
    lessons: Annotated[Integers, Array(("records",), Values("i8"), fill=-1)]
    """How many lessons came before each forecast; -1 where none was made."""
    values: Annotated[Doubles, scratch("f8", "records", "steps", "levels")]
    counts: Annotated[Integers, scratch("i8", len(OUTCOMES))]

    @classmethod
    def of(
        cls,
        records: PeriodRecords,
        labels: Doubles,
        histories: list[bytes],
        learning: bool,
        work: SeriesWorkspace,
    ) -> "SeriesJob":
        size, steps, arena, at = len(labels), work.shape.horizon, work.arena.data.cast("B"), 0
        spans = np.zeros((len(histories), 3), np.int64)
        spans[:, 1] = spans[:, 2] = [len(history) // 8 for history in histories]
        spans[:, 0] = spans[:, 1].cumsum() - spans[:, 1]
        for history in histories:
            arena[at : at + len(history)] = history
            at += len(history) // 8 * 8
        samples = np.empty((size * _SAMPLES_A_RECORD, 3), "f4")
        designs = np.empty((size, design_size(steps)), "i2")
        taught = SeriesLessons(np.empty(size), np.empty(size, "i8"), samples, designs, np.empty(size, "i8"))
        lengths = {"records": size, "steps": steps, "levels": len(work.levels), "matured": size + steps}
        given: dict[str, Any] = {f"taught.{name}": each for name, each in taught._asdict().items()}
        given |= {"records": records, "labels": labels, "learning": learning, "spans": spans}
        job: SeriesJob = allocate(cls, lengths, **given)
        return job

    def histories(self, work: SeriesWorkspace) -> list[bytes]:
        arena = work.arena.data
        return [arena[start : start + size].tobytes() for start, size, _ in self.spans.tolist()]

    def forecasts(self, places: Integers, asked: tuple[float, ...], work: SeriesWorkspace) -> SeriesForecasts:
        """`places` are the records' in the whole batch."""
        rows = np.flatnonzero(self.lessons >= 0)
        values, columns = self.values[rows], work.levels.searchsorted(asked)
        medians = values[:, :, work.middle].copy()
        return SeriesForecasts(asked, places[rows], self.lessons[rows], medians, values.take(columns, axis=2))

    def steps(self, places: Integers, asked: tuple[float, ...], work: SeriesWorkspace) -> MaturedSteps:
        due, rows = self.due, np.flatnonzero(~np.isnan(self.due.units))
        said, (unchanged, seasonal) = due.said[rows], due.naive[:, rows]
        labels = places[rows], self.records.periods[rows], self.labels[rows]
        quantiles = said.take(work.levels.searchsorted(asked), axis=2)
        return MaturedSteps(
            None, *labels, said[:, :, work.middle], unchanged, seasonal, due.units[rows], asked, quantiles
        )

    def matured(self, places: Integers) -> Matured:
        due, count = self.due, self.due.filled[0]
        (records, periods), (last, spans) = due.places[:, :count], due.numbers[:, :count]
        truth, predicted, seasonal = due.sequences[:, :count]
        return Matured(None, places[records], periods, last, truth, predicted, seasonal, spans)

    def taught_lessons(self) -> SeriesLessons:
        counts = *self.filled.tolist(), self.filled[DESIGNS_TAUGHT]  # Each design has a period.
        taught: Iterable[Any] = self.taught
        return SeriesLessons._make(each[:count].copy() for each, count in zip(taught, counts, strict=True))


@inlined
def next_row(job: SeriesJob, kind: int) -> int:
    """Take the next free row among the lessons of this kind."""
    job.filled[kind] += 1
    return int(job.filled[kind] - 1)
