"""What the kernels need of a batch to read its terms. Only a model that has met text pays for laying it out."""

from typing import NamedTuple
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh32_intdigest

from shoal.kernels.arrays import Integers
from shoal.learners.batch import Table
from shoal.learners.labels import encoded
from shoal.learners.settings import FeatureTypes, covering

LONGEST_TEXT = 4000
"""In characters. The rest of a text is not read."""
NEVER_A_COUNT = 0
CODEC = ("utf-32-le", "surrogatepass")


class Wording(NamedTuple):
    characters: NDArray[np.uint32]
    """The table's texts one after another, in their plain lower-case form."""
    text_starts: Integers
    name_keys: NDArray[np.uint32]
    """Where numbers are counts: a hash of each of the table's names, or NEVER_A_COUNT."""
    order: Integers
    """Then too, each row's cells by those hashes, so that no sum depends on the order of an event's fields."""

    @classmethod
    def of(cls, table: Table, types: FeatureTypes, is_sparse: bool) -> "Wording":
        texts = list(map(plain, table.texts))
        characters = np.frombuffer(bytearray("".join(texts), *CODEC), np.uint32)
        starts = np.cumsum([0, *map(len, texts)], dtype=np.int64)
        if not is_sparse:
            return NO_WORDING._replace(characters=characters, text_starts=starts)
        keys = name_keys(table.names, types)
        rows = np.arange(table.size, dtype=np.int64).repeat(np.diff(table.starts))
        return cls(characters, starts, keys, np.argsort(rows << 32 | keys[table.columns], kind="stable"))

    def word(self, start: int, end: int) -> str:
        return self.characters[start:end].tobytes().decode(CODEC[0], "replace")


def plain(text: str) -> str:
    return normalize("NFKC", text[:LONGEST_TEXT]).casefold()[:LONGEST_TEXT]


def name_keys(names: list[str], types: FeatureTypes) -> NDArray[np.uint32]:
    keys = np.fromiter(map(xxh32_intdigest, map(encoded, names)), np.uint32, len(names)) | np.uint32(1)
    if patterns := [*types.categories, *types.numbers]:
        keys[np.array([*map(bool, map(covering(patterns).fullmatch, names))], np.bool_)] = NEVER_A_COUNT
    return keys


NO_WORDING = Wording(
    np.zeros(0, np.uint32), np.zeros(0, np.int64), np.zeros(0, np.uint32), np.zeros(0, np.int64)
)
