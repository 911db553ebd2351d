"""The forecaster that all replicas share. Only lessons change it."""

import copy
from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh32_intdigest

from shoal.learners.batch import NO_LABEL
from shoal.learners.classifier.stored import with_keys
from shoal.learners.forecaster import job as jobs
from shoal.learners.forecaster import stored
from shoal.learners.forecaster.context import Workspace
from shoal.learners.forecaster.history import largest_size
from shoal.learners.forecaster.lessons import Lessons
from shoal.learners.forecaster.memory import FIRST_CLASS, NO_CLASS, Floats, Integers, Shape, allocate, copied
from shoal.learners.forecaster.records import Forecasts, Matured, Records
from shoal.learners.forecaster.scale import Scale
from shoal.learners.forecaster.serving import replay, serve
from shoal.learners.forecaster.settings import ForecasterSettings, checked_labels
from shoal.learners.forecaster.timeline import COUNTED
from shoal.learners.labels import Label, class_name

_ARENA_BYTES = 8 << 20
_FURTHEST_MOVE = 5
_STRUCTURE = ("horizon", "segment", "clusters", "order")


class Objective(Protocol):
    def distances(self, scale: Scale) -> Floats:
        """[true class, forecast class], from 0 to 1."""

    def choose(self, forecasts: Forecasts) -> Integers:
        """The answers to give in place of `forecasts.predicted`."""


@dataclass
class Served:
    forecasts: list[Forecasts] = field(default_factory=list)
    matured: list[Matured] = field(default_factory=list)
    lessons: list[Lessons] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)


