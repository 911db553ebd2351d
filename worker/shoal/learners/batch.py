"""What goes into a model and what comes out of it, a batch at a time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.learners.labels import Label

# A step's action. PREDICT | LEARN predicts first; LEARN_LATE stands alone.
PREDICT = 1
LEARN = 2
LEARN_LATE = 4

NO_TEXT = -1
NO_LABEL = -1

VIEW_BYTES = 96
"""The size of what the experts said of one event, kept from its prediction until its late lesson."""


class Table(NamedTuple):
    """Rows of named features, stored sparsely: row i holds the cells `starts[i]:starts[i + 1]`.

    A cell is a number, a text, both ("3.5"), or neither (missing). The order of `names` and `texts` is an
    accident of batching, and either may list entries that no cell uses.
    """

    names: list[str]
    texts: list[str]
    starts: NDArray[np.int64]
    columns: NDArray[np.int32]
    """Each cell's place in `names`."""
    numbers: NDArray[np.float64]
    """Each cell's finite value, or NaN."""
    words: NDArray[np.int32]
    """Each cell's place in `texts`, or NO_TEXT."""

    @property
    def size(self) -> int:
        return len(self.starts) - 1


class Steps(NamedTuple):
    """What to do with a table's rows, in order. A row may be predicted in one step and learned in another."""

    classes: list[Label]
    """Labels as they arrived; two entries, such as 1 and "1", may be one class. A regressor's are numbers."""
    rows: NDArray[np.int32]
    actions: NDArray[np.uint8]
    labels: NDArray[np.int32]
    """Each step's place in `classes`, or NO_LABEL."""
    weights: NDArray[np.float32]
    """How many events a lesson stands for: at least 1, by its own weight, a sample's or the holdout's."""

    def take(self, kept: np.ndarray | slice) -> "Steps":
        return Steps(self.classes, self.rows[kept], self.actions[kept], self.labels[kept], self.weights[kept])


class Push(NamedTuple):
    feature: str
    value: float | str | None
    effect: float
    """On the log odds of the predicted class: above 0 for it, and below against. Of a number, on its median."""


class Answers(NamedTuple):
    """One row for each PREDICT step, in order."""

    classes: list[Label]
    """Every class that the model knew during the batch, in the type first seen."""
    probabilities: NDArray[np.float32]
    """A column for each class: 0 if the model did not know it at that step, else above 0."""
    clusters: NDArray[np.int64]
    """The number of the cluster that answered, or -1."""
    lessons: NDArray[np.int64]
    """How many lessons the model had learned at that step."""
    missing: dict[str, int]
    """For each feature that the model knows, the predicted rows that had no usable value for it."""
    refused: dict[str, int]
    """What the lessons lost to each of the model's limits, such as "features" or "classes"."""
    reasons: list[list[tuple[str, float]]] | None = None
    """On request, the features that decided each answer, with their shares."""
    pushes: list[list[Push]] | None = None
    """Then too, those that moved it most either way."""


class Estimates(NamedTuple):
    """The answers where labels are numbers. All are NaN before the first lesson. The rest is as in `Answers`."""

    levels: tuple[float, ...]
    quantiles: NDArray[np.float64]
    """A column for each level. A higher level never has a lower value."""
    medians: NDArray[np.float64]
    means: NDArray[np.float64]
    clusters: NDArray[np.int64]
    lessons: NDArray[np.int64]
    missing: dict[str, int]
    refused: dict[str, int]
    reasons: list[list[tuple[str, float]]] | None = None
    pushes: list[list[Push]] | None = None
