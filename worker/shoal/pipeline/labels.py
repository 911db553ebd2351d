"""The labels that one batch uses."""

import numpy as np
from numpy.typing import NDArray

from shoal.formats.strays import pack_label, unpack_labels
from shoal.kernels.arrays import Integers
from shoal.kernels.spans import Spans
from shoal.learners.batch import NO_LABEL
from shoal.learners.labels import Label, label_key


class BatchLabels:
    """Numbers a batch's labels. The join and the stores know a label only by its place, key and packed form."""

    def __init__(self) -> None:
        self.labels: list[Label] = []
        self._places: dict[Label | tuple[bool] | None, int] = {None: NO_LABEL}

    def places(self, labels: list[Label | None]) -> NDArray[np.int32]:
        # True and 1 are equal in Python, but are two classes.
        keys = [(label,) if label is True or label is False else label for label in labels]
        for key in dict.fromkeys(keys):
            if key is not None and key not in self._places:
                self._places[key] = len(self.labels)
                self.labels.append(key[0] if isinstance(key, tuple) else key)
        return np.fromiter(map(self._places.__getitem__, keys), np.int32, len(keys))

    def unpacked(self, payloads: list[bytes]) -> NDArray[np.int32]:
        return self.places(unpack_labels(payloads))

    def packed(self, places: NDArray[np.integer]) -> Spans:
        return Spans.of([pack_label(self.labels[place]) for place in places.tolist()])

    def keys(self) -> Integers:
        return np.fromiter(map(label_key, self.labels), np.int64, len(self.labels))
