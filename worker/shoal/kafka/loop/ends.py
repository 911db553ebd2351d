"""Where the inputs and the shared logs end. The consumer's own figure counts open transactions, and goes stale."""

import time
from concurrent.futures import Executor
from typing import NamedTuple

from confluent_kafka import KafkaException
from confluent_kafka.admin import OffsetSpec

from shoal.kafka.background import Job
from shoal.kafka.clients import Clients, Source
from shoal.kafka.loop.inputs import Inputs
from shoal.telemetry.lag import Lag
from shoal.telemetry.timer import Timer

_EVERY_SECONDS = 1.0


class End(NamedTuple):
    stable: int
    """Where the first open transaction begins, or else the end."""
    held_since: float | None
    """Since when one open transaction has kept `stable` short of the end."""


class Ends:
    """Asks in the background."""

    def __init__(self, clients: Clients, inputs: Inputs, pool: Executor) -> None:
        self._clients, self._inputs, self._answered = clients, inputs, 0.0
        self._logs = [(clients.settings.topic(role), 0) for role in ("lessons", "strays")]
        self._ends: dict[Source, End] = {}
        self._job, self._timer = Job[dict[Source, End]](pool, KafkaException), Timer(_EVERY_SECONDS)

    def update(self) -> None:
        self._ends = self._job.take() or self._ends
        if self._job.idle and self._timer.fires():
            self._job.start(self._ask, [*self._inputs.positions, *self._logs])

    @property
    def known(self) -> bool:
        return self._inputs.positions.keys() <= self._ends.keys()

    def lags(self) -> dict[Source, Lag]:
        return {
            source: Lag(self._lag(source, position.committed), position.time, self.held_seconds(source))
            for source, position in self._inputs.positions.items()
        }

    def held_seconds(self, source: Source) -> float:
        """As of the latest answer, so that brokers that are away do not look like an open transaction."""
        end = self._ends.get(source)
        return max(0, self._answered - end.held_since) if end and end.held_since else 0

    def _lag(self, source: Source, offset: int) -> int:
        return max(0, self._ends[source].stable - offset) if source in self._ends else 0

    def _ask(self, sources: list[Source]) -> dict[Source, End]:
        # In this order, records that come between the two answers do not look held back.
        lasts = self._clients.offsets(sources, OffsetSpec.latest(), committed=False)
        stables = self._clients.offsets(sources, OffsetSpec.latest(), committed=True)
        self._answered, ends = time.monotonic(), {}
        for source, stable, last in zip(sources, stables, lasts, strict=True):
            before = self._ends.get(source)
            since = before.held_since if before and before.stable == stable else None
            ends[source] = End(stable, (since or self._answered) if stable < last else None)
        return ends
