"""The JSON of Kafka Connect's converter, in which each record may carry its schema beside its payload."""

from base64 import b64decode
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import msgspec

from shoal.records.events import RefusedError
from shoal.records.formats import each_or_refusal, logical

Convert = Callable[[Any], Any]

WRAPPING = frozenset({"schema", "payload"})


def is_wrapped(record: Any) -> bool:
    return type(record) is dict and record.keys() == WRAPPING


def payload_of(record: Any) -> Any:
    return record["payload"] if is_wrapped(record) else record


def with_logical_types(records: Sequence[Any]) -> list[Any]:
    """The payloads' decimals and times become numbers, in place."""
    if not any(type(record) is dict and "payload" in record for record in records):
        return list(records)
    return each_or_refusal(_converted, records)


def variable_decimal(value: Any) -> Any:
    return logical.decimal(b64decode(value["value"], validate=True), int(value["scale"]))


def _converted(record: Any) -> Any:
    if is_wrapped(record) and type(schema := record["schema"]) is dict and schema.get("type") == "struct":
        try:
            convert = _known_converter(msgspec.json.encode(schema))
            record["payload"] = _unless_null(convert, record["payload"]) if convert else record["payload"]
        except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
            raise RefusedError("malformed", f"The payload does not fit its Connect schema: {error}") from None
    return record


@lru_cache(maxsize=32)
def _known_converter(schema: bytes) -> Convert | None:
    return _converter(msgspec.json.decode(schema))


def _converter(schema: dict[str, Any]) -> Convert | None:
    """None where there is nothing to convert."""
    name, kind = schema.get("name", ""), schema.get("type")
    if name == logical.DECIMAL:
        return partial(_decimal, int(schema["parameters"]["scale"]))
    if name == logical.VARIABLE_DECIMAL:
        return variable_decimal
    if name in logical.SCALED_TIMES:
        return partial(_scaled, *logical.SCALED_TIMES[name])
    if kind == "struct":
        fields = {each["field"]: how for each in schema.get("fields", ()) if (how := _converter(each))}
        return partial(_struct, fields) if fields else None
    if kind in ("array", "map"):
        item = _converter(schema["items" if kind == "array" else "values"])
        return partial(_items if kind == "array" else _entries, partial(_unless_null, item)) if item else None
    return partial(b64decode, validate=True) if kind == "bytes" else logical.WRITTEN_TIMES.get(name)


def _unless_null(convert: Convert, value: Any) -> Any:
    return None if value is None else convert(value)


def _decimal(scale: int, value: Any) -> Any:
    """With `decimal.format=NUMERIC` it is a number already."""
    if type(value) is str:
        return logical.decimal(b64decode(value, validate=True), scale)
    return str(value) if type(value) is int and value.bit_length() >= 64 else value


def _scaled(multiplier: int, divisor: int, value: Any) -> int:
    return int(value) * multiplier // divisor


def _struct(fields: dict[str, Convert], value: dict[str, Any]) -> dict[str, Any]:
    for name, convert in fields.items():
        if value.get(name) is not None:
            value[name] = convert(value[name])
    return value


def _items(convert: Convert, values: list[Any]) -> list[Any]:
    return list(map(convert, values))


def _entries(convert: Convert, entries: Any) -> dict[str, Any]:
    """A map whose keys are not text is a list of pairs."""
    return {str(key): convert(value) for key, value in dict(entries).items()}