class Forecaster:
    def __init__(self, settings: ForecasterSettings) -> None:
        if not settings.horizon:
            raise ValueError("a forecaster needs a horizon")
        self.settings = settings
        self.classes: list[Label] = []
        self._slots: dict[str, int] = {}
        self._memory = allocate(self._shape)
        self._admit(list(settings.order))

    @property
    def lessons(self) -> int:
        return int(self._memory.lessons[0])

    @property
    def cycle(self) -> int:
        """The length of a season in periods, as declared or as found, or 0."""
        return int(self._memory.seasons.cycle[0]) if self.settings.cycle is None else self.settings.cycle

    def describe(self) -> dict[str, int]:
        """`shared_inputs` came after the limit, and so share their weights with another."""
        rows, shared = self._memory.cells.used.tolist()
        return {
            "horizon": self.settings.horizon,
            "lessons": self.lessons,
            "classes": len(self.classes),
            "clusters": int(np.count_nonzero(self._memory.clusters.sizes)),
            "cycle": self.cycle,
            "inputs": rows - 1,
            "shared_inputs": shared,
        }

    def run(
        self,
        records: Records,
        labels: list[Label],
        histories: list[bytes],
        *,
        learning: bool = True,
        objective: Objective | None = None,
        outlook: bool = False,
    ) -> Served:
        """Learn from each record and then forecast from it. `histories` is updated; a new entity's is empty."""
        served, outlook = Served(), (outlook or objective is not None) and self.settings.clusters > 0
        # An objective overrules answers only after the loop, which must not have scored them by then.
        for start, stop in self._stretches(records, labels, apart=objective is not None):
            stretch, known = records.take(slice(start, stop)), len(self.classes)
            if learning:
                self._admit(
                    [labels[place] for place in (stretch.labels[0], *stretch.futures[0]) if place != NO_LABEL]
                )
            scale, shape = self.scale, self._shape
            distances = (
                objective.distances(scale) if objective else 1 - np.eye(len(self.classes), dtype=np.float32)
            )
            changed = learning and (self._adopt(self.classes, distances) or known < len(self.classes))

            entities, places = np.unique(stretch.entities, return_inverse=True)
            stretch = self._in_slots(stretch, labels, served.counts)._replace(entities=places)
            job = jobs.job_of(
                stretch, [histories[entity] for entity in entities.tolist()], shape, learning, outlook
            )
            matured = serve(self._memory, shape, job, Workspace.of(shape))

            forecasts = jobs.forecasts_of(job, start, self.classes, scale)
            if objective and self.classes and len(forecasts.records) and not shape.textbook:
                forecasts = forecasts._replace(predicted=objective.choose(forecasts))
                jobs.overrule(job, forecasts.predicted)
            for entity, history in zip(entities.tolist(), jobs.histories_of(job), strict=True):
                histories[entity] = history
            lessons = jobs.lessons_of(job, self.classes, distances)
            served.forecasts += [forecasts] if len(forecasts.records) else []
            served.matured += [jobs.matured_of(job, matured, scale)] if matured else []
            served.lessons += [lessons] if changed or len(lessons.ages) else []
            served.counts.update(dict(zip(COUNTED, job.counts.tolist(), strict=True)))
        return served

    def learn(self, lessons: Lessons) -> None:
        """Replay lessons that have passed their `check`. Those written for another horizon are ignored."""
        if lessons.futures.shape[1] != self.settings.horizon:
            return
        self._admit(lessons.classes)
        self._adopt(lessons.classes, lessons.distances)
        shape, ends = self._shape, np.concatenate([[0], lessons.sizes.cumsum()])
        arrays = (
            lessons.histories,
            ends,
            lessons.ages,
            lessons.ahead,
            lessons.futures,
            lessons.names,
            lessons.numbers,
        )
        if self.classes:
            replay(self._memory, shape, *arrays, np.empty(largest_size(shape), np.uint8), Workspace.of(shape))

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._memory = copied(self._memory, self._shape)
        return twin

    def reconfigured(self, settings: ForecasterSettings) -> Self:
        """Raises ValueError, with the reason, if what was learned cannot be kept."""
        if not self.lessons:
            return type(self)(settings)
        for name in _STRUCTURE:
            if getattr(settings, name) != getattr(self.settings, name):
                raise ValueError(
                    f"the forecaster has learned with {name} = {getattr(self.settings, name)}. "
                    "To change that, discard it first by running once with a horizon of 0"
                )
        if settings.max_classes < len(self.classes):
            raise ValueError(
                f"max_classes is below the {len(self.classes)} classes that the forecaster knows"
            )
        twin = self.copy()
        twin.settings, twin.scale = settings, Scale.of(self.classes, settings)
        return twin

    def to_state(self) -> dict[str, Any]:
        return {
            "settings": asdict(self.settings),
            "classes": list(self.classes),
            "memory": stored.pack(self._memory),
        }

    @classmethod
    def from_state(cls, state: object) -> Self:
        """Raises ValueError unless every part is sound."""
        parts = with_keys(state, ("settings", "classes", "memory"), "forecaster")
        forecaster, classes = cls(ForecasterSettings.from_state(parts["settings"])), parts["classes"]
        forecaster._admit(list(checked_labels("classes", classes)))
        if forecaster.classes != classes:
            raise ValueError("the forecaster's classes repeat, or do not fit its settings")
        memory = stored.unpack(parts["memory"], forecaster._shape)
        if not all(map(np.array_equal, memory.classes[:-1], forecaster._memory.classes[:-1])):
            raise ValueError("the forecaster's arrays are about other classes")
        forecaster._memory = memory
        return forecaster

    @property
    def _shape(self) -> Shape:
        return Shape.of(self.settings, len(self.classes))

    def _stretches(self, records: Records, labels: list[Label], apart: bool) -> Iterator[tuple[int, int]]:
        """Cut so that a class can be new only in a stretch's first record and, if asked, no entity comes twice."""
        strange = np.array([class_name(label) not in self._slots for label in labels] + [False])
        brought = np.column_stack([records.labels, records.futures])
        rows, columns = np.nonzero(strange[brought])
        cuts = set(rows[np.unique(brought[rows, columns], return_index=True)[1]].tolist())
        start, seen = 0, set[int]()
        for stop, entity in enumerate(records.entities.tolist()):
            if stop > start and (stop in cuts or stop - start >= self._longest or (apart and entity in seen)):
                yield start, stop
                start, seen = stop, set()
            seen.add(entity)
        if start < len(records.kinds):
            yield start, len(records.kinds)

    def _in_slots(self, records: Records, labels: list[Label], counts: Counter[str]) -> Records:
        slots = np.array(
            [self._slots.get(class_name(label), NO_CLASS) for label in labels] + [NO_CLASS], np.int32
        )
        counts["unknown_class"] += int(
            ((records.labels != NO_LABEL) & (slots[records.labels] == NO_CLASS)).sum()
        )
        return records._replace(
            labels=slots[records.labels], guesses=slots[records.guesses], futures=slots[records.futures]
        )

    def _admit(self, labels: list[Label]) -> None:
        """Give new classes their slots. The lists are replaced, not changed, so copies may share them."""
        classes, slots = list(self.classes), dict(self._slots)
        for label in labels:
            room = len(classes) < (len(self.settings.order) or self.settings.max_classes)
            if room and class_name(label) not in slots:
                slots[class_name(label)] = FIRST_CLASS + len(classes)
                classes.append(label)
        if len(classes) > len(self.classes) or not classes:
            known = len(self.classes)
            self.classes, self._slots, self.scale = classes, slots, Scale.of(classes, self.settings)
            self._memory = copied(self._memory, self._shape)
            self._describe_classes(known)
        self._longest = max(1, _ARENA_BYTES // largest_size(self._shape))

    def _describe_classes(self, known_before: int) -> None:
        arrays, held = self._memory.classes, slice(FIRST_CLASS, FIRST_CLASS + len(self.classes))
        arrays.keys[held] = [xxh32_intdigest(name.encode()) for name in self._slots]
        arrays.known[held] = 1
        ranks: NDArray[np.integer] = np.zeros(len(self.classes), np.int64)
        if self.scale.values is not None:
            ranks = self.scale.values.argsort(kind="stable").argsort()
        arrays.offsets[held, held] = (ranks - ranks[:, None]).clip(-_FURTHEST_MOVE, _FURTHEST_MOVE)
        distances = 1 - np.eye(len(self.classes), dtype=np.float32)
        distances[:known_before, :known_before] = arrays.distances[held, held][:known_before, :known_before]
        arrays.distances[held, held] = distances

    def _adopt(self, labels: list[Label], distances: Floats) -> bool:
        """Returns whether any distance changed."""
        slots = np.array([self._slots.get(class_name(label), NO_CLASS) for label in labels], np.int64)
        known = np.flatnonzero(slots)
        where, adopted = np.ix_(slots[known], slots[known]), distances[np.ix_(known, known)]
        changed = not np.array_equal(self._memory.classes.distances[where], adopted)
        self._memory.classes.distances[where] = adopted
        return changed
