"""The worker's loop: follow the shared logs, then serve one transaction."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from shoal.kafka.clients import Clients
from shoal.kafka.loop.progress import ProgressWatch
from shoal.kafka.loop.snapshot_schedule import SnapshotSchedule
from shoal.kafka.loop.throttle import Throttle
from shoal.kafka.loop.transaction import Transaction
from shoal.kafka.reader import Heartbeat
from shoal.kafka.storage.lessons import LessonLog
from shoal.pipeline.clock import Conditions
from shoal.telemetry.health import Health


@dataclass
class MainLoop:
    clients: Clients
    transaction: Transaction
    throttle: Throttle
    lessons: LessonLog
    progress: ProgressWatch
    snapshots: SnapshotSchedule
    health: Health
    heartbeat: Heartbeat

    def run(self, stop: threading.Event) -> None:
        try:
            while not stop.is_set():
                conditions = self._follow()
                self._tend()
                with self.transaction.aborting():
                    self._serve(conditions)
                    self.transaction.commit()
            self.transaction.commit()  # The alerts that the last commit gave rise to.
            if 0 in self.transaction.pipeline.partitions:
                with suppress(InterruptedError):
                    self.lessons.catch_up()
                    self.snapshots.write_last()
        finally:
            self.health.ready = False

    def _follow(self) -> Conditions:
        """Take in what the other replicas have done."""
        self.heartbeat()
        self.clients.admin.poll(0)  # Or its notices of lost connections would pile up.
        started, blocks, strays = time.monotonic(), self.lessons.blocks_read, self.transaction.strays
        self.lessons.follow()
        self.throttle.followed(seconds := time.monotonic() - started)
        self.snapshots.worked(seconds * (self.lessons.blocks_read > blocks))
        strays.follow()
        survey = self.progress.update(strays.offset)
        self.transaction.assignment.start_restored(self.lessons.offset, strays.offset)
        self.throttle.hold_early_labels(len(self.transaction.pipeline.shared.strays), survey)
        return Conditions(survey.read_until, survey.newest, strays.block_offset, self.throttle.lesson_share)

    def _tend(self) -> None:
        """Checkpoints, snapshots, trimming, and the gauges."""
        work = self.transaction
        for state_log in work.assignment.state_logs.values():
            state_log.tend()
        if 0 in work.pipeline.partitions:
            self.snapshots.start_if_due()
            work.strays.trim_if_due()
        stalled = work.processor.intake.report_stalls()
        work.metrics.describe(work.replica, self.lessons.blocks_read, work.pipeline, work.inputs.lags())
        self.health.ready = work.assignment.complete and not stalled

    def _serve(self, conditions: Conditions) -> None:
        self.transaction.processor.begin(conditions)
        for fetched in self.throttle.batches():
            started = time.monotonic()
            self.transaction.processor.put(fetched)
            self.throttle.served(len(fetched.messages), seconds := time.monotonic() - started)
            self.snapshots.worked(seconds)
