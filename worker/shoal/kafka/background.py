"""Threads for the loop's slow jobs. One that is stuck would keep a partition unserved, so it fails the liveness."""

import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import Any, Generic, TypeVar

from shoal.kafka.reader import Heartbeat
from shoal.telemetry.health import Health

Result = TypeVar("Result")


class Background(ThreadPoolExecutor):
    def __init__(self, threads: int, health: Health) -> None:
        super().__init__(threads)
        self._health = health

    def submit(self, job: Callable[..., Result], /, *arguments: Any, **named: Any) -> Future[Result]:
        def watched() -> Result:
            with self._health.watching():
                return job(*arguments, **named)

        return super().submit(watched)

    def heartbeat_until(self, ended: threading.Event) -> Heartbeat:
        def heartbeat() -> None:
            self._health.beat()
            if ended.is_set():
                raise InterruptedError

        return heartbeat


class Job(Generic[Result]):
    """One call at a time in the background, which the loop looks in on and never waits for."""

    def __init__(self, pool: Executor, *passing: type[Exception]) -> None:
        """A call that fails with one of `passing` just has no result. Any other failure is raised by `take`."""
        self._pool, self._passing = pool, passing
        self._call: Future[Result] | None = None

    @property
    def idle(self) -> bool:
        return self._call is None

    def start(self, call: Callable[..., Result], *arguments: object) -> None:
        self._call = self._pool.submit(call, *arguments)

    def take(self) -> Result | None:
        """The result, once it is there. The job is then idle again."""
        if not (call := self._call) or not call.done():
            return None
        self._call = None
        return None if isinstance(call.exception(), self._passing) else call.result()
