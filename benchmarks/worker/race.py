"""Times a program that works off a filled topic, by watching its output topic grow."""

import math
import os
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import psutil
from confluent_kafka import OFFSET_BEGINNING, Consumer, IsolationLevel, TopicPartition
from confluent_kafka.admin import OffsetSpec

from tests.rig.deployment import SHOAL, Deployment
from tests.rig.tools import cache_home, cached

ROOT = Path(__file__).parents[2]
QUIX = ("quixstreams[avro]==3.28.1", f"river=={version('river')}")
SCORED = 5000
"""This many first answers are kept, which even the slowest peer reaches."""
_SAMPLE_SECONDS = 0.05


class Result(NamedTuple):
    rate: float
    """Events a second."""
    cpu: float
    """Microseconds an event, in all the program's threads."""
    megabytes: float
    first_answers: list[bytes]


class Sample(NamedTuple):
    time: float
    answers: int
    cpu: float
    memory: int


def shoal(*settings, program=SHOAL):
    def command(run, source):
        chosen = [word for each in (f"topics.events={source}", *settings) for word in ("--set", each)]
        return [*program, "run", *run.flags, "--metrics-port", "0", "--set", "log_level=error", *chosen]

    return command


def loop(*options):
    return _peer(sys.executable, "loop", options)


def quix(*options):
    """Quix Streams pins an older confluent-kafka, so it has an environment of its own."""

    def install(folder):
        uv = Path(sys.executable).with_name("uv")
        subprocess.run([uv, "venv", "--quiet", "--clear", "--python", sys.executable, folder], check=True)
        subprocess.run([uv, "pip", "install", "--quiet", "--python", folder, *QUIX], check=True)

    return _peer(cached("-".join(QUIX), install) / "bin" / "python", "quix", options)


def _peer(python, name, options):
    program = [python, "-W", "ignore", "-m", f"benchmarks.worker.peers.{name}"]
    return lambda run, source: [*program, run.brokers, source, run.topic("predictions"), *options]


@contextmanager
def running(command):
    cache = cache_home()
    process = psutil.Popen(command, cwd=ROOT, env=os.environ | {"XDG_CACHE_HOME": cache.name})
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()
        cache.cleanup()


def race(contestant, source, events, seconds, untimed=0):
    """From the first readable answer after the `untimed` ones to the last, or for `seconds`. So without start-up."""
    run = Deployment(source.brokers).create("predictions")
    samples = []
    with running(contestant(run, source.topic("events"))) as process:
        while not samples or (samples[-1].answers < events and samples[-1].time - samples[0].time < seconds):
            time.sleep(_SAMPLE_SECONDS)
            assert process.poll() is None, f"{process.args} has exited"
            if (answers := readable(run)) > (samples[-1].answers if samples else untimed):
                cpu = sum(process.cpu_times()[:2])
                samples.append(Sample(time.monotonic(), answers, cpu, process.memory_info().rss))
    # The last stretch may have waited for more input before it was committed.
    first, last = samples[0], samples[-2 if samples[-1].answers >= events and len(samples) > 2 else -1]
    answers, peak = last.answers - first.answers, max(sample.memory for sample in samples)
    result = Result(
        answers / (last.time - first.time) if answers else math.nan,
        (last.cpu - first.cpu) / answers * 1e6 if answers else math.nan,
        peak / 1e6,
        _first_answers(run, min(SCORED, samples[-1].answers // 2 * 2 - len(samples))),
    )
    delete_topics(run)
    return result


def in_turns(contestants, rounds, *course):
    """Each contestant's results, by name. They take turns, so that a slow spell of the machine falls on all."""
    results = {name: [] for name in contestants}
    for _ in range(rounds):
        for name, contestant in contestants.items():
            results[name].append(race(contestant, *course))
    return results


def median(results):
    *figures, answers = zip(*results, strict=True)
    return Result(*map(statistics.median, figures), max(answers, key=len))


def readable(run, partitions=1):
    """The committed answers. Each transaction's marker counts as one more, which is too little to matter."""
    request = {
        TopicPartition(run.topic("predictions"), each): OffsetSpec.latest() for each in range(partitions)
    }
    answers = run.admin.list_offsets(request, isolation_level=IsolationLevel.READ_COMMITTED)
    return sum(answer.result().offset for answer in answers.values())


def delete_topics(run):
    topics = [name for name in run.admin.list_topics(timeout=20).topics if run.name in name]
    for deletion in run.admin.delete_topics(topics).values():
        deletion.result()


def _first_answers(run, count):
    consumer = Consumer(run.client | {"group.id": "reader", "enable.auto.commit": False})
    consumer.assign([TopicPartition(run.topic("predictions"), 0, OFFSET_BEGINNING)])
    answers = [message.value() for message in consumer.consume(count, 20)]
    consumer.close()
    assert len(answers) == count
    return answers
