"""The SQL that reads each feature. A text column is judged as a whole: is it numbers, and in which notation?"""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import compress

from shoal.learners.settings import FeatureTypes
from shoal.records.files.columns import listed
from shoal.records.files.sheet import NESTED, FileColumn, FileSheet, UnreadableError, cell_at, literal

_NUMBER = re.compile("varchar|float|double|decimal|u?(tinyint|smallint|integer|bigint|hugeint)")
_LONG = re.compile("decimal|u?(big|huge)int")
_GAPS = ("?", "-", "--", ".", "None")  # Missing among numbers, but meant among words.
_PLAIN = r"-?(0|[1-9]\d{0,14})(\.\d*)?(e[-+]\d+)?|"
_ERROR = "#[A-Z/0]+[!?]"  # A spreadsheet's, such as #DIV/0!.

# `bare` drops currency and percent signs and grouping by spaces, and puts any kind of minus in front.
_MACROS = r"""
CREATE MACRO bare(cell) AS regexp_replace(
    regexp_replace(translate(cell, '−－．，０１２３４５６７８９', '--.,0123456789'),
        '[\p{Sc}%\s\p{Zs}]|\b[''’]\b', '', 'g'),
    '^\((.+)\)$|^(.+)-$', '-\1\2');
CREATE MACRO with_point(cell) AS CASE
    WHEN NOT contains(cell, ',') OR regexp_full_match(cell, '[-+]?[1-9]\d{0,2}(,\d\d)*(,\d{3})+(\.\d*)?')
    THEN try_cast(replace(cell, ',', '') AS DOUBLE) END;
CREATE MACRO with_comma(cell) AS with_point(translate(cell, ',.', '.,'));
CREATE MACRO is_code(cell) AS regexp_full_match(cell, '0\d+|[-+]?\d{16,}|\d+([eE_]\d+)+');
"""  # noqa: RUF001

# Each kind of cell that a column holds. Plain numbers, codes and phrases are spared the slow macros.
_CELL_KINDS = r"""
WITH texts AS (SELECT number, COLUMNS(* EXCLUDE number)::VARCHAR FROM sheet),
cells AS (UNPIVOT (SELECT number, {columns} FROM texts) ON {columns} INTO NAME place VALUE cell),
spellings AS (
    SELECT place, count(*) AS size, min(number) AS number, first(left(cell, 60)) AS example, CASE
        WHEN cell IN ({gaps}) THEN cell
        WHEN strlen(cell) > 8 AND trim(cell) NOT IN ({gaps}) AND regexp_matches(cell, '(\pL\PL*){{6}}') THEN 'word'
        WHEN try_cast(cell AS DOUBLE) IS NULL OR cell LIKE '%.___' THEN trim(cell)
        WHEN NOT contains(cell, '.') AND is_code(trim(cell)) THEN '00'
        WHEN contains(cell, '.') THEN '0.5' ELSE '0' END AS spelling
    FROM cells GROUP BY place, spelling
)
SELECT place, CASE
        WHEN spelling IN ({gaps}) THEN 'gap'
        WHEN regexp_full_match(spelling, '{error}') THEN 'error'
        WHEN lower(spelling) IN ('true', 'false') THEN 'boolean'
        WHEN is_code(replace(spelling, ' ', '')) THEN 'code'
        WHEN with_point(bare(spelling)) = with_comma(bare(spelling)) THEN 'whole'
        WHEN with_point(bare(spelling)) + with_comma(bare(spelling)) IS NOT NULL
            THEN if(contains(spelling, ','), 'unclear ,', 'unclear .')
        WHEN with_point(bare(spelling)) IS NOT NULL THEN '.'
        WHEN with_comma(bare(spelling)) IS NOT NULL THEN ','
        ELSE 'text' END AS kind,
    sum(size), min(number), arg_min(example, number), bool_and(try_cast(spelling AS DOUBLE) IS NOT NULL)
FROM spellings GROUP BY place, kind
"""


