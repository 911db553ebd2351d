"""A compact map from hashed keys to bytes, in order of writing, that can report and undo its changes."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from shoal.formats.envelope import Format, require
from shoal.kernels.spans import Spans
from shoal.state import entries as kernels
from shoal.state.entries import KILLED, LENGTH, LIVE, NOWHERE, Entries

Integers = NDArray[np.int64]
_LARGE_PAYLOADS = 8 << 20
_ENTRY_BYTES = 45  # Besides the payload: key, stamp, owner, end, flag and two slots of the index.


def keys_of(names: Iterable[str | bytes]) -> Integers:
    """Stable 64-bit hashes. Among five million keys, a new one collides once in 10^12."""
    encoded = [name.encode() if isinstance(name, str) else name for name in names]
    return np.fromiter(map(xxh3_64_intdigest, encoded), np.uint64, len(encoded)).view(np.int64)


class Changes(msgspec.Struct):
    """Keys to delete, then entries to add. This is a stored format."""

    deleted: Integers
    keys: Integers
    stamps: Integers
    owners: Integers
    sizes: Integers
    data: NDArray[np.uint8]

    def __post_init__(self) -> None:
        columns = (self.keys, self.stamps, self.owners, self.sizes)
        require(all(array.ndim == 1 for array in (self.deleted, self.data, *columns)), "an array is not flat")
        require(len(set(map(len, columns))) == 1, "the entries' columns differ in length")
        require(((self.sizes >= 0) & (self.sizes <= len(self.data))).all(), "a payload's size is impossible")
        require(self.sizes.sum() == len(self.data), "the payloads do not fill the data")

    def __bool__(self) -> bool:
        return bool(len(self.deleted) or len(self.keys))


STRAYS = Format[Changes]("strays", Changes)


class Store:
    """Each entry has a key, a payload, a stamp (usually stream time) and an owner (usually a record key's hash).

    Writing a key moves it to the back, so the front is what has been idle longest. Entries are numbered in order,
    and a number holds until the next commit. Kernels may work on `entries` directly, between `reserve` and `fill`.
    """

    def __init__(self) -> None:
        keys, stamps, owners = (np.zeros(0, np.int64) for _ in range(3))
        alive, slots, killed = np.zeros(0, np.bool_), np.full(1, NOWHERE, np.int32), np.zeros(0, np.int32)
        self.entries = Entries(np.zeros(4, np.int64), keys, stamps, owners, alive, slots, killed)
        self._ends = np.zeros(1, np.int64)
        self._data = np.zeros(0, np.uint8)
        self._committed = 0
        self._filled = 0
        self.bookmarks: dict[str, int] = {}
        """Entry numbers that callers keep across commits. They move with the entries, and a rollback resets them."""
        self._committed_bookmarks: dict[str, int] = {}

    def __len__(self) -> int:
        return int(self.entries.counters[LIVE])

    @property
    def length(self) -> int:
        """The next entry's number."""
        return int(self.entries.counters[LENGTH])

    @property
    def size_bytes(self) -> int:
        return int(self._ends[self._filled]) + self.length * _ENTRY_BYTES

    @property
    def changed(self) -> bool:
        return self.length > self._committed or bool(self.entries.counters[KILLED])

    def find(self, keys: Integers) -> Integers:
        """Each key's entry, or NOWHERE."""
        found = np.empty(len(keys), np.int64)
        kernels.find_all(self.entries, keys, found)
        return found

    def get(self, keys: Integers) -> list[bytes | None]:
        found = self.find(keys)
        payloads = iter(self.payloads(found[found != NOWHERE]))
        return [None if entry == NOWHERE else next(payloads) for entry in found.tolist()]

    def payloads(self, entries: Integers) -> list[bytes]:
        """Also of entries that were killed since the last commit."""
        spans = self.spans(entries)
        data = spans.joined().tobytes()
        return [data[start:end] for start, end in pairwise([0, *spans.sizes.cumsum().tolist()])]

    def spans(self, entries: Integers) -> Spans:
        """The payloads where they lie, which holds until the store next changes."""
        starts = self._ends[entries]
        return Spans(self._data, starts, self._ends[entries + 1] - starts)

    def heads(self, entries: Integers, width: int) -> NDArray[np.uint8]:
        """The first bytes of each payload, a row for each."""
        return np.asarray(self._data[self._ends[entries, None] + np.arange(width)])

    def live(self, start: int = 0, stop: int | None = None) -> Integers:
        """The live entries in a range of numbers, oldest first."""
        return start + np.flatnonzero(self.entries.alive[start : self.length if stop is None else stop])

    def owned_by(self, owners: Integers) -> Integers:
        if not len(owners):
            return owners
        owned = np.isin(self.entries.owners[: self.length], owners)
        return np.flatnonzero(owned & self.entries.alive[: self.length])

    def put(self, keys: Integers, payloads: Sequence[bytes], stamps: Integers, owners: Integers) -> None:
        self.reserve(len(keys))
        kernels.put_all(self.entries, keys, stamps, owners)
        self.fill(payloads)

    def delete(self, keys: Integers) -> None:
        kernels.discard_all(self.entries, keys)

    def reserve(self, more: int) -> None:
        """Make room for this many new entries."""
        entries, needed = self.entries, self.length + more
        if needed > len(entries.keys):
            for array in (entries.keys, entries.stamps, entries.owners, entries.alive, entries.killed):
                _grow(array, needed)
            _grow(self._ends, len(entries.keys) + 1)
        # A rollback revives what was killed, so that needs slots too.
        linked = len(self) + int(entries.counters[KILLED]) + more
        if 2 * linked > len(entries.slots):
            self.entries = entries._replace(slots=np.empty(1 << (2 * linked).bit_length(), np.int32))
            kernels.reindex(self.entries)

    def fill(self, payloads: Sequence[bytes] | None = None) -> None:
        """Give each entry that was appended since the last call its payload, by default an empty one."""
        spans = Spans.of(payloads or ())
        self.fill_with(
            np.zeros(self.length - self._filled, np.int64) if payloads is None else spans.sizes, spans.data
        )

    def fill_with(self, sizes: Integers, data: NDArray[np.uint8]) -> None:
        """Like `fill`, with the payloads back to back."""
        start = int(self._ends[self._filled])
        _grow(self._data, start + len(data))
        self._data[start : start + len(data)] = data
        self._ends[self._filled + 1 : self.length + 1] = start + sizes.cumsum()
        self._filled = self.length

    def changes(self) -> Changes:
        """What has happened since the last commit."""
        killed = self.entries.killed[: self.entries.counters[KILLED]]
        changes = self.copy_of(self.live(self._committed))
        changes.deleted = self.entries.keys[killed[killed < self._committed]]
        return changes

    def copy_of(self, entries: Integers) -> Changes:
        keys, stamps, owners = (column[entries] for column in self.entries[1:4])
        spans = self.spans(entries)
        return Changes(keys[:0], keys, stamps, owners, spans.sizes, spans.joined())

    def stop_after(self, start: int, size_bytes: int) -> int:
        """Where a run of entries from `start` ends, if it is to be about this size and not empty."""
        by_payload = np.searchsorted(self._ends[: self.length], self._ends[start] + size_bytes)
        return min(int(by_payload), start + size_bytes // _ENTRY_BYTES)

    def apply(self, changes: Changes) -> None:
        self.delete(changes.deleted)
        self.reserve(len(changes.keys))
        kernels.put_all(self.entries, changes.keys, changes.stamps, changes.owners)
        self.fill_with(changes.sizes, changes.data)

    def commit(self) -> None:
        self.entries.counters[KILLED] = 0
        # Small stores may be a third dead, which is quicker; large ones an eighth, which saves memory.
        tolerated = len(self) // 8 if self._ends[self._filled] > _LARGE_PAYLOADS else len(self) // 2 + 64
        if self.length - len(self) > tolerated:
            alive = self.entries.alive
            self.bookmarks = {name: int(alive[:entry].sum()) for name, entry in self.bookmarks.items()}
            kernels.squeeze(self.entries, self._ends, self._data)
        self._committed = self._filled = self.length
        self._committed_bookmarks = dict(self.bookmarks)

    def rollback(self) -> None:
        kernels.undo(self.entries, self._committed)
        self._filled = self._committed
        self.bookmarks = dict(self._committed_bookmarks)


def _grow(array: np.ndarray, size: int) -> None:
    # In place and in small steps, so that a store of a gigabyte never needs a second one. No view outlives a call.
    if size > len(array):
        array.resize(size + size // 16 + 256, refcheck=False)
