"""The names of a model's features and classes. Only lessons add to them."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_digest, xxh32_intdigest

from shoal.learners.classifier.job import UNKNOWN
from shoal.learners.classifier.memory import TEXT_BYTES
from shoal.learners.labels import Label, class_name

_NO_TEXTS = np.zeros((0, 8 + TEXT_BYTES), np.uint8)


class Names:
    def __init__(self, features: Iterable[str | None] = (), classes: Iterable[Label] = ()) -> None:
        self.features = list(features)
        """By their place in the model's arrays; None where a place has been vacated."""
        self.classes = list(classes)
        self._features = {name: place for place, name in enumerate(self.features) if name is not None}
        self._classes = {class_name(label): place for place, label in enumerate(self.classes)}

    @classmethod
    def checked(cls, features: object, classes: object) -> Self:
        if not isinstance(features, list) or not all(isinstance(name, str | None) for name in features):
            raise ValueError("the model's features must be a list of names")
        if not isinstance(classes, list) or not all(isinstance(label, Label) for label in classes):
            raise ValueError("the model's classes must be a list of labels")
        names = cls(features, classes)
        if names.feature_count + features.count(None) < len(features) or len(names._classes) < len(classes):
            raise ValueError("the model names a feature or a class twice")
        return names

    @property
    def feature_count(self) -> int:
        return len(self._features)

    def feature_places(self, names: list[str]) -> NDArray[np.int32]:
        find = self._features.get
        return np.array([find(name, UNKNOWN) for name in names], np.int32)

    def class_places(self, labels: list[Label]) -> NDArray[np.int32]:
        find = self._classes.get
        return np.array([find(class_name(label), UNKNOWN) for label in labels], np.int32)

    def add_class(self, label: Label) -> None:
        self._classes[class_name(label)] = len(self.classes)
        self.classes = [*self.classes, label]  # Earlier answers still hold the old list.

    def add_feature(self, name: str) -> int:
        if self.feature_count == len(self.features):
            self.features.append(None)
        place = self._features[name] = self.features.index(None)
        self.features[place] = name
        return place

    def vacate(self, place: int) -> None:
        name, self.features[place] = self.features[place], None
        if name is not None:
            del self._features[name]


def class_key(label: Label) -> int:
    """Names a class in a view, alike on every replica. Never 0, which marks a view's end."""
    return xxh32_intdigest(_encoded(class_name(label))) or 1


def text_records(texts: list[str]) -> NDArray[np.uint8]:
    """Each text's hash, then its first bytes."""
    if not texts:
        return _NO_TEXTS
    records = [xxh3_64_digest(encoded) + encoded for encoded in map(_encoded, texts)]
    return np.array(records, f"S{8 + TEXT_BYTES}").view(np.uint8).reshape(len(texts), -1)


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
