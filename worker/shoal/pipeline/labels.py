"""The labels that one batch uses."""

from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shoal.formats.strays import WeightedLabel, pack_label, unpack_labels
from shoal.kernels.arrays import Integers
from shoal.kernels.spans import Spans
from shoal.learners.batch import NO_LABEL
from shoal.learners.labels import Label, label_key
from shoal.learners.targets import Target
from shoal.pipeline.join_arrays import NOT_NOTED, VETO

_MINUS_ZERO = np.float64(-0.0).view(np.int64)


class BatchLabels:
    """Numbers a batch's labels. The join and the stores know a label only by its place, key and packed form."""

    def __init__(self, target: Target = "class") -> None:
        """`target` is that of the stored labels that it will unpack."""
        self._target = target
        self.labels: list[Label] = []
        self._places: dict[Label | tuple[bool] | None, int] = {None: NO_LABEL}
        self.weighted: dict[int, tuple[int, float]] = {}
        """A late label with a weight gets an index of its own. This maps it to the plain index and the weight."""

    def places(self, labels: list[Label | None]) -> NDArray[np.int32]:
        # True and 1 are equal in Python, but are two classes.
        keys = [(label,) if label is True or label is False else label for label in labels]
        new: list[Any] = [key for key in dict.fromkeys(keys) if key not in self._places]
        self._places.update(zip(new, count(len(self.labels))))
        self.labels += [key[0] if type(key) is tuple else key for key in new]
        return np.fromiter(map(self._places.__getitem__, keys), np.int32, len(keys))

    def with_weight(self, place: int, weight: float) -> int:
        self.weighted[len(self.labels)] = place, weight
        self.labels.append(self.labels[place])
        return len(self.labels) - 1

    def unpacked(self, payloads: list[bytes]) -> NDArray[np.int32]:
        stored = unpack_labels(payloads, self._target)
        places = self.places([each.label if isinstance(each, WeightedLabel) else each for each in stored])
        for at, each in enumerate(stored):
            if isinstance(each, WeightedLabel):
                places[at] = self.with_weight(int(places[at]), each.weight)
        return np.where(places == NO_LABEL, np.int32(VETO), places)

    def packed(self, places: NDArray[np.integer]) -> Spans:
        return Spans.of([pack_label(self._stored(place)) for place in places.tolist()])

    def keys(self) -> Integers:
        if self.labels and type(self.labels[0]) is float:  # Numbers seldom repeat, and their bits will do.
            bits = np.array(self.labels, np.float64).view(np.int64)
            return np.where(bits == NOT_NOTED, _MINUS_ZERO, bits)
        return np.fromiter(map(label_key, self.labels), np.int64, len(self.labels))

    def _stored(self, place: int) -> Label | WeightedLabel[Label] | None:
        if place in self.weighted:
            return WeightedLabel(self.labels[place], self.weighted[place][1])
        return None if place == VETO else self.labels[place]
