"""Picks fields out of JSON objects in compiled code, so that the features never become Python objects.

This is the quick way for a batch of ordinary records. It gives what `records/fields.py` would, or raises ValueError.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Bytes, Integers
from shoal.kernels.compiled import inlined, leaf_kernel
from shoal.kernels.spans import NEWLINE, Spans, copy_bytes
from shoal.records.fields import LONGEST_BRANCH
from shoal.records.scanning import tokens
from shoal.records.types import MAX_FEATURES

_IN_OBJECT, _UNUSUAL = -1, -1
_DEPTH, _DIGITS, _MOST_BYTES = 16, 20, 64 << 20
_PATH_SIZE, _INDEX = range(2)


class _AnyObject(msgspec.Struct, gc=False):
    """Decoding it checks the syntax, which the scan relies on."""


_check_syntax = msgspec.json.Decoder(_AnyObject).decode
_decode_lines = msgspec.json.Decoder().decode_lines


class _Flattened(NamedTuple):
    text: Bytes
    """`"dotted.name":value` and a newline for each member. An object or array has no value, and its members follow."""
    row_starts: Integers
    starts: Integers
    name_sizes: Integers
    value_sizes: Integers


class JsonMembers:
    """Every member of a batch's records, at any depth, by its dotted name."""

    def __init__(self, values: Sequence[bytes]) -> None:
        self._flat, self._size = _flattened(values), len(values)
        flat = self._flat
        self.names, self._columns = Spans(flat.text, flat.starts, flat.name_sizes).strings()
        if tokens.repeats_a_name(flat.row_starts, self._columns, np.full(len(self.names), -1)):
            raise ValueError("a record repeats a name")

    def values_at(self, path: str) -> list[Any]:
        """None where a record has nothing there."""
        cells, flat = self._cells_named(path), self._flat
        if not flat.value_sizes[cells].all():
            raise ValueError("an object stands where a value should")
        lines = Spans(flat.text, flat.starts[cells] + flat.name_sizes[cells], flat.value_sizes[cells] + 1)
        found: list[Any] = _decode_lines(lines.joined().data)
        if len(found) == self._size:
            return found
        values = np.full(self._size, None, object)
        values[np.searchsorted(flat.row_starts, cells, side="right") - 1] = np.array(found, object)
        return list(values)

    def features(self, root: str | None, is_wanted: Callable[[str], bool]) -> list[Any]:
        """Each record's wanted values under `root` as a flat JSON object, or None if it has no such value."""
        prefix, flat = f"{root}." if root else "", self._flat
        wanted = [name.startswith(prefix) and is_wanted(name.removeprefix(prefix)) for name in self.names]
        chosen = np.array(wanted, np.bool_)[self._columns] & (flat.value_sizes > 0)
        target = np.empty(len(flat.text) + 2 * self._size, np.uint8)
        written = _write_objects(flat, chosen, len(prefix.encode()), target)
        lines = target[:written].tobytes().split(b"\n")[:-1]
        if root and not self._is_object_where(root, lines):
            raise ValueError("the features are empty, or not an object")
        if all(lines):
            return list(map(msgspec.Raw, lines))
        return [msgspec.Raw(each) if each else None for each in lines]

    def _cells_named(self, name: str) -> Integers:
        return np.flatnonzero(self._columns == (self.names.index(name) if name in self.names else -1))

    def _is_object_where(self, root: str, lines: list[bytes]) -> bool:
        is_array = f"{root}.0" in self.names
        return not is_array and len(self._cells_named(root)) == len(lines) - lines.count(b"")


def _flattened(values: Sequence[bytes]) -> _Flattened:
    list(map(_check_syntax, values))
    records = Spans.of(values)
    data = records.data
    str(data.data, "utf-8")
    most = int(np.count_nonzero((data == tokens.COMMA) | (data | tokens.BRACE == tokens.OPEN)))
    flat = _Flattened(
        text=np.empty(min(len(data) + most * (LONGEST_BRANCH + _DIGITS), _MOST_BYTES), np.uint8),
        row_starts=np.zeros(len(values) + 1, np.int64),
        starts=np.zeros(most + 1, np.int64),
        name_sizes=np.zeros(most + 1, np.int64),
        value_sizes=np.zeros(most + 1, np.int64),
    )
    path, levels = np.full(LONGEST_BRANCH + _DIGITS, tokens.QUOTE, np.uint8), np.empty((_DEPTH, 2), np.int64)
    count = _scan(data, flat, path, levels)
    if count == _UNUSUAL or np.diff(flat.row_starts).max(initial=0) > MAX_FEATURES:
        raise ValueError("a record is unusually large or deep, or has a dot or an escape in a name")
    text, row_starts, starts, name_sizes, value_sizes = flat
    return _Flattened(
        text[: starts[count]], row_starts, starts[:count], name_sizes[:count], value_sizes[:count]
    )


