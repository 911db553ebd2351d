"""What sharing one model among replicas costs, in accuracy and in CPU."""

import json

import psutil

from benchmarks.operations.feed import deployed, encoded, feed, start_replicas, wait_until_served
from benchmarks.worker import loads
from tests.rig.deployment import shoal

PARTITIONS = 12
EVENTS_A_SECOND, DELAY = 1000, 1000


def accuracy(kafka, folder):
    for name in ("elec2", "covertype-20k", "insects-gradual", "weather"):
        rows, path = loads.real(folder, name), folder / "streams" / f"{name}.csv.gz"
        alone = json.loads(shoal("backtest", path, "--label", "label", "--delay", DELAY, "--json").stdout)
        with deployed(kafka, PARTITIONS) as deployment:
            start_replicas(deployment, 3)
            feed(deployment, encoded(loads.late(loads.events(rows, len(rows)), DELAY)), 2 * EVENTS_A_SECOND)
            answers = deployment.records("predictions", len(rows))
        given = [it for it in answers if it["predicted"] is not None]  # As `backtest` scores.
        shared = sum(it["predicted"] == rows[int(it["id"][1:])][1] for it in given) / len(given)
        yield f"{name}: one process {alone['accuracy']:.2%}, 3 replicas on {PARTITIONS} partitions {shared:.2%}"


def cost(kafka, folder):
    rows, count = loads.real(folder, "elec2"), 1_000_000
    for labelled in (True, False):
        for replicas in (1, 2, 4):
            records = loads.events(rows, count)
            records = records if labelled else ({**record, "label": None} for record in records)
            with deployed(kafka, PARTITIONS) as deployment:
                workers = start_replicas(deployment, replicas, "labels.sample_overload=false")
                loads.fill(
                    deployment,
                    ({**record, "id": f"w{record['id']}"} for record in loads.events(rows, 20_000)),
                )
                wait_until_served(workers, 20_000)
                used = _cpu_for_backlog(deployment, workers, records, 20_000 + count)
            yield f"{replicas} replicas, {labelled:.0%} labelled: {used / count * 1e6:.1f} CPU µs an event"


def _cpu_for_backlog(deployment, workers, records, served):
    """The records are encoded first, so that they are produced faster than the replicas can serve them."""
    messages, processes = list(encoded(records)), [psutil.Process(worker.process.pid) for worker in workers]
    before = sum(sum(process.cpu_times()[:2]) for process in processes)
    for value, key in messages:
        deployment.produce(value, key=key)
    deployment.flush()
    wait_until_served(workers, served)
    return sum(sum(process.cpu_times()[:2]) for process in processes) - before
