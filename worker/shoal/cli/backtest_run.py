"""A backtest from its first row to its printed scores."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import astuple
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from shoal.cli.backtest import OutputOptions
from shoal.cli.backtest_view import notes_on, print_scores, verdicts
from shoal.cli.model import load_model
from shoal.cli.terminal import mention_compiling, note, replacing
from shoal.config import Settings
from shoal.errors import ShoalError
from shoal.monitor.comparison import compare
from shoal.pipeline.backtest import Backtest
from shoal.pipeline.batch import Outcome
from shoal.pipeline.first_run import share_compiling
from shoal.records.replay import Start
from shoal.replica.changes import continued

if TYPE_CHECKING:
    from shoal.records.files import EventFile


class Source(NamedTuple):
    name: str
    backtests: list[Backtest]
    outcomes: Iterator[Outcome]
    """Those of the first backtest. The other keeps step."""
    notes: list[str]
    """Complete once the outcomes are."""
    late: bool
    """Whether labels come after their rows."""
    file: "EventFile | None" = None


class Setup:
    """What a backtest of any source begins with. `sides` are the settings, and then those of --against."""

    def __init__(self, sides: list[Settings], start_from: Path | None, paths: OutputOptions) -> None:
        _check_names(paths)
        mention_compiling()
        share_compiling(sides[0])
        self.sides, self.watches_drift = sides, bool(paths.report)
        self.start_from = load_model(start_from) if start_from else None

    def backtest(
        self, settings: Settings, rows: int, timed: bool, start: Start, simulates_blocks: bool = True
    ) -> Backtest:
        model = continued(self.start_from, settings) if self.start_from else None
        if model and (shortfall := settings.aggregates.shortfall(model.predictor.feature_kinds())):
            note(shortfall)
        return Backtest(settings, rows, timed, self.watches_drift, start, model, simulates_blocks)


def run_backtest(source: Source, paths: OutputOptions, as_json: bool) -> None:
    backtest, rows = source.backtests[0], source.file
    origin, sorted_rows = rows.path if rows else None, rows if rows and rows.reordered else None
    one_a_row = rows and (rows.has_periods or not backtest.settings.forecast.period)
    with ExitStack() as files:
        # All are opened first, so that a wrong path is found before the work is done.
        hold = files.enter_context
        write_predictions = paths.output and hold(_records_file(paths.output, origin, sorted_rows))
        write_forecasts = paths.forecasts and hold(
            _records_file(paths.forecasts, origin, sorted_rows if one_a_row else None)
        )
        if write_forecasts and rows and source.late:  # Such labels may have a forecast made again.
            write_forecasts = hold(_latest_only(write_forecasts, rows.scratch))
        saved = paths.save and hold(replacing(paths.save, origin))
        report = paths.report and hold(replacing(paths.report, origin))
        for outcome in source.outcomes:
            if write_predictions:
                write_predictions(outcome.predictions(as_json=True))
            if write_forecasts:
                write_forecasts(outcome.forecasts(as_json=True))
        notes, scores = notes_on(backtest, source.late) + source.notes, _scores(*source.backtests)
        if saved:
            saved.write(backtest.model.pack())
        if report:
            from shoal.report.page import render_report

            told = [*(rows.notes if rows else ()), *notes, *verdicts(scores)]
            report.write(render_report(backtest, source.name, told).encode(errors="replace"))
    for text in notes:
        note(text)
    if as_json:
        print(json.dumps(scores))
    else:
        print_scores(scores, backtest.settings.decision.positive is not None)
        for text in verdicts(scores):
            print(f"\n{text}")


def _scores(own: Backtest, other: Backtest | None = None) -> dict[str, Any]:
    if not other:
        return own.scores()
    measures = {name: compare(losses, other.losses()[name]) for name, losses in own.losses().items()}
    return own.scores() | {"against": {"measures": measures, "scores": other.scores()}}


@contextmanager
def _records_file(
    path: Path, origin: Path | None, reordered: "EventFile | None"
) -> Iterator[Callable[[Iterable[object]], object]]:
    """Gives the function that writes records. Those of a `reordered` file's rows are put back in its order."""
    with replacing(path, origin, of_lines=True) as file, NamedTemporaryFile() as unsorted:
        target = unsorted if reordered else file
        yield lambda records: target.write(msgspec.json.Encoder().encode_lines(records))
        if reordered and unsorted.tell():
            unsorted.flush()
            file.writelines(reordered.in_file_order(Path(unsorted.name)))


@contextmanager
def _latest_only(
    write: Callable[[Iterable[object]], object], folder: Path
) -> Iterator[Callable[[Iterable[Any]], object]]:
    """A forecast that is made again takes the place of the first."""
    offsets: dict[object, int] = {}
    with NamedTemporaryFile(dir=folder) as log:

        def keep(forecasts: Iterable[Any]) -> None:
            for forecast in forecasts:
                offsets[forecast.id, forecast.entity, forecast.period] = log.tell()
                log.write(msgspec.json.encode(forecast) + b"\n")

        yield keep
        for offset in offsets.values():
            log.seek(offset)
            write([msgspec.Raw(log.readline()[:-1])])


def _check_names(paths: OutputOptions) -> None:
    if Path("-") in astuple(paths):
        raise ShoalError("An output cannot be named -. For standard output, give /dev/stdout.")
    named = [path.resolve() for path in astuple(paths) if path and not path.is_char_device()]
    if len(set(named)) < len(named):
        raise ShoalError("Two outputs have the same name. Give each its own.")
