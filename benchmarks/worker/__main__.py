"""The worker beside its peers, on one broker and the same events."""

import argparse
import json
import random
import statistics
from pathlib import Path

from rich.console import Console
from rich.table import Table

from benchmarks.worker import loads
from benchmarks.worker.race import SCORED, delete_topics, in_turns, loop, median, quix, shoal
from tests.rig.deployment import Deployment
from tests.rig.kafka import Cluster
from tests.rig.registry import Registry

CELLS = 12_000_000
"""A load has about this many feature values, so that it lasts some seconds."""
MOST_EVENTS = 800_000
LATE_BY, ENTITIES, HORIZON = 10_000, 10_000, 12


def events_of(features):
    return min(MOST_EVENTS, CELLS // features)


class Bench:
    def __init__(self, brokers, seconds, rounds):
        self.brokers, self._seconds, self._rounds = brokers, seconds, rounds
        self.table = Table(
            "Load", "Program", "Events/s", "CPU µs", "MB", "Accuracy", "Shoal ÷ this", box=None
        )

    def compare(self, name, rows, contestants, reshape=lambda records: records, **encoding):
        """The first contestant is Shoal. They take turns, and each figure is the median of the rounds."""
        count = events_of(len(rows[0][0]))
        labels = [event["label"] for event in loads.events(rows, SCORED)]
        source = loads.fill(Deployment(self.brokers).create(), reshape(loads.events(rows, count)), **encoding)
        self.race(name, contestants, source, count, labels)

    def race(self, name, contestants, source, count, labels=(), untimed=0):
        turns = in_turns(contestants, self._rounds, source, count, self._seconds, untimed)
        results = list(map(median, turns.values()))
        delete_topics(source)
        for program, result in zip(contestants, results, strict=True):
            answers = zip(map(json.loads, result.first_answers), labels, strict=False)
            accuracy = labels and statistics.mean(answer["predicted"] == label for answer, label in answers)
            figures = (f"{result.rate:,.0f}", f"{result.cpu:.1f}", f"{result.megabytes:.0f}")
            self.table.add_row(
                name,
                program,
                *figures,
                f"{accuracy:.1%}" if accuracy else "",
                f"{results[0].rate / result.rate:.2f}",
            )
        print(f"{name}: {[round(result.rate) for result in results]}", flush=True)


def comparisons(bench, folder, seed, release):
    """Each load's name, and a function that times it."""
    elec2 = loads.real(folder, "elec2")

    def generated(features, classes=2):
        """No row comes twice, or the boosted trees would learn them by heart."""
        return beside_all(lambda: loads.generated(seed, features, classes, events_of(features)))

    def beside_all(make_rows):
        def compare(name):
            rows = make_rows()
            texts = "".join(f",{feature}" for feature, value in rows[0][0].items() if isinstance(value, str))
            contestants = {
                "Shoal": shoal(),
                "Quix + tree": quix(f"tree{texts}"),
                "Quix + forest": quix(f"forest{texts}"),
                "bare loop + tree": loop(f"tree{texts}"),
                "ceiling": loop(),
            }
            if release:
                contestants["an earlier release"] = shoal(program=[release, "-m", "shoal"])
            bench.compare(name, rows, contestants)

        return compare

    def alone(reshape, *settings):
        return lambda name: bench.compare(name, elec2, {"Shoal": shoal(*settings)}, reshape)

    def in_avro(name):
        with Registry() as registry:
            ours = shoal(f"registry.url={registry.url}", "input.events.format=avro")
            encode = registry.avro("events", loads.avro_schema(elec2[0][0]))
            bench.compare(
                name, elec2, {"Shoal": ours, "Quix + tree": quix("tree", registry.url)}, encode=encode
            )

    def by_key(name):
        records, count, unlabelled = loads.payments(folder)
        contestants = {"Shoal": shoal("aggregates.by=card,terminal"), "Quix + tree": quix("tree+windows")}
        source = loads.fill(Deployment(bench.brokers).create(), records)
        bench.race(name, contestants, source, count, untimed=unlabelled)

    return {
        "card-fraud": by_key,
        "elec2": beside_all(lambda: elec2),
        "elec2-late": alone(lambda records: loads.late(records, LATE_BY)),
        "elec2-mapped": alone(loads.flat, "input.events.id=id", "input.events.label=label"),
        "elec2-forecasts": alone(
            lambda records: loads.of_entities(records, ENTITIES), f"forecast.horizon={HORIZON}"
        ),
        "elec2-avro": in_avro,
        "nycflights": beside_all(lambda: loads.real(folder, "nycflights")),
        "8-features": generated(8),
        "50-features": generated(50),
        "500-features": generated(500),
        "50-classes": generated(8, classes=50),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder that holds streams/ and events/.")
    parser.add_argument("loads", nargs="*", help="By default, all.")
    parser.add_argument("--seconds", type=float, default=5, help="How long each program is timed.")
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="By default, a fresh one.")
    parser.add_argument("--release", help="The Python of an earlier release, to run that too.")
    arguments = parser.parse_args()
    with Cluster(java_options=()) as kafka:
        warming = Bench(kafka.address, seconds=10, rounds=1)
        warming.compare("warming the broker", loads.generated(0, 8), {"Shoal": shoal()})
        bench = Bench(kafka.address, arguments.seconds, arguments.rounds)
        known = comparisons(bench, arguments.data, arguments.seed, arguments.release)
        for name in arguments.loads or known:
            known[name](name)
    print(f"Seed {arguments.seed}")
    Console(width=120).print(bench.table)


if __name__ == "__main__":
    main()
