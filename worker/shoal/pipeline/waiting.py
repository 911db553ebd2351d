"""The stored form of an event that awaits its label.

A header; eight bytes for each value; the texts as JSON lines; then entity, period and time as msgpack, if any.
The features' names are stored once for all events of that shape.
"""

from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from shoal.errors import DamagedError
from shoal.kernels.arrays import Integers
from shoal.kernels.spans import Spans, zipped
from shoal.learners.batch import NO_TEXT, VIEW_BYTES, Table
from shoal.monitor.served import SERVED
from shoal.records.features import factorise, write_texts
from shoal.records.scanning.features import table_of_events
from shoal.records.tables import rows_of, stacked, starts_of
from shoal.records.types import Event
from shoal.state.partition import PartitionState
from shoal.state.store import keys_of

_HEADER = np.dtype([("shape", "<i8"), ("served", SERVED), ("view", "u1", VIEW_BYTES)])
_VALUE_BYTES, _COLUMN_BYTES = 8, 4
_TEXT = 0x7FFC_0000_0000_0000
"""A text's value is this NaN plus the size of its line."""
_SPARE_SHAPES = 1024
_BARE = Event()

_encode = msgspec.msgpack.Encoder().encode
_decode_place = msgspec.msgpack.Decoder(tuple[str | int | None, int | None, int | None]).decode
_decode_names = msgspec.msgpack.Decoder(list[str]).decode


class Rows(NamedTuple):
    """Events, their features, and what was said of each when it was predicted."""

    events: list[Event]
    """One that was recalled has only its entity, period and time."""
    table: Table
    served: NDArray[np.void]
    views: NDArray[np.uint8]

    @classmethod
    def of(cls, fresh: list[Event], recalled: list["Rows"], table: Table | None = None) -> "Rows":
        return cls(
            list(chain(fresh, *(old.events for old in recalled))),
            stacked([table or table_of_events(fresh), *(old.table for old in recalled)]),
            np.concatenate([np.zeros(len(fresh), SERVED), *(old.served for old in recalled)]),
            np.concatenate([np.zeros((len(fresh), VIEW_BYTES), np.uint8), *(old.views for old in recalled)]),
        )

    def take(self, places: Integers) -> "Rows":
        events = list(map(self.events.__getitem__, places.tolist()))
        return Rows(
            events, rows_of(self.table, places), self.served.take(places), self.views.take(places, axis=0)
        )


def keep(state: PartitionState, new: Rows) -> None:
    """Give the waiting store's new entries their payloads."""
    table, header = new.table, np.empty(len(new.events), _HEADER)
    header["shape"], header["served"], header["view"] = _shape_keys(state, table), new.served, new.views
    text_cells = np.flatnonzero(table.words != NO_TEXT)
    lines = Spans.json_lines(table.texts).take(table.words[text_cells])
    values = table.numbers.view(np.int64).copy()
    values[text_cells] = _TEXT + lines.sizes
    places = [
        b"" if event.entity is None else _encode((event.entity, event.period, event.time))
        for event in new.events
    ]
    payloads = zipped(
        Spans.packed(header, np.full(len(header), _HEADER.itemsize)),
        Spans.packed(values, np.diff(table.starts) * _VALUE_BYTES),
        Spans.packed(lines.joined(), _sums_by_row(lines.sizes, text_cells, table.starts)),
        Spans.of(places),
    )
    state.waiting.fill_with(payloads.sizes, payloads.data)


def recall(state: PartitionState, entries: Integers) -> Rows:
    try:
        heads, rest = _cut(state.waiting.spans(entries), np.full(len(entries), _HEADER.itemsize))
        header = heads.joined().view(_HEADER)
        table, rest = _read_table(state, header["shape"], rest)
        return Rows(_read_places(rest), table, header["served"], header["view"])
    except ValueError as error:
        raise DamagedError(f"A waiting event is damaged: {error}") from error


def forget_unused_shapes(state: PartitionState) -> None:
    """Call between batches. The scan is slow, so it waits until most shapes are certain to be unused."""
    if len(state.shapes) > 2 * len(state.waiting) + _SPARE_SHAPES:
        used = state.waiting.heads(state.waiting.live(), 8).view(np.int64).ravel()
        state.shapes.delete(np.setdiff1d(state.shapes.entries.keys[state.shapes.live()], used))


def _read_table(state: PartitionState, shapes: Integers, payloads: Spans) -> tuple[Table, Spans]:
    names, columns = _read_shapes(state, shapes)
    widths = columns.sizes // _COLUMN_BYTES
    stored, rest = _cut(payloads, widths * _VALUE_BYTES)
    starts, values = starts_of(widths), stored.joined().view(np.int64)
    text_cells = np.flatnonzero(values >> 32 == _TEXT >> 32)
    sizes = np.maximum(values[text_cells] - _TEXT, 1)
    lines, rest = _cut(rest, _sums_by_row(sizes, text_cells, starts))
    texts, places = Spans.packed(lines.joined(), sizes).strings()
    numbers, words = values.view(np.float64), np.full(len(values), NO_TEXT, np.int32)
    numbers[np.isinf(numbers)] = np.nan
    write_texts(numbers, words, text_cells, texts, places)
    return Table(names, texts, starts, columns.joined().view(np.int32), numbers, words), rest


def _read_shapes(state: PartitionState, keys: Integers) -> tuple[list[str], Spans]:
    """The names, and each row's places among them."""
    distinct, rows = np.unique(keys, return_inverse=True)
    shapes = [_decode_names(payload or b"") for payload in state.shapes.get(distinct)]
    names, columns = factorise(list(chain.from_iterable(shapes)))
    return names, Spans.packed(columns, np.array(list(map(len, shapes))) * _COLUMN_BYTES).take(rows)


def _read_places(spans: Spans) -> list[Event]:
    if not (data := spans.joined().tobytes()):
        return [_BARE] * len(spans.sizes)
    return [
        Event(None, None, None, False, *_decode_place(data[start:end])) if end > start else _BARE
        for start, end in pairwise(starts_of(spans.sizes).tolist())
    ]


def _cut(spans: Spans, sizes: Integers) -> tuple[Spans, Spans]:
    """Each span's beginning, and its rest."""
    if (sizes > spans.sizes).any():
        raise ValueError("it is too short")
    return spans._replace(sizes=sizes), Spans(spans.data, spans.starts + sizes, spans.sizes - sizes)


def _sums_by_row(sizes: Integers, cells: Integers, starts: Integers) -> Integers:
    return np.diff(starts_of(sizes)[np.searchsorted(cells, starts)])


def _shape_keys(state: PartitionState, table: Table) -> Integers:
    shapes, rows = Spans.packed(table.columns, np.diff(table.starts) * _COLUMN_BYTES).distinct()
    names: Sequence[str] = np.array(table.names, object)[shapes.joined().view(np.int32)].tolist()
    packed = [_encode(names[start:end]) for start, end in pairwise(starts_of(shapes.sizes // _COLUMN_BYTES))]
    keys = keys_of(packed)
    if len(new := np.flatnonzero(state.shapes.find(keys) < 0)):
        unused = np.zeros(len(new), np.int64)
        state.shapes.put(keys[new], [packed[place] for place in new.tolist()], unused, unused)
    return keys[rows]
