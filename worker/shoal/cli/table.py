"""The options with which `backtest` and `send` describe a file, and the opening of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from shoal.errors import ShoalError

if TYPE_CHECKING:
    from shoal.config import Settings
    from shoal.records.files import EventFile

FILE_HELP = "CSV, TSV, JSON Lines or Parquet; a folder of Parquet; or - for a pipe."


@dataclass
class TableOptions:
    file: Annotated[Path, Argument(metavar="FILE", help=FILE_HELP)]
    label: Annotated[str | None, Option(metavar="COL", help="The column to predict.  [default: label]")] = (
        None
    )
    id: Annotated[str | None, Option(metavar="COL", help="Names each row.  [default: its number]")] = None
    entity: Annotated[str | None, Option(metavar="COL", help="Whose row it is: a customer, a machine.")] = (
        None
    )
    period: Annotated[str | None, Option(metavar="COL", help="The row's period: an integer or a date.")] = (
        None
    )
    time: Annotated[str | None, Option(metavar="COL", help="When the row happened.")] = None
    label_time: Annotated[
        str | None, Option(metavar="COL", help="When its label became known. Replays the real delays.")
    ] = None
    weight: Annotated[
        str | None, Option(metavar="COL", help="How many times the row counts when learned.")
    ] = None
    learn: Annotated[str | None, Option(metavar="COL", help="False for a row that must not be learned.")] = (
        None
    )
    ahead: Annotated[
        list[str] | None,
        Option(metavar="COLS", help="Known in advance, as holidays are. Forecasts use them."),
    ] = None
    include: Annotated[
        list[str] | None, Option(metavar="COLS", help="Only these are features. Takes commas and *.")
    ] = None
    exclude: Annotated[list[str] | None, Option(metavar="COLS", help="These are not features.")] = None
    limit: Annotated[int | None, Option(min=1, metavar="N", help="Use only the first N rows.")] = None
    decimal: Annotated[
        Literal[".", ","] | None, Option(help="The decimal mark, where the file leaves it open.")
    ] = None
    date_format: Annotated[
        str | None, Option(metavar="FORMAT", help="Likewise for dates, such as %d/%m/%Y.")
    ] = None
    missing: Annotated[
        list[str] | None,
        Option(
            metavar="TEXT",
            help="What stands for a missing value. Repeatable.  [default: NA, NULL and the like]",
        ),
    ] = None
    encoding: Annotated[
        str, Option(metavar="NAME", help="Any that Python knows, such as cp1252, utf-16 or shift_jis.")
    ] = "utf-8"
    quotes: Annotated[
        Literal["doubled", "backslash", "none"] | None,
        Option(help="How a quote is written inside a quoted cell, where the file leaves it open."),
    ] = None

    def open(self, settings: "Settings", needs_label: bool) -> "EventFile":
        from shoal.cli.terminal import note
        from shoal.config.records import split_patterns
        from shoal.records.files import EventFile, ReadOptions, RoleColumns

        if self.label_time and not self.time:
            raise ShoalError("--label-time needs --time, the column that says when each row happened.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise ShoalError(f"{self.encoding!r} is not an encoding; they look like cp1252.") from None
        label = self.label or "label" if needs_label else self.label
        columns = RoleColumns(
            label, self.id, self.entity, self.period, self.time, self.label_time, self.weight, self.learn
        )
        missing = tuple(self.missing or ReadOptions.missing)
        for text in missing:
            if "," in text:
                note(f"--missing {text} is read as one text. For several, give --missing for each.")
        options = ReadOptions(self.decimal, self.date_format, self.encoding, missing, self.quotes)
        include = split_patterns(*self.include or ()) or settings.features.include
        exclude = settings.features.exclude + split_patterns(*self.exclude or ())
        lists = settings.features.model_copy(update={"include": include, "exclude": exclude})
        settings = settings.model_copy(update={"features": lists})
        table = EventFile(
            self.file, columns, settings, options, self.limit, split_patterns(*self.ahead or ())
        )
        for text in table.notes:
            note(text)
        return table
