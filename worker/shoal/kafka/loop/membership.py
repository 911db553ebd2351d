"""Rebalancing: what the worker does when the group gives or takes partitions, and how it leaves."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from shoal.kafka.clients import close
from shoal.kafka.loop.inputs import Source
from shoal.kafka.loop.transaction import Transaction


class RepartitionedError(Exception):
    """An input topic has gained partitions, so the internal topics must be prepared again."""


@contextmanager
def membership(transaction: Transaction, known: list[Source], closing: threading.Event) -> Iterator[None]:
    inputs, assignment = transaction.inputs, transaction.assignment

    def assigned(sources: list[Source]) -> None:
        if not set(sources) <= set(known):
            raise RepartitionedError("an input topic has new partitions")
        assignment.add(sources)

    def revoked(sources: list[Source]) -> None:
        if sources and not closing.is_set():
            with transaction.aborting():
                transaction.commit()
        assignment.drop(sources)

    def lost(sources: list[Source]) -> None:
        if not closing.is_set():
            transaction.abort("the group went on without this replica")
        assignment.drop(sources)

    try:
        inputs.subscribe(assigned, revoked, lost)
        yield
        # A static member that just closed would keep its partitions idle until its session expired.
        inputs.consumer.unsubscribe()
        deadline = time.monotonic() + 2
        while inputs.consumer.assignment() and time.monotonic() < deadline:
            inputs.consumer.poll(0.02)
        inputs.consumer.poll(0.05)
    finally:
        closing.set()
        assignment.cancel()
        close(inputs.consumer)
