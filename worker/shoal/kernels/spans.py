"""Many short runs of bytes in one buffer, handled without a Python object for each."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Bytes, Integers
from shoal.kernels.compiled import inlined, leaf_kernel

NEWLINE = ord("\n")
_FREE_SLOT = -1
_HASH_SEED = secrets.randbits(63)  # So that no input can be made to collide. Results do not depend on it.
_HASH_PRIME = 0x100000001B3
_encode_lines = msgspec.json.Encoder().encode_lines
_decode_strings = msgspec.json.Decoder(str).decode_lines


class Spans(NamedTuple):
    """The caller sees to it that every span lies within `data`, since kernels do not check."""

    data: Bytes
    starts: Integers
    sizes: Integers

    @classmethod
    def packed(cls, data: np.ndarray, sizes: Integers) -> "Spans":
        """Spans that lie back to back, with their sizes in bytes."""
        return cls(data.reshape(-1).view(np.uint8), sizes.cumsum() - sizes, sizes)

    @classmethod
    def of(cls, parts: Sequence[bytes]) -> "Spans":
        sizes = np.fromiter(map(len, parts), np.int64, len(parts))
        return cls.packed(np.frombuffer(bytearray().join(parts), np.uint8), sizes)

    @classmethod
    def json_lines(cls, texts: Sequence[str]) -> "Spans":
        """Each text as a JSON string and a newline."""
        data = np.frombuffer(bytearray(_encode_lines(texts)), np.uint8)
        return cls.packed(data, np.diff(np.flatnonzero(data == NEWLINE), prepend=-1))

    def take(self, places: NDArray[np.integer]) -> "Spans":
        return Spans(self.data, self.starts[places], self.sizes[places])

    def joined(self) -> Bytes:
        target = np.empty(self.sizes.sum(), np.uint8)
        self.copy_to(target, self.sizes.cumsum() - self.sizes)
        return target

    def copy_to(self, target: Bytes, starts: Integers) -> None:
        _copy_spans(*self, target, starts)

    def distinct(self) -> tuple["Spans", NDArray[np.int32]]:
        """The different spans in order of appearance, and each span's place among them."""
        count = len(self.starts)
        slots = np.full(1 << (2 * count).bit_length(), _FREE_SLOT, np.int32)
        firsts, places = np.empty(count, np.int64), np.empty(count, np.int32)
        return self.take(firsts[: _number_spans(*self, _HASH_SEED, slots, firsts, places)]), places

    def strings(self) -> tuple[list[str], NDArray[np.int32]]:
        """Like `distinct`, for spans that each hold a JSON string and one spare byte. Raises ValueError."""
        distinct, places = self._replace(sizes=self.sizes - 1).distinct()
        lines = distinct._replace(sizes=distinct.sizes + 1).joined()
        lines[(distinct.sizes + 1).cumsum() - 1] = NEWLINE
        if len(texts := _decode_strings(lines.data)) != len(distinct.starts):
            raise ValueError("a span does not hold one string")
        return texts, places


def zipped(*columns: Spans) -> Spans:
    """For each place, the columns' spans one after another."""
    sizes = np.sum([column.sizes for column in columns], axis=0)
    whole = Spans.packed(np.empty(sizes.sum(), np.uint8), sizes)
    starts = whole.starts.copy()
    for column in columns:
        column.copy_to(whole.data, starts)
        starts += column.sizes
    return whole


@inlined
def copy_bytes(source: Bytes, start: int, size: int, target: Bytes, at: int) -> None:
    # Unsigned places spare the check for negative ones, which lets the loop be vectorised.
    for i in range(size):
        target[np.uint64(at + i)] = source[np.uint64(start + i)]


@leaf_kernel
def _copy_spans(data: Bytes, starts: Integers, sizes: Integers, target: Bytes, places: Integers) -> None:
    for span in range(len(starts)):
        copy_bytes(data, starts[span], sizes[span], target, places[span])


@leaf_kernel
def _number_spans(
    data: Bytes,
    starts: Integers,
    sizes: Integers,
    seed: int,
    slots: NDArray[np.int32],
    firsts: Integers,
    places: NDArray[np.int32],
) -> int:
    found, place, mask = 0, _FREE_SLOT, len(slots) - 1
    for span in range(len(starts)):
        # Features' names come round in the same order, so the next one is tried before any hashing.
        place = place + 1 if place + 1 < found else 0
        if not found or not _equal(data, starts, sizes, span, firsts[place]):
            slot = _hash(data, starts[span], sizes[span], seed) & mask
            while slots[slot] != _FREE_SLOT and not _equal(data, starts, sizes, span, firsts[slots[slot]]):
                slot = (slot + 1) & mask
            if slots[slot] == _FREE_SLOT:
                slots[slot], firsts[found] = found, span
                found += 1
            place = slots[slot]
        places[span] = place
    return found


@inlined
def _equal(data: Bytes, starts: Integers, sizes: Integers, one: int, other: int) -> bool:
    if sizes[one] != sizes[other]:
        return False
    left, right, i = starts[one], starts[other], 0
    while i < sizes[one] and data[np.uint64(left + i)] == data[np.uint64(right + i)]:
        i += 1
    return bool(i == sizes[one])


@inlined
def _hash(data: Bytes, start: int, size: int, seed: int) -> int:
    """FNV-1a, with its high bits folded down."""
    value = seed
    for at in range(start, start + size):
        value = (value ^ data[np.uint64(at)]) * _HASH_PRIME
    return value ^ (value >> 32)


@inlined
def read_integer(data: Bytes, at: int, size: int) -> int:
    """Little-endian."""
    value = 0
    for place in range(size):
        value |= int(data[at + place]) << 8 * place
    return value


@inlined
def write_integer(data: Bytes, at: int, size: int, value: int) -> None:
    for place in range(size):
        data[at + place] = value >> 8 * place & 255
