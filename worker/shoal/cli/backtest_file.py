"""A file as a backtest's source."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import tee, zip_longest

from shoal.cli.backtest_run import Setup, Source
from shoal.cli.table import TableOptions
from shoal.cli.terminal import note, with_progress
from shoal.config import Settings
from shoal.errors import ShoalError
from shoal.records.files import ROWS_A_BATCH, EventFile
from shoal.records.replay import FileRows, replay


@contextmanager
def file_source(
    setup: Setup, table: TableOptions, delay: int | None, score_from: str | None
) -> Iterator[Source]:
    own, *others = setup.sides
    tables = [replace(table) for _ in setup.sides]
    if delay and table.label_time:
        raise ShoalError("Give either --delay or --label-time: each says when the labels come.")
    for side in setup.sides:
        _check_columns(table, side)
    timings = [_time_labels(*each, delay) for each in zip(tables, setup.sides, strict=True)]
    # The features and the periods are made as the rows are read. Else one reading serves both.
    apart = [
        it for it in others if it.features != own.features or it.forecast.horizon or own.forecast.horizon
    ]
    # The relevance is watched between batches, so for drift marks they are as short as its window.
    longest = own.drift.window if setup.watches_drift else ROWS_A_BATCH
    with ExitStack() as resources:
        files, described = list[EventFile](), tables[0]
        # Aggregates put the rows in order of time, and both sides must meet them in one order.
        keyed = (own if own.aggregates.by else setup.sides[-1]).aggregates
        for side in (it.model_copy(update={"aggregates": keyed}) for it in (own, *apart)):
            files.append(resources.enter_context(described.open(side, side.forecast.aggregate != "count")))
            described = replace(described, file=files[0].rereadable)
        rows, start = files[0], files[0].start_at(score_from)
        first = with_progress(_batches(rows, own, longest), rows.size, "Backtest")
        streams = (
            [first, _batches(files[1], apart[0], longest)] if apart else tee(first) if others else [first]
        )
        backtests = [
            setup.backtest(file.with_types(side), rows.size, timed, start)
            for file, side, timed in zip((rows, files[-1]), setup.sides, timings, strict=False)
        ]
        runs = [it.run(replay(stream, delay or 0)) for it, stream in zip(backtests, streams, strict=True)]
        outcomes = (outcome for outcome, *_ in zip_longest(*runs) if outcome)
        yield Source(rows.path.name, backtests, outcomes, [], bool(delay) or rows.has_label_times, rows)


def _batches(rows: EventFile, settings: Settings, longest: int) -> Iterator[FileRows]:
    """Features come as a table, unless periods are cut from time: those add up each event's own features."""
    return rows.batches(longest, as_table=rows.has_periods or not settings.forecast.period)


def _check_columns(table: TableOptions, settings: Settings) -> None:
    if table.period and settings.forecast.aggregate in ("sum", "count"):
        raise ShoalError(
            "forecast.aggregate adds up periods that are cut from time, so give --time and no --period."
        )
    has_periods = table.period or (table.time and settings.forecast.period)
    if settings.forecast.horizon and not (table.entity and has_periods):
        raise ShoalError(
            "Forecasts need --entity, and either --period or else --time with a period's length, "
            "such as --set forecast.period=1d."
        )
    if settings.aggregates.by and not table.time:
        raise ShoalError("aggregates.by needs --time, the column that says when each row happened.")


def _time_labels(table: TableOptions, settings: Settings, delay: int | None) -> bool:
    """Settle when the labels come. Returns whether the worker's rules of waiting apply to them."""
    has_default = settings.labels.default is not None
    if has_default and not (delay or table.label_time):
        if not table.time and delay is None:
            raise ShoalError(
                "With labels.default, the worker learns each label only when labels.wait has ended. Give --time, "
                "the column that says when each row happened; or else --delay, the rows that come within a wait."
            )
        table.label_time = table.time  # The worker holds a label until the wait ends, however soon it came.
    has_wait = has_default or "wait" in settings.labels.model_fields_set
    if table.label_time or (has_wait and table.time and delay):
        return True
    if has_wait and delay:
        note("Without --time, --delay stands in for labels.wait.")
    elif has_wait:
        note(
            "Each label is learned at once, whatever labels.wait is. --time and --label-time say when they come."
        )
    return False
