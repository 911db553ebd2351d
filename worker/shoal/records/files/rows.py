"""A file's rows as batches of events."""

import csv
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import repeat
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import duckdb
import msgspec
from zstandard import ZstdError

from shoal.config import Settings
from shoal.errors import ShoalError
from shoal.learners.labels import Label
from shoal.records.features import Features, flatten
from shoal.records.files.ahead import AheadColumns
from shoal.records.files.cells import feature_cells
from shoal.records.files.columns import RoleColumns, choose_features, find_roles
from shoal.records.files.formats import PIPED, open_sheet
from shoal.records.files.labels import check_labels, is_text, spelled_label
from shoal.records.files.packing import PackedFeatures
from shoal.records.files.roles import replay_order, role_cells
from shoal.records.files.sheet import NESTED, FileSheet, ReadOptions, UnreadableError, connect, path_literal
from shoal.records.files.start import start_of
from shoal.records.replay import FileRows, Start
from shoal.records.types import Event

_CELLS_A_BATCH = 200_000
ROWS_A_BATCH = 4000
_BAD_ARCHIVE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, ZstdError)


class EventFile:
    """Checks the whole file when it is opened. Without an id column, an event's id is its row's number, from 0."""

    def __init__(
        self,
        path: Path,
        columns: RoleColumns,
        settings: Settings,
        options: ReadOptions | None = None,
        limit: int | None = None,
        ahead: tuple[str, ...] = (),
    ) -> None:
        options = options or ReadOptions()
        self.path, self._settings, self._encoding = path, settings, options.encoding
        with ExitStack() as resources, self._errors_explained():
            self.scratch = Path(resources.enter_context(TemporaryDirectory(prefix="shoal-")))
            """A folder that lasts until the file is closed."""
            self._sheet = FileSheet(resources.enter_context(connect(self.scratch)), options, limit)
            open_sheet(self._sheet, path, self.scratch, columns.label or "label")
            self.rereadable = piped if (piped := self.scratch / PIPED).exists() else path
            self._inspect(columns)
            features = {column.name: cell for column, cell in zip(self._features, self._cells, strict=True)}
            known = self._sheet, ahead, features, self._role_cells, settings.forecast
            self._ahead = AheadColumns(*known) if ahead else None
            self._resources = resources.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def batches(self, longest: int = ROWS_A_BATCH, as_table: bool = False) -> Iterator[FileRows]:
        """The rows in replay order. With `as_table`, flat features come as one table, which is faster."""
        names, cells = [column.name for column in self._features], self._cells
        roles = {role: cell for role, cell in self._role_cells.items() if cell != "NULL"}
        is_nested = any(column.type in NESTED for column in self._features)
        order = f"ORDER BY _{self._order}, number" if self._order else ""
        size = max(1, min(longest, _CELLS_A_BATCH // max(1, len(cells))))
        with self._errors_explained():
            packed = None
            if as_table and names and not is_nested:
                packed = PackedFeatures(self._sheet, dict(zip(names, cells, strict=True)), size, not order)
            cells = [*(packed.cells if packed else cells), *(f"{roles[role]} AS _{role}" for role in roles)]
            for rows in self._sheet.stream(f"SELECT {', '.join(cells)} FROM sheet {order}", size):
                columns = list(zip(*rows, strict=True))
                features: Iterable[Features] = (
                    repeat({}) if packed else map(dict, map(zip, repeat(names), rows))
                )
                by_role = dict(zip(roles, columns[-len(roles) :], strict=True))
                events = self._events(map(self._flattened, features) if is_nested else features, by_role)
                yield FileRows(events, by_role.get("label_time"), packed.table(columns) if packed else None)

    def with_types(self, settings: Settings) -> Settings:
        """The settings with the file's categorical columns and period declared, so that a saved model keeps them."""
        lists = settings.features
        typed = sorted(name for name in self._sheet.categories if not lists.types.declared(name))
        lists = lists.model_copy(update={"categories": (*lists.categories, *typed)})
        forecast = replace(settings.forecast, period=self.period or settings.forecast.period)
        return settings.model_copy(update={"features": lists, "forecast": forecast})

    @property
    def period(self) -> str | None:
        """The length of the periods, where they are dates."""
        return self._sheet.calendar.length if self._sheet.calendar else None

    def start_at(self, when: str | None) -> Start:
        with self._errors_explained():
            return start_of(when, self._sheet, self._roles, self._role_cells, self.size) if when else Start()

    def in_file_order(self, records: Path) -> Iterator[bytes]:
        """Takes a file with a line for each row in replay order, and gives the lines in the input file's order."""
        assert self._order
        numbers = f"SELECT number FROM sheet ORDER BY {self._role_cells[self._order]}, number"
        records_read = f"read_ndjson_objects({path_literal(records)}, hive_partitioning = false)"
        with self._errors_explained():
            # One sort at a time, so that each has all of the memory.
            self._sheet.all(f"CREATE TABLE IF NOT EXISTS numbers AS {numbers}")
            joined = f"{records_read} POSITIONAL JOIN numbers ORDER BY number"
            for lines in self._sheet.stream(f"SELECT encode(json || chr(10)) FROM {joined}", ROWS_A_BATCH):
                yield b"".join([line for (line,) in lines])

    def _inspect(self, columns: RoleColumns) -> None:
        sheet, settings = self._sheet, self._settings
        roles = self._roles = find_roles(sheet, columns)
        label = roles.get("label")
        quantity = label if settings.target == "number" else None
        if label and not quantity:
            self.size: int = check_labels(sheet, label, settings.model.max_classes)
        else:
            self.size = sheet.one("SELECT count(*) FROM sheet")[0]
        if not self.size:
            raise UnreadableError("It has a header, but no rows.")
        self._features = choose_features(sheet, roles, settings.features)
        self._cells = feature_cells(sheet, self._features, settings.features.types, quantity)
        self._role_cells = role_cells(sheet, roles, settings, self._cells.pop() if quantity else None)
        self._order = replay_order(sheet, roles, self._role_cells, settings)
        self.has_label_times, self.has_periods = "label_time" in roles, "period" in roles
        self.notes, self.reordered = sheet.notes, self._order is not None
        self._has_typed_labels = label is not None and (label == quantity or is_text(sheet, label))

    def _events(self, features: Iterable[Features], by_role: dict[str, tuple[Any, ...]]) -> list[Event]:
        absent = (None,) * len(by_role["id"])
        texts, ids, entities, periods, times, _, weights, learns = (
            by_role.get(role, absent) for role in self._role_cells
        )
        labels: Iterable[Label | None] = texts if self._has_typed_labels else map(spelled_label, texts)
        if (default := self._settings.labels.default) is not None:
            labels = [
                default if label is None and learn is not False else label
                for label, learn in zip(labels, learns, strict=True)
            ]
        if calendar := self._sheet.calendar:
            periods = tuple(map(calendar.period_at, periods))
        fields = ids, features, labels, repeat(False), entities, periods, times, absent, weights, learns
        events = list(map(Event, *fields))
        if self._ahead:
            self._ahead.add_to(events)
        return events

    def _flattened(self, features: Features) -> Features:
        for column in self._features:
            if column.type in NESTED:
                features[column.name] = msgspec.json.decode(features[column.name] or "[]")
        flat = flatten(features)
        return {name: flat[name] for name in self._settings.features.select(flat)}

    @contextmanager
    def _errors_explained(self) -> Iterator[None]:
        try:
            yield
        except (UnreadableError, OSError, UnicodeError, csv.Error, duckdb.Error, *_BAD_ARCHIVE) as error:
            raise ShoalError(f"Cannot read {self.path}: {_cause(error, self._encoding)}") from None


def _cause(error: Exception, encoding: str) -> str:
    """The error in a user's terms. DuckDB's advice is cut, as it names options that Shoal lacks."""
    if isinstance(error, UnicodeError):
        return f"It is not text in {encoding}. Name the encoding that it was saved in, with --encoding."
    if not isinstance(error, duckdb.Error):
        return getattr(error, "strerror", None) or str(error)
    message = re.sub(r'(Original Line: .{0,60}).*| in file "[^"]*/copy"', r"\1", str(error))
    cause = re.split(r"\n\n|Possible (?:fixes|solution)|Try ", message.partition("Error: ")[2] or message)[0]
    return " ".join(cause.split())[:500]
