"""The worker's loop: follow the shared logs, then serve one transaction."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from shoal.kafka.clients import Clients
from shoal.kafka.loop.ends import Ends
from shoal.kafka.loop.orphans import OrphanWatch
from shoal.kafka.loop.progress import ProgressWatch
from shoal.kafka.loop.snapshot_schedule import SnapshotSchedule
from shoal.kafka.loop.throttle import Throttle
from shoal.kafka.loop.topic_watch import TopicsChangedError
from shoal.kafka.loop.transaction import SessionParts, Transaction
from shoal.kafka.reader import Heartbeat
from shoal.kafka.storage.lessons import LessonLog
from shoal.kafka.storage.served import ServedWatch

_HELD_BACK_SECONDS = 1.0
_MOST_UNRETURNED = 12
"""While the log is held for a replay, each commit keeps a copy of the model, and is learned again at each turn."""


@dataclass
class MainLoop(SessionParts):
    clients: Clients
    transaction: Transaction
    throttle: Throttle
    lessons: LessonLog
    progress: ProgressWatch
    orphans: OrphanWatch
    snapshots: SnapshotSchedule
    ends: Ends
    served: ServedWatch
    heartbeat: Heartbeat

    def run(self, stop: threading.Event) -> None:
        try:
            while not stop.is_set():
                stop.wait(self.budget.pause)
                self._follow()
                self._maintain()
                with self.transaction.aborting():
                    self._serve()
                    self.transaction.commit()
            self.transaction.commit()  # The alerts that the last commit gave rise to.
            if 0 in self.pipeline.partitions:
                with suppress(InterruptedError):
                    self.lessons.catch_up()
                    self.snapshots.write_last()
        finally:
            self.readiness.withdraw()

    def _follow(self) -> None:
        """Take in what the other replicas have done."""
        self.heartbeat()
        self.clients.admin.poll(0)  # Or its notices of lost connections would pile up.
        started, blocks = time.monotonic(), self.lessons.blocks_read
        may_hold = self.assignment.complete and self.replica.unreturned < _MOST_UNRETURNED
        until = self.pace.follow_until if may_hold else None
        self.lessons.follow(until)
        seconds = time.monotonic() - started
        self.throttle.followed(seconds / max(1, self.replica.unreturned))  # Learning again is no overload.
        self.snapshots.worked(seconds * (self.lessons.blocks_read > blocks))
        self.metrics.recount(self.strays.follow())
        survey = self.progress.update(self.strays.offset, self.pace.hurried)
        if self.assignment.complete:
            self.orphans.update(survey, self.inputs.positions)
        offsets = {"lessons": self.lessons.offset, "strays": self.strays.offset}
        if self.aggregates:
            self.aggregates.follow(until)
            offsets["aggregates"] = self.aggregates.offset
        self.assignment.start_restored(offsets)
        share, most_late = self.throttle.lesson_share, self.budget.most_late
        self.pace.steer(survey, self.assignment.complete, self.strays.block_offset, share, most_late)

    def _maintain(self) -> None:
        """Checkpoints, snapshots, trimming, and the gauges."""
        self.assignment.maintain()
        if 0 in self.pipeline.partitions:
            self.snapshots.start_if_due(sparing=self.budget.strained)
            self.strays.trim_if_due()
        if self.aggregates:
            self.aggregates.maintain(in_charge=0 in self.pipeline.partitions)
        if self.watch.enabled and self.served.has_appeared(in_charge=0 in self.pipeline.partitions):
            raise TopicsChangedError("serving has begun")
        self.ends.update()
        lags = self.ends.lags()
        self.metrics.describe(self.replica, self.lessons.blocks_read, self.pipeline, lags)
        self.metrics.fullness.set(self.pace.fullness)
        if self.assignment.complete and self.ends.known:
            self.readiness.input_waits(any(lag.records for lag in lags.values()))
        if self._is_held_back("lessons"):
            # Each commit keeps a copy of the model until the log returns it.
            for source in self.inputs.positions:
                self.inputs.stall(source, _HELD_BACK_SECONDS)
        restored = self.assignment.complete and self.inputs.marked
        self.readiness.judge(restored, spare=not self.inputs.positions, obstacle=self._obstacle())

    def _obstacle(self) -> str | None:
        if self.processor.intake.report_stalls():
            return "the input is stalled"
        if role := next(filter(self._is_held_back, ("lessons", "strays")), None):
            return f"an open transaction holds back {self.clients.settings.topic(role)}"
        if not self.inputs.positions and self.watch.silent_seconds > self.readiness.timeout:
            return "the brokers do not answer"
        return None

    def _is_held_back(self, role: str) -> bool:
        seconds = self.ends.held_seconds((self.clients.settings.topic(role), 0))
        return seconds > self.readiness.timeout

    def _serve(self) -> None:
        self.processor.begin(self.pace.conditions())
        self.inputs.allowance = self.budget.records_left
        for fetched in self.throttle.batches():
            self.budget.spend(records=len(fetched.messages))
            started = time.monotonic()
            self.processor.put(fetched)
            self.processor.update(self.pace.conditions())
            self.throttle.served(fetched, seconds := time.monotonic() - started)
            self.snapshots.worked(seconds)
            self.inputs.allowance = self.budget.records_left
            if self.inputs.allowance <= 0:
                break
