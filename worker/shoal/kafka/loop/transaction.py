"""One stretch of work, which takes effect whole or not at all."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

import structlog
from confluent_kafka import TopicPartition

from shoal.kafka.loop.alerts import AlertTurns
from shoal.kafka.loop.conveyor import Conveyor
from shoal.kafka.loop.inputs import Inputs, Source
from shoal.kafka.loop.outbox import Outbox
from shoal.kafka.storage.lessons import write_lessons
from shoal.kafka.storage.partitions import StateLog
from shoal.kafka.storage.strays import StrayLog
from shoal.kafka.writer import AbortedError, Writer
from shoal.pipeline.step import Pipeline
from shoal.records.outputs.alerts import Alert
from shoal.replica.replica import Replica
from shoal.state.partition import CLOCK
from shoal.telemetry.metrics import Metrics

log = structlog.get_logger()


@dataclass(kw_only=True)
class Transaction:
    events_topic: str
    inputs: Inputs
    pipeline: Pipeline
    replica: Replica
    # What it writes, in this order.
    conveyor: Conveyor
    outbox: Outbox
    alert_turns: AlertTurns
    state_logs: Mapping[int, StateLog]
    strays: StrayLog
    writer: Writer
    metrics: Metrics

    def commit(self) -> None:
        """Raises AbortedError; then call `abort`."""
        self.conveyor.drain()
        states = self.pipeline.partitions.values()
        changed = self.pipeline.strays.changed or any(
            state.changed or state.checkpointing for state in states
        )
        alerts = self.alert_turns.due(self.pipeline.partitions)
        if alerts:
            self.outbox.write_alerts(alerts)
        if self.inputs.positions and (self.inputs.moved or changed or alerts):
            self._commit_to_kafka()
        # 5. Only now does any of it count.
        self.pipeline.commit()
        self.inputs.commit()
        self.metrics.record(self.conveyor.outcomes, self.conveyor.refusals)
        self._watch(written=alerts)
        self.conveyor.clear()

    def abort(self, reason: AbortedError | str) -> None:
        log.warning("aborted a transaction; its work will be done again", reason=str(reason))
        self.writer.abort()
        self.pipeline.rollback()
        self.replica.rollback()
        self.inputs.rollback()
        self.metrics.aborts.inc()
        self.conveyor.clear()

    def _watch(self, written: list[Alert]) -> None:
        """What this commit's outcomes give rise to is written in a later one."""
        alerts = self.alert_turns.alerts
        alerts.settle(written)
        alerts.observe(self.conveyor.outcomes, self.replica.serving, time.time_ns() // 10**6)
        self.metrics.drift.describe(alerts, written)

    def _commit_to_kafka(self) -> None:
        # 1. The outputs are on their way. Each partition's state follows.
        for partition, state_log in self.state_logs.items():
            state_log.write(self.writer, self.inputs.positions[self.events_topic, partition].offset)
        # 2. The shared logs come last, because an open transaction holds back all their readers.
        self.strays.write(self.writer)
        lessons = [lesson for outcome in self.conveyor.outcomes for lesson in outcome.lessons]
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
        return TopicPartition(*source, position.offset, str(clock))
