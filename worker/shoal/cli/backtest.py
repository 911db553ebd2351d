"""shoal backtest"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from shoal.cli.options import Horizon, Json, SettingOptions
from shoal.cli.table import TableOptions
from shoal.errors import ShoalError


@dataclass
class OutputOptions:
    output: Annotated[Path | None, Option(metavar="OUT.jsonl", help="Write one prediction a row.")] = None
    forecasts: Annotated[
        Path | None, Option(metavar="OUT.jsonl", help="Write one forecast a row. Needs --horizon.")
    ] = None
    report: Annotated[
        Path | None, Option(metavar="OUT.html", help="Write a page of charts, for any browser.")
    ] = None
    save: Annotated[Path | None, Option(metavar="FILE", help="Save the model, for `shoal model import`.")] = (
        None
    )


def backtest(
    table: TableOptions,
    paths: OutputOptions,
    given: SettingOptions,
    delay: Annotated[
        int, Option(min=0, metavar="N", help="Learn each row's label only after N more rows are predicted.")
    ] = 0,
    horizon: Horizon = None,
    as_json: Json = False,
) -> None:
    """Replay a file through the worker's pipeline: predict each row, then learn it.

    Example: shoal backtest history.csv --label outcome --delay 100
    """
    if delay and table.label_time:
        raise ShoalError("Give either --delay or --label-time: each says when the labels come.")
    settings = given.settings(forecast__horizon=horizon)
    if paths.forecasts and not settings.forecast.horizon:
        raise ShoalError("--forecasts needs --horizon, the number of periods to forecast.")
    has_periods = table.period or (table.time and settings.forecast.period)
    if settings.forecast.horizon and not (table.entity and has_periods):
        raise ShoalError(
            "Forecasts need --entity, and either --period or else --time with a period's length, "
            "such as --set forecast.period=1d."
        )
    with table.open(settings, needs_label=True) as rows:
        from shoal.cli.backtest_run import run_backtest

        run_backtest(rows, settings, delay, paths, as_json)
