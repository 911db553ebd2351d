"""Writes alerts into transactions, such that replicas that see one drift write one record.

A replica that is not alone waits for its turn, and reads the end of the alerts topic. If another has lately
written an alert of the same kind, it leaves that kind to the other.
"""

import time
from collections.abc import Collection, Iterator
from concurrent.futures import Executor, Future

import structlog
from confluent_kafka import KafkaException

from shoal.errors import ShoalError
from shoal.kafka.clients import Clients
from shoal.kafka.loop.outbox import Outbox
from shoal.kafka.reader import Heartbeat, LogReader, TrimmedError
from shoal.kafka.topics import partition_counts
from shoal.pipeline.alerts import Alerts
from shoal.pipeline.batch import Outcome
from shoal.records.outputs.alerts import Alert
from shoal.replica.model import Model

log = structlog.get_logger()

_TURN_SECONDS, _MOST_TURNS = 2, 32
_SAME_DRIFT_MS = 600_000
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
        self._outbox, self._pool, self._heartbeat = outbox, pool, beat
        # A producer that was fenced may have committed these without learning of it.
        self._doubtful = list(alerts.unwritten)
        self._reading: Future[dict[str, int]] | None = None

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
        if alone and not self._doubtful and self._reading is None:
            return list(unwritten)
        if self._reading is None and (alone or self._has_turn(min(partitions))):
            self._reading = self._pool.submit(self._recent_ids)
        if self._reading is None or not self._reading.done():
            return []
        recent, self._reading, self._doubtful = self._reading.result(), None, []
        self.alerts.settle([alert for alert in unwritten if self._is_told(alert, recent, alone)])
        return list(unwritten)

    def _has_turn(self, partition: int) -> bool:
        """The second half of a turn is left for the reading and the commit."""
        turns = min(self._partition_count, _MOST_TURNS)
        return 0 <= time.time() / _TURN_SECONDS % turns - partition % turns < 0.5

    def _is_told(self, alert: Alert, recent: dict[str, int], alone: bool) -> bool:
        kind, own = f"{alert.kind}/", f"{alert.kind}/{self.alerts.instance}/"
        by_others = (when for key, when in recent.items() if key.startswith(kind) and not key.startswith(own))
        lately = any(alert.time - when < _SAME_DRIFT_MS for when in by_others)
        return alert.id in recent or (lately and not alone)

    def _recent_ids(self) -> dict[str, int]:
        """With their timestamps. Better an alert twice than none, so a failure gives no ids."""
        try:
            count = partition_counts(self._clients).get(self._clients.settings.topic("alerts"), 0)
            return dict(pair for partition in range(count) for pair in self._tail(partition))
        except (KafkaException, ShoalError, TrimmedError) as error:
            log.warning("could not read the alerts topic, so replicas may repeat an alert", error=str(error))
            return {}

    def _tail(self, partition: int) -> Iterator[tuple[str, int]]:
        with LogReader(self._clients, "alerts", partition) as reader:
            first, end = reader.bounds(self._heartbeat)
            reader.seek(max(first, end - _TAIL))
            for message in reader.read_until(end, self._heartbeat):
                yield (message.key() or b"").decode(errors="replace"), message.timestamp()[1]
