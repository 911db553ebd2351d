"""Features' cells. A column of text is judged as a whole: is it numbers, and how are they spelled?"""

import re
from collections import Counter
from dataclasses import dataclass, field

from shoal.records.files.columns import listed
from shoal.records.files.sheet import NESTED, FileColumn, Sheet, Spelling, UnreadableError, cell_at, literal

_NUMERIC_TYPES = {"float", "double", "decimal"} | {
    f"{sign}{size}" for sign in ("", "u") for size in ("tinyint", "smallint", "integer", "bigint", "hugeint")
}
_NUMERIC_SHARE = 0.9
_GAPS = ("?", "-", "--", ".", "None")  # Missing among numbers, but meant among words.

# `bare` drops currency and percent signs and grouping by spaces, and puts any kind of minus in front.
_MACROS = r"""
CREATE OR REPLACE MACRO bare(cell) AS regexp_replace(
    regexp_replace(translate(cell, '−－．，０１２３４５６７８９', '--.,0123456789'),
        '[\p{Sc}%\s\p{Zs}]|\b[''’]\b', '', 'g'),
    '^\((.+)\)$|^(.+)-$', '-\1\2');
CREATE OR REPLACE MACRO with_point(cell) AS CASE
    WHEN NOT contains(cell, ',') OR regexp_full_match(cell, '[-+]?[1-9]\d{0,2}(,\d\d)*(,\d{3})+(\.\d*)?')
    THEN try_cast(replace(cell, ',', '') AS DOUBLE) END;
CREATE OR REPLACE MACRO with_comma(cell) AS with_point(translate(cell, ',.', '.,'));
"""  # noqa: RUF001

_CELLS = (
    "WITH cells AS (UNPIVOT (SELECT number, {columns} FROM sheet) ON {columns} INTO NAME place VALUE cell)"
)
_NOT_PLAIN = (
    f"{_CELLS} SELECT DISTINCT place FROM cells WHERE try_cast(cell AS DOUBLE) IS NULL AND cell <> ''"
)
# Each kind of cell that a column holds. The common kinds are told without a regular expression.
_CELL_KINDS = (
    _CELLS
    + """,
spellings AS (
    SELECT place, count(*) AS size, min(number) AS number, first(cell) AS example, CASE
        WHEN try_cast(cell AS DOUBLE) IS NULL OR cell LIKE '%.___' OR cell IN ({gaps}) THEN trim(cell)
        WHEN contains(cell, '.') THEN '0.5' ELSE '0' END AS spelling
    FROM cells GROUP BY place, spelling
)
SELECT place, CASE
        WHEN spelling IN ({gaps}) THEN 'gap'
        WHEN lower(spelling) IN ('true', 'false') THEN 'boolean'
        WHEN with_point(bare(spelling)) = with_comma(bare(spelling)) THEN 'whole'
        WHEN with_point(bare(spelling)) + with_comma(bare(spelling)) IS NOT NULL
            THEN if(contains(spelling, ','), 'unclear ,', 'unclear .')
        WHEN with_point(bare(spelling)) IS NOT NULL THEN '.'
        WHEN with_comma(bare(spelling)) IS NOT NULL THEN ','
        ELSE 'text' END AS kind,
    sum(size), min(number), arg_min(example, number), bool_and(try_cast(spelling AS DOUBLE) IS NOT NULL)
FROM spellings GROUP BY place, kind
"""
)


@dataclass
class _Census:
    column: FileColumn
    counts: Counter[str] = field(default_factory=Counter)
    """By kind. The kinds "." and "," are numbers that prove which is the decimal mark."""
    examples: dict[str, str] = field(default_factory=dict)
    needs_cleaning: bool = False

    @property
    def is_numeric(self) -> bool:
        filled = self.counts.total() - self.counts["gap"]
        # A lone word is a unit or a total, unless it is all there is.
        return self.counts["text"] <= max((1 - _NUMERIC_SHARE) * filled, filled > 2)


