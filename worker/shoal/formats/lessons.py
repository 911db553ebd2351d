"""Lessons: everything that changes the model. One commit's lessons are one block of the log."""

from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from shoal.formats.envelope import Format, require
from shoal.formats.views import CURRENT_VIEWS, FIRST_VIEWS, ViewFormat, migrated
from shoal.learners.batch import LEARN, LEARN_LATE, NO_TEXT, VIEW_BYTES, Steps, Table
from shoal.learners.forecaster.records import Lessons
from shoal.learners.series.records import SeriesLessons
from shoal.learners.targets import Target
from shoal.records.tables import rows_of, starts_of
from shoal.records.types import AnyLabel, ClassLabel

NO_ID = 0


class _Lesson(msgspec.Struct, tag_field="kind", tag=str.lower):
    pass


class Examples(_Lesson):
    """Labelled rows, in the order of learning. They name their own features and classes."""

    names: list[str]
    texts: list[str]
    classes: list[AnyLabel]
    sizes: NDArray[np.int32]
    columns: NDArray[np.int32]
    """It may be shorter than `numbers`, and then repeats. So may `words`."""
    numbers: NDArray[np.float64]
    words: NDArray[np.int32]
    labels: NDArray[np.int32]
    weights: NDArray[np.float32]
    late: NDArray[np.uint8]
    views: NDArray[np.uint8]
    """For each late row, what the experts said when it was predicted."""
    ids: NDArray[np.int64] | None = None
    """Each row's hashed id, from a deployment that has had several replicas."""
    remembered_ids: int = 1
    """A row is dropped if its id is among this many before it."""

    @classmethod
    def of(
        cls,
        table: Table,
        steps: Steps,
        views: NDArray[np.uint8],
        ids: NDArray[np.int64] | None = None,
        remembered_ids: int = 1,
    ) -> "Examples":
        """The steps that teach something, with only the rows and names that they use."""
        teaching = np.flatnonzero(steps.actions & (LEARN | LEARN_LATE))
        rows, late = steps.rows[teaching], steps.actions[teaching] == LEARN_LATE
        table = rows_of(table, rows)
        names, columns = _used(table.names, _pattern(table.columns, table.starts[1]))
        texts, words = _used(table.texts, _pattern(table.words, 1))
        classes, labels = _used(steps.classes, steps.labels[teaching])
        return cls(
            names=names,
            texts=texts,
            classes=classes,
            sizes=np.diff(table.starts).astype(np.int32),
            columns=columns,
            numbers=table.numbers,
            words=words,
            labels=labels,
            weights=steps.weights[teaching],
            late=late.astype(np.uint8),
            views=views[rows[late]],
            ids=None if ids is None else ids[rows],
            remembered_ids=remembered_ids,
        )

    @property
    def target(self) -> Target:
        return "number" if self.classes and type(self.classes[0]) is float else "class"

    def unfold(self, kept: NDArray[np.bool_] | slice = slice(None)) -> tuple[Table, Steps, NDArray[np.uint8]]:
        starts = starts_of(self.sizes)
        late = self.late > 0
        actions = np.where(late, LEARN_LATE, LEARN).astype(np.uint8)
        views = np.zeros((len(late), VIEW_BYTES), np.uint8)
        views[late] = self.views
        columns, words = (
            np.tile(each, starts[-1] // max(1, len(each))) for each in (self.columns, self.words)
        )
        table = Table(self.names, self.texts, starts, columns, self.numbers, words)
        rows = np.arange(len(late), dtype=np.int32)
        steps = Steps(self.classes, rows, actions, self.labels, self.weights).take(kept)
        return table, steps, views

    def check(self, view_format: ViewFormat) -> None:
        rows, cells = (self.sizes.size,), int(self.sizes.sum(dtype=np.int64))
        by_row = (self.sizes, self.labels, self.weights, self.late)
        fill = all(
            each.ndim == 1 and cells % (len(each) or abs(cells) + 1) == 0
            for each in (self.columns, self.words)
        )
        require(all(array.shape == rows for array in by_row), "the rows' arrays differ in shape")
        require(
            (self.ids is None or self.ids.shape == rows) and self.remembered_ids > 0, "the ids do not fit"
        )
        require(self.numbers.shape == (cells,) and fill, "the cells' arrays differ in shape")
        require(self.views.shape == (np.count_nonzero(self.late), view_format.size), "a view is missing")
        require(
            (self.sizes >= 0).all() and not np.isinf(self.numbers).any(), "a size or a number is impossible"
        )
        require(((self.weights > 0) & (self.weights < 1e9)).all(), "a weight is impossible")
        require(((self.columns >= 0) & (self.columns < len(self.names))).all(), "a feature has no name")
        require(((self.words >= NO_TEXT) & (self.words < len(self.texts))).all(), "a text is missing")
        require(((self.labels >= 0) & (self.labels < len(self.classes))).all(), "a class has no name")
        require(
            len(kinds := {*map(type, self.classes)}) < 2 or float not in kinds, "numbers mix with classes"
        )


class ForecastLessons(_Lesson, tag="forecast"):
    lessons: Lessons
    """Stored as a list, in the order of its fields."""


class SeriesLesson(_Lesson, tag="series"):
    lessons: SeriesLessons
    """Stored as a list, in the order of its fields."""


class Configure(_Lesson):
    """The shared settings from here on."""

    settings: dict[str, Any]
    """Any of `model`, `features`, `forecast` and `decision`. A part that is absent stays as it is."""
    starts: dict[str, dict[str, str]] = {}
    """The instance that wrote it as it started, with the digests of all its own settings."""
    target: Target | None = None
    """Its writer's. The first settings of a log fix it, and later ones of another target are ignored."""
    answering: dict[str, Any] | None = None
    """From a worker: see `replica/answering.py`."""


class Pause(_Lesson):
    """While paused, the model ignores examples."""

    paused: bool


class Replace(_Lesson):
    """A rollback or an import: a whole packed model, which starts a new epoch. A learner that it lacks stays."""

    model: bytes
    command: Literal["rollback", "import"] = "import"
    """For the replicas' logs. Format 1 did not say which."""


class Fence(_Lesson):
    """Begins an upgrade. A release that does not know this revision stops here."""

    revision: dict[str, int]


class Upgrade(_Lesson):
    """Ends an upgrade, with the packed model that all replicas go on from."""

    revision: dict[str, int]
    since_fence: int
    """How many lessons after the fence that model has learned."""
    model: bytes


class Credit(_Lesson):
    """Who made the change just before it, by their own account."""

    who: str
    what: str
    time: int
    """In epoch milliseconds."""


Lesson = Examples | ForecastLessons | SeriesLesson | Configure | Pause | Replace | Fence | Upgrade | Credit


class _Block(msgspec.Struct):
    lessons: list[Lesson]
    view_format: ViewFormat

    def __post_init__(self) -> None:
        for lesson in self.lessons:
            if isinstance(lesson, Examples):
                lesson.check(self.view_format)
                if lesson.target == "class":  # The format is that of the classifier's views.
                    lesson.views = migrated(lesson.views, self.view_format)
            elif isinstance(lesson, ForecastLessons):
                msgspec.convert(lesson.lessons.classes, list[ClassLabel])
                lesson.lessons.check()
            elif isinstance(lesson, SeriesLesson):
                lesson.lessons.check()


def _from_format_1(block: Any) -> object:
    """It did not name the views' format, and a forecast's fields followed its `kind`."""
    lessons = [
        {"kind": "forecast", "lessons": [*lesson.values()][1:]} if lesson["kind"] == "forecast" else lesson
        for lesson in block["lessons"]
    ]
    return {"lessons": lessons, "view_format": FIRST_VIEWS}


LESSONS = Format[_Block]("lesson", _Block, (_from_format_1,))


def pack_lessons(lessons: list[Lesson]) -> bytes:
    return LESSONS.pack({"lessons": lessons, "view_format": CURRENT_VIEWS})


def unpack_lessons(block: bytes) -> list[Lesson]:
    return LESSONS.unpack(block).lessons


def _pattern(cells: NDArray[np.int32], width: int) -> NDArray[np.int32]:
    """The first `width` cells, if the rest repeat them. For most streams this halves the log."""
    repeats = width and len(cells) % width == 0 and np.array_equal(cells[width:], cells[:-width])
    return cells[:width] if repeats else cells


def _used(names: list[Any], places: NDArray[np.int32]) -> tuple[list[Any], NDArray[np.int32]]:
    """Drop the names that no place points to. A place of -1 stays -1."""
    if not names:
        return names, places
    used = np.zeros(len(names) + 1, np.bool_)
    used[places] = True
    if used[:-1].all():
        return names, places
    renumbered = np.append(used[:-1].cumsum() - 1, -1).astype(np.int32)
    return [names[place] for place in np.flatnonzero(used[:-1]).tolist()], renumbered[places]