@dataclass
class _CellKinds:
    column: FileColumn
    counts: Counter[str] = field(default_factory=Counter)
    """The cells of each kind. The kinds "." and "," are numbers whose decimal mark is certain."""
    examples: dict[str, str] = field(default_factory=dict)
    needs_cleaning: bool = False

    @property
    def is_numeric(self) -> bool:
        """Whether to read the column as numbers. One that needs cleaning, as "$1,200" does, may hold more words."""
        if self.counts["code"] and self.counts.keys().isdisjoint((".", ",", "unclear .", "unclear ,")):
            return False
        filled = self.counts.total() - self.counts["gap"] - self.counts["boolean"]
        return self.counts["text"] <= (0.5 if self.needs_cleaning else 0.1) * filled


def feature_cells(
    sheet: FileSheet, columns: list[FileColumn], types: FeatureTypes, quantity: FileColumn | None = None
) -> list[str]:
    """SQL for each column as numbers, booleans or text, or as numbers with some text among them.

    A label that is a `quantity` comes last. It is read with the others, since they share a decimal mark.
    """
    columns = [*columns, quantity] if quantity else columns
    numbers = {each for each in columns if each == quantity or types.declared(each.name) == "numbers"}
    sheet.categories &= {column.name for column in set(columns) - numbers}
    if typed := sorted(name for name in sheet.categories if not types.declared(name)):
        sheet.notes.append(
            f"The file types {listed(typed)} as categories. Tell a worker with features.categories."
        )
    words = {each for each in columns if each.type == "varchar" and types.declared(each.name)} - numbers
    words |= {column for column in columns if column.name in sheet.categories}
    surveyed = _survey(sheet, [column for column in columns if column not in words])
    numeric = {column: each for column, each in surveyed.items() if each.is_numeric or column in numbers}
    if quantity:
        _require_numbers(quantity, surveyed.get(quantity))
    marks = {mark for mark in ".," if any(kinds.counts[mark] for kinds in numeric.values())}
    cells, texts = [], []
    for column in columns:
        if column in numeric:
            cells.append(_number(sheet, numeric[column], marks, column in numbers))
        elif _NUMBER.fullmatch(column.type) and column not in words and column not in surveyed:
            cells.append(_unless_missing(sheet, as_number(column.sql)))
        elif column.type in (*NESTED, "boolean"):
            cells.append(f"to_json({column.sql})" if column.type in NESTED else column.sql)
        else:  # Among words, NA may be Namibia.
            has_words = column not in surveyed or surveyed[column].counts["text"]
            cells.append(sheet.text(column, keep_usual=bool(has_words)))
            texts.append(column.name)
    sheet.notes += [f"Read as categories or free text: {listed(texts)}."] if texts else []
    return cells


def as_number(column: str) -> str:
    return f"try_cast({column} AS DOUBLE)"


def _require_numbers(label: FileColumn, kinds: _CellKinds | None) -> None:
    if not _NUMBER.fullmatch(label.type):
        raise UnreadableError(
            f"The label {label.name!r} is of type {label.type}, but the target is `number`."
        )
    if kinds and (example := kinds.examples.get("text") or kinds.examples.get("boolean")):
        raise UnreadableError(
            f"The label {example} is not a number. If it means that there is no label, name it with --missing."
        )


def _survey(sheet: FileSheet, columns: list[FileColumn]) -> dict[FileColumn, _CellKinds]:
    """Count the kinds of cell. That is slow, so columns of plain numbers are skipped, unless "." may group digits."""
    sheet.all(_MACROS)
    texts = [column for column in columns if column.type == "varchar"]
    tests = {each: f"abs({each.sql}::DOUBLE) >= 2 ** 53" for each in columns if _LONG.fullmatch(each.type)}
    unsure = [column for column in texts if not (sheet.plain and column.sql in sheet.plain.places)]
    tests |= {column: f"NOT regexp_full_match({column.sql}, '{_PLAIN}')" for column in unsure}
    found = ", ".join(f"bool_or({test})" for test in tests.values())
    odd = list(compress(tests, sheet.one(f"SELECT {found} FROM sheet"))) if tests else []
    surveyed = _count_kinds(sheet, odd)
    has_commas = any(each.counts[","] + each.counts["unclear ,"] for each in surveyed.values())
    if has_commas or sheet.separator == ";" or sheet.options.decimal:
        surveyed |= _count_kinds(sheet, [column for column in texts if column not in surveyed])
    return surveyed


