"""From probabilities to the predicted class."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from shoal.learners.batch import Answers
from shoal.learners.labels import Label, class_name
from shoal.learners.settings import Decision


def decide(answers: Answers, decision: Decision) -> NDArray[np.intp]:
    """Each answer's place in `answers.classes`, or -1 where nothing had been learned."""
    probabilities = answers.probabilities
    if not answers.classes:
        return np.full(len(probabilities), -1)
    places: NDArray[np.intp] = _merits(answers, decision).argmax(axis=1)
    places[probabilities[np.arange(len(places)), places] == 0] = -1
    return places


def absent_classes(decision: Decision, classes: Iterable[Label]) -> list[str]:
    """Those that the decision names in vain."""
    named = [*decision.costs] if decision.positive is None else [decision.positive]
    known = set(map(class_name, classes)) if named else ()
    return [name for name in named if name not in known]


def _merits(answers: Answers, decision: Decision) -> NDArray[np.floating]:
    if decision.is_likeliest:
        return answers.probabilities
    names = [class_name(label) for label in answers.classes]
    costs = np.array([decision.costs.get(name, 1.0) for name in names])
    merits: NDArray[np.floating] = answers.probabilities * costs
    if decision.positive in names:
        positive = merits[:, names.index(decision.positive)]
        # Short of the threshold, it loses to every other class that was known.
        positive[:] = np.where(positive >= decision.threshold, np.inf, positive * 1e-100)
    return merits
