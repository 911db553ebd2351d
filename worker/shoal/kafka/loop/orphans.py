"""Finds partitions that the group has given to nobody, and has it rebalance.

A partition moves in two rounds, and its former owner starts the second. If that one restarts in between, it comes
back as a static member, which causes no rebalance. All replicas are then well, and the partition is never served.
"""

import time
from collections.abc import Collection
from concurrent.futures import Executor

import structlog

from shoal.kafka.clients import Clients, Source
from shoal.kafka.loop.membership import join_and_leave
from shoal.kafka.loop.progress import Survey
from shoal.kafka.reader import Heartbeat

log = structlog.get_logger()

_TIME_OUTS, _LEAST_SECONDS, _MOST_SECONDS = 2, 15.0, 600.0
"""A replica commits all its partitions at least once in each of a transaction's time-outs."""


class OrphanWatch:
    """It goes by the commits, since asking the group can crash librdkafka 2.16 while the coordinator moves.

    A partition that is being restored has no commits either. The rebalance leaves it where it is, and grows rarer.
    """

    def __init__(self, clients: Clients, instance: str, pool: Executor, beat: Heartbeat) -> None:
        self._clients, self._instance, self._pool, self._heartbeat = clients, instance, pool, beat
        self._patience = self._first_patience = max(_TIME_OUTS * clients.transaction_seconds, _LEAST_SECONDS)
        self._commits: dict[Source, int] = {}
        self._due = 0.0

    def update(self, survey: Survey, own: Collection[Source]) -> None:
        """Call while this replica serves all that it was given."""
        if survey.asked_at <= self._due or not self._clients.classic_protocol:
            return
        commits = {source: mark.committed_at for source, mark in survey.marks.items() if source not in own}
        if silent := [f"{topic}/{number}" for (topic, number), _ in commits.items() & self._commits.items()]:
            log.warning("rebalancing, as no replica serves these partitions", partitions=silent)
            # A visitor that wants none of the input takes no partition from anybody.
            name, topics = f"{self._instance}.visitor", [self._clients.settings.topic("lessons")]
            self._pool.submit(join_and_leave, self._clients, name, topics, self._heartbeat)
        self._patience = min(2 * self._patience, _MOST_SECONDS) if silent else self._first_patience
        self._commits, self._due = commits, time.monotonic() + self._patience
