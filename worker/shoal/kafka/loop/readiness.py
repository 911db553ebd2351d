"""Ready means that work is being committed. Whatever keeps the loop from saying so makes the worker not ready."""

import time

import structlog

from shoal.telemetry.health import Health

log = structlog.get_logger()

_TIME_OUTS = 3
"""A dead replica's transaction, and the brokers' search for it, take two of the transactions' time-outs."""


class Readiness:
    """It outlives sessions, so that a worker that restores again and again does not look well in between."""

    def __init__(self, transaction_seconds: float, health: Health) -> None:
        self.timeout = _TIME_OUTS * transaction_seconds
        self._idle_seconds, self._health = transaction_seconds, health
        self._committed_at = -float("inf")
        self._waiting_since: float | None = None
        self._obstacle: str | None = None

    @property
    def proof_due(self) -> bool:
        """An idle worker commits now and then, since nothing else shows that it could."""
        return time.monotonic() - self._committed_at > self._idle_seconds

    def committed(self, took_input: bool) -> None:
        self._committed_at = time.monotonic()
        if took_input:
            self._waiting_since = None

    def input_waits(self, waits: bool) -> None:
        self._waiting_since = (self._waiting_since or time.monotonic()) if waits else None

    def judge(self, restored: bool, spare: bool, obstacle: str | None) -> None:
        """Call on each turn of the loop. A spare has no partition, so nothing to commit."""
        now = time.monotonic()
        left = self.timeout - (0 if spare else now - self._committed_at)
        if restored and not obstacle and now - (self._waiting_since or now) > self.timeout:
            obstacle = "records wait, and none is served"
        if restored and not obstacle and left <= 0:
            obstacle = "no transaction commits"
        if obstacle and obstacle != self._obstacle:
            log.warning("not ready", reason=obstacle)
        self._obstacle = obstacle
        self._health.ready_for(left if restored and not obstacle else 0)

    def withdraw(self) -> None:
        self._health.ready_for(0)
