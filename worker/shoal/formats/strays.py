"""A block of the strays topic, and a label as the stores of strays and of held labels keep it."""

import msgspec

from shoal.errors import DamagedError
from shoal.formats.envelope import Format
from shoal.formats.state import Changes
from shoal.learners.labels import Label
from shoal.records.types import ClassLabel

STRAYS = Format[Changes]("strays", Changes)

pack_label = msgspec.msgpack.Encoder().encode
_decode_label = msgspec.msgpack.Decoder(ClassLabel).decode


def unpack_labels(payloads: list[bytes]) -> list[Label | None]:
    try:
        return list(map(_decode_label, payloads))
    except ValueError as error:
        raise DamagedError(f"A stored label is damaged: {error}") from error
