"""The worker's loop, from a restore until a stop or until its producer is fenced."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import structlog

from shoal.kafka.clients import Clients, close
from shoal.kafka.loop.alerts import AlertTurns
from shoal.kafka.loop.assignment import Assignment, interrupted_by
from shoal.kafka.loop.conveyor import Conveyor
from shoal.kafka.loop.inputs import Inputs, Source
from shoal.kafka.loop.intake import Intake
from shoal.kafka.loop.outbox import Outbox
from shoal.kafka.loop.outputs import output_encoders
from shoal.kafka.loop.pacing import Pacing
from shoal.kafka.loop.progress import ProgressWatch
from shoal.kafka.loop.snapshot_schedule import SnapshotSchedule
from shoal.kafka.loop.transaction import Transaction
from shoal.kafka.reader import Heartbeat, LogReader
from shoal.kafka.storage.lessons import LessonLog
from shoal.kafka.storage.strays import StrayLog
from shoal.kafka.writer import AbortedError, Writer
from shoal.pipeline.alerts import Alerts
from shoal.pipeline.step import Pipeline
from shoal.telemetry.health import Health
from shoal.telemetry.metrics import Metrics

log = structlog.get_logger()

_LONGEST_FETCH = 0.02
_BACKLOG_STRETCH = 2
"""With a backlog, a transaction lasts up to this many commit intervals: the answers are late anyway."""
_LONGEST_STRETCH = 2.0
_CHORES = 3
"""A thread each for the progress survey, the snapshots and the reading of alerts."""
_RESTORES = 8


class RepartitionedError(Exception):
    """An input topic has gained partitions, so the internal topics must be prepared again."""


class Session:
    def __init__(
        self,
        clients: Clients,
        instance: str,
        sources: list[Source],
        metrics: Metrics,
        health: Health,
        beat: Heartbeat,
        alerts: Alerts,
    ) -> None:
        settings = self._settings = clients.settings
        self._sources, self._metrics, self._health, self._heartbeat = sources, metrics, health, beat
        self._admin, self._backlogged = clients.admin, False
        self._closing = threading.Event()
        encoders = output_encoders(settings, beat)
        self._pacing = Pacing(settings.labels.sample_overload)
        partition_count = sum(topic == settings.topic("events") for topic, _ in sources)
        with ExitStack() as resources:
            hold = resources.enter_context
            # The writer comes first: it ends any transaction that a predecessor left open in the logs.
            writer = Writer(clients, instance, beat)
            self._lessons = LessonLog(clients, hold(LogReader(clients, "lessons")), beat)
            self._lessons.adopt(settings, writer)
            self._pipeline = Pipeline(settings, partition_count)
            self._strays = StrayLog(clients, hold(LogReader(clients, "strays")), self._pipeline, beat)

            # Background work. Its threads end before the clients that they use are closed.
            observer = clients.observer()
            resources.callback(close, observer)
            chores, restores = hold(ThreadPoolExecutor(_CHORES)), hold(ThreadPoolExecutor(_RESTORES))
            until_closing = interrupted_by(self._closing)
            self._progress = ProgressWatch(clients, observer, sources, chores, until_closing)
            self._snapshots = SnapshotSchedule(clients, self._lessons, metrics, chores, until_closing)

            # An event's way.
            self._inputs = Inputs(clients, instance)
            self._assignment = Assignment(clients, self._inputs, self._pipeline, metrics, restores, beat)
            self._intake = Intake(clients, self._inputs, writer, metrics)
            outbox = Outbox(writer, encoders)
            self._conveyor = Conveyor(
                self._intake, self._pipeline, self._lessons.replica, outbox, hold(ThreadPoolExecutor(1))
            )
            self._transaction = Transaction(
                events_topic=settings.topic("events"),
                inputs=self._inputs,
                pipeline=self._pipeline,
                replica=self._lessons.replica,
                conveyor=self._conveyor,
                outbox=outbox,
                alert_turns=AlertTurns(clients, alerts, partition_count, chores, until_closing),
                state_logs=self._assignment.state_logs,
                strays=self._strays,
                writer=writer,
                metrics=metrics,
            )
            self._resources = resources.pop_all()

    def serve(self, stop: threading.Event) -> None:
        with self._resources:
            try:
                self._inputs.subscribe(self._assigned, self._revoked, self._lost)
                while not stop.is_set():
                    self._between_transactions()
                    self._transact()
                self._leave()
            finally:
                self._health.ready = False
                self._closing.set()
                self._assignment.cancel()
                close(self._inputs.consumer)

    def _between_transactions(self) -> None:
        self._heartbeat()
        self._admin.poll(0)  # Or its notices of lost connections would pile up.
        started, blocks = time.monotonic(), self._lessons.blocks_read
        self._lessons.follow()
        following = time.monotonic() - started
        self._pacing.followed(following, self._backlogged)
        self._snapshots.worked(following * (self._lessons.blocks_read > blocks))
        self._strays.follow()
        self._progress.update(self._strays.offset)
        self._assignment.start_restored(self._lessons.offset, self._strays.offset)
        self._pipeline.progress = self._progress.latest.progress
        self._pipeline.lesson_share = self._pacing.lesson_share
        self._hold_early_labels()
        for state_log in self._assignment.state_logs.values():
            state_log.tend()
        if 0 in self._pipeline.partitions:
            self._snapshots.start_if_due()
            self._strays.trim_if_due()
        stalled = self._intake.report_stalls()
        self._metrics.describe(
            self._lessons.replica, self._lessons.blocks_read, self._pipeline, self._inputs.lags()
        )
        self._health.ready = self._assignment.complete and not stalled

    def _transact(self) -> None:
        interval, started = self._settings.commit_interval, time.monotonic()
        stretched = max(interval, min(_BACKLOG_STRETCH * interval, _LONGEST_STRETCH))
        try:
            if self._pipeline.has_idle_work:
                self._conveyor.put_nothing()
            self._serve_batch(interval)
            while (left := started + (stretched if self._backlogged else interval) - time.monotonic()) > 0:
                self._serve_batch(left)
            self._transaction.commit()
        except AbortedError as error:
            self._transaction.abort(error)

    def _serve_batch(self, seconds_left: float) -> None:
        size, asked = self._pacing.batch_size, time.monotonic()
        fetched = self._inputs.fetch(size, min(seconds_left, _LONGEST_FETCH))
        started = time.monotonic()
        self._backlogged = len(fetched.messages) > 0.9 * size and started - asked < _LONGEST_FETCH / 4
        if fetched.messages:
            self._conveyor.put(fetched)
            self._pacing.served(len(fetched.messages), time.monotonic() - started)
            self._snapshots.worked(time.monotonic() - started)

    def _hold_early_labels(self) -> None:
        """In a catch-up, the labels topic could run so far ahead of the events that the strays overflow.

        It also waits for the first survey, since a stray's wait counts from the group's time.
        """
        crowded = len(self._pipeline.strays) > self._settings.labels.max_early // 2
        for source, position in self._inputs.positions.items():
            if source[0] == self._settings.topics.labels:
                ahead = crowded and position.time > self._progress.latest.events_until
                self._inputs.hold(source, ahead or not self._progress.is_known)

    def _assigned(self, sources: list[Source]) -> None:
        if not set(sources) <= set(self._sources):
            raise RepartitionedError("an input topic has new partitions")
        self._assignment.add(sources)

    def _revoked(self, sources: list[Source]) -> None:
        if sources and not self._closing.is_set():
            try:
                self._transaction.commit()
            except AbortedError as error:
                self._transaction.abort(error)
        self._assignment.drop(sources)

    def _lost(self, sources: list[Source]) -> None:
        if not self._closing.is_set():
            self._transaction.abort("the group went on without this replica")
        self._assignment.drop(sources)

    def _leave(self) -> None:
        self._transaction.commit()  # The alerts that the last commit gave rise to.
        if 0 in self._pipeline.partitions:
            with suppress(InterruptedError):
                self._lessons.catch_up()
                self._snapshots.write_last()
        # A static member that just closed would keep its partitions idle until its session expired.
        self._inputs.consumer.unsubscribe()
        deadline = time.monotonic() + 2
        while self._inputs.consumer.assignment() and time.monotonic() < deadline:
            self._inputs.consumer.poll(0.02)
        self._inputs.consumer.poll(0.05)
