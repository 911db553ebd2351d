"""Rows that have some of an event's values and the rest of a baseline's, and what the model says of them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Doubles, Integers
from shoal.learners.batch import NO_TEXT, Table
from shoal.learners.classifier.categories import category_of
from shoal.learners.classifier.memory import CATEGORICAL, FREE_TEXT, NUMERIC, Memory
from shoal.learners.classifier.reading import CATEGORY_CAP, NUMERIC_CAP

_NO_CATEGORY = 2**64 - 1
"""The key of no number, since it spells NaN, and of hardly any text."""
Score = Callable[[Table, NDArray[np.uint64]], Doubles]
"""Gives what is explained, for each row. The keys are those of the categories that the table's last texts stand for."""


class DenseRows(NamedTuple):
    """As in a `Table`, but dense: a column for each of the model's places, then for each count that has none."""

    numbers: Doubles
    words: NDArray[np.int32]


class Hybrids:
    """A *part* is what is exchanged at once: one feature, or, as the last part, all the counts."""

    def __init__(self, memory: Memory, event: Table, baselines: Doubles, score: Score) -> None:
        """`event` is one dense row."""
        features = memory.features[: baselines.shape[1]]
        self._event, self._score = event, score
        self._parts = np.minimum(np.arange(len(event.names)), len(features))
        self.part_count = min(len(event.names), len(features) + 1)
        is_free = (features["kind"] == FREE_TEXT) | (features["declared"] == FREE_TEXT)
        is_number, is_category = (
            (features["kind"] == NUMERIC) & ~is_free,
            (features["kind"] == CATEGORICAL) & ~is_free,
        )
        # In a baseline, free text and counts are absent. One more row follows the baselines: the contrast.
        shape = (len(baselines) + 1, len(event.names))
        self._others = DenseRows(np.full(shape, np.nan), np.full(shape, NO_TEXT, np.int32))
        self.baseline_count = self.contrast = len(baselines)
        """The contrast has the farthest of the baselines' numbers and new categories, so whatever matters shows."""
        self.screening_scores = np.full(self.part_count, np.inf)
        """A guess at each part's effect, which asks nothing of the experts."""
        self.is_id = np.zeros(self.part_count, np.bool_)
        """Whether most baselines have a category of their own there."""
        self._take_numbers(memory, baselines, np.flatnonzero(is_number))
        self._keys = self._take_categories(memory, baselines, np.flatnonzero(is_category))

    def _take_numbers(self, memory: Memory, baselines: Doubles, places: Integers) -> None:
        theirs, own = baselines[:, places], self._event.numbers[places]
        gaps = (
            np.fmin(abs(theirs - own), NUMERIC_CAP**0.5 * (units := memory.features["unit"][places])) / units
        )
        squares = np.where(
            np.isnan(theirs - own), CATEGORY_CAP * (np.isnan(theirs) != np.isnan(own)), gaps**2
        )
        self._others.numbers[:-1, places] = theirs
        self._others.numbers[-1, places] = theirs[squares.argmax(axis=0), np.arange(len(places))]
        self.screening_scores[places] = squares.mean(axis=0) * memory.relevance[places]

    def _take_categories(self, memory: Memory, baselines: Doubles, places: Integers) -> NDArray[np.uint64]:
        """A category that only one baseline has, such as its id, is typical of nothing. It becomes a new one."""
        codes, new = baselines[:, places], len(self._event.texts)
        is_shared = (codes[:, None] == codes).sum(axis=0) > 1
        shared = np.unique(codes[is_shared])
        words = np.where(is_shared, new + 1 + shared.searchsorted(codes), new)
        self._others.words[:-1, places] = np.where(np.isnan(codes), NO_TEXT, words)
        self._others.words[-1, places] = new
        self.screening_scores[places] = CATEGORY_CAP * memory.relevance[places]
        self.is_id[places] = (~is_shared & ~np.isnan(codes)).mean(axis=0) > 0.5
        keys = memory.categories["key"].take([*map(category_of, shared.tolist())], mode="clip")
        return np.append(np.uint64(_NO_CATEGORY), keys)

    def scores(self, others: Integers, is_own: NDArray[np.bool_]) -> Doubles:
        """For `is_own[walk, step, part]`. Each walk takes the rest from its one of `others`."""
        event, own = self._event, is_own[..., self._parts]
        rows, width = own.shape[0] * own.shape[1], own.shape[2]
        table = Table(
            event.names,
            event.texts + [""] * len(self._keys),
            np.arange(rows + 1, dtype=np.int64) * width,
            np.tile(event.columns, rows),
            np.where(own, event.numbers, self._others.numbers[others, None]).ravel(),
            np.where(own, event.words, self._others.words[others, None]).ravel(),
        )
        return self._score(table, self._keys).reshape(own.shape[:2])
