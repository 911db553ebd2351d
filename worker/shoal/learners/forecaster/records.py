"""What goes into the forecaster and what comes out of it, a batch at a time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Bytes, Floats, Integers
from shoal.kernels.compiled import inlined
from shoal.learners.forecaster.features import HashedFeatures
from shoal.learners.forecaster.scale import Scale
from shoal.learners.forecaster.settings import MOST_SLOTS
from shoal.learners.labels import Label

# A record's kind. With none of these, it is a period's record and no forecast is wanted.
ANSWER = 1
CORRECT = 2
"""Only a label, for a period that has had its record. With ANSWER, its forecast is made anew."""
FUTURE = 4
"""Only the labels that followed a period that has had its record."""
RESTART = 8
"""The entity's history is forgotten first."""
LABEL_ONLY = 16
"""For numbers, one of the labels that an event gave as its future."""
EMPTY = 32
"""The zero of a period without events. It replaces no other label."""

# How a record stands to its entity's history, and the names under which that is counted.
NEXT, REPEATED, OUT_OF_ORDER, SKIPPED, LEAP, TOO_LATE = range(6)
COUNTED = ("next", "repeated", "out_of_order", "skipped", "leap", "too_late")
LEAP_PERIODS = 3
"""With classes, a record that lies further ahead than this may have a wrong date."""

TIME_OF_DAY, WEEKDAY, DAY_OF_MONTH, MONTH = 1, 2, 3, 4
"""The names of the calendar's inputs. Their words count from 0: local quarter hours, days from Monday, days, months."""
MOST_AHEAD = 20
"""Inputs for one step, the calendar's included."""


class PeriodRecords(NamedTuple):
    """Periods of entities, in order of arrival. A class is a place in a list of labels, or NO_LABEL."""

    kinds: Bytes
    entities: Integers
    """Places in a list of histories."""
    turns: Integers
    """A hash of each entity. It spreads work that is done for only some steps or periods."""
    periods: Integers
    """Counted without those in which the entity is regularly closed: in weekday data, Monday is Friday + 1."""
    labels: NDArray[np.int32]
    guesses: NDArray[np.int32]
    """The predicted class, which stands in for a missing label."""
    futures: NDArray[np.int32]
    """[record, step]"""
    features: HashedFeatures
    ahead: HashedFeatures
    """[record, 1 + horizon, input]: what is known in advance of the record's own period, and then of each step.

    The calendar's inputs come first, as texts. A name's column may differ between rows. Often there is no input.
    """

    def take(self, rows: NDArray[np.integer] | slice) -> "PeriodRecords":
        columns = [column[rows] for column in self[:-2]]
        return PeriodRecords._make([*columns, self.features.take(rows), self.ahead.take(rows)])

    def stretch(self, rows: slice) -> tuple["PeriodRecords", list[int]]:
        """These rows, with their entities numbered from 0; and the number that each of those had before."""
        entities, places = np.unique(self.entities[rows], return_inverse=True)
        return self.take(rows)._replace(entities=places), entities.tolist()


@inlined
def standing_at(age: int) -> int:
    """How a record stands to a history whose latest period is `age` periods after its own."""
    return OUT_OF_ORDER if age > 0 else REPEATED if age == 0 else NEXT if age == -1 else SKIPPED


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


class Lessons(NamedTuple):
    """What a replica replays. Each lesson holds the history that it is about, so it needs nothing else."""

    classes: list[Label]
    """Every class that the writer knew."""
    distances: NDArray[np.float32]
    """Between those classes, as the writer's objective has them."""
    histories: NDArray[np.uint8]
    sizes: NDArray[np.int64]
    ages: NDArray[np.int64]
    """How far before its history's latest period each lesson's period lies."""
    ahead: NDArray[np.uint8]
    """1 where the lesson is what followed that period, and 0 where it is the period's own label."""
    futures: NDArray[np.uint8]
    names: NDArray[np.uint16]
    numbers: NDArray[np.float64]
    """The period's numeric features, for their running means and variances."""

    def check(self) -> None:
        """Raises ValueError unless it is safe to replay."""
        rows, classes = (self.sizes.size,), len(self.classes)
        tables = (self.futures, self.names, self.numbers)
        if any(array.shape != rows for array in (self.sizes, self.ages, self.ahead)):
            raise ValueError("the forecast lessons' arrays differ in shape")
        if any(array.shape[:-1] != rows for array in tables) or self.names.shape != self.numbers.shape:
            raise ValueError("the forecast lessons' tables differ in shape")
        sized = ((self.sizes >= 0) & (self.sizes <= self.histories.size)).all()
        if not sized or self.histories.shape != (self.sizes.sum(),) or (self.ages < 0).any():
            raise ValueError("a history's size or a period's age is impossible")
        if classes > MOST_SLOTS or self.distances.shape != (classes, classes):
            raise ValueError("the distances do not match the classes")
        if not np.all((self.distances >= 0) & (self.distances <= 1)):
            raise ValueError("a distance between classes is impossible")
