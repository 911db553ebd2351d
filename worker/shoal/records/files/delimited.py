"""CSV, TSV and the like. DuckDB silently merges or cuts malformed rows, so Python parses them into a clean copy."""

import csv
import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import IO, Any, NamedTuple

from shoal.records.files.columns import normalised
from shoal.records.files.plain import MARK, QUOTE, PlainNumbers
from shoal.records.files.sheet import FileColumn, FileSheet, UnreadableError, path_literal

_Suspects = dict[int, list[list[str]]]
_HEADER_WITHIN, _LINES_A_BLOCK, _MOST_SUSPECTS = 50, 256, 10_000
_MARK, _QUOTE = chr(MARK), chr(QUOTE)
_NUMBER = re.compile(r"-?[\d.,]+")
_COPY = (
    f"auto_detect = false, header = false, hive_partitioning = false, delim = '{_MARK}', "
    rf"quote = '{_QUOTE}', escape = '{_QUOTE}', new_line = '\n', buffer_size = 2100000, parallel = false"
)
# Each way of quoting: the parser's options, and what to replace in a line so that it takes them.
_QUOTINGS: dict[str, tuple[dict[str, Any], tuple[str, str] | None]] = {
    "doubled": ({}, None),
    "backslash": ({"escapechar": "\\"}, (r'(\\["\\])|(\\)', r"\1\2\2")),
    "padded": ({}, (r'" +(?=[,;|\t\r\n]|$)', '"')),
    "none": ({"quoting": csv.QUOTE_NONE}, None),  # Usual only between tabs.
}


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def open_delimited(sheet: FileSheet, opened: Callable[[], IO[str]], copy: Path, label: str) -> None:
    csv.field_size_limit(1 << 24)
    with opened() as text:
        header = _find_header(list(islice(text, _HEADER_WITHIN + 1)), normalised(label))
    usual, flaws = list(_QUOTINGS)[: None if header.separator == "\t" else -1], []
    for quoting in [sheet.options.quotes] if sheet.options.quotes else usual:
        with opened() as text, copy.open("w", encoding="utf-8", newline="") as clean:
            suspects: _Suspects = {}
            try:
                clean.writelines(_clean_text(text, header, quoting, suspects, sheet.limit or math.inf))
                clean.write("\n")
                break
            except UnreadableError as flaw:
                flaws.append(flaw.args)
    else:
        raise UnreadableError("The row on line {:,} has {}".format(*max(flaws, key=lambda flaw: flaw[0])))
    sheet.notes += [f"Its quotes are read as: {quoting}."] if flaws else []
    sheet.notes += [f"Its header is on line {header.line}; what is above is left out."] * (header.line > 1)
    sheet.separator = header.separator
    sheet.columns = [FileColumn(name, f"c{place}", "varchar") for place, name in enumerate(header.names)]
    sheet.plain = PlainNumbers(copy, [column.sql for column in sheet.columns])
    types = ", ".join(f"{column.sql}: 'VARCHAR'" for column in sheet.columns)
    sheet.define(
        [each.sql for each in sheet.columns],
        f"read_csv({path_literal(copy)}, {_COPY}, columns = {{{types}}})",
    )
    if suspects and not sheet.options.quotes:
        _check_merged(sheet, suspects, normalised(label))


def _find_header(lines: list[str], label: str) -> _Header:
    """Find the separator and the header, preferring a row that names the label. DuckDB's fails on ragged files."""
    labelled, guesses = [], []
    for separator in ",;\t|":
        records = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        rows = [_Header(records.line_num, separator, list(map(str.strip, cells))) for cells in records]
        width = max(len(row.names) for row in rows)
        full = [row for row in rows if 2 * sum(map(bool, row.names)) >= max(width, 3)]
        labelled += [row for row in full if label in map(normalised, row.names) and not _is_data(row, full)]
        guesses += [row for row in full if len(row.names) == width]
    if not labelled + guesses:
        raise UnreadableError("It has no header of columns separated by commas, semicolons, tabs or bars.")
    return min(labelled or guesses, key=lambda header: (header.line, -len(header.names)))


def _is_data(row: _Header, rows: list[_Header]) -> bool:
    """A row with a number, under a row that names every column. It is no header, even if --label names its class."""
    above = [each.names for each in rows if each.line < row.line and len(each.names) == len(row.names)]
    return any(map(_NUMBER.fullmatch, row.names)) and any(map(_are_names, above))