@leaf_kernel
def _scan(data: Bytes, flat: _Flattened, path: Bytes, levels: Integers) -> int:
    """`path` holds a quote and the current name. `levels` has a row for each open object or array."""
    at, depth, row, cell = 0, 0, 0, 0
    while at < len(data):
        byte = data[np.uint64(at)]
        if byte <= tokens.SPACE or byte == tokens.COMMA:
            at += 1
        elif byte | tokens.BRACE == tokens.CLOSE:
            at, depth = at + 1, depth - 1
            row += depth == 0
            flat.row_starts[row] = cell if depth == 0 else flat.row_starts[row]
        elif depth == 0:
            at, depth, levels[0, _PATH_SIZE], levels[0, _INDEX] = at + 1, 1, 1, _IN_OBJECT
        else:
            size, at = _read_name(data, at, path, levels[depth - 1])
            end = _end_of_value(data, at)
            if (
                size == _UNUSUAL
                or depth == _DEPTH
                or not _write_member(flat, cell, path, size, data, at, end)
            ):
                return _UNUSUAL
            if end == at:
                path[size], levels[depth, _PATH_SIZE] = tokens.POINT, size + 1
                levels[depth, _INDEX] = _IN_OBJECT if data[at] == tokens.OPEN else 0
                depth, end = depth + 1, at + 1
            at, cell = end, cell + 1
    return cell


@inlined
def _read_name(data: Bytes, at: int, path: Bytes, level: Integers) -> tuple[int, int]:
    """Adds a member's name, or an item's number, to the path. Gives the path's size and where the value starts."""
    size = level[_PATH_SIZE]
    if level[_INDEX] != _IN_OBJECT:
        size = _write_number(level[_INDEX], path, size)
        level[_INDEX] += 1
        return (size if size < LONGEST_BRANCH else _UNUSUAL), at
    at += 1
    while data[np.uint64(at)] != tokens.QUOTE:
        byte = data[np.uint64(at)]
        if byte in (tokens.POINT, tokens.BACKSLASH) or size >= LONGEST_BRANCH:
            return _UNUSUAL, 0
        path[np.uint64(size)] = byte
        size, at = size + 1, at + 1
    return (size if size < LONGEST_BRANCH else _UNUSUAL), tokens.start_of_value(data, at + 1)


@inlined
def _write_number(number: int, target: Bytes, at: int) -> int:
    power = 1
    while power * 10 <= number:
        power *= 10
    while power:
        target[at] = tokens.ZERO + number // power % 10
        at, power = at + 1, power // 10
    return at


@inlined
def _end_of_value(data: Bytes, at: int) -> int:
    """An object or an array ends where it starts."""
    if data[at] == tokens.QUOTE:
        return tokens.end_of_string(data, at)
    if data[at] | tokens.BRACE == tokens.OPEN:
        return at
    while not _ends_a_word(data[np.uint64(at)]):
        at += 1
    return at


@inlined
def _ends_a_word(byte: int) -> bool:
    return (byte <= tokens.SPACE) | (byte == tokens.COMMA) | (byte | tokens.BRACE == tokens.CLOSE)


@inlined
def _write_member(
    flat: _Flattened, cell: int, path: Bytes, size: int, data: Bytes, at: int, end: int
) -> bool:
    """False if there is no room."""
    start = flat.starts[cell]
    value = start + size + len('":')
    if value + end - at >= len(flat.text):
        return False
    copy_bytes(path, 0, size, flat.text, start)
    copy_bytes(data, at, end - at, flat.text, value)
    flat.text[value - 2], flat.text[value - 1] = tokens.QUOTE, tokens.COLON
    flat.text[value + end - at] = NEWLINE
    flat.name_sizes[cell], flat.value_sizes[cell] = value - start, end - at
    flat.starts[cell + 1] = value + end - at + 1
    return True


@leaf_kernel
def _write_objects(flat: _Flattened, chosen: NDArray[np.bool_], cut: int, target: Bytes) -> int:
    """A line for each record, empty if none of its members is chosen. Each name loses its first `cut` bytes."""
    at = 0
    for row in range(len(flat.row_starts) - 1):
        begin = at
        for cell in range(flat.row_starts[row], flat.row_starts[row + 1]):
            if chosen[cell]:
                size = flat.name_sizes[cell] + flat.value_sizes[cell] - cut
                copy_bytes(flat.text, flat.starts[cell] + cut, size, target, at + 1)
                target[at], target[at + 1] = tokens.COMMA if at > begin else tokens.OPEN, tokens.QUOTE
                at += size + 1
        if at > begin:
            target[at] = tokens.CLOSE
            at += 1
        target[at] = NEWLINE
        at += 1
    return at
