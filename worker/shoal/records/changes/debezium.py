"""What a record in Debezium's envelope says, whichever format it came in."""

import json
from base64 import b64encode
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from shoal.records.events import RefusedError
from shoal.records.fields import plain
from shoal.records.formats.connect import payload_of, variable_decimal
from shoal.records.formats.mongo import document

Kind = Literal["insert", "update", "delete", "truncate", "notice"]
Row = dict[str, Any]

OLD_KEY_HEADER = "__debezium.oldkey"
"""Marks the insert that follows a delete when a row's primary key changes."""

_KINDS: dict[str, Kind] = {
    "c": "insert",
    "r": "insert",
    "u": "update",
    "d": "delete",
    "t": "truncate",
    "m": "notice",
}
_PARTS = ("before", "after", "source")
# The fields of a transaction's boundary, and of a change to the schema.
_NOTICES = ({"status", "id", "event_count"}, {"source", "ddl"}, {"source", "tableChanges"})
# What stands for a large value that the database did not log, because it stayed the same.
_UNLOGGED = "__debezium_unavailable_value"
_PLACEHOLDERS = (_UNLOGGED, _UNLOGGED.encode(), b64encode(_UNLOGGED.encode()).decode(), [_UNLOGGED])


class RowChange(NamedTuple):
    kind: Kind
    row: Row
    """As it now is. Empty unless it was inserted or updated."""
    before: Row
    """Empty, or only the key, where the database logs no more."""
    updated: frozenset[str] | None = None
    """The top-level fields that an update set, where the connector lists them."""


def kind_of(record: Any) -> Kind | None:
    """None if Debezium did not write it."""
    envelope = payload_of(record)
    if envelope is None:  # A tombstone, as some converters write it.
        return "delete"
    if type(envelope) is not dict:
        return None
    if type(operation := envelope.get("op")) is str and not envelope.keys().isdisjoint(_PARTS):
        return _KINDS.get(operation)
    if is_flattened(envelope):
        return _KINDS.get(envelope["__op"])
    is_heartbeat = "ts_ms" in envelope and all(str(name).startswith("ts_") for name in envelope)
    return "notice" if is_heartbeat or any(envelope.keys() >= each for each in _NOTICES) else None


def is_flattened(record: Any) -> bool:
    """Whether it is the bare row that `ExtractNewRecordState` leaves, with `add.fields=op`."""
    return type(row := payload_of(record)) is dict and type(row.get("__op")) is str


def change_of(record: Any) -> RowChange:
    """Raises RefusedError."""
    if (kind := kind_of(record)) is None:
        raise RefusedError("invalid", "The record is not in Debezium's envelope, with `op` and `after`")
    envelope = payload_of(record) or {}
    after, before, description = map(envelope.get, ("after", "before", "updateDescription"))
    if is_flattened(envelope):
        row = {name: value for name, value in envelope.items() if not str(name).startswith("__")}
        after, before = row, row if kind == "delete" else None
    if kind not in ("insert", "update"):
        return RowChange(kind, {}, _row(before) if type(before) is dict else {})
    updated = None
    if type(description) is dict:  # MongoDB's, which may come without the whole document.
        fields = _row(description.get("updatedFields") or {})
        after, updated = after or fields, frozenset(name.partition(".")[0] for name in fields)
    return RowChange(kind, _row(after), _row(before or {}), updated)


def primary_key(key: Any) -> Any:
    """The value of a key's only column, or those of several as one text."""
    if type(key) is not dict:
        return key
    columns = [plain(value) for name, value in _row(key).items() if not name.startswith("__dbz__")]
    if len(columns) < 2:
        return columns[0] if columns else None
    return json.dumps(columns, separators=(",", ":"), ensure_ascii=False, skipkeys=True, default=str)


def _row(value: Any) -> Row:
    row = document(value) if type(value) is str else value
    if type(row) is not dict:
        raise RefusedError("invalid", "The change holds no row")
    return {str(name): _column(value) for name, value in row.items()}


def _column(value: Any) -> Any:
    if type(value) is dict and value.keys() == {"scale", "value"}:  # This decimal needs no schema.
        with suppress(ValueError, TypeError, OverflowError):
            return variable_decimal(value)
    return None if value in _PLACEHOLDERS else value