def _are_names(cells: list[str]) -> bool:
    """Not a row that groups the columns: it has gaps or repeats. Only an index, which comes first, needs no name."""
    return all(cells[1:]) and len(set(cells)) == len(cells) and not any(map(_NUMBER.fullmatch, cells))


def _clean_text(
    text: IO[str], header: _Header, quoting: str, suspects: _Suspects, left: float
) -> Iterator[str]:
    """The clean copy's text, for `left` rows. A block without quotes or flaws skips the parser, which is 3x slower."""
    (options, repair), (line, separator, names) = _QUOTINGS[quoting], header
    lines: Iterator[str] = islice(text, line, None)
    lines = map(partial(re.compile(repair[0]).sub, repair[1]), lines) if repair else lines
    longest_name = max(names, key=len).lower()  # A block that holds it may repeat the header.
    while left > 0 and (block := list(islice(lines, _LINES_A_BLOCK))):
        whole, widths = "".join(block), set(map(str.count, block, repeat(separator)))
        is_odd = any(each in whole for each in ('"', "\\", _QUOTE, _MARK)) or longest_name in whole.lower()
        if (
            not is_odd
            and widths == {len(names) - 1}
            and all(map(str.strip, block, repeat(f"{separator} \r\n")))
        ):
            line, left = line + len(block), left - len(block)
            yield whole.replace(separator, _MARK).replace("\r", "\n")  # DuckDB passes over empty lines.
            continue
        records = csv.reader(
            chain(block, lines), delimiter=separator, skipinitialspace=True, strict=True, **options
        )
        try:
            while (start := records.line_num) < len(block) and left > 0:
                yield (row := _clean_row(next(records), header, line + start + 1, suspects))
                left -= bool(row)
        except csv.Error:
            flaw = "a quote that is not closed or not escaped. If no cell is quoted, give --quotes none."
            raise UnreadableError(line + start + 1, flaw) from None
        line += records.line_num


def _clean_row(cells: list[str], header: _Header, line: int, suspects: _Suspects) -> str:
    """A line of the copy, or "" for a blank row or a repeated header. A row that may be several goes in `suspects`."""
    (_, separator, names), width = header, len(header.names)
    if len(cells) != width or not cells[0] or names[0].lower() in cells[0].lower() or names[0] in cells:
        bare = [cell.strip(" \ufeff") for cell in cells]
        repeats = list(map(str.lower, bare)) == list(map(str.lower, names))
        # Under a header of numbers, such as pandas' own, a row may well equal it.
        if not "".join(cells).strip() or (repeats and not all(map(_NUMBER.fullmatch, names))):
            return ""
        if bare[-1] in names and sorted(bare) == sorted(names) and _are_names(names):
            raise UnreadableError(line, "the header's names in another order. Join the files by column name.")
        if any(names[len(cells) :]) or "".join(cells[width:]).strip():
            flaw = f"{'fewer' if len(cells) < width else 'more'} cells than the header"
            raise UnreadableError(line, f"{flaw}: {separator.join(cells)[:80]!r}")
        cells = (cells + [""] * width)[:width]
    if "\n" in (row := _MARK.join(cells)) or "\r" in row or _QUOTE in row or row.count(_MARK) >= width:
        parts = [part.split(separator) for part in separator.join(cells).splitlines() if part]
        if len(suspects) < _MOST_SUSPECTS and len(parts) > 1 and set(map(len, parts)) == {width}:
            suspects[line] = parts
        row = _MARK.join([_QUOTE + cell.replace(_QUOTE, 2 * _QUOTE) + _QUOTE for cell in cells])
    return row + "\n"


def _check_merged(sheet: FileSheet, suspects: _Suspects, label: str) -> None:
    """Two stray quotes merge the rows between them into one cell. Refuse a suspect whose lines have real labels."""
    place = next(
        (place for place, column in enumerate(sheet.columns) if normalised(column.name) == label), -1
    )
    labels = {text for (text,) in sheet.all(f"SELECT DISTINCT trim({sheet.columns[place].sql}) FROM sheet")}
    for line, rows in suspects.items():
        if sum(row[place].strip() in labels for row in rows) > 1:
            raise UnreadableError(
                f"A quoted cell on line {line:,} seems to hold further rows. Close its quote, or give "
                "--quotes none if no cell is quoted, or --quotes doubled if it is one cell."
            )
    sheet.notes.append(f"Line {min(suspects):,} and the next are read as one row, since a quote spans them.")
