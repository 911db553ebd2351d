"""Under overload, learning from a weighted sample of the common classes."""

import numpy as np

from shoal.learners.batch import LEARN, LEARN_LATE, NO_LABEL, PREDICT, Steps

_TEACHES = LEARN | LEARN_LATE


def sample(steps: Steps, share: float, random: np.random.Generator) -> Steps:
    """Keep about this share of the lessons. Rare classes are kept whole, and weights undo the rest's thinning."""
    teaching = np.flatnonzero(steps.actions & _TEACHES)
    if not len(teaching):
        return steps
    counts = np.bincount(steps.labels[teaching])
    chances = np.minimum(1, _quota(counts, share * len(teaching)) / counts[steps.labels[teaching]])
    skipped = teaching[random.random(len(teaching)) >= chances]
    actions, labels, weights = steps.actions.copy(), steps.labels.copy(), steps.weights.copy()
    weights[teaching] /= chances
    actions[skipped] &= PREDICT
    labels[skipped] = NO_LABEL
    return Steps(steps.classes, steps.rows, actions, labels, weights)


def without_lessons(steps: Steps) -> Steps:
    return without_idle(steps._replace(actions=steps.actions & np.uint8(PREDICT)))


def count_lessons(steps: Steps) -> int:
    return int(np.count_nonzero(steps.actions & _TEACHES))


def _quota(counts: np.ndarray, budget: float) -> float:
    """The most lessons of one class, such that all classes together fill the budget."""
    ordered = np.sort(counts[counts > 0])
    smaller = ordered.cumsum() - ordered
    return float(((budget - smaller) / np.arange(len(ordered), 0, -1)).max())


def without_idle(steps: Steps) -> Steps:
    busy = steps.actions != 0
    return steps if busy.all() else steps.take(busy)
