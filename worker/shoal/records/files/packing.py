"""Fetches the features as a table, with no Python object for a number: plain ones from the file, others as a blob.

DuckDB's public routes do not serve: Python rows take four times as long on a wide file, `fetchnumpy` cannot stream,
and Arrow without pyarrow comes in batches of 131,072 rows, however wide. So the blob is a sort key, which has nine
bytes for each number: a flag for "not null", then its bits, big-endian. A positive number has its sign bit flipped,
and a negative one every bit.
"""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shoal.learners.batch import Table
from shoal.records.features import Column, table_of_columns
from shoal.records.files.cells import as_number
from shoal.records.files.sheet import FileSheet

_NUMBER = np.dtype([("is_valid", "u1"), ("bits", ">i8")])
_SIGN = np.int64(-1 << 63)
_KNOWN = -0.1  # Leads every key, so that a DuckDB with another layout cannot be misread.


class PackedFeatures:
    def __init__(self, sheet: FileSheet, cells: dict[str, str], size: int, in_file_order: bool) -> None:
        """`cells` has each feature's SQL, and `size` is the rows of a batch."""
        self._names, self._plain = list(cells), dict[str, int]()
        if sheet.plain and in_file_order:
            places = {as_number(column): place for column, place in sheet.plain.places.items()}
            self._plain = {name: places[cell] for name, cell in cells.items() if cell in places}
            self._blocks = sheet.plain.blocks(size, list(self._plain.values()))
        left = {name: cell for name, cell in cells.items() if name not in self._plain}
        types = sheet.database.sql(f"SELECT {', '.join(left.values())} FROM sheet").types if left else []
        self._packed = list(compress(left, (kind.id in ("double", "boolean") for kind in types)))
        numbers = (_KNOWN, *map(left.pop, self._packed))
        keys = (f"coalesce(({cell})::DOUBLE, 'nan'), 'ASC NULLS LAST'" for cell in numbers)
        self._others, self.cells = list(left), [f"create_sort_key({', '.join(keys)})", *left.values()]
        """The SQL to select in place of the features' own."""

    def table(self, columns: Sequence[Sequence[Any]]) -> Table:
        """From the next batch's columns, which begin with those of `cells`."""
        size = len(columns[0])
        features: dict[str, Column] = dict(zip(self._packed, _unpacked(columns[0]), strict=True))
        features |= zip(self._others, map(list, columns[1:]), strict=False)
        if self._plain:
            features |= zip(self._plain, next(self._blocks)[:size].T, strict=True)
        return table_of_columns({name: features[name] for name in self._names}, size)


def _unpacked(keys: Sequence[bytes]) -> NDArray[np.float64]:
    """A row for each feature. A missing value is NaN, and zero has no sign."""
    bits = np.frombuffer(b"".join(keys), _NUMBER)["bits"].astype(np.int64)
    bits ^= ~(bits >> 63) | _SIGN
    numbers = bits.view(np.float64).reshape(len(keys), -1)
    numbers[np.isnan(numbers)] = np.nan  # Always the same bits.
    assert numbers[0, 0] == _KNOWN, "DuckDB's sort keys have changed"
    return numbers.T[1:]
