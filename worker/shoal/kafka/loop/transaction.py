"""One stretch of work, which takes effect whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import structlog
from confluent_kafka import TopicPartition

from shoal.kafka.loop.alerts import AlertTurns
from shoal.kafka.loop.assignment import Assignment
from shoal.kafka.loop.inputs import Inputs, Source
from shoal.kafka.loop.processor import Processor
from shoal.kafka.storage.lessons import write_lessons
from shoal.kafka.storage.marks import Mark
from shoal.kafka.storage.strays import StrayLog
from shoal.kafka.writer import AbortedError, Writer
from shoal.pipeline.step import Pipeline
from shoal.replica.replica import Replica
from shoal.state.gauges import CLOCK
from shoal.telemetry.metrics import Metrics

log = structlog.get_logger()


@dataclass(kw_only=True)
class Transaction:
    events_topic: str
    inputs: Inputs
    pipeline: Pipeline
    replica: Replica
    # What it writes, in this order.
    processor: Processor
    alert_turns: AlertTurns
    assignment: Assignment
    strays: StrayLog
    writer: Writer
    metrics: Metrics

    def commit(self) -> None:
        """Raises AbortedError."""
        self.processor.drain()
        self.alert_turns.keep_references(self.pipeline.partitions)
        states = self.pipeline.partitions.values()
        changed = self.pipeline.shared.changed or any(each.changed or each.checkpointing for each in states)
        alerts = self.alert_turns.write_due(self.pipeline.partitions)
        if self.inputs.positions and (self.inputs.moved or changed or alerts):
            self._commit_to_kafka()
        # 5. Only now does any of it count.
        self.pipeline.commit()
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

    def abort(self, reason: str) -> None:
        log.warning("aborted a transaction; its work will be done again", reason=reason)
        self.writer.abort()
        self.pipeline.rollback()
        self.replica.rollback()
        self.inputs.rollback()
        self.metrics.aborts.inc()
        self.processor.clear()

    def _commit_to_kafka(self) -> None:
        # 1. The outputs are on their way. Each partition's state follows.
        for partition, state_log in self.assignment.state_logs.items():
            state_log.write(self.writer, self.inputs.positions[self.events_topic, partition].offset)
        # 2. The shared logs come last, because an open transaction holds back all their readers.
        self.strays.write(self.writer)
        lessons = [lesson for outcome in self.processor.outcomes for lesson in outcome.lessons]
        block = write_lessons(self.writer, lessons) if lessons else None
        # 3. The offsets of every partition, moved or not: Kafka checks membership only when it gets offsets.
        self.writer.commit([self._offset(source) for source in self.inputs.positions], self.inputs.consumer)
        # 4. The log will return these lessons, and the model need not learn them again.
        if block:
            self.replica.sent(block)

    def _offset(self, source: Source) -> TopicPartition:
        """It carries the partition's stream time, from which other replicas tell what may expire."""
        position, is_events = self.inputs.positions[source], source[0] == self.events_topic
        clock = self.pipeline.partitions[source[1]].gauges[CLOCK] if is_events else position.time
        return TopicPartition(*source, position.offset, str(Mark(int(clock))))
