"""The labels that one batch uses."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from shoal.errors import DamagedError
from shoal.learners.batch import NO_LABEL
from shoal.learners.labels import Label, class_name
from shoal.records.types import ClassLabel
from shoal.state.store import Integers, Store, keys_of

_decode_label = msgspec.msgpack.Decoder(ClassLabel).decode


class Classes:
    """Numbers a batch's labels."""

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

    def stored_in(self, store: Store, entries: Integers) -> NDArray[np.int32]:
        try:
            return self.places(list(map(_decode_label, store.payloads(entries))))
        except ValueError as error:
            raise DamagedError(f"A stored label is damaged: {error}") from error

    def packed(self, places: NDArray[np.int32]) -> list[bytes]:
        return [msgspec.msgpack.encode(self.labels[place]) for place in places.tolist()]

    def keys(self) -> Integers:
        return keys_of(map(class_name, self.labels))
