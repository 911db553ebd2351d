"""From an event's production until its prediction can be read."""

import multiprocessing
import threading
import time
from contextlib import contextmanager

import numpy as np
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from benchmarks.operations.feed import deployed, encoded, feed, start_replicas
from benchmarks.worker import loads
from benchmarks.worker.race import race, shoal

SECONDS = 12
PROBE_SECONDS = 0.01
WARMING_SECONDS = 2
"""For the reader and the producers to connect."""
EAGER = {
    "fetch.wait.max.ms": 5,
    "fetch.queue.backoff.ms": 5,
    "enable.auto.commit": False,
    "group.id": "reader",
}


def at_half_load(kafka, folder):
    rows, count = loads.real(folder, "elec2"), 2_000_000
    with deployed(kafka) as source:
        loads.fill(source, loads.events(rows, count))
        full = race(shoal(), source, count, seconds=5).rate
    for rate in (1000, full / 2):
        messages = list(encoded(loads.events(rows, round(rate * SECONDS))))
        with deployed(kafka) as deployment:
            start_replicas(deployment, 1)
            with _probing(deployment, 1) as delays:
                feed(deployment, messages, rate)
        median, slow = np.percentile([delay for _, delay in delays], [50, 99]) * 1000
        yield f"{rate:,.0f} of at most {full:,.0f} events/s: median {median:.0f} ms, 99th percentile {slow:.0f} ms"


def pauses(kafka, folder):
    """The longest that a prediction waits, on any partition, around each change."""
    rate, seconds = 5000, 15
    messages = list(encoded(loads.late(loads.events(loads.real(folder, "elec2"), rate * seconds * 2), 5000)))
    with deployed(kafka, partitions=12) as deployment:
        workers, began = start_replicas(deployment, 2), {}
        changes = {
            "a third replica joins": lambda: workers.append(deployment.start()),
            "a replica is killed and restarted": lambda: (
                workers.pop().kill(),
                workers.append(deployment.start()),
            ),
            "a replica stops": lambda: workers.pop().stop(),
            "a replica is killed for good": lambda: workers.pop().kill(),
        }
        with _probing(deployment, 12) as delays:
            feeding = threading.Thread(target=feed, args=(deployment, messages, rate))
            feeding.start()
            for name, change in changes.items():
                began[name] = time.time()
                change()
                time.sleep(began[name] + seconds - time.time())
            feeding.join()
    for name, start in began.items():  # A change also delays what was sent just before it.
        yield f"{name}: {max(delay for sent, delay in delays if start - 1 <= sent < start + seconds - 1):.1f} s"


@contextmanager
def _probing(deployment, partitions):
    """Afterwards the list holds when each probe was sent, and how long its answer took."""
    done, delays = threading.Event(), []
    probes = threading.Thread(target=_send_probes, args=(deployment, partitions, done))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.apply(_start_reading, (deployment.client, deployment.topic("predictions"), partitions))
        reading = pool.apply_async(_read_probes)
        probes.start()
        time.sleep(WARMING_SECONDS)
        began = time.time()
        try:
            yield delays
        finally:
            done.set()
            probes.join()
        delays += [(sent, delay) for sent, delay in reading.get() if sent > began]


def _send_probes(deployment, partitions, done):
    """A probe is an ordinary event among the others, with the time as its key."""
    for turn in range(10**9):
        deployment.produce({"features": {}}, key=f"@{time.time()}", partition=turn % partitions)
        if done.wait(PROBE_SECONDS):
            break
    for partition in range(partitions):
        deployment.produce({"features": {}}, key="@last", partition=partition)
    deployment.flush()


def _start_reading(client, topic, partitions):
    global _consumer
    _consumer = Consumer(client | EAGER)
    _consumer.assign([TopicPartition(topic, partition, OFFSET_BEGINNING) for partition in range(partitions)])


def _read_probes():
    delays, unfinished = [], len(_consumer.assignment())
    while unfinished:
        keys = [key for message in _consumer.consume(2000, 0.002) if (key := message.key()).startswith(b"@")]
        unfinished -= keys.count(b"@last")
        delays += [(sent := float(key[1:]), time.time() - sent) for key in keys if key != b"@last"]
    return delays
