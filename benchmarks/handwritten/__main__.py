"""The worker beside itself with one piece of hand-written code swapped for its plain form, on one broker.

Fails unless each plain form gives the same first answers. Its first run compiles the plain kernels.
"""

import argparse
import io
import json
import statistics
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import fastavro
import msgspec
from rich.console import Console
from rich.table import Table

from benchmarks.worker import loads
from benchmarks.worker.race import delete_topics, in_turns, median, race, shoal
from shoal.records.formats.avro_output import avro_schema
from shoal.records.types import Prediction
from tests.rig.deployment import Deployment
from tests.rig.kafka import Cluster
from tests.rig.registry import Registry

WRITTEN = "as it is"
MAPPED = ("input.events.id=id", "input.events.label=label")
PREDICTION = fastavro.parse_schema(avro_schema(Prediction))


class Load(NamedTuple):
    pieces: tuple[str, ...]
    """The modules of `plain` that matter most on it."""
    rows: list
    events: int
    reshape: Callable = iter
    settings: tuple[str, ...] = ()
    is_avro: bool = False
    """Both the events and the predictions."""


def all_loads(folder):
    elec2 = loads.real(folder, "elec2")
    wide = loads.generated(1, 50)
    return {
        "elec2": Load(("json_features", "lanes"), elec2, 500_000),
        "50 features": Load(("json_features", "numbers"), wide, 200_000),
        "50 features, mapped": Load(("json_members",), wide, 200_000, loads.flat, MAPPED),
        "50 features, Avro": Load(("avro_reader",), wide, 200_000, is_avro=True),
        "elec2, Avro": Load(("avro_writer",), elec2, 300_000, is_avro=True),
        "50 classes": Load(("probabilities",), loads.generated(1, 8, classes=50), 300_000),
    }


def compare(brokers, load, pieces, options):
    """The results of the worker as it is, and with each plain form."""
    count, settings, encode = min(load.events, options.events), load.settings, msgspec.json.encode
    with ExitStack() as servers:
        if load.is_avro:
            registry = servers.enter_context(Registry())
            settings = (f"registry.url={registry.url}", "input.events.format=avro", "output.format=avro")
            encode = registry.avro("events", loads.avro_schema(load.rows[0][0]))
        source = loads.fill(
            Deployment(brokers).create(), load.reshape(loads.events(load.rows, count)), encode
        )
        contestants = {WRITTEN: shoal(*settings)} | {
            piece: shoal(*settings, program=[sys.executable, "-m", f"{__package__}.plain", piece])
            for piece in pieces
        }
        results = in_turns(contestants, options.rounds, source, count, options.seconds)
    delete_topics(source)
    check_answers(results, read_avro if load.is_avro else json.loads)
    return results


def read_avro(value):
    return fastavro.schemaless_reader(io.BytesIO(value[5:]), PREDICTION)


def check_answers(results, read):
    expected = list(map(read, median(results[WRITTEN]).first_answers))
    assert any(answer["model_lessons"] for answer in expected), "too few events to compare answers"
    for piece, runs in results.items():
        for run in runs:
            for answer, wanted in zip(map(read, run.first_answers), expected, strict=False):
                assert answer == wanted, f"{piece} gives {answer} in place of {wanted}"


def spread(gains):
    return f"{statistics.median(gains):+.0%} ({min(gains):+.0%} to {max(gains):+.0%})"


def rows_of(results):
    """Each gain is taken within a round."""
    for piece, runs in results.items():
        pairs = list(zip(results[WRITTEN], runs, strict=True))
        rates = [written.rate / plain.rate - 1 for written, plain in pairs]
        costs = [plain.cpu / written.cpu - 1 for written, plain in pairs]
        gains = map(spread, (rates, costs)) if piece != WRITTEN else ()
        yield piece, f"{median(runs).rate:,.0f}", f"{median(runs).cpu:.2f}", *gains


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder that holds streams/.")
    parser.add_argument("pieces", nargs="*", help="Modules of benchmarks/handwritten/plain. By default, all.")
    parser.add_argument("--seconds", type=float, default=1.5, help="How long each run is timed.")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--events", type=int, default=sys.maxsize, help="The most events in a load.")
    options = parser.parse_args()
    known = all_loads(options.data)
    if unknown := set(options.pieces).difference(*(load.pieces for load in known.values())):
        parser.error(f"no plain form is named {unknown.pop()}")
    table = Table("Load", "Plain form", "Events/s", "CPU µs", "Gain in events/s", "Gain by CPU", box=None)
    with Cluster(java_options=()) as kafka:
        count = min(400_000, options.events)
        warming = loads.fill(Deployment(kafka.address).create(), loads.events(known["elec2"].rows, count))
        race(shoal(), warming, count, 5)
        delete_topics(warming)
        for name, load in known.items():
            if pieces := [piece for piece in load.pieces if piece in (options.pieces or load.pieces)]:
                for row in rows_of(compare(kafka.address, load, pieces, options)):
                    table.add_row(name, *row)
                print(f"{name}: the same answers with {', '.join(pieces)}", flush=True)
    Console(width=140).print(table)


if __name__ == "__main__":
    main()
