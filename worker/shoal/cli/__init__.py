"""The command line: one file a command. Each imports what it needs when it runs, so that --help is quick."""

import atexit
import gc
import os
import sys
from io import TextIOWrapper
from typing import Annotated, cast

import typer

from shoal.cli import backtest, check, dead_letters, demo, model, plugins, run, send, serve, status
from shoal.cli.options import grouped
from shoal.errors import ShoalError

_START_UP_CONTAINERS = 400_000

app = typer.Typer(
    help="Shoal learns from a Kafka stream while it serves it. Start with `shoal demo`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    demo.demo,
    backtest.backtest,
    send.send,
    run.run,
    serve.serve,
    check.check,
    status.status,
    plugins.plugins,
):
    summary = (command.__doc__ or "").partition("\n")[0]  # Typer's own is cut to one line.
    app.command(short_help=summary)(grouped(command))
app.add_typer(model.app, name="model")
app.add_typer(dead_letters.app, name="dead-letters")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("shoal-worker"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # For users' text in an ASCII locale.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Its threads would only spin, one on each core.
    # Imports and batches make countless containers, and each collection scans them all: at the exit too.
    gc.set_threshold(_START_UP_CONTAINERS)
    gc.callbacks.append(lambda *_: gc.set_threshold(50_000))
    atexit.register(gc.freeze)
    try:
        app()
    except ShoalError as error:
        sys.exit(f"Error: {error}")
