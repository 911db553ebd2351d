"""The forecaster of numbers that all replicas share. Only lessons change it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from shoal.kernels.arrays import Integers
from shoal.learners.batch import NO_LABEL
from shoal.learners.forecaster.base import BaseForecaster, Served
from shoal.learners.forecaster.memory import Shape
from shoal.learners.forecaster.records import FUTURE, LABEL_ONLY, PeriodRecords
from shoal.learners.forecaster.settings import ForecasterSettings
from shoal.learners.labels import Label
from shoal.learners.layout import Lengths
from shoal.learners.series.blend import design_size, set_first_weights
from shoal.learners.series.job import OUTCOMES, SeriesJob, SeriesWorkspace
from shoal.learners.series.memory import SeriesMemory
from shoal.learners.series.records import SeriesLessons
from shoal.learners.series.serving import replay, serve
from shoal.learners.targets import MOST_NUMBER

_LONGEST_STRETCH = 1024


class SeriesForecaster(BaseForecaster[SeriesMemory, SeriesLessons]):
    memory_type, edition, fixed_settings = SeriesMemory, 1, ("horizon",)

    def __init__(self, settings: ForecasterSettings) -> None:
        super().__init__(settings)
        set_first_weights(self._memory, settings.horizon)

    @property
    def lessons(self) -> int:
        return int(self._memory.core["lessons"])

    @property
    def cycle(self) -> int:
        """The length of a season in periods, as declared or as found in most entities, or 0."""
        found = int(self._memory.core["cycle"])
        return found * (found > 1) if self.settings.cycle is None else self.settings.cycle

    def describe(self) -> dict[str, int]:
        return {"horizon": self.settings.horizon, "lessons": self.lessons, "cycle": self.cycle}

    def run(
        self,
        records: PeriodRecords,
        labels: Sequence[Label],
        histories: list[bytes],
        *,
        learning: bool = True,
        levels: tuple[float, ...] = (0.1, 0.5, 0.9),
    ) -> Served:
        """Learn from each record and then forecast from it. `histories` is updated; a new entity's is empty."""
        served, work, start = Served(), self._workspace(levels), 0
        records, places = _with_futures_as_labels(records)
        numbers = np.array([*labels, np.nan], float).clip(-MOST_NUMBER, MOST_NUMBER)[records.labels]
        while start < len(places):
            rows = slice(start, start + _fitting(records.entities[start:], histories, work.arena.nbytes // 3))
            stretch, entities = records.stretch(rows)
            job = SeriesJob.of(stretch, numbers[rows], [histories[it] for it in entities], learning, work)
            start += serve(self._memory, job, work)
            for entity, history in zip(entities, job.histories(work), strict=True):
                histories[entity] = history
            own, lessons = places[rows], job.taught_lessons()
            served.add(job.forecasts(own, levels, work), [job.steps(own, levels, work), job.matured(own)])
            served.lessons += [lessons] if len(lessons.labels) else []
            served.counts.update(dict(zip(OUTCOMES, job.counts.tolist(), strict=True)))
        return served

    def learn(self, lessons: SeriesLessons) -> None:
        """Replay lessons that have passed their `check`. Those written for another horizon are ignored."""
        if lessons.designs.shape[1] == design_size(self.settings.horizon):
            replay(self._memory, lessons, self._workspace(()))

    def _workspace(self, levels: tuple[float, ...]) -> SeriesWorkspace:
        """Made on first use, as most copies of the model never need one."""
        if levels not in self._workspaces:
            self._workspaces[levels] = SeriesWorkspace.of(Shape.of(self.settings, 0), levels)
        return self._workspaces[levels]

    def _lengths(self) -> Lengths:
        return {}

    def _held(self) -> Mapping[str, int]:
        return {}

    def _names(self) -> dict[str, list[Any]]:
        return {}

    def _take_names(self, names: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
        return arrays

    def _derive(self) -> None:
        self._workspaces: dict[tuple[float, ...], SeriesWorkspace] = {}


def _fitting(entities: Integers, histories: list[bytes], room: int) -> int:
    """How many of the next records have histories that fit in `room` bytes.

    A lone larger one is damaged, and dropped.
    """
    seen = set[int]()
    for count, entity in enumerate(entities[:_LONGEST_STRETCH].tolist()):
        if entity not in seen:
            seen.add(entity)
            if (room := room - len(histories[entity])) < 0:
                histories[entity] = histories[entity] if count else b""
                return max(count, 1)
    return _LONGEST_STRETCH


def _with_futures_as_labels(records: PeriodRecords) -> tuple[PeriodRecords, Integers]:
    """Each label of a future becomes a record of its own period. Also returns the place that each came from."""
    is_future = records.kinds & FUTURE != 0
    if not is_future.any():
        return records, np.arange(len(is_future))
    has_label = is_future[:, None] & (records.futures != NO_LABEL)
    places, steps = np.nonzero(np.column_stack([~is_future, has_label]))
    records = records.take(places)
    records.kinds[steps > 0], records.periods[:] = LABEL_ONLY, records.periods + steps
    records.labels[steps > 0] = records.futures[steps > 0, steps[steps > 0] - 1]
    return records, places
