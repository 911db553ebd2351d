"""The answers to a batch, collected while the model's names and sizes change under them."""

import numpy as np

from shoal.kernels.arrays import Floats
from shoal.learners.batch import Answers, Table
from shoal.learners.classifier.description import top_reasons, with_words
from shoal.learners.classifier.job import ANSWERS, OLD_CLASSES, TALLIES, Results
from shoal.learners.classifier.memory import Memory
from shoal.learners.classifier.names import FeatureNames
from shoal.learners.classifier.text.vocabulary import MOST_TERMS
from shoal.learners.classifier.text.wording import Wording
from shoal.learners.labels import KnownClasses, Label
from shoal.learners.settings import LIMITS

_NO_SHARES = np.zeros((0, 0), np.float32)
_NO_WORDS = np.zeros((0, 0, 0))


class Collector:
    def __init__(self, memory: Memory, steps: int, explain: int) -> None:
        features = len(memory.features)
        self.results = Results(
            np.zeros(TALLIES, np.int64),
            np.zeros(features, np.int64),
            np.zeros((steps, len(memory.classes)), np.float32),
            np.empty(steps, np.int64),
            np.empty(steps, np.int64),
            np.zeros((steps, features), np.float32) if explain else _NO_SHARES,
            np.zeros((steps, min(explain, MOST_TERMS) + 1, 4)) if explain else _NO_WORDS,
        )
        self._explain = explain
        self._missing: dict[str, int] = {}
        self._closed: list[tuple[list[Label], Floats]] = []
        """The classes and probabilities of the answers up to each time that classes were forgotten."""
        self._reasons: list[list[tuple[str, float]]] = []

    def name_features(self, names: FeatureNames) -> None:
        """Put names to what has been reported by place, before a place can pass to another feature."""
        results = self.results
        for place in results.missing.nonzero()[0].tolist():
            if (name := names.names[place]) is not None:
                self._missing[name] = self._missing.get(name, 0) + int(results.missing[place])
        results.missing.fill(0)
        if self._explain:
            unnamed = slice(len(self._reasons), results.tally[ANSWERS])
            of_words = results.words[unnamed, :, -1].sum(axis=1)
            self._reasons += top_reasons(names, results.shares[unnamed], of_words, self._explain)

    def name_classes(self, classes: list[Label], forgotten: int) -> None:
        """Likewise, before the classes' places change."""
        start = sum(len(rows) for _, rows in self._closed)
        if len(rows := self.results.probabilities[start : self.results.tally[ANSWERS], : len(classes)]):
            self._closed.append((classes, rows.copy()))
        self.results.tally[OLD_CLASSES] += forgotten

    def widen(self, memory: Memory) -> None:
        results = self.results
        self.results = results._replace(
            missing=np.zeros(len(memory.features), np.int64),
            probabilities=_widened(results.probabilities, len(memory.classes)),
            shares=_widened(results.shares, len(memory.features)),
        )

    def answers(self, names: FeatureNames, classes: list[Label], table: Table, wording: Wording) -> Answers:
        results = self.results
        count, any_missing, *lost = results.tally.tolist()[ANSWERS:]
        if any_missing or self._explain:
            self.name_features(names)
        if self._explain:
            for answer in np.flatnonzero(results.words[:count, 0, -1]).tolist():
                words = results.words[answer].tolist()
                self._reasons[answer] = with_words(self._reasons[answer], words, table.names, wording)
        return Answers(
            *self._probabilities(classes, count),
            results.clusters[:count],
            results.lessons[:count],
            self._missing,
            {limit: count for limit, count in zip(LIMITS, lost, strict=True) if count} if any(lost) else {},
            self._reasons if self._explain else None,
        )

    def so_far(self, classes: list[Label]) -> Answers:
        results, count = self.results, self.results.tally[ANSWERS]
        return Answers(
            *self._probabilities(classes, count), results.clusters[:count], results.lessons[:count], {}, {}
        )

    def _probabilities(self, classes: list[Label], count: int) -> tuple[list[Label], Floats]:
        if not self._closed:
            return classes, self.results.probabilities[:count, : len(classes)].copy()
        self.name_classes(classes, 0)
        return _side_by_side(self._closed, count)


def _side_by_side(parts: list[tuple[list[Label], Floats]], count: int) -> tuple[list[Label], Floats]:
    known = KnownClasses(label for classes, _ in parts for label in classes)
    probabilities, start = np.zeros((count, len(known.labels)), np.float32), 0
    for classes, rows in parts:
        probabilities[start : start + len(rows), known.places(classes)] = rows
        start += len(rows)
    return known.labels, probabilities


def _widened(array: Floats, width: int) -> Floats:
    return array if array.shape[1] == width else np.pad(array, ((0, 0), (0, width - array.shape[1])))
