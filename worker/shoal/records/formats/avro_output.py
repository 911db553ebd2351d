"""Writes Shoal's records as Avro, with schemas that are made from their types."""

import struct
from collections.abc import Iterable
from itertools import chain, compress, islice, repeat
from operator import add, attrgetter, is_
from types import NoneType
from typing import Any

import msgspec
from msgspec import inspect

_AVRO_TYPES: dict[type, str] = {
    inspect.NoneType: "null",
    inspect.BoolType: "boolean",
    inspect.IntType: "long",
    inspect.FloatType: "double",
    inspect.StrType: "string",
    inspect.LiteralType: "string",  # Not an enum, to which adding a symbol would break old readers.
}
_BRANCHES = {
    NoneType: "null",
    bool: "boolean",
    int: "long",
    float: "double",
    str: "string",
    list: "array",
    dict: "map",
}
_PACKERS = {"boolean": struct.Struct("?").pack, "double": struct.Struct("<d").pack}


def avro_schema(kind: type[msgspec.Struct]) -> Any:
    return _schema(inspect.type_info(kind))


class AvroEncoder:
    """Works on a column at a time, which is faster than fastavro's record at a time."""

    def __init__(self, kind: type[msgspec.Struct], schema_id: int) -> None:
        self._schema = avro_schema(kind)
        self._frame = b"\x00" + schema_id.to_bytes(4)

    def __call__(self, records: Iterable[msgspec.Struct]) -> Iterable[bytes]:
        return map(self._frame.__add__, _encoded(self._schema, list(records)))


def _encoded(schema: Any, values: list[Any]) -> Iterable[bytes]:
    match schema:
        case list():
            return _union(schema, values)
        case {"type": "record", "fields": fields}:
            columns = [_encoded(each["type"], list(map(attrgetter(each["name"]), values))) for each in fields]
            return map(b"".join, zip(*columns, strict=True))
        case {"type": "array", "items": item}:
            return _collections(values, _encoded(item, list(chain.from_iterable(values))))
        case {"type": "map", "values": item}:
            names = _encoded("string", list(chain.from_iterable(values)))
            items = _encoded(item, list(chain.from_iterable(map(dict.values, values))))
            return _collections(values, map(add, names, items))
        case "string":
            texts = list(map(str.encode, values))
            return map(add, _longs(list(map(len, texts))), texts)
        case "long":
            return _longs(values)
        case "null":
            return repeat(b"", len(values))
    return map(_PACKERS[schema], values)


def _union(branches: list[Any], values: list[Any]) -> Iterable[bytes]:
    names = [branch if isinstance(branch, str) else branch["type"] for branch in branches]
    kinds = list(map(type, values))
    encoded = {}
    for kind in set(kinds):
        index = names.index(_BRANCHES[kind])
        chosen = list(compress(values, map(is_, kinds, repeat(kind))))
        encoded[kind] = map(_SMALL_LONGS[index].__add__, _encoded(branches[index], chosen))
    return encoded[kinds[0]] if len(encoded) == 1 else map(next, map(encoded.__getitem__, kinds))


def _collections(values: list[Any], items: Iterable[bytes]) -> Iterable[bytes]:
    """Each is one block of items, then the empty block that ends it."""
    sizes, remaining = list(map(len, values)), iter(items)
    return [
        count + b"".join(islice(remaining, size)) + b"\x00" if size else count
        for size, count in zip(sizes, _longs(sizes), strict=True)
    ]


def _longs(numbers: list[int]) -> Iterable[bytes]:
    if numbers and 0 <= min(numbers) <= max(numbers) < len(_SMALL_LONGS):
        return map(_SMALL_LONGS.__getitem__, numbers)
    return map(_long, numbers)


def _long(number: int) -> bytes:
    """A zigzag varint."""
    bits, digits = (number << 1) ^ (number >> 63), []
    while bits > 0x7F:
        digits.append(bits & 0x7F | 0x80)
        bits >>= 7
    digits.append(bits)
    return bytes(digits)


_SMALL_LONGS = list(map(_long, range(1 << 13)))


def _schema(kind: inspect.Type) -> Any:
    match kind:
        case inspect.Metadata():
            return _schema(kind.type)
        case inspect.StructType():
            fields = list(map(_field, kind.fields))
            return {"type": "record", "name": kind.cls.__name__, "namespace": "shoal", "fields": fields}
        case inspect.UnionType():
            # A default must be of the union's first type.
            return sorted(map(_schema, kind.types), key=lambda branch: branch != "null")
        case inspect.ListType():
            return {"type": "array", "items": _schema(kind.item_type)}
        case inspect.DictType():
            return {"type": "map", "values": _schema(kind.value_type)}
    return _AVRO_TYPES[type(kind)]


def _field(field: inspect.Field) -> dict[str, Any]:
    default = {} if field.required else {"default": field.default}
    return {"name": field.encode_name, "type": _schema(field.type)} | default
