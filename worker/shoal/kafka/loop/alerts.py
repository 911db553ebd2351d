"""Writes alerts into transactions, such that replicas that see one drift write one record.

A replica that is not alone waits for its turn, and reads the end of the alerts topic. If another has lately
written of the same thing, and of no smaller a change, it leaves that alert to the other.
"""

import time
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Executor

import structlog
from confluent_kafka import KafkaException

from shoal.errors import ShoalError
from shoal.kafka.background import Job
from shoal.kafka.clients import Clients
from shoal.kafka.loop.outbox import Outbox
from shoal.kafka.reader import Heartbeat, LogReader, TrimmedError
from shoal.kafka.topics import partition_counts
from shoal.pipeline.alerts import Alerts
from shoal.pipeline.batch import Outcome
from shoal.records.outputs.alerts import Alert, AlertId
from shoal.replica.model import Model
from shoal.state.partition import PartitionState

log = structlog.get_logger()

_TURN_SECONDS, _MOST_TURNS = 2, 32
_SAME_DRIFT_MS = 600_000
_SAME_SIZE_PERCENT = 20
_TAIL = 500


class AlertTurns:
    def __init__(
        self,
        clients: Clients,
        alerts: Alerts,
        outbox: Outbox,
        partitions: int,
        pool: Executor,
        beat: Heartbeat,
    ) -> None:
        self.alerts, self._clients, self._partition_count = alerts, clients, partitions
        self._outbox, self._reading, self._heartbeat = outbox, Job[set[AlertId]](pool), beat
        # A producer that was fenced may have committed these without learning of it.
        self._doubtful = list(alerts.unwritten)
        self._matched: set[AlertId] = set()
        """Others' records that have stood for an alert of this replica's. A further alert is a further drift."""

    def keep_references(self, partitions: Mapping[int, PartitionState]) -> None:
        self.alerts.keep_references(partitions, time.time_ns() // 10**6)

    def write_due(self, partitions: Collection[int]) -> list[Alert]:
        """`partitions` are those of the events that this replica serves."""
        if due := self._due(partitions):
            self._outbox.write_alerts(due)
        return due

    def committed(self, written: list[Alert], outcomes: list[Outcome], model: Model) -> None:
        """What these outcomes give rise to is written in a later transaction."""
        self.alerts.settle(written)
        self.alerts.observe(outcomes, model, time.time_ns() // 10**6)

    def _due(self, partitions: Collection[int]) -> list[Alert]:
        unwritten = self.alerts.unwritten
        if not unwritten or not partitions:
            return []
        alone = len(partitions) == self._partition_count
        if alone and not self._doubtful and self._reading.idle:
            return list(unwritten)
        if self._reading.idle and (alone or self._has_turn(min(partitions))):
            self._reading.start(self._recent_ids)
        if (recent := self._reading.take()) is None:
            return []
        self._doubtful = []
        self._matched &= recent
        self.alerts.settle([alert for alert in unwritten if self._is_told(alert, recent, alone)])
        return list(unwritten)

    def _has_turn(self, partition: int) -> bool:
        """The second half of a turn is left for the reading and the commit."""
        turns = min(self._partition_count, _MOST_TURNS)
        return 0 <= time.time() / _TURN_SECONDS % turns - partition % turns < 0.5

    def _is_told(self, alert: Alert, recent: set[AlertId], alone: bool) -> bool:
        own = AlertId.parse(alert.id)
        if not own or own in recent or alone:
            return own in recent
        alike = {other for other in recent - self._matched if _stands_for(other, own)}
        self._matched |= alike
        return bool(alike)

    def _recent_ids(self) -> set[AlertId]:
        """Better an alert twice than none, so a failure gives no ids."""
        try:
            count = partition_counts(self._clients).get(self._clients.settings.topic("alerts"), 0)
            keys = [key for partition in range(count) for key in self._tail(partition)]
        except (KafkaException, ShoalError, TrimmedError) as error:
            log.warning("could not read the alerts topic, so replicas may repeat an alert", error=str(error))
            return set()
        return set(filter(None, map(AlertId.parse, keys)))

    def _tail(self, partition: int) -> Iterator[str]:
        with LogReader(self._clients, "alerts", partition) as reader:
            first, end = reader.bounds(self._heartbeat)
            reader.seek(max(first, end - _TAIL))
            for message in reader.read_until(end, self._heartbeat):
                yield (message.key() or b"").decode(errors="replace")


def _stands_for(other: AlertId, own: AlertId) -> bool:
    return (
        other.instance != own.instance
        and (other.kind, other.subject) == (own.kind, own.subject)
        and own.time - other.time < _SAME_DRIFT_MS
        and own.percent < other.percent + _SAME_SIZE_PERCENT
    )
