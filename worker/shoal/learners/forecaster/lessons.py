"""Lessons of the forecaster. Each holds the history that it is about, so a replica needs nothing else."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.learners.forecaster.settings import MOST_SLOTS
from shoal.learners.labels import Label


class Lessons(NamedTuple):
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
