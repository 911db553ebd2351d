"""What goes into the forecaster and what comes out of it, a batch at a time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Bytes, Floats, Integers
from shoal.learners.forecaster.features import HashedFeatures
from shoal.learners.forecaster.scale import Scale
from shoal.learners.labels import Label

# A record's kind. With none of these, it is a period's record and no forecast is wanted.
ANSWER = 1
CORRECT = 2
"""Only a label, for a period that has had its record."""
FUTURE = 4
"""Only the labels that followed a period that has had its record."""
RESTART = 8
"""The entity's history is forgotten first."""


class PeriodRecords(NamedTuple):
    """Periods of entities, in order of arrival. A class is a place in a list of labels, or NO_LABEL."""

    kinds: Bytes
    entities: Integers
    """Places in a list of histories."""
    turns: Integers
    """A hash of each entity, from 0."""
    periods: Integers
    labels: NDArray[np.int32]
    guesses: NDArray[np.int32]
    """The predicted class, which stands in for a missing label."""
    futures: NDArray[np.int32]
    """[record, step]"""
    features: HashedFeatures

    def take(self, rows: NDArray[np.integer] | slice) -> "PeriodRecords":
        columns = [column[rows] for column in self[:-1]]
        return PeriodRecords._make([*columns, self.features.take(rows)])


class Outlook(NamedTuple):
    """The sequence clusters as they stood at each forecast."""

    chances: Floats
    """[forecast, segment, cluster]"""
    representatives: Bytes
    """[forecast, cluster, step]"""
    exemplars: Bytes


class Forecasts(NamedTuple):
    """Forecasts made while the model knew the same classes. A class is a place in `classes`, or NO_LABEL."""

    classes: list[Label]
    scale: Scale
    records: Integers
    lessons: Integers
    """How many lessons the forecaster had learned."""
    current: Integers
    """The class that each was made from."""
    predicted: Integers
    """[forecast, step]"""
    probabilities: Floats
    """[forecast, step, class]"""
    outlook: Outlook | None


class Matured(NamedTuple):
    """Forecasts whose periods all have labels now, as places in `scale.names`."""

    scale: Scale
    truth: Integers
    predicted: Integers
    current: Integers
