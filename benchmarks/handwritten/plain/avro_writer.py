"""fastavro writes each record."""

import io

import fastavro
import msgspec

from benchmarks.handwritten.plain import replace
from shoal.records.formats import avro_output


class Encoder:
    def __init__(self, kind, schema_id):
        self._schema = fastavro.parse_schema(avro_output.avro_schema(kind))
        self._frame = b"\x00" + schema_id.to_bytes(4)

    def __call__(self, records):
        for record in msgspec.to_builtins(list(records)):
            stream = io.BytesIO()
            fastavro.schemaless_writer(stream, self._schema, record)
            yield self._frame + stream.getvalue()


def swap_in():
    replace(avro_output, "AvroEncoder", Encoder)
