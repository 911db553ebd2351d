"""Whether the worker is alive, and whether it is serving."""

import time
from collections.abc import Callable

STUCK_SECONDS = 180.0
START_SECONDS = 900.0
"""Until the loop first turns, which may have to wait for the kernels to compile."""


class Health:
    """Alive as long as the loop turns, even while it restores or waits for the brokers."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._deadline, self._ready_until = clock() + START_SECONDS, clock()

    def beat(self) -> None:
        self._deadline = self._clock() + STUCK_SECONDS

    def ready_for(self, seconds: float) -> None:
        """Readiness runs out, so that a loop that waits somewhere cannot stay ready."""
        self._ready_until = self._clock() + seconds

    @property
    def ready(self) -> bool:
        return self._clock() < self._ready_until

    @property
    def alive(self) -> bool:
        return self._clock() < self._deadline
