"""Opens a path as a sheet: a file of any supported format, a pipe, or a folder of Parquet files."""

import bz2
import codecs
import gzip
import io
import lzma
import shutil
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, cast

import zstandard

from shoal.records.files.delimited import open_delimited
from shoal.records.files.parquet import parts_of, typed_as_categories
from shoal.records.files.sheet import FileColumn, FileSheet, UnreadableError, literal, path_literal

_ZIP, _OLD_EXCEL, _ZSTD = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x28\xb5\x2f\xfd"
_PACKINGS = {b"\x1f\x8b": gzip, _ZSTD: zstandard, b"BZh": bz2, b"\xfd7zXZ": lzma}
# As in browsers: what is called Latin-1 nearly always has Windows' euro sign and dashes.
_READ_AS = {"utf-8": "utf-8-sig", "iso8859-1": "cp1252"}
PIPED = "piped"
"""The name of a pipe's copy."""
_SMALL_BYTES = 32 << 20
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_WORKBOOK = "It is a spreadsheet's workbook. Save the sheet as CSV."
# Objects are never maps, and dates stay text, since DuckDB would guess which number is the month.
_JSON_OPTIONS = (
    "sample_size = -1, map_inference_threshold = -1, field_appearance_threshold = 0, records = true, "
    "dateformat = 'none%Y', timestampformat = 'none%Y', hive_partitioning = false"
)


def open_sheet(sheet: FileSheet, path: Path, scratch: Path, label: str) -> None:
    if path.is_dir():
        return _open_parquet(sheet, parts_of(sheet, path), "union_by_name = true")
    named_json = bool(_JSON_SUFFIXES & {suffix.lower() for suffix in path.suffixes[-2:]})
    if str(path) == "-" or not path.is_file():
        path = _copied(sys.stdin.buffer if str(path) == "-" else path.open("rb"), scratch / PIPED)
    _check_not_cut(path)
    sheet.is_small = path.stat().st_size <= _SMALL_BYTES
    with _unpacked(path) as file:
        if file.read(4) == b"PAR1":
            path = path if type(file) is io.BufferedReader else _copied(_unpacked(path), scratch / "copy")
            return _open_parquet(sheet, [path], "hive_partitioning = false")
    encoding = codecs.lookup(sheet.options.encoding).name

    def opened() -> IO[str]:
        return io.TextIOWrapper(_unpacked(path), _READ_AS.get(encoding, encoding), newline="")

    with opened() as text:
        if not (start := text.read(4096).lstrip()):
            raise UnreadableError("It is empty.")
    if "\0" in start.splitlines()[0]:
        raise UnreadableError("It is not plain text. Unpack a tar archive, or give --encoding for UTF-16.")
    if not named_json and not start.startswith(("{", "[{", "[\n", "[\r")):
        return open_delimited(sheet, opened, scratch / "copy", label)
    with opened() as text, (scratch / "copy").open("w", encoding="utf-8") as copy:
        shutil.copyfileobj(text, copy)
    return _open_typed(sheet, f"read_json({path_literal(scratch / 'copy')}, {_JSON_OPTIONS})")


def _unpacked(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(_OLD_EXCEL):
        raise UnreadableError(_WORKBOOK)
    if start.startswith(_ZIP):
        with zipfile.ZipFile(path) as archive:
            return archive.open(_only_member(archive))
    packing: Any = next((module for magic, module in _PACKINGS.items() if start.startswith(magic)), io)
    return cast(IO[bytes], packing.open(path, "rb"))


def _check_not_cut(path: Path) -> None:
    """Refuse a truncated zstd file. The other decompressors do so themselves."""
    with path.open("rb") as file:
        block = file.read(4)
        while block.startswith(_ZSTD):
            frame = zstandard.ZstdDecompressor().decompressobj()
            while frame.decompress(block) is not None and not frame.eof:
                if not (block := file.read(1 << 14)):
                    raise UnreadableError("The compressed file is cut short.")
            block = frame.unused_data + file.read(4)


def _only_member(archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
    if {"[Content_Types].xml", "mimetype"} & set(names):
        raise UnreadableError(_WORKBOOK)
    if len(names) != 1:
        raise UnreadableError(f"The archive holds {len(names)} files. Unpack the one to read.")
    return names[0]


def _copied(source: IO[bytes], path: Path) -> Path:
    with source, path.open("wb") as copy:
        shutil.copyfileobj(source, copy)
    return path


def _open_parquet(sheet: FileSheet, paths: list[Path], options: str) -> None:
    files = f"[{', '.join(map(path_literal, paths))}]"
    _open_typed(sheet, f"read_parquet({files}, {options})")
    sheet.categories = typed_as_categories(sheet, files)


def _open_typed(sheet: FileSheet, source: str) -> None:
    table = sheet.database.sql(f"FROM {source}")
    leaves = [
        leaf
        for place, (name, kind) in enumerate(zip(table.columns, table.types, strict=True))
        for leaf in _leaves(name, f"#{place + 1}", kind)
    ]
    sheet.columns = [FileColumn(leaf.name, f"c{place}", leaf.type) for place, leaf in enumerate(leaves)]
    sheet.define([leaf.sql for leaf in leaves], source)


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
