"""What monitoring costs a worker at full load: python -m benchmarks.monitoring DATA_FOLDER

The real worker runs in this process, on a real broker, with a stopwatch on everything that only monitoring needs,
and as if scraped every 15 seconds. Times are CPU time. The share is of the busiest thread's, which sets the pace.
"""

import argparse
import threading
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import psutil
from prometheus_client import generate_latest

from benchmarks.worker import loads
from benchmarks.worker.race import delete_topics
from shoal.config import Settings
from shoal.kafka.clients import Clients
from shoal.kafka.loop.topic_watch import TopicWatch
from shoal.kafka.loop.worker import Worker
from shoal.pipeline import step
from shoal.pipeline.alerts import Alerts
from shoal.telemetry.drift import DriftMetrics
from shoal.telemetry.health import Health
from shoal.telemetry.logs import configure_logs
from shoal.telemetry.metrics import Metrics
from tests.rig.deployment import Deployment, eventually
from tests.rig.kafka import Cluster

PARTS = {
    "scoring": [(step, "summarise"), (step, "score")],
    "metrics": [(Metrics, "record"), (Metrics, "describe"), (DriftMetrics, "describe")],
    "drift": [(Alerts, "observe")],
}


def timed(function, spent, part):
    def with_stopwatch(*arguments, **options):
        started = time.thread_time()
        result = function(*arguments, **options)
        spent[part] += time.thread_time() - started
        return result

    return with_stopwatch


def thread_times():
    return Counter({each.id: each.user_time + each.system_time for each in psutil.Process().threads()})


def measure(deployment, count):
    """Seconds by part, the busiest thread's seconds, and the events that they were spent on."""
    spent, metrics, stop = Counter(), Metrics(), threading.Event()
    clients = Clients(Settings(brokers=deployment.brokers, name=deployment.name))
    worker = Worker(clients, TopicWatch(clients, True), metrics, Health(), stop)
    running, scrape = threading.Thread(target=worker.run), timed(generate_latest, spent, "scrapes")

    def served():
        assert running.is_alive()
        return metrics._predictions._value.get()

    with ExitStack() as stack:
        for part, places in PARTS.items():
            for owner, name in places:
                stack.enter_context(patch.object(owner, name, timed(getattr(owner, name), spent, part)))
        running.start()
        stack.callback(running.join)
        stack.callback(stop.set)
        first, before = eventually(served, 600), thread_times()
        spent.clear()
        eventually(lambda: scrape(metrics.registry) and served() >= count, 600, pause=1)
        spent["scrapes"] /= 15
        return spent.copy(), max((thread_times() - before).values()), count - first


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds streams/elec2.csv.gz")
    elec2 = loads.real(parser.parse_args().folder, "elec2")
    inputs = {
        "elec2": (elec2, 1_500_000, 0),
        "elec2, late labels": (elec2, 700_000, 10_000),
        "50 classes": (loads.generated(0, 8, classes=50), 400_000, 0),
        "50 features": (loads.generated(0, 50), 300_000, 0),
        "500 features": (loads.generated(0, 500), 40_000, 0),
    }
    configure_logs("error")
    columns = [*PARTS, "scrapes"]
    print(
        f"| Load | {' | '.join(columns)} | worker, µs an event | share |\n|---|{'--:|' * (len(columns) + 2)}"
    )
    with Cluster() as kafka:
        for name, (rows, count, delay) in inputs.items():
            events = loads.events(rows, count)
            deployment = Deployment(kafka.address).create()
            loads.fill(deployment, loads.late(events, delay) if delay else events)
            spent, whole, events = measure(deployment, count)
            cells = " | ".join(
                f"{seconds / events * 1e6:.2f}" for seconds in (*map(spent.get, columns), whole)
            )
            print(f"| {name} | {cells} | {spent.total() / whole:.1%} |", flush=True)
            delete_topics(deployment)


if __name__ == "__main__":
    main()
