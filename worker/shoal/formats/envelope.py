"""The envelope of everything that Shoal stores: msgpack, with a kind, a format version and a checksum."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar, cast, get_args

import msgpack
import msgspec
import numpy as np
from xxhash import xxh3_64_intdigest

from shoal.errors import DamagedError, NewerFormatError

_ARRAY = 1  # msgpack extension type: [dtype, shape, bytes]
_NUMERIC_KINDS = "biuf"

Body = TypeVar("Body")


class _Envelope(msgspec.Struct):
    kind: str
    format: int
    checksum: int
    body: bytes


@dataclass(frozen=True)
class Format(Generic[Body]):
    """One stored kind. Its version is 1, and one more for each migration."""

    kind: str
    body_type: Any
    migrations: tuple[Callable[[Any], object], ...] = ()
    """Each takes an untrusted body of one version, as plain values and arrays, to the next."""

    @property
    def version(self) -> int:
        return len(self.migrations) + 1

    def pack(self, body: Body | dict[str, Any]) -> bytes:
        # msgspec copies large bodies less often than `packb`.
        packed = msgspec.msgpack.encode(body, enc_hook=_plain)
        envelope = _Envelope(self.kind, self.version, _checksum(self.version, packed), packed)
        return msgspec.msgpack.encode(envelope)

    def unpack(self, data: bytes) -> Body:
        """Check the envelope, migrate the body, then check its types, each array's dtype included."""
        try:
            envelope = msgspec.convert(msgpack.unpackb(data), _Envelope)
            self._check(envelope)
            body = msgpack.unpackb(envelope.body, ext_hook=_array)
            for migrate in self.migrations[envelope.format - 1 :]:
                body = migrate(body)
            return cast(Body, msgspec.convert(body, self.body_type, dec_hook=_typed_array))
        except (ValueError, TypeError, LookupError, OverflowError, msgpack.UnpackException) as error:
            raise DamagedError(f"The {self.kind} is damaged: {error}") from error

    def _check(self, envelope: _Envelope) -> None:
        require(envelope.checksum == _checksum(envelope.format, envelope.body), "the checksum does not match")
        require(envelope.kind == self.kind, f"it is marked as {envelope.kind[:40]!r}")
        require(envelope.format >= 1, "it has no version")
        if envelope.format > self.version:
            raise NewerFormatError(
                f"The {self.kind} is in format {envelope.format}, and this release reads up to format "
                f"{self.version}. Run the release that wrote it, or a later one."
            )


def require(condition: object, what: str) -> None:
    """Kernels do not check bounds, so stored data is checked before one sees it."""
    if not condition:
        raise ValueError(what)


def _checksum(version: int, body: bytes) -> int:
    # The version is the seed, so that a flipped bit in it reads as damage and not as a newer format.
    return xxh3_64_intdigest(body, seed=version)


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray):
        content = value.ravel().view(np.uint8).data
        return msgspec.msgpack.Ext(_ARRAY, msgspec.msgpack.encode([value.dtype.str, value.shape, content]))
    # Unlike msgspec, msgpack takes a subclass of str, int or float, which a caller's label may be.
    return value.item() if isinstance(value, np.generic) else msgpack.unpackb(msgpack.packb(value))


def _array(code: int, data: bytes) -> np.ndarray:
    require(code == _ARRAY, f"unknown extension type {code}")
    name, shape, content = msgspec.convert(msgpack.unpackb(data), tuple[str, list[int], bytes])
    require(len(name) == 3 and name[0] in "<|" and name[1] in _NUMERIC_KINDS, "an array is not numeric")
    # A copy is aligned and writable; numba would compile its kernels again for an array that is not.
    return np.frombuffer(content, np.dtype(name)).reshape(shape).copy()


def _typed_array(annotation: Any, value: object) -> object:
    (expected,) = get_args(get_args(annotation)[-1])
    require(isinstance(value, np.ndarray) and value.dtype == expected, f"expected {expected.__name__} array")
    return value
