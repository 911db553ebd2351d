"""Finds partitions that the group has given to nobody, and has it rebalance.

A partition moves in two rounds, and its former owner starts the second. If that one restarts in between, it comes
back as a static member, which causes no rebalance. All replicas are then well, and the partition is never served.
"""

import threading
import time
from collections.abc import Collection
from concurrent.futures import Executor

import structlog

from shoal.kafka.clients import TIMEOUT, Clients, Source, closed_in_time
from shoal.kafka.loop.membership import leave
from shoal.kafka.loop.progress import Survey
from shoal.kafka.reader import Heartbeat, with_retries
from shoal.kafka.sample import group_commits

log = structlog.get_logger()

_TIME_OUTS, _LEAST_SECONDS = 2, 15.0
"""A replica commits all its partitions at least once in each of a transaction's time-outs."""
_FIRST_TRIES, _LATER_TRIES = (1, 3, 7, 15), 30
"""After so many silent checks of a partition in a row, and then after every so many."""


class OrphanWatch:
    """It goes by the commits, since asking the group can crash librdkafka (see commands/members.py).

    A partition that is being restored has no commits either. The rebalance leaves it where it is, and grows rarer
    for that partition alone.
    """

    def __init__(self, clients: Clients, instance: str, pool: Executor, beat: Heartbeat) -> None:
        self._clients, self._instance, self._pool, self._heartbeat = clients, instance, pool, beat
        self._seconds = max(_TIME_OUTS * clients.transaction_seconds, _LEAST_SECONDS)
        self._commits: dict[Source, int] = {}
        self._silences: dict[Source, int] = {}
        self._due = 0.0

    def update(self, survey: Survey, own: Collection[Source]) -> None:
        """Call while this replica serves all that it was given."""
        if survey.asked_at <= self._due or not self._clients.classic_protocol:
            return
        commits = {source: mark.committed_at for source, mark in survey.marks.items() if source not in own}
        self._silences = {
            it: self._silences.get(it, 0) + 1 for it, _ in commits.items() & self._commits.items()
        }
        if any(count in _FIRST_TRIES or not count % _LATER_TRIES for count in self._silences.values()):
            silent = [f"{topic}/{number}" for topic, number in self._silences]
            log.warning("rebalancing, as no replica serves these partitions", partitions=silent)
            # A visitor that wants none of the input takes no partition from anybody.
            name, topics = f"{self._instance}.visitor", [self._clients.settings.topic("lessons")]
            self._pool.submit(_join_and_leave, self._clients, name, topics, self._heartbeat)
        self._commits, self._due = commits, time.monotonic() + self._seconds


def rebalance_for_new_partitions(
    clients: Clients, instance: str, sources: list[Source], has_served: bool, heartbeat: Heartbeat
) -> None:
    """A static member that comes back gets its old partitions and no rebalance, so nobody would get a new one.

    A partition is new if it has no offset, since a replica commits one as soon as it serves it. So this need not wait.
    """
    with closed_in_time(clients.observer()) as observer:
        commits = with_retries(lambda: group_commits(observer, sources, 1), heartbeat)
    new = sum(commit.offset < 0 for commit in commits)
    if new and (new < len(sources) or has_served):
        _join_and_leave(clients, instance, clients.settings.input_topics, heartbeat)


def _join_and_leave(clients: Clients, instance: str, topics: list[str], heartbeat: Heartbeat) -> None:
    """This makes the group rebalance."""
    with closed_in_time(clients.member(instance)) as member:
        joined, deadline = threading.Event(), time.monotonic() + TIMEOUT
        member.subscribe(topics, on_assign=lambda *_: joined.set())
        while not joined.is_set() and time.monotonic() < deadline:
            heartbeat()
            member.poll(0.05)
        leave(member)
