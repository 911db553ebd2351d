"""Mappings T: one class that stands for a whole sequence."""

from dataclasses import dataclass

import numpy as np

from shoal.hooks import Scale, Sequences
from shoal.learners.labels import Label, class_name
from shoal_metrics.stepwise import values_of


def commonest(sequences: Sequences, scale: Scale) -> Sequences:
    rows, classes = np.arange(len(sequences))[:, None], len(scale.names)
    cells = sequences + rows * classes
    return _best(sequences, np.bincount(cells.ravel())[cells])


def last(sequences: Sequences, scale: Scale) -> Sequences:
    return sequences[:, -1]


def highest(sequences: Sequences, scale: Scale) -> Sequences:
    return _best(sequences, values_of(scale)[sequences])


@dataclass(frozen=True)
class Ever:
    """Such as "in hospital at least once"."""

    label: Label = ""

    def __call__(self, sequences: Sequences, scale: Scale) -> Sequences:
        if class_name(self.label) not in scale.names:
            return commonest(sequences, scale)
        place = scale.names.index(class_name(self.label))
        return np.where((sequences == place).any(axis=1), place, commonest(sequences, scale))


def _best(sequences: Sequences, merits: np.ndarray) -> Sequences:
    return np.asarray(sequences[np.arange(len(sequences)), merits.argmax(axis=1)])
