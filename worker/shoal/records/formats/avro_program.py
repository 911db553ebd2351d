"""Turns an Avro schema into a program for `avro_kernels`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgpack

from shoal.records.formats import avro_kernels as op
from shoal.records.formats import logical

Instruction = tuple[int, int, int]

VALID_SCALE = "shoal.scale"
"""Stands in a schema for Avro's decimal type, once that is known to be valid."""

_PRIMITIVES: dict[str, Instruction] = {
    "boolean": (op.BOOLEAN, 0, 0),
    "int": (op.VARINT, 1, 1),
    "long": (op.VARINT, 1, 1),
    "float": (op.FLOATING, 4, op.FLOAT32),
    "double": (op.FLOATING, 8, op.FLOAT64),
    "string": (op.SIZED, op.PREFIXED, op.STR32),
    "bytes": (op.SIZED, op.PREFIXED, op.BIN32),
}
EXTENSIONS = dict(enumerate(logical.WRITTEN_TIMES, op.LONG_DECIMAL + 1))
# Every kind of time is read as milliseconds.
_TIMES: dict[tuple[str, str], Instruction] = {
    ("int", "date"): (op.VARINT, 86_400_000, 1),
    ("long", "time-micros"): (op.VARINT, 1, 1000),
    **{
        ("long", f"{zone}timestamp-{unit}"): (op.VARINT, 1, divisor)
        for zone in ("", "local-")
        for unit, divisor in (("micros", 10**3), ("nanos", 10**6))
    },
    **{
        (kind, name): (op.VARINT, *factors)
        for name, factors in logical.SCALED_TIMES.items()
        for kind in ("int", "long")
    },
    **{("string", name): (op.EXTENSION, op.PREFIXED, code) for code, name in EXTENSIONS.items()},
}


class Program:
    """Takes a schema that fastavro has parsed, and its named types. Each record type is a subroutine."""

    def __init__(self, schema: Any, named: Mapping[str, Any]) -> None:
        self.code: list[Instruction] = []
        self.literals = bytearray()
        self._named = named
        self._calls: list[tuple[int, str]] = []
        self._value(schema)
        self._emit(op.RETURN)
        entries: dict[str, int] = {}
        for place, name in self._calls:  # The list grows as the records' fields call other records.
            if name not in entries:
                entries[name] = len(self.code)
                self._record(named[name])
            self.code[place] = (op.CALL, entries[name], 0)

    def _value(self, schema: Any) -> None:
        if isinstance(schema, list):
            self._choice(schema, self._value)
        elif isinstance(schema, str):
            self._typed(self._named.get(schema, {"type": schema}))
        else:
            self._typed(schema)

    def _typed(self, schema: Mapping[str, Any]) -> None:
        kind = schema["type"]
        if _is_variable_decimal(schema):
            self._emit(op.DECIMAL, op.PREFIXED, op.SCALE_FIRST)
        elif kind in ("record", "error"):
            self._calls.append((self._emit(op.CALL), schema["name"]))
        elif kind in ("array", "map"):
            self._collection(schema)
        elif kind == "enum":
            self._choice(schema["symbols"], lambda symbol: self._literal(msgpack.packb(symbol)))
        elif kind == "null":
            self._literal(msgpack.packb(None))
        elif kind in ("bytes", "fixed") and (scale := _scale(schema)) is not None:
            self._emit(op.DECIMAL, _size(schema), scale)
        elif kind == "fixed":
            self._emit(op.SIZED, _size(schema), op.BIN32)
        else:
            times = (_TIMES.get((kind, str(schema.get(name)))) for name in ("logicalType", "connect.name"))
            self._emit(*next(filter(None, times), _PRIMITIVES[kind]))

    def _record(self, schema: Mapping[str, Any]) -> None:
        self._literal(msgpack.Packer().pack_map_header(len(schema["fields"])))
        for field in schema["fields"]:
            self._literal(msgpack.packb(field["name"]))
            self._value(field["type"])
        self._emit(op.RETURN)

    def _choice(self, options: Sequence[Any], emit_option: Callable[[Any], None]) -> None:
        self._emit(op.CHOOSE, len(options))
        entries, exits = [self._emit(op.JUMP) for _ in options], []
        for entry, option in zip(entries, options, strict=True):
            self._point_here(entry)
            emit_option(option)
            exits.append(self._emit(op.JUMP))
        for place in exits:
            self._point_here(place)

    def _collection(self, schema: Mapping[str, Any]) -> None:
        is_map = schema["type"] == "map"
        self._emit(op.COLLECT, op.MAP32 if is_map else op.ARRAY32)
        loop = self._emit(op.NEXT_ITEM)
        for part in ("string", schema["values"]) if is_map else (schema["items"],):
            self._value(part)
        self._emit(op.JUMP, loop)
        self._point_here(loop)

    def _literal(self, packed: bytes) -> None:
        self._emit(op.LITERAL, len(self.literals), len(self.literals) + len(packed))
        self.literals += packed

    def _emit(self, operation: int, first: int = 0, second: int = 0) -> int:
        self.code.append((operation, first, second))
        return len(self.code) - 1

    def _point_here(self, place: int) -> None:
        self.code[place] = (self.code[place][0], len(self.code), 0)


def _is_variable_decimal(schema: Mapping[str, Any]) -> bool:
    named = logical.VARIABLE_DECIMAL in (schema.get("name"), schema.get("connect.name"))
    return named and [field["type"] for field in schema.get("fields", ())] == ["int", "bytes"]


def _scale(schema: Mapping[str, Any]) -> int | None:
    """None for plain bytes. Connect's type holds even where Avro's is invalid, as with Oracle's scale of 127."""
    if schema.get("connect.name") == logical.DECIMAL:
        return int(schema.get("connect.parameters", schema).get("scale", 0))
    return schema.get(VALID_SCALE)


def _size(schema: Mapping[str, Any]) -> int:
    return max(0, int(schema["size"])) if schema["type"] == "fixed" else op.PREFIXED
