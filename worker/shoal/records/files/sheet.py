"""A file as a DuckDB view. Each query streams a large file again, so memory does not grow with it."""

import glob
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import duckdb

from shoal.records.calendar import Calendar
from shoal.records.files.plain import PlainNumbers

NESTED = {"list", "array", "map"}
MISSING = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N")
_MEGABYTES, _MEGABYTES_A_COLUMN, _MOST_MEGABYTES = 192, 0.5, 4096
_WIDEST_TABLE = 600  # Each column of a table holds blocks of memory, however few its rows.


@dataclass(frozen=True)
class ReadOptions:
    """The flags that say how to read a file, where that cannot be detected."""

    decimal: str | None = None
    date_format: str | None = None
    encoding: str = "utf-8"
    missing: tuple[str, ...] = MISSING
    quotes: str | None = None


class FileColumn(NamedTuple):
    name: str
    sql: str
    """Its name in the view, which is ours: users' names stay out of the queries."""
    type: str
    """DuckDB's name for it, in lower case."""


@dataclass
class FileSheet:
    """The view `sheet` has `number`, which counts rows from 0, and then the columns."""

    database: duckdb.DuckDBPyConnection
    options: ReadOptions
    limit: int | None
    columns: list[FileColumn] = field(default_factory=list)
    categories: set[str] = field(default_factory=set)
    """The columns that the file's own schema types as categories."""
    separator: str | None = None
    """None for the formats that have types of their own."""
    plain: PlainNumbers | None = None
    calendar: Calendar | None = None
    megabytes: float = _MEGABYTES
    is_small: bool = False
    """A small file is loaded into a table once. A large one is read again for each query."""
    notes: list[str] = field(default_factory=list)
    """What was assumed or left out, for the user to check."""

    def all(self, query: str) -> list[tuple[Any, ...]]:
        return [row for rows in self.stream(query, sys.maxsize) for row in rows]

    def stream(self, query: str, size: int) -> Iterator[list[tuple[Any, ...]]]:
        """Give the result `size` rows at a time. If long texts exhaust DuckDB's memory, raise its limit and resume."""
        done = 0
        while True:
            try:
                self.database.execute(f"{query} OFFSET {done}" if done else query)
                while rows := self.database.fetchmany(size):
                    done += len(rows)
                    yield rows
                return
            except duckdb.Error as error:
                if "Out of Memory Error" not in str(error) or self.megabytes > _MOST_MEGABYTES:
                    raise
                self._allow(3 * self.megabytes)

    def _allow(self, megabytes: float) -> None:
        self.megabytes = megabytes
        self.database.execute(f"SET memory_limit = '{megabytes}MB'")

    def one(self, query: str) -> tuple[Any, ...]:
        return self.all(query)[0]

    def any(self, condition: str) -> bool:
        return bool(self.all(f"SELECT 1 FROM sheet WHERE {condition} LIMIT 1"))

    def define(self, cells: list[str], source: str) -> None:
        """Create the view, from an expression for each column."""
        named = ", ".join(f"{cell} AS {column.sql}" for cell, column in zip(cells, self.columns, strict=True))
        first = f"LIMIT {self.limit}" if self.limit else ""
        self._allow(self.megabytes + len(cells) * _MEGABYTES_A_COLUMN)
        kind = "TABLE" if self.is_small and len(cells) <= _WIDEST_TABLE else "VIEW"
        self.all(
            f"CREATE {kind} sheet AS SELECT row_number() OVER () - 1 AS number, {named} FROM {source} {first}"
        )

    def text(self, column: FileColumn, keep_usual: bool = False) -> str:
        """SQL for a column's text, NULL where it is blank or spells a missing value."""
        cell, missing = f"trim({column.sql}::VARCHAR)", self.options.missing
        blanks = ", ".join(map(literal, ("", *(() if keep_usual and missing == MISSING else missing))))
        return f"nullif({cell}, '')" if blanks == "''" else f"if({cell} IN ({blanks}), NULL, {cell})"


class UnreadableError(Exception):
    """Says only what is wrong. `EventFile` adds the file's name."""


def connect(scratch: Path) -> duckdb.DuckDBPyConnection:
    """An offline database that sorts on disk what does not fit in its share of memory."""
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "temp_directory": str(scratch / "spilled"),
            "memory_limit": f"{_MEGABYTES}MB",
            "threads": 1,
        }
    )
    database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    return database


def literal(text: str) -> str:
    """An SQL string literal. Views cannot take parameters."""
    return "'" + text.replace("'", "''") + "'"


def path_literal(path: Path) -> str:
    """An SQL literal for this very file. DuckDB would otherwise read the path as a glob or a URL."""
    return literal(glob.escape(str(path.absolute())))


def cell_at(column: FileColumn, number: int, text: object) -> str:
    """Points the user to a cell. Rows count from 1, below the header."""
    return f"{str(text)[:60]!r} in row {number + 1:,} of column {column.name!r}"
