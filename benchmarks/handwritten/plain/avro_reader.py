"""fastavro reads a batch as one block of a container file, which is quicker than a record at a time."""

import io
import json

import fastavro

from benchmarks.handwritten.plain import replace
from shoal.records.formats import avro

SYNC = bytes(range(16))


class Parser:
    def __init__(self, text, references):
        self._header = io.BytesIO()
        fastavro.writer(self._header, json.loads(text), [], sync_marker=SYNC)

    def __call__(self, payloads):
        file, block = io.BytesIO(), b"".join(payloads)
        file.write(self._header.getvalue())
        fastavro.schemaless_writer(file, "long", len(payloads))
        fastavro.schemaless_writer(file, "bytes", block)
        file.write(SYNC)
        file.seek(0)
        return list(fastavro.reader(file))


def swap_in():
    replace(avro, "AvroParser", Parser)
