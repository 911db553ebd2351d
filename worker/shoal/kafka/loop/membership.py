"""Rebalancing: what the worker does when the group gives or takes partitions, and how it leaves."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from confluent_kafka import Consumer, KafkaException

from shoal.kafka.clients import Source, close
from shoal.kafka.loop.topic_watch import TopicsChangedError
from shoal.kafka.loop.transaction import Transaction


@contextmanager
def membership(transaction: Transaction, known: list[Source], closing: threading.Event) -> Iterator[None]:
    inputs, assignment = transaction.inputs, transaction.assignment

    def assigned(sources: list[Source]) -> None:
        if not set(sources) <= set(known):
            raise TopicsChangedError("an input topic has new partitions")
        assignment.add(sources)

    def revoked(sources: list[Source]) -> None:
        if sources and not closing.is_set():
            with transaction.aborting():
                transaction.commit()
        assignment.drop(sources)

    def lost(sources: list[Source]) -> None:
        if not closing.is_set():
            transaction.abort("the group went on without this replica")
        assignment.lose(sources)

    try:
        inputs.subscribe(assigned, revoked, lost)
        yield
        leave(inputs.consumer)
    finally:
        closing.set()
        assignment.cancel()
        close(inputs.consumer)


def leave(consumer: Consumer) -> None:
    """A static member that just closes stays in its group: its partitions idle, and no new one is assigned."""
    with suppress(KafkaException):  # The group has fenced it meanwhile, so it has nothing to leave.
        consumer.unsubscribe()
        deadline = time.monotonic() + 2
        while consumer.assignment() and time.monotonic() < deadline:
            consumer.poll(0.02)
        consumer.poll(0.05)
