"""Produces events, as a user's own program would."""

from collections.abc import Iterable

import msgspec
from confluent_kafka import KafkaError, Message

from shoal.errors import ShoalError
from shoal.kafka import topics
from shoal.kafka.clients import Clients
from shoal.kafka.writer import produce_all
from shoal.records.types import Event

_encode = msgspec.json.Encoder().encode


def send(clients: Clients, batches: Iterable[list[Event]], partitions: int = 1) -> int:
    """Returns how many events Kafka acknowledged, which is all of them. Creates the topic if it is missing."""
    topic, failures, sent = clients.settings.topic("events"), list[str](), 0
    reading = clients.settings.input
    if reading.events.is_mapped or reading.format_of("events") != "json":
        raise ShoalError(
            f"`send` writes Shoal's own JSON records, and input.events says that {topic} holds others. "
            "To teach the worker from a file, use `shoal backtest --save` and `shoal model import`."
        )
    topics.create_missing(clients, {"events": partitions})

    def note(error: KafkaError | None, _: Message) -> None:
        if error is not None:
            failures.append(clients.compression_refusal(error) or error.str())

    def check() -> None:
        if failures:
            raise ShoalError(f"Kafka did not take every event for {topic}: {failures[0]}")

    producer = clients.producer(None, on_delivery=note, **{"message.timeout.ms": 60_000})
    for events in batches:
        produce_all(producer, topic, map(_encode, events), map(_key, events), check)
        producer.poll(0)
        check()
        sent += len(events)
    producer.flush()
    check()
    return sent


def _key(event: Event) -> bytes:
    """An entity's events must share a partition."""
    return str(event.id if event.entity is None else event.entity).encode()
