"""Opens a path as a sheet: a file of any supported format, a pipe, or a folder of Parquet files."""

import bz2
import gzip
import lzma
import shutil
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

from shoal.records.files.delimited import open_delimited
from shoal.records.files.sheet import FileColumn, Sheet, UnreadableError, exactly, literal

_GZIP, _ZSTD, _ZIP = b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"PK\x03\x04"
_BZIP2, _XZ, _OLD_EXCEL = b"BZh", b"\xfd7zXZ", b"\xd0\xcf\x11\xe0"
_SMALL_BYTES = 32 << 20
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_WORKBOOK = "It is a spreadsheet's workbook. Save the sheet as CSV."
# Objects are never maps, and dates stay text, since DuckDB would guess which number is the month.
_JSON_OPTIONS = (
    "sample_size = -1, map_inference_threshold = -1, field_appearance_threshold = 0, records = true, "
    "dateformat = 'none%Y', timestampformat = 'none%Y'"
)


def open_sheet(sheet: Sheet, path: Path, scratch: Path, label: str, limit: int | None) -> None:
    if path.is_dir():
        _open_typed(sheet, _parquet_folder(path), limit)
        return
    named_json = bool(_JSON_SUFFIXES & {suffix.lower() for suffix in path.suffixes[-2:]})
    path = _unpacked(_rereadable(path, scratch), scratch)
    start = _start(path)
    if not start.strip():
        raise UnreadableError("It is empty.")
    sheet.is_small = path.stat().st_size <= _SMALL_BYTES
    source = f"{exactly(path)}, hive_partitioning = false"
    if start.startswith(b"PAR1"):
        _open_typed(sheet, f"read_parquet({source})", limit)
        return
    compression = "gzip" if _start(path, unzip=False).startswith(_GZIP) else "none"
    source += f", compression = '{'zstd' if start.startswith(_ZSTD) else compression}'"
    if named_json or start.lstrip().startswith((b"{", b"[{", b"[\n", b"[\r")):
        _open_typed(sheet, f"read_json({source}, {_JSON_OPTIONS})", limit)
    else:
        open_delimited(sheet, source, label, limit)


def _start(path: Path, unzip: bool = True) -> bytes:
    with path.open("rb") as file:
        start = file.read(256)
    if unzip and start.startswith(_GZIP):
        with gzip.open(path) as unzipped:
            return unzipped.read(256)
    return start


def _rereadable(path: Path, scratch: Path) -> Path:
    if str(path) == "-":
        return _copied(sys.stdin.buffer, scratch / "piped")
    if path.is_file():
        return path
    with path.open("rb") as pipe:
        return _copied(pipe, scratch / "piped")


def _unpacked(path: Path, scratch: Path) -> Path:
    """DuckDB streams text out of gzip and zstd. Other archives are unpacked first."""
    start = _start(path, unzip=False)
    if start.startswith(_OLD_EXCEL):
        raise UnreadableError(_WORKBOOK)
    if start.startswith(_ZIP):
        with zipfile.ZipFile(path) as archive, archive.open(_only_member(archive)) as member:
            return _copied(member, scratch / "unpacked")
    if start.startswith(_GZIP) and not _start(path).startswith(b"PAR1"):
        return path
    for magic, opener in (_BZIP2, bz2.BZ2File), (_XZ, lzma.LZMAFile), (_GZIP, gzip.GzipFile):
        if start.startswith(magic):
            with opener(path) as packed:
                return _copied(cast(IO[bytes], packed), scratch / "unpacked")
    return path


def _only_member(archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
    if {"[Content_Types].xml", "mimetype"} & set(names):
        raise UnreadableError(_WORKBOOK)
    if len(names) != 1:
        raise UnreadableError(f"The archive holds {len(names)} files. Unpack the one to read.")
    return names[0]


def _copied(source: IO[bytes], path: Path) -> Path:
    with path.open("wb") as copy:
        shutil.copyfileobj(source, copy)
    return path


def _parquet_folder(folder: Path) -> str:
    """Names that start with a dot or an underscore are writers' bookkeeping."""
    paths = [
        path
        for path in sorted(folder.rglob("*.parquet"))
        if path.is_file() and not any(part[0] in "._" for part in path.relative_to(folder).parts)
    ]
    if not paths:
        raise UnreadableError("It is a folder with no .parquet files.")
    return f"read_parquet([{', '.join(map(exactly, paths))}], union_by_name = true)"


def _open_typed(sheet: Sheet, source: str, limit: int | None) -> None:
    table = sheet.database.sql(f"FROM {source}")
    leaves = [
        leaf
        for place, (name, kind) in enumerate(zip(table.columns, table.types, strict=True))
        for leaf in _leaves(name, f"#{place + 1}", kind)
    ]
    sheet.columns = [FileColumn(leaf.name, f"c{place}", leaf.type) for place, leaf in enumerate(leaves)]
    sheet.define([leaf.sql for leaf in leaves], source, limit)


def _leaves(name: str, cell: str, kind: Any) -> Iterator[FileColumn]:
    """Nested objects become columns named by their paths. What is in `features` is named as in an event."""
    if kind.id == "struct":
        for key, inner in kind.children:
            path = key if name == "features" else f"{name}.{key}"
            yield from _leaves(path, f"struct_extract({cell}, {literal(key)})", inner)
    elif str(kind) == "JSON":  # Values of several types.
        yield FileColumn(name, f"({cell} ->> '$')", "varchar")
    else:
        yield FileColumn(name, cell, kind.id)
