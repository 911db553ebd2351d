"""Keeps the model and the aggregates current, in a thread of its own. Whatever fails, the last ones go on answering."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import Any

import structlog

from shoal.errors import ShoalError
from shoal.kafka.clients import Clients
from shoal.kafka.reader import LogReader
from shoal.kafka.storage.aggregates import AggregateLog
from shoal.kafka.storage.lessons import LessonLog
from shoal.kafka.topics import wait_for_logs, wait_for_served
from shoal.pipeline.aggregates.live import LiveAggregates
from shoal.pipeline.answering import Answerer
from shoal.pipeline.warmup import warm_up
from shoal.replica.answering import as_deployed
from shoal.replica.mirror import Mirror

log = structlog.get_logger()

_POLL_SECONDS, _CONFIRM_SECONDS, _RETRY_SECONDS = 0.05, 2.0, 5.0
_COMPILE_SECONDS = 240.0
"""A first worker makes its topics, and may then take this long to start."""


class Follower:
    def __init__(self, clients: Clients, poll: Callable[[], None]) -> None:
        self.answerer: Answerer
        """Replaced by each restore."""
        self.restored: Future[None] = Future()
        """The first restore's end, or its failure."""
        self.current_at = time.monotonic()
        self._clients, self._own, self._poll, self._stop = clients, clients.settings, poll, threading.Event()
        self._thread = threading.Thread(target=self._run, name="shoal-follower", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._thread.join(_RETRY_SECONDS)

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                with suppress(InterruptedError), ExitStack() as readers:
                    self._follow(readers)
            except Exception as error:
                if not self.restored.done():
                    self.restored.set_exception(error)
                    return
                log.error("cannot follow the model, and answers with the last one", reason=str(error))
                self._stop.wait(_RETRY_SECONDS)

    def _follow(self, resources: ExitStack) -> None:
        """Returns when the workers' settings have changed."""
        clients, beat = self._clients, self._beat
        wait_for_logs(clients, self._stop.is_set)
        readers = [resources.enter_context(LogReader(clients, "lessons"))]
        lessons, aggregates = LessonLog(clients, readers[0], beat, Mirror), None
        answering = self._wait_for_a_worker(lessons)
        settings = clients.settings = as_deployed(self._own, answering)
        log.info("took the workers' settings", **answering)
        wait_for_served(clients, self._stop.is_set)
        warm_up(settings)
        logs: list[LessonLog | AggregateLog] = [lessons]
        if settings.aggregates.by:
            readers.append(resources.enter_context(LogReader(clients, "aggregates")))
            logs.append(AggregateLog(clients, readers[1], aggregates := LiveAggregates(settings), beat))
        assert isinstance(lessons.replica, Mirror)
        lessons.follow()
        self.answerer = Answerer(settings, lessons.replica, aggregates)
        if not self.restored.done():
            self.restored.set_result(None)
        while lessons.replica.committed.answering == answering:
            # A log that brings nothing may be idle or out of reach. Only the brokers can tell.
            asked, ends = time.monotonic(), [reader.bounds(beat)[1] for reader in readers]
            if any(end < it.position for it, end in zip(readers, ends, strict=True)):
                raise ShoalError("A topic was made again.")
            while time.monotonic() < asked + _CONFIRM_SECONDS or self.current_at < asked:
                beat()
                for each in logs:
                    each.follow()
                if all(end <= it.position for it, end in zip(readers, ends, strict=True)):
                    self.current_at = asked
                self._stop.wait(_POLL_SECONDS)

    def _wait_for_a_worker(self, lessons: LessonLog) -> dict[str, Any]:
        deadline = time.monotonic() + self._own.topics.wait + _COMPILE_SECONDS
        log.info("looking for the workers' settings")
        while (answering := lessons.replica.committed.answering) is None:
            if time.monotonic() > deadline:
                raise ShoalError(f"No worker of this release has run as {self._own.name}. Start the worker.")
            self._stop.wait(_POLL_SECONDS)
            self._beat()
            lessons.follow()
        return answering

    def _beat(self) -> None:
        if self._stop.is_set():
            raise InterruptedError
        self._clients.admin.poll(0)
        self._poll()
