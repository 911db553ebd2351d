"""Reads Avro, each record by the schema that it was written with."""

import json
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import fastavro
import msgspec
import numpy as np
from fastavro.schema import SchemaParseException

from shoal.kernels.arrays import Bytes, Integers
from shoal.records.events import MAX_DEPTH, Refusal, RefusedError, too_deep
from shoal.records.formats import avro_kernels as kernels
from shoal.records.formats.avro_program import Program
from shoal.records.formats.schemaless import parse_msgpack
from shoal.records.tables import starts_of

_MISFIT = Refusal("malformed", "The value does not fit its Avro schema")
_REFUSALS = {
    kernels.ILL_FORMED: _MISFIT,
    kernels.TOO_DEEP: too_deep().refusal,
    kernels.TOO_LARGE: Refusal(
        "too_large", f"With its field names, the record exceeds {kernels.RECORD_ROOM} bytes"
    ),
}
_SCHEMA_ERRORS = (ValueError, KeyError, TypeError, OverflowError, RecursionError, SchemaParseException)
_HEADER_BYTES = 5


class AvroParser:
    def __init__(self, text: str, references: Mapping[str, str]) -> None:
        named: dict[str, Any] = {}
        try:
            for each in (*dict.fromkeys(references.values()), text):
                schema = fastavro.parse_schema(json.loads(each, object_hook=_without_default), named)
            program = Program(schema, named)
            self._code = np.array(program.code, np.int64)
        except _SCHEMA_ERRORS as error:
            raise RefusedError("unknown_schema", f"The Avro schema cannot be used: {error}") from None
        self._literals = np.frombuffer(program.literals, np.uint8)

    def __call__(self, payloads: Sequence[bytes]) -> list[Any]:
        source = np.frombuffer(b"".join([*payloads, bytes(kernels.PADDING)]), np.uint8)
        starts = starts_of(np.fromiter(map(len, payloads), np.int64, len(payloads)))
        stack, output = np.empty((MAX_DEPTH, 3), np.int64), np.empty(2 * kernels.RECORD_ROOM, np.uint8)
        machine = kernels.Machine(self._code, self._literals, stack, output)
        records: list[Any] = []
        while len(records) < len(payloads):
            records += _next_records(machine, source, starts[len(records) :])
        return records


def _without_default(part: dict[str, Any]) -> dict[str, Any]:
    """Reading needs none, and registries hold ones that fastavro would refuse."""
    return {name: value for name, value in part.items() if name != "default"}


def _next_records(machine: kernels.Machine, source: Bytes, starts: Integers) -> list[Any]:
    """As many as the machine's output holds, decoded as one msgpack array."""
    ends, faults = np.full(len(starts), _HEADER_BYTES, np.int64), np.zeros(len(starts) - 1, np.int64)
    count = kernels.transcode(machine, source, starts, ends, faults)
    output = machine.output.data
    output[:_HEADER_BYTES] = bytes([kernels.ARRAY32]) + count.to_bytes(4)
    try:
        records: list[Any] = msgspec.msgpack.decode(output[: ends[count]])
    except ValueError:  # Some text is not UTF-8.
        parts = [bytes(output[start:end]) for start, end in pairwise(ends[: count + 1].tolist())]
        records = [_MISFIT if isinstance(record, Refusal) else record for record in parse_msgpack(parts)]
    for place in np.flatnonzero(faults).tolist():
        records[place] = _REFUSALS[faults[place]]
    return records


def warm_up() -> None:
    """Compile now, since a first batch has no time for it."""
    AvroParser('"null"', {})([b""])