def feature_cells(sheet: Sheet, columns: list[FileColumn]) -> list[str]:
    """SQL for each column as a number, a boolean or text."""
    censuses = _censuses(sheet, [column for column in columns if column.type == "varchar"])
    numeric = {sql: census for sql, census in censuses.items() if census.is_numeric}
    marks = {mark for mark in ".," if any(census.counts[mark] for census in numeric.values())}
    cells, texts = [], []
    for column in columns:
        if column.sql in numeric:
            cells.append(_number(sheet, numeric[column.sql], marks))
        elif column.type == "varchar" and column.sql not in censuses:
            cells.append(f"try_cast({column.sql} AS DOUBLE)")
        elif column.type in _NUMERIC_TYPES:
            cells.append(_unless_missing(sheet, f"{column.sql}::DOUBLE"))
        elif column.type == "boolean":
            cells.append(column.sql)
        elif column.type in NESTED:
            cells.append(f"to_json({column.sql})")
        else:
            cells.append(f"nullif(trim({column.sql}::VARCHAR), '')")
            texts.append(column.name)
    if texts:
        sheet.notes.append(f"Read as categories: {listed(texts)}.")
    return cells


def _censuses(sheet: Sheet, columns: list[FileColumn]) -> dict[str, _Census]:
    """A census is slow. Columns of plain numbers are spared it, unless a comma casts doubt on their points."""
    if columns and sheet.separator != ";" and sheet.spelling == Spelling():
        names = ", ".join(column.sql for column in columns)
        doubtful = {place for (place,) in sheet.all(_NOT_PLAIN.format(columns=names))}
        censuses = _take_census(sheet, [column for column in columns if column.sql in doubtful])
        if not any(census.counts[","] + census.counts["unclear ,"] for census in censuses.values()):
            return censuses
    return _take_census(sheet, columns)


def _take_census(sheet: Sheet, columns: list[FileColumn]) -> dict[str, _Census]:
    censuses = {column.sql: _Census(column) for column in columns}
    if not columns:
        return censuses
    sheet.all(_MACROS)
    gaps = ", ".join(map(literal, ("", *_GAPS, *sheet.spelling.missing)))
    for sql, kind, size, number, example, castable in sheet.all(
        _CELL_KINDS.format(columns=", ".join(censuses), gaps=gaps)
    ):
        census = censuses[sql]
        census.counts[kind], census.examples[kind] = size, cell_at(census.column, number, example)
        census.needs_cleaning |= (
            castable if kind == "gap" else not castable and kind not in ("text", "boolean")
        )
    return censuses


def _number(sheet: Sheet, census: _Census, marks: set[str]) -> str:
    cell, counts = census.column.sql, census.counts
    if counts["text"]:
        sheet.notes.append(
            f"{counts['text']:,} of a column's cells are not numbers and count as missing, "
            f"such as {census.examples['text']}."
        )
    truth = f"CASE lower(trim({cell})) WHEN 'true' THEN true WHEN 'false' THEN false END"
    if counts["boolean"] + counts["gap"] + counts["text"] == counts.total():
        return truth
    number = f"try_cast({cell} AS DOUBLE)"
    if _decimal_mark(sheet, census, marks) == ",":
        number = f"with_comma(bare({sheet.text(census.column)}))"
    elif census.needs_cleaning:
        number = f"with_point(bare({sheet.text(census.column)}))"
    number = _unless_missing(sheet, number)
    return f"coalesce({number}, ({truth})::DOUBLE)" if counts["boolean"] else number


def _unless_missing(sheet: Sheet, number: str) -> str:
    """`--missing=-999` also covers -999.0."""
    for text in sheet.spelling.missing:
        if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", text):
            number = f"nullif({number}, {text})"
    return number


def _decimal_mark(sheet: Sheet, census: _Census, marks: set[str]) -> str:
    """By the column's own cells, or else by those of the other columns."""
    own = [mark for mark in ".," if census.counts[mark]]
    if len(own) > 1:
        examples = " and ".join(census.examples[mark] for mark in own)
        raise UnreadableError(f"It mixes decimal points and commas: {examples}.")
    if known := own or sheet.spelling.decimal or (len(marks) == 1 and list(marks)):
        return known[0]
    may_group_by_points = sheet.separator == ";" or "," in marks
    if example := census.examples.get("unclear ,") or (
        may_group_by_points and census.examples.get("unclear .")
    ):
        raise UnreadableError(
            f"{example} may have decimals or thousands. Name the decimal mark: --decimal . or --decimal ,"
        )
    return "."
