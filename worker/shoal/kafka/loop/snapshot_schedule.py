"""Decides when a snapshot is due, and has it written in the background."""

import time
from collections.abc import Callable, Collection
from concurrent.futures import Executor
from dataclasses import replace

import structlog
from confluent_kafka import KafkaException

from shoal.errors import ShoalError
from shoal.formats.snapshots import SnapshotStatus
from shoal.kafka.background import Job
from shoal.kafka.clients import Clients
from shoal.kafka.reader import Heartbeat, TrimmedError
from shoal.kafka.storage.lessons import LessonLog
from shoal.kafka.storage.snapshots import SnapshotReader, SnapshotWriter
from shoal.replica.model import Model
from shoal.telemetry.metrics import Metrics

log = structlog.get_logger()

# Replaying lessons takes no longer than serving them did, so this bounds the replay after a kill.
_MOST_WORK_SECONDS = 4.0
_SPARING_SECONDS = 600.0


def rescue_model(clients: Clients, lessons: LessonLog, gone: Collection[str], beat: Heartbeat) -> None:
    """Once the lessons or the snapshots are deleted, only memory holds the model. Deleting both starts afresh."""
    lessons_gone, snapshots_gone = (clients.settings.topic(role) in gone for role in ("lessons", "snapshots"))
    if lessons_gone == snapshots_gone:
        return
    reader, writer = SnapshotReader(clients, beat), SnapshotWriter(clients, beat)
    while lessons.between_blocks and not any(
        (each.generation, each.offset) >= (lessons.generation, lessons.offset) and reader.load_if_sound(each)
        for each in reader.list()
    ):
        writer.write(lessons.replica.committed, lessons.offset, lessons.generation)


class SnapshotSchedule:
    def __init__(
        self,
        clients: Clients,
        lessons: LessonLog,
        metrics: Metrics,
        status: Callable[[], SnapshotStatus],
        pool: Executor,
        beat: Heartbeat,
    ) -> None:
        self._interval, self._lessons, self._metrics = clients.settings.snapshots.interval, lessons, metrics
        self._writer, self._status, self._job = SnapshotWriter(clients, beat), status, Job[None](pool)
        self._blocks, self._time, self._work = 0, time.monotonic(), 0.0

    def worked(self, seconds: float) -> None:
        self._work += seconds

    def start_if_due(self, sparing: bool) -> None:
        """`sparing` is for a quota, which the snapshots share with the transactions."""
        self._job.take()
        due = self._work > _MOST_WORK_SECONDS or time.monotonic() - self._time > self._interval
        if sparing:
            due &= time.monotonic() - self._time > _SPARING_SECONDS
        if due and self._job.idle and self._has_news:
            self._blocks, self._time, self._work = self._lessons.blocks_read, time.monotonic(), 0.0
            self._job.start(self._keep, self._model(), self._lessons.offset)

    def write_last(self) -> None:
        """At a clean stop, so that the next start has nothing to replay."""
        if self._has_news:
            self._writer.write(self._model(), self._lessons.offset, self._lessons.generation)

    @property
    def _has_news(self) -> bool:
        return self._lessons.blocks_read > self._blocks and self._lessons.between_blocks

    def _model(self) -> Model:
        return replace(self._lessons.replica.committed.copy(), standing=self._status())

    def _keep(self, model: Model, offset: int) -> None:
        try:
            size = self._writer.write(model, offset, self._lessons.generation)
            log.info("wrote a snapshot", offset=offset, lessons=model.predictor.lessons, bytes=size)
            self._metrics.snapshot_bytes.set(size)
            if written := self._writer.tidy():
                self._metrics.snapshot_time.set(written)
        except (KafkaException, ShoalError, TrimmedError) as error:
            log.error("could not keep the snapshots; the log still holds every lesson", error=str(error))
            self._blocks = -1
