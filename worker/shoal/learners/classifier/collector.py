"""The answers to a batch, collected while the model's names and sizes change under them."""

import numpy as np

from shoal.kernels.arrays import Floats
from shoal.learners.batch import Answers
from shoal.learners.classifier.explaining.explanation import Explanation
from shoal.learners.classifier.job import ANSWERS, OLD_CLASSES, TALLIES, Results
from shoal.learners.classifier.memory import Memory
from shoal.learners.classifier.names import FeatureNames
from shoal.learners.labels import KnownClasses, Label
from shoal.learners.settings import LIMITS


class Collector:
    def __init__(self, memory: Memory, steps: int, explain: int = 0) -> None:
        self.results = Results(
            np.zeros(TALLIES, np.int64),
            np.zeros(len(memory.features), np.int64),
            np.zeros((steps, len(memory.classes)), np.float32),
            np.empty(steps, np.int64),
            np.empty(steps, np.int64),
            pauses=explain > 0,
        )
        self.explain = explain
        self.explanations: list[Explanation] = []
        self._missing: dict[str, int] = {}
        self._closed: list[tuple[list[Label], Floats]] = []
        """The classes and probabilities of the answers up to each time that classes were forgotten."""

    def name_features(self, names: FeatureNames) -> None:
        """Put names to what has been reported by place, before a place can pass to another feature."""
        results = self.results
        for place in results.missing.nonzero()[0].tolist():
            if (name := names.names[place]) is not None:
                self._missing[name] = self._missing.get(name, 0) + int(results.missing[place])
        results.missing.fill(0)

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
        )

    def answers(self, names: FeatureNames, classes: list[Label]) -> Answers:
        results = self.results
        count, any_missing, *lost = results.tally.tolist()[ANSWERS:]
        if any_missing:
            self.name_features(names)
        probabilities = results.probabilities[:count, : len(classes)].copy()
        if self._closed:
            self.name_classes(classes, 0)
            classes, probabilities = _side_by_side(self._closed, count)
        return Answers(
            classes,
            probabilities,
            results.clusters[:count],
            results.lessons[:count],
            self._missing,
            {limit: count for limit, count in zip(LIMITS, lost, strict=True) if count} if any(lost) else {},
            [each.reasons for each in self.explanations] if self.explain else None,
            [each.pushes for each in self.explanations] if self.explain else None,
        )


def _side_by_side(parts: list[tuple[list[Label], Floats]], count: int) -> tuple[list[Label], Floats]:
    known = KnownClasses(label for classes, _ in parts for label in classes)
    probabilities, start = np.zeros((count, len(known.labels)), np.float32), 0
    for classes, rows in parts:
        probabilities[start : start + len(rows), known.places(classes)] = rows
        start += len(rows)
    return known.labels, probabilities


def _widened(array: Floats, width: int) -> Floats:
    return array if array.shape[1] == width else np.pad(array, ((0, 0), (0, width - array.shape[1])))
