"""CSV and its kin: finds the separator and the header, and refuses rows that do not fit them."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from shoal.records.files.columns import plain
from shoal.records.files.sheet import FileColumn, Sheet, UnreadableError, literal

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50
# Padding is NULL and an empty cell is not, so a short row can be told from a blank one.
_OPTIONS = (
    "auto_detect = false, header = false, comment = '', strict_mode = false, "
    "null_padding = true, nullstr = chr(1), parallel = false, buffer_size = 2100000"
)


class _Header(NamedTuple):
    separator: str
    rows_above: int
    names: list[str]


def open_delimited(sheet: Sheet, source: str, label: str, limit: int | None) -> None:
    source += f", {_OPTIONS}, encoding = {literal(sheet.spelling.encoding)}"
    header = _find_header(sheet, source, label)
    sheet.separator = header.separator
    sheet.columns = [FileColumn(name, f"c{place}", "varchar") for place, name in enumerate(header.names)]
    cells = [column.sql for column in sheet.columns]
    types = ", ".join(f"{cell}: 'VARCHAR'" for cell in [*cells, "extra"])
    below_header = f"""
        FROM read_csv({source}, delim = {literal(header.separator)}, quote = '"', escape = '"', columns = {{{types}}})
        OFFSET {header.rows_above + 1}
    """
    sheet.define(cells, f"(FROM ({below_header}) WHERE {_is_data(sheet.columns, header)})", limit)


def _find_header(sheet: Sheet, source: str, label: str) -> _Header:
    """The row that names the label. DuckDB's own guess takes a ragged file for one with a single column."""
    whole_lines = "delim = chr(2), quote = '', escape = '', columns = {line: 'VARCHAR', rest: 'VARCHAR'}"
    lines = sheet.all(f"SELECT line FROM read_csv({source}, {whole_lines}) LIMIT {_HEADER_WITHIN}")
    guesses = []
    for separator in _SEPARATORS:
        records = csv.reader((f"{line}\n" for (line,) in lines), delimiter=separator, skipinitialspace=True)
        rows = list(_names(records))
        width = max(map(len, rows), default=0)
        full = [
            _Header(separator, place, names)
            for place, names in enumerate(rows)
            if 2 * sum(map(bool, names)) >= max(width, 3)
        ]
        for header in full:
            if plain(label) in map(plain, header.names):
                return header
        guesses += [header for header in full if len(header.names) == width][:1]
    if not guesses:
        raise UnreadableError("It has no header of columns separated by commas, semicolons, tabs or bars.")
    return max(guesses, key=lambda header: (-header.rows_above, len(header.names)))


def _names(records: Iterator[list[str]]) -> Iterator[list[str]]:
    with suppress(csv.Error):  # Under the wrong separator, a wide row is one overlong cell.
        for cells in records:
            yield [cell.strip() for cell in cells]


def _is_data(columns: list[FileColumn], header: _Header) -> str:
    """SQL that passes over blank rows and repeated headers, and fails on a row of the wrong length."""
    cells = ", ".join(column.sql for column in columns)
    last = [column for column in columns if column.name][-1]
    row = f"left(concat_ws({literal(header.separator)}, {cells}, extra), 80)"
    cell = f"[^{header.separator}\\n]*"
    swallowed_rows = literal(rf"[^\n]*(\n({cell}[{header.separator}])+{cell}){{2,}}\s*")
    return f"""CASE
        WHEN (c0 IS NULL OR trim(c0) = '') AND trim(concat({cells}, extra)) = '' THEN false
        WHEN contains({last.sql}, chr(10)) AND regexp_full_match({last.sql}, {swallowed_rows})
            AND len(split(split_part({last.sql}, chr(10), 2), {literal(header.separator)})) = {len(columns)}
            THEN error('A quote is not closed: ' || {row})
        WHEN {last.sql} IS NULL THEN error('A row has fewer cells than the header, or an open quote: ' || {row})
        WHEN trim(extra) <> '' THEN error('A row has more cells than the header: ' || {row})
        WHEN {last.sql} = {literal(last.name)} AND c0 = {literal(columns[0].name)} THEN false
        ELSE true
    END"""
