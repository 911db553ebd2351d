"""Histories as they are stored: as they are, or compressed where there are many."""

import zstandard

_MARK = b"\x7f" * 8  # A plain history begins with its period, which cannot be this large.
_LARGEST_HISTORY = 8 << 20


def compressed(histories: list[bytes]) -> list[bytes]:
    compress = zstandard.ZstdCompressor(level=1).compress
    return [_MARK + compress(history) for history in histories]


def expanded(stored: list[bytes]) -> list[bytes]:
    """One that is damaged becomes no history, as a damaged plain one does."""
    decompressor = zstandard.ZstdDecompressor()
    return [_expand(data[len(_MARK) :], decompressor) if data.startswith(_MARK) else data for data in stored]


def _expand(frame: bytes, decompressor: zstandard.ZstdDecompressor) -> bytes:
    try:
        fits = zstandard.frame_content_size(frame) <= _LARGEST_HISTORY
        return decompressor.decompress(frame) if fits else b""
    except zstandard.ZstdError:
        return b""