def _count_kinds(sheet: FileSheet, columns: list[FileColumn]) -> dict[FileColumn, _CellKinds]:
    surveyed = {column.sql: _CellKinds(column) for column in columns}
    gaps = ", ".join(map(literal, ("", *_GAPS, *sheet.options.missing)))
    may_group_by_points = sheet.separator == ";" or sheet.options.decimal == ","
    query = _CELL_KINDS.format(columns=", ".join(surveyed), gaps=gaps, error=_ERROR)
    for sql, kind, size, number, example, castable in sheet.all(query) if columns else ():
        kinds = surveyed[sql]
        kinds.counts[kind], kinds.examples[kind] = size, cell_at(kinds.column, number, example)
        kinds.needs_cleaning |= not castable and kind not in ("gap", "error", "text", "boolean")
        kinds.needs_cleaning |= kind == "unclear ." and may_group_by_points
    return {kinds.column: kinds for kinds in surveyed.values()}


def _number(sheet: FileSheet, kinds: _CellKinds, marks: set[str], is_declared: bool) -> str:
    cell, counts = sheet.text(kinds.column), kinds.counts
    for kind in filter(counts.get, ("error", "text")):
        fate = "count as missing" if kind == "error" or is_declared else "are kept as text"
        sheet.notes.append(f"Cells that are not numbers {fate}: {counts[kind]:,}, as {kinds.examples[kind]}.")
    truth = f"CASE lower({cell}) WHEN 'true' THEN true WHEN 'false' THEN false END"
    if counts["boolean"] + counts["gap"] + counts["error"] == counts.total():
        return truth
    number = as_number(kinds.column.sql)
    if (mark := _decimal_mark(sheet, kinds, marks)) == "," or kinds.needs_cleaning:
        number = f"with_{'comma' if mark == ',' else 'point'}(bare({cell}))"
    number = _unless_missing(sheet, f"coalesce({number}, ({truth})::DOUBLE)" if counts["boolean"] else number)
    if is_declared or not counts["text"] + counts["code"]:
        return number
    word = f"CASE WHEN {cell} NOT IN {_GAPS} AND NOT regexp_full_match({cell}, '{_ERROR}') THEN {cell} END"
    is_word = f"{number} IS NULL OR is_code({cell})"
    return f"if({is_word}, ({word})::UNION(number DOUBLE, word VARCHAR), {number})"


def _unless_missing(sheet: FileSheet, number: str) -> str:
    """`--missing=-999` also covers -999.0."""
    for text in filter(re.compile(r"-?[0-9]+(\.[0-9]+)?").fullmatch, sheet.options.missing):
        number = f"nullif({number}, {text})"
    return number


def _decimal_mark(sheet: FileSheet, kinds: _CellKinds, marks: set[str]) -> str:
    """Decided by the column's own cells, else by --decimal, else by the other columns."""
    own = [mark for mark in ".," if kinds.counts[mark]]
    if len(own) > 1:
        examples = " and ".join(kinds.examples[mark] for mark in own)
        raise UnreadableError(f"It mixes decimal points and commas: {examples}.")
    if known := own or sheet.options.decimal or (len(marks) == 1 and list(marks)):
        return known[0]
    by_points = (sheet.separator == ";" or "," in marks) and kinds.examples.get("unclear .")
    if example := kinds.examples.get("unclear ,") or by_points:
        raise UnreadableError(
            f"{example} may have decimals or thousands. Name the decimal mark: --decimal . or --decimal ,"
        )
    return "."
