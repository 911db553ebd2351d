"""shoal model"""

from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shoal.cli.options import Json, KafkaOptions, grouped
from shoal.errors import ShoalError

if TYPE_CHECKING:
    from shoal.kafka.commands.control import Deployment
    from shoal.replica.model import Model

app = typer.Typer(
    help="Look into, save, seed, roll back or freeze a deployment's model.\n\nExample: shoal model show --name fraud",
    no_args_is_help=True,
)
_REACH = "Every replica follows within moments."


@app.command()
@grouped
def show(
    kafka: KafkaOptions,
    file: Annotated[
        Path | None,
        typer.Argument(exists=True, dir_okay=False, help="A saved model, instead of a deployment's."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Print the model, its clusters and the kept snapshots.

    Example: shoal model show --name fraud
    """
    from shoal.cli.model_view import print_model

    if file:
        print_model(_load(file), None, as_json)
    else:
        deployment = _connect(kafka)
        print_model(deployment.model(), deployment.snapshots(), as_json)


@app.command()
@grouped
def export(
    kafka: KafkaOptions,
    file: Annotated[Path, typer.Argument(dir_okay=False, help="Where to save it.")],
) -> None:
    """Save the current model to a file.

    Example: shoal model export fraud.shoal --name fraud
    """
    from shoal.cli.terminal import replacing

    model = _connect(kafka).model()
    with replacing(file) as saved:
        saved.write(model.pack())
    print(f"Saved a model of {model.classifier.lessons:,} lessons to {file}.")


@app.command("import")
@grouped
def import_(
    kafka: KafkaOptions,
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="From `export` or `backtest --save`.")
    ],
) -> None:
    """Replace the model with a saved one, and start a new epoch.

    Example: shoal model import fraud.shoal --name fraud
    """
    model = _load(file)
    _connect(kafka, create=True).replace(model)
    print(f"Imported a model of {model.classifier.lessons:,} lessons. {_REACH}")


@app.command()
@grouped
def rollback(
    kafka: KafkaOptions,
    to: Annotated[
        str, typer.Argument(help="A snapshot's number, or an ISO 8601 time (UTC unless it says otherwise).")
    ],
) -> None:
    """Go back to a kept snapshot, or to the last one made up to a time, and start a new epoch.

    Example: shoal model rollback 2027-03-01T08:00 --name fraud
    """
    target = _target(to)
    snapshot = _connect(kafka).roll_back(target)
    written = datetime.fromtimestamp(snapshot.time, UTC)
    print(f"Rolled back to snapshot {snapshot.offset} of {written:%F %T} UTC. {_REACH}")


@app.command()
@grouped
def pause(kafka: KafkaOptions) -> None:
    """Stop learning. Predictions go on, and labels are scored but never learned.

    Example: shoal model pause --name fraud
    """
    _connect(kafka).set_paused(True)
    print(f"Learning is paused. {_REACH}")


@app.command()
@grouped
def resume(kafka: KafkaOptions) -> None:
    """Learn again after a pause.

    Example: shoal model resume --name fraud
    """
    _connect(kafka).set_paused(False)
    print(f"Learning goes on. {_REACH}")


def _connect(kafka: KafkaOptions, create: bool = False) -> "Deployment":
    from shoal.kafka.commands.control import Deployment

    return Deployment(kafka.clients(), create)


def _load(file: Path) -> "Model":
    from shoal.replica.model import Model

    try:
        return Model.unpack(file.read_bytes())[0]
    except ShoalError as error:
        raise ShoalError(f"{file} is not a model that this release can use. {error}") from None


def _target(text: str) -> int | datetime:
    if text.isdecimal():
        return int(text)
    try:
        time = datetime.fromisoformat(text)
    except ValueError:
        raise ShoalError(
            f"{text!r} is neither a snapshot's number nor a time such as 2027-03-01T08:00"
        ) from None
    return time if time.tzinfo else time.replace(tzinfo=UTC)
