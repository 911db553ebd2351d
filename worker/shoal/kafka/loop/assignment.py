"""The partitions that the group gives this replica: each is restored in the background, then served."""

import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple

import structlog

from shoal.kafka.background import Background
from shoal.kafka.clients import Clients, Source
from shoal.kafka.loop.inputs import Inputs
from shoal.kafka.reader import Heartbeat
from shoal.kafka.storage.continuity import lost_logs
from shoal.kafka.storage.partitions import Restored, StateLog, StateReader, restore_partition
from shoal.pipeline.step import Pipeline
from shoal.state.folder import StateFolder
from shoal.telemetry.metrics import Metrics

log = structlog.get_logger()


class _Restoring(NamedTuple):
    result: Future[Restored]
    cancelled: threading.Event
    since: float


class Assignment:
    def __init__(
        self,
        clients: Clients,
        topic_ids: Mapping[str, str],
        inputs: Inputs,
        pipeline: Pipeline,
        metrics: Metrics,
        pool: Background,
        beat: Heartbeat,
        folder: StateFolder | None,
    ) -> None:
        self.state_logs: dict[int, StateLog] = {}
        self._clients, self._inputs, self._pipeline, self._metrics = clients, inputs, pipeline, metrics
        self._topic_ids, self._pool, self._heartbeat = topic_ids, pool, beat
        self._restoring: dict[Source, _Restoring] = {}
        self._folder, self._events = folder, clients.settings.topic("events")
        self._joined, settings = False, clients.settings
        roles = {"strays", "aggregates"}.intersection(settings.internal_roles)
        self.shared_ids: dict[str, Any] = {f"{role}_id": topic_ids[settings.topic(role)] for role in roles}
        """As a mark names them."""

    @property
    def complete(self) -> bool:
        """Whether this replica is in the group, and serves all that it was given."""
        return (self._joined or self._inputs.joined_in_silence) and not self._restoring

    def add(self, sources: list[Source]) -> None:
        self._joined = True
        for source in sources:
            cancelled = threading.Event()
            result = self._pool.submit(
                restore_partition,
                self._clients,
                *source,
                self._topic_ids[source[0]],
                self._pool.heartbeat_until(cancelled),
                StateReader(self._folder),
            )
            self._restoring[source] = _Restoring(result, cancelled, time.monotonic())

    def drop(self, sources: list[Source]) -> None:
        """A partition that is still being restored has written nothing, so it is simply forgotten."""
        for topic, partition in sources:
            if restoring := self._restoring.pop((topic, partition), None):
                restoring.cancelled.set()
            elif topic == self._events and partition in self.state_logs:
                del self.state_logs[partition]
                self._pipeline.drop_partition(partition)
        if sources:
            log.info("gave up partitions", partitions=[f"{topic}/{number}" for topic, number in sources])

    def lose(self, sources: list[Source]) -> None:
        self._joined = False
        self.drop(sources)

    def maintain(self) -> None:
        """Call between transactions."""
        for state_log in self.state_logs.values():
            state_log.maintain()
        if self._folder and (self._joined or self.complete):
            used = [*self.state_logs, *(number for topic, number in self._restoring if topic == self._events)]
            self._folder.delete_unused(used, after=self._clients.settings.labels.erase_within)

    def cancel(self) -> None:
        for restoring in self._restoring.values():
            restoring.cancelled.set()

    def start_restored(self, offsets: Mapping[str, int]) -> None:
        """Call between transactions, with how far each shared log has been read."""
        events, served = map(self._clients.settings.topic, ("events", "served"))
        for source, restoring in list(self._restoring.items()):
            lacks_state = source[0] == served and (events, source[1]) in self._restoring
            if restoring.result.done() and not lacks_state:
                restored = restoring.result.result()
                if all(end <= offsets[role] for role, end in restored.log_ends.items()):
                    del self._restoring[source]
                    self._start(source, restored, time.monotonic() - restoring.since)

    def _start(self, source: Source, restored: Restored, seconds: float) -> None:
        topic, partition = source
        if restored.state:
            self._pipeline.add_partition(partition, restored.state)
            self.state_logs[partition] = StateLog(self._clients, partition, restored.state, self._heartbeat)
        offset, missed, found = restored.input
        self._inputs.start(source, offset)
        about = log.bind(topic=topic, partition=partition)
        if missed:
            about.error("records aged out before they were served", missed=missed)
            self._metrics.missed.inc(missed)
        for discontinuity in found + lost_logs(restored.mark, **self.shared_ids):
            self._metrics.discontinuities.report(discontinuity, topic, partition)
        self._metrics.restore_seconds.observe(seconds)
        about.info("serving a partition", offset=offset, seconds=round(seconds, 2))
