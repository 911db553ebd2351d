"""The names of a classifier's features, and the texts of a batch as its kernels take them."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest

from shoal.kernels.arrays import Bytes
from shoal.learners.classifier.memory import TEXT_BYTES
from shoal.learners.labels import UNKNOWN, encoded

HASH_BYTES = 8
RECORD_BYTES = HASH_BYTES + TEXT_BYTES
_NO_TEXTS = np.zeros((0, RECORD_BYTES), np.uint8)


class FeatureNames:
    """Copies of a classifier share them, so a lesson changes a new one."""

    def __init__(self, names: Iterable[str | None] = ()) -> None:
        self.names = list(names)
        """By their place in the model's arrays; None where a place has been vacated."""
        self._places = {name: place for place, name in enumerate(self.names) if name is not None}

    @classmethod
    def checked(cls, names: object) -> Self:
        if not isinstance(names, list) or not all(isinstance(name, str | None) for name in names):
            raise ValueError("the model's features must be a list of names")
        if (features := cls(names)).count + names.count(None) < len(names):
            raise ValueError("the model names a feature twice")
        return features

    @property
    def count(self) -> int:
        return len(self._places)

    def places(self, names: Iterable[str]) -> NDArray[np.int32]:
        find = self._places.get
        return np.array([find(name, UNKNOWN) for name in names], np.int32)

    def add(self, name: str) -> int:
        if self.count == len(self.names):
            self.names.append(None)
        place = self._places[name] = self.names.index(None)
        self.names[place] = name
        return place

    def vacate(self, places: list[int]) -> None:
        """Empty places at the end are given up, so that the model narrows again."""
        for place in places:
            self._places.pop(self.names[place], None)  # type: ignore[arg-type]
            self.names[place] = None
        del self.names[max(self._places.values(), default=-1) + 1 :]


def text_record(text: str) -> bytes:
    """Its hash, then its bytes. A job keeps the first RECORD_BYTES."""
    return xxh3_64_digest(data := encoded(text)) + data


def text_records(texts: list[str]) -> Bytes:
    if not texts:
        return _NO_TEXTS
    return np.array([*map(text_record, texts)], f"S{RECORD_BYTES}").view(np.uint8).reshape(len(texts), -1)
