"""The hashes that stand for keys and categories. 42 and "42" are one value, and "042" is another."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from shoal.formats.aggregates import NO_CATEGORY, NO_KEY
from shoal.kernels.arrays import Integers
from shoal.learners.batch import NO_TEXT, Table
from shoal.learners.labels import encoded
from shoal.state.store import keys_of


def cells_of(table: Table, name: str) -> tuple[Integers, Integers]:
    """A feature's cells, and their rows."""
    cells = np.flatnonzero(table.columns == (table.names.index(name) if name in table.names else -1))
    return cells, np.searchsorted(table.starts, cells, side="right") - 1


class Hashes:
    """Of the values in one table."""

    def __init__(self, table: Table) -> None:
        self._table, self._texts = table, np.append(keys_of(map(encoded, table.texts)), NO_KEY)

    def keys(self, name: str) -> Integers:
        """For each row."""
        table, (cells, rows) = self._table, cells_of(self._table, name)
        values, numbers = self._texts[table.words[cells]], table.numbers[cells]
        if len(bare := np.flatnonzero((table.words[cells] == NO_TEXT) & ~np.isnan(numbers))):
            distinct, places = np.unique(numbers[bare], return_inverse=True)
            values[bare] = keys_of(map(spelled, distinct.tolist()))[places]
        keys = np.full(table.size, NO_KEY)
        keys[rows] = _of_feature(values, name)
        return keys


def spelled(number: float) -> str:
    return str(int(number)) if number.is_integer() else repr(number)


def keys_named(values: Sequence[bytes], by: Sequence[str]) -> Integers:
    """A row for each value: the key that it would be in each feature."""
    hashes = keys_of(values)
    return np.stack([_of_feature(hashes, name) for name in by], axis=1)


def fingerprints(keys: Integers) -> NDArray[np.uint16]:
    return np.where(keys == NO_KEY, NO_CATEGORY, keys % 0xFFFF + 1).astype(np.uint16)


def _of_feature(values: Integers, name: str) -> Integers:
    return np.where(values == NO_KEY, NO_KEY, values ^ keys_of([encoded(f"={name}")]))
