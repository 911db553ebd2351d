"""One stretch of work, which takes effect whole or not at all."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import structlog
from confluent_kafka import TopicPartition

from shoal.kafka.clients import Source
from shoal.kafka.loop.alerts import AlertTurns
from shoal.kafka.loop.assignment import Assignment
from shoal.kafka.loop.budget import Budget
from shoal.kafka.loop.inputs import Inputs
from shoal.kafka.loop.pace import Pace
from shoal.kafka.loop.processor import Processor
from shoal.kafka.loop.readiness import Readiness
from shoal.kafka.loop.topic_watch import TopicWatch
from shoal.kafka.storage.aggregates import AggregateLog
from shoal.kafka.storage.continuity import Place
from shoal.kafka.storage.lessons import write_lessons
from shoal.kafka.storage.marks import Mark, status_text
from shoal.kafka.storage.strays import StrayLog
from shoal.kafka.writer import AbortedError, FencedError, Writer
from shoal.pipeline.step import Pipeline
from shoal.replica.replica import Replica
from shoal.telemetry.discontinuities import Discontinuity
from shoal.telemetry.metrics import Metrics
from shoal.telemetry.status import StatusMeter

log = structlog.get_logger()


@dataclass
class SessionParts:
    """What both the loop and its transactions work with."""

    inputs: Inputs
    pace: Pace
    pipeline: Pipeline
    replica: Replica
    processor: Processor
    assignment: Assignment
    strays: StrayLog
    aggregates: AggregateLog | None
    watch: TopicWatch
    budget: Budget
    readiness: Readiness
    metrics: Metrics


@dataclass
class Transaction(SessionParts):
    events_topic: str
    writer: Writer
    alert_turns: AlertTurns
    meter: StatusMeter

    def commit(self) -> None:
        """Raises AbortedError."""
        self.processor.drain()
        self.alert_turns.keep_references(self.pipeline.partitions)
        states = self.pipeline.partitions.values()
        changed = self.pipeline.shared.changed or any(each.changed for each in states) or self._checkpoints()
        alerts = self.alert_turns.write_due(self.pipeline.partitions)
        due = self.meter.has_news() or changed or alerts or not self.inputs.marked or self.readiness.proof_due
        if self.inputs.positions and (self.inputs.moved or due or self.pace.waits_for_others):
            self._commit_to_kafka()
        # 5. Only now does any of it count.
        self.pipeline.commit()
        self.budget.committed(self.writer.take_effort())
        self._report_compaction()
        self.inputs.commit()
        self.metrics.record(self.processor.outcomes, self.processor.refusals)
        self.alert_turns.committed(alerts, self.processor.outcomes, self.replica.serving)
        self.metrics.drift.describe(self.alert_turns.alerts, alerts)
        self.processor.clear()

    @contextmanager
    def aborting(self) -> Iterator[None]:
        """Undo the work so far if Kafka refuses any of it."""
        try:
            yield
        except AbortedError as error:
            self.abort(str(error))
        except FencedError:
            self.budget.failed(self.writer.take_effort())
            raise

    def abort(self, reason: str) -> None:
        log.warning("aborted a transaction; its work will be done again", reason=reason)
        self.budget.failed(self.writer.take_effort())
        self.writer.abort()
        self.writer.take_effort()
        self.pipeline.rollback()
        self.replica.rollback()
        self.inputs.rollback()
        self.metrics.aborts.inc()
        self.processor.clear()

    def _commit_to_kafka(self) -> None:
        question = self.watch.before_commit()
        self.budget.spend(lessons=sum(outcome.counts["learned"] for outcome in self.processor.outcomes))
        # 1. The outputs are on their way. Each partition's state follows.
        size = self.budget.slice_bytes(self._checkpoints())
        for partition, state_log in self.assignment.state_logs.items():
            offset = self.inputs.positions[self.events_topic, partition].offset
            written = state_log.write(self.writer, Place(offset, self.watch.ids[self.events_topic]), size)
            self.budget.spend(checkpoint_bytes=written)
        # 2. The shared logs come last, because an open transaction holds back all their readers.
        self.strays.write(self.writer)
        if self.aggregates:
            self.budget.spend(
                checkpoint_bytes=self.aggregates.write(self.writer, size, self.pace.replay_time)
            )
        lessons = [lesson for outcome in self.processor.outcomes for lesson in outcome.lessons]
        block = write_lessons(self.writer, lessons, self.pace.replay_time) if lessons else None
        # 3. The offsets of every partition, moved or not: Kafka checks membership only when it gets offsets.
        self.writer.send_offsets(self._offsets(), self.inputs.consumer)
        self.writer.flush()
        self.watch.confirm(question)
        self.writer.commit()
        self.readiness.committed(self.inputs.moved)
        # 4. The log will return these lessons, and the model need not learn them again.
        if block:
            self.replica.sent(block, lessons)
        if self.aggregates:
            self.aggregates.committed()

    def _checkpoints(self) -> int:
        """How many are under way."""
        of_states = sum(each.checkpointing for each in self.pipeline.partitions.values())
        return of_states + bool(self.aggregates and self.aggregates.checkpointing)

    def _offsets(self) -> list[TopicPartition]:
        positions = self.inputs.positions
        marks = [str(self._mark(source)) for source in positions]
        marks[0] += status_text(self.meter.status)
        return [
            TopicPartition(*it, positions[it].offset, mark) for it, mark in zip(positions, marks, strict=True)
        ]

    def _mark(self, source: Source) -> Mark:
        mark = self.pace.mark(source, self.watch.ids[source[0]])._replace(committed_at=int(time.time()))
        if source != (self.events_topic, 0):
            return mark
        return mark._replace(strays=len(self.pipeline.shared.strays), **self.assignment.shared_ids)

    def _report_compaction(self) -> None:
        for source, position in self.inputs.positions.items():
            if position.compacted:
                self.metrics.discontinuities.report(Discontinuity("compacted", position.compacted), *source)
