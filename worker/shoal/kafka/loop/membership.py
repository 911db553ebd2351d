"""Rebalancing: what the worker does when the group gives or takes partitions, and how it leaves."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from confluent_kafka import Consumer

from shoal.kafka.clients import TIMEOUT, Clients, Source, close, closed_in_time
from shoal.kafka.loop.topic_watch import TopicsChangedError
from shoal.kafka.loop.transaction import Transaction
from shoal.kafka.reader import Heartbeat, patiently
from shoal.kafka.sample import group_commits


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
        _leave(inputs.consumer)
    finally:
        closing.set()
        assignment.cancel()
        close(inputs.consumer)


def rebalance_for_new_partitions(
    clients: Clients, instance: str, sources: list[Source], has_served: bool, heartbeat: Heartbeat
) -> None:
    """A static member that comes back gets its old partitions and no rebalance, so nobody would get a new one.

    A partition is new if it has no offset, since a replica commits one as soon as it serves it.
    """
    with closed_in_time(clients.observer()) as observer:
        commits = patiently(lambda: group_commits(observer, sources, 1), heartbeat)
    new = sum(commit.offset < 0 for commit in commits)
    if new and (new < len(sources) or has_served):
        join_and_leave(clients, instance, clients.settings.input_topics, heartbeat)


def join_and_leave(clients: Clients, instance: str, topics: list[str], heartbeat: Heartbeat) -> None:
    """This makes the group rebalance."""
    with closed_in_time(clients.member(instance)) as member:
        joined, deadline = threading.Event(), time.monotonic() + TIMEOUT
        member.subscribe(topics, on_assign=lambda *_: joined.set())
        while not joined.is_set() and time.monotonic() < deadline:
            heartbeat()
            member.poll(0.05)
        _leave(member)


def _leave(consumer: Consumer) -> None:
    """A static member that just closes stays in its group: its partitions idle, and no new one is assigned."""
    consumer.unsubscribe()
    deadline = time.monotonic() + 2
    while consumer.assignment() and time.monotonic() < deadline:
        consumer.poll(0.02)
    consumer.poll(0.05)
