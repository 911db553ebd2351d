"""Judges a run from its topics alone. It reads the stored formats itself, and imports nothing of Shoal."""

import struct
import threading
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import cycle

import msgpack
from confluent_kafka import Consumer, KafkaError, TopicPartition

_ENDS = ("dead_letters", "ignored_changes", "tombstones", "lessons", "unlabelled_events", "labels")
_SUMMED = {"shoal_records_total", "shoal_waiting_events", *(f"shoal_{name}_total" for name in _ENDS)}


@dataclass
class Evidence:
    """An event's feature `serial` equals its id, which is how a lesson is traced to its event."""

    labels: dict = field(default_factory=dict)
    """Of each event sent; None if its label was never sent."""
    periods: list = field(default_factory=list)
    """The entity and period of each event that is due a forecast."""
    predictions: list = field(default_factory=list)
    forecasts: list = field(default_factory=list)
    learned: list = field(default_factory=list)
    checksums: list = field(default_factory=list)
    sent: int = 0
    """The records of a last stretch of traffic without faults, since a killed worker's counters die with it."""
    counted: Counter = field(default_factory=Counter)
    """How the workers' metrics changed over that stretch, as `counts_of` gives them."""


def violations(evidence):
    labelled = [(number, label) for number, label in evidence.labels.items() if label is not None]
    found = [
        *_differences(
            "predictions", evidence.labels.keys(), (record["id"] for record in evidence.predictions)
        ),
        *_differences("lessons", labelled, evidence.learned),
        *_differences(
            "forecasts", evidence.periods, ((f["entity"], f["period"]) for f in evidence.forecasts)
        ),
    ]
    if len(set(evidence.checksums)) != 1:
        found.append(f"the models differ: {evidence.checksums}")
    ended = evidence.counted.total() - evidence.counted["shoal_records_total"]
    if not evidence.sent == evidence.counted["shoal_records_total"] == ended:
        found.append(f"the counts do not add up to {evidence.sent} records: {dict(evidence.counted)}")
    return found


def counts_of(scrapes):
    """The terms of the manual's identity, from each worker's samples."""
    counts = Counter()
    for samples in scrapes:
        for sample in samples:
            if sample.name in _SUMMED and {"stray", "defaulted"}.isdisjoint(sample.labels.values()):
                counts[sample.name] += int(sample.value)
            elif sample.name == "shoal_waiting_labels":  # Every replica holds them all.
                counts[sample.name] = max(counts[sample.name], int(sample.value))
    return counts


def _differences(what, expected, actual):
    expected, actual = Counter(expected), Counter(actual)
    for fault, items in (("lost", expected - actual), ("doubled or invented", actual - expected)):
        if items:
            yield f"{items.total()} {what} {fault}, such as {list(items)[:3]}"


class LessonTail(threading.Thread):
    """Follows the lessons from the start of a run, because the workers trim the log."""

    def __init__(self, deployment):
        super().__init__(daemon=True)
        options = {"group.id": "checker", "enable.auto.commit": False, "auto.offset.reset": "error"}
        self._consumer = Consumer(deployment.client | options | {"reconnect.backoff.max.ms": 500})
        self._consumer.assign([TopicPartition(deployment.topic("lessons"), 0, 0)])
        self.learned, self.done, self.fell_behind = [], threading.Event(), False

    def run(self):
        chunks = defaultdict(list)
        while not self.done.is_set():
            message = self._consumer.poll(0.1)
            if message is not None and message.error():
                self.fell_behind |= message.error().code() == KafkaError._AUTO_OFFSET_RESET
            elif message is not None:
                name, _, parts = message.key().split(b"/")
                chunks[name].append(message.value())
                if len(chunks[name]) == int(parts):
                    self.learned += _examples(b"".join(chunks.pop(name)))
        self._consumer.close()


def _examples(block):
    for lesson in msgpack.unpackb(msgpack.unpackb(block)["body"], ext_hook=_array)["lessons"]:
        if lesson["kind"] == "examples":
            column = lesson["names"].index("serial")
            serials = [n for n, place in zip(lesson["numbers"], cycle(lesson["columns"])) if place == column]
            yield from zip(
                map(int, serials), (lesson["classes"][label] for label in lesson["labels"]), strict=True
            )


def _array(_, data):
    dtype, _, content = msgpack.unpackb(data)
    code = {"<f8": "<d", "<i4": "<i"}.get(dtype)
    return code and [value for (value,) in struct.iter_unpack(code, content)]
