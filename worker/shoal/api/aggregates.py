"""The worker's aggregates by key, for rows in Python."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any, get_args

import numpy as np

from shoal.api.frames import GivenRows
from shoal.api.values import features_from, label_from, number_from, times_from, values_of
from shoal.config.aggregates import AggregateSettings
from shoal.formats.aggregates import COUNTS_EVENT, COUNTS_LABEL, ERASES, READS
from shoal.kernels.arrays import Doubles, Integers
from shoal.learners.batch import NO_LABEL, Table
from shoal.learners.labels import Label, encoded
from shoal.learners.settings import FeatureTypes, check_choice
from shoal.learners.targets import Target
from shoal.pipeline.aggregates.history import KeyHistory, News
from shoal.pipeline.aggregates.keys import spelled
from shoal.pipeline.labels import BatchLabels
from shoal.records.features import is_long, table_of
from shoal.state.aggregates.table import KeyTable

_EVENT = READS | COUNTS_EVENT


class Aggregates:
    """Gives each row the recent history of its keys, under the names that the worker's model knows.

    The arguments are the settings `aggregates.by`, `.windows`, `.of` and `.max_keys`, `features` and `target`.

    >>> aggregates = Aggregates(["card"])
    >>> _ = aggregates.observe_one({"card": "c1", "amount": 10}, "2026-07-06T05:00Z")
    >>> row = aggregates.observe_one({"card": "c1", "amount": 50}, "2026-07-06T05:01Z")
    >>> row["aggregates.card.since"], row["aggregates.card.ratio.amount.1d"]
    (60.0, 5.0)
    """

    def __init__(
        self,
        by: Sequence[str],
        windows: Sequence[float | str] | None = None,
        *,
        of: Sequence[str] | None = None,
        max_keys: int | None = None,
        features: FeatureTypes | None = None,
        target: Target = "class",
    ) -> None:
        check_choice("target", target, get_args(Target))
        self._label_from = number_from if target == "number" else label_from
        given = {"by": by, "windows": windows, "of": of, "max_keys": max_keys}
        settings = AggregateSettings.model_validate(
            {name: it for name, it in given.items() if it is not None}
        )
        if not settings.by:
            raise ValueError("`by` must name a feature")
        self._history = KeyHistory(KeyTable(settings, undoable=False), features or FeatureTypes())
        self._lock = threading.Lock()

    def __len__(self) -> int:
        """The keys that are kept."""
        return len(self._history.table)

    def observe_one(self, x: Mapping[Any, Any], time: Any) -> dict[str, Any]:
        """The row and its keys' history. From then on the row counts too. Learn the row as it is returned."""
        features = features_from(x)
        names, values = self._take(table_of([features]), _one(_EVENT, times_from([time])[0]))
        return features | dict(zip(names, values[0].tolist(), strict=True))

    def learn_one(self, x: Mapping[Any, Any], y: Label) -> None:
        """Count a label for the keys of a row that was observed. Call it when the label becomes known."""
        if (label := self._label_from(y)) is None:
            raise ValueError("there is no label to learn")
        self._take(table_of([features_from(x)]), _one(COUNTS_LABEL)._replace(classes=[label]))

    def observe_many(self, X: Any, times: Any, y: Any = None, label_times: Any = None) -> Any:
        """`observe_one` on a data frame or a list of mappings, with `learn_one` at each label's time.

        Without `label_times`, a label is known just after its row. Those still due at the end are counted then.
        """
        rows, classes = GivenRows(X), BatchLabels()
        if hasattr(X, "ndim") and not hasattr(X, "columns"):
            raise TypeError("give a data frame or a list of mappings, since the new features need names")
        if absent := [name for name in self._history.by if rows.size and name not in rows.table.names]:
            raise ValueError(f"no row has the feature {absent[0]!r}")
        when = times_from(values_of(times, rows.size, "times"))
        given = [None] * rows.size if y is None else values_of(y, rows.size, "y")
        labels = classes.places(list(map(self._label_from, given)))
        labelled = np.flatnonzero(labels != NO_LABEL)
        after = labelled
        if label_times is not None:
            known = values_of(label_times, rows.size, "label_times")
            after = np.maximum(labelled, _rows_before(when, times_from([known[at] for at in labelled])) - 1)
        order = np.append(np.arange(rows.size), after).argsort(kind="stable")
        places = np.append(np.arange(rows.size), labelled)[order]
        kinds = np.where(order < rows.size, _EVENT, COUNTS_LABEL).astype(np.uint8)
        news = News(kinds, places, when[places], labels[places], classes.labels)
        return rows.widened(*self._take(rows.table, news))

    def erase(self, value: str | float) -> None:
        """Forget the keys with this value, as a tombstone does."""
        named = encoded(str(value) if isinstance(value, str) or is_long(value) else spelled(float(value)))
        self._take(table_of([{}]), _one(ERASES)._replace(erased=[named]))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def _take(self, table: Table, news: News) -> tuple[list[str], Doubles]:
        """A feature is missing in the rows before it began."""
        with self._lock:
            parts = self._history.take(table, news)
            names = self._history.names(self._history.table.measures)
        if len(parts) == 1 and parts[0].names == names:
            return names, parts[0].values
        values = np.full((table.size, len(names)), np.nan)
        places = {name: at for at, name in enumerate(names)}
        for part in parts:
            values[part.rows[:, None], [places[name] for name in part.names]] = part.values
        return names, values


def _one(kind: int, time: int = 0) -> News:
    first = np.zeros(1, np.int32)
    return News(np.array([kind], np.uint8), first, np.array([time]), first, [])


def _rows_before(times: Integers, moments: Integers) -> Integers:
    if (np.diff(times) < 0).any():
        raise ValueError("with label_times, the rows must be in order of time")
    return np.searchsorted(times, moments)
