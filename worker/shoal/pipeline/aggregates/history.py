"""Turns events, labels and erasures into updates of the table, and its answers into features."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.config.aggregates import PREFIX
from shoal.formats import aggregates as kinds
from shoal.formats.aggregates import LARGEST_NUMBER, LATEST_TIME, NO_KEY, Measures, Updates
from shoal.kernels.arrays import Bytes, Doubles, Integers
from shoal.learners.batch import NO_TEXT, Table
from shoal.learners.labels import Label, class_name
from shoal.learners.settings import FeatureTypes, covering
from shoal.pipeline.aggregates.keys import Hashes, cells_of, fingerprints, keys_named
from shoal.state.aggregates.measures import merged, names_of
from shoal.state.aggregates.table import KeyTable

_HOUR_MS = 3_600_000
_FIRST_WEEKDAY = 3  # 1970 began on a Thursday, and Monday is 0.


class News(NamedTuple):
    """What happened to a table's rows, in order. The rows that read ascend."""

    kinds: Bytes
    rows: NDArray[np.integer]
    times: Integers
    """Of those that read. A label is dated like the latest event."""
    labels: NDArray[np.int32]
    """Places in `classes`."""
    classes: list[Label]
    erased: Sequence[bytes] = ()
    """The value that each erasure names."""


class Described(NamedTuple):
    names: list[str]
    values: Doubles
    """A row for each that reads."""
    updates: Updates
    """Those that changed the table."""


class History:
    def __init__(self, table: KeyTable, types: FeatureTypes) -> None:
        self.table, self.by = table, table.settings.by
        self._types, self._tracked = types, covering(table.settings.of)
        self.keyless = Counter[str]()
        """The events that lacked each of `by`."""
        self.left_out = set[str]()
        """The kinds of measure of which there were too many: `numbers`, `categories` or `classes`."""

    def take(self, table: Table, news: News) -> Described:
        reads = np.flatnonzero(news.kinds & kinds.READS)
        events = _first_rows(table, int(news.rows[reads].max(initial=-1)) + 1)
        updates = self._updates(table, events, news)
        values = self.table.apply(updates)
        self.keyless.update(dict(zip(self.by, (updates.keys[reads] == NO_KEY).sum(0).tolist(), strict=True)))
        names = [*names_of(self.table.settings, updates.measures), f"{PREFIX}.hour", f"{PREFIX}.weekday"]
        values = np.column_stack([values, *_calendar(news.times[reads])])
        return Described(names, values, updates.changing())

    def _updates(self, table: Table, events: Table, news: News) -> Updates:
        is_event, is_label = news.kinds & kinds.READS != 0, news.kinds & kinds.COUNTS_LABEL != 0
        hashes, rows, size = Hashes(table), news.rows[is_event], len(news.kinds)
        classes = [class_name(label) for label in news.classes]
        measures = self._measures(events, [classes[at] for at in _in_order(news.labels[is_label])])
        by_row = {name: hashes.keys(name) for name in {*self.by, *measures.categories}}

        keys = np.stack([by_row[name][news.rows] for name in self.by], axis=1)
        keys[news.kinds == kinds.ERASES] = keys_named(news.erased, self.by)
        numbers = np.full((size, len(measures.numbers)), np.nan, np.float32)
        for place, name in enumerate(measures.numbers):
            numbers[is_event, place] = _numbers(events, name)[rows].clip(-LARGEST_NUMBER, LARGEST_NUMBER)
        categories = np.zeros((size, len(measures.categories)), np.uint16)
        for place, name in enumerate(measures.categories):
            categories[is_event, place] = fingerprints(by_row[name][rows])
        places = [measures.classes.index(name) if name in measures.classes else -1 for name in classes]
        labels = np.array([*places, -1], np.int16)[np.where(is_label, news.labels, -1)]
        done = np.where(labels < 0, news.kinds & ~np.uint8(kinds.COUNTS_LABEL), news.kinds)
        times = np.where(is_event, news.times.clip(0, LATEST_TIME), 0)
        return Updates(measures, done, times, keys, numbers, categories, labels)

    def _measures(self, events: Table, classes: list[str]) -> Measures:
        is_number, kinds_of = ~np.isnan(events.numbers), list(map(self._kind, events.names))

        def declared(kind: str | None) -> NDArray[np.bool_]:
            return np.array([each == kind for each in kinds_of], np.bool_)[events.columns]

        def names(cells: NDArray[np.bool_]) -> tuple[str, ...]:
            return tuple(events.names[column] for column in _in_order(events.columns[cells]))

        has_value, undeclared = is_number | (events.words != NO_TEXT), declared(None)
        numbers = names(is_number & (undeclared | declared("numbers")))
        categories = names(has_value & (declared("categories") | undeclared & ~is_number))
        seen = Measures(numbers, categories, tuple(classes))
        kept = merged(self.table.measures, seen, self.table.settings)
        for kind in Measures.__struct_fields__:
            if not {*getattr(seen, kind)} <= {*getattr(kept, kind)}:
                self.left_out.add(kind)
        return kept

    def _kind(self, name: str) -> str | None:
        if name.startswith(f"{PREFIX}.") or not self._tracked.fullmatch(name):
            return "untracked"
        return "categories" if name in self.by else self._types.declared(name)


def _first_rows(table: Table, size: int) -> Table:
    end = table.starts[size]
    cells = table.columns[:end], table.numbers[:end], table.words[:end]
    return Table(table.names, table.texts, table.starts[: size + 1], *cells)


def _numbers(table: Table, name: str) -> Doubles:
    (cells, rows), numbers = cells_of(table, name), np.full(table.size, np.nan)
    numbers[rows] = table.numbers[cells]
    return numbers


def _in_order(places: NDArray[np.int32]) -> list[int]:
    """The different ones, by first appearance."""
    firsts = np.full(places.max(initial=-1) + 1, len(places))
    np.minimum.at(firsts, places, np.arange(len(places)))
    return [int(place) for place in places[np.sort(firsts[firsts < len(places)])]]


def _calendar(times: Integers) -> tuple[Doubles, Doubles]:
    """The hour and the weekday, in UTC."""
    hours = times // _HOUR_MS
    hour, weekday = hours % 24, (hours // 24 + _FIRST_WEEKDAY) % 7
    return np.where(times > 0, hour, np.nan), np.where(times > 0, weekday, np.nan)
