"""Writes to the served topic without ever waiting. The producer's queue is the buffer."""

from collections.abc import Callable, Iterable

import structlog
from confluent_kafka import KafkaError, KafkaException, Message, Producer

from shoal.kafka.clients import MASKED_FATAL, TIMEOUT, Clients
from shoal.telemetry.serve import ServeMetrics
from shoal.telemetry.timer import Timer

log = structlog.get_logger()

_LOG_SECONDS = 10.0


class Recorder:
    def __init__(self, clients: Clients, metrics: ServeMetrics) -> None:
        self._clients, self._metrics = clients, metrics
        self._producer, self._log_timer = self._new_producer(), Timer(_LOG_SECONDS)
        metrics.buffered.set_function(lambda: len(self._producer))

    def write(self, values: Iterable[bytes], keys: Iterable[bytes | None], timestamp: int) -> list[str]:
        """Returns a cause for each record that it could not take."""
        produce: Callable[..., None] = self._producer.produce
        topic, failures = self._clients.settings.topic("served"), []
        for value, key in zip(values, keys, strict=True):
            try:
                produce(topic, value, key, -1, None, None, timestamp)
            except BufferError:
                failures.append("buffer_full")
            except KafkaException:
                failures.append("rejected")
        return failures

    def lose(self, cause: str, count: int = 1, detail: str = "") -> None:
        self._metrics.lost.labels(cause).inc(count)
        if self._log_timer.fires() or cause == "stopped":
            log.error("lost served records", cause=cause, records=count, detail=detail)

    def poll(self) -> None:
        """Call often: it hears of failures, and renews logins."""
        try:
            self._producer.poll(0)
        except (KafkaException, *MASKED_FATAL) as error:  # It is fatal to the producer.
            broken, self._producer = self._producer, self._new_producer()
            self.lose("rejected", len(broken), str(error))

    def close(self) -> None:
        if left := self._producer.flush(TIMEOUT):
            self.lose("stopped", left)

    def _new_producer(self) -> Producer:
        limits = {
            "queue.buffering.max.kbytes": self._clients.settings.serve.buffer_bytes >> 10,
            "queue.buffering.max.messages": 2**31 - 1,
            "message.timeout.ms": 0,
            # While records wait behind an unanswered batch, librdkafka's thread spins. This ends that sooner.
            "socket.timeout.ms": round(1000 * TIMEOUT),
        }
        return self._clients.producer(None, on_delivery=self._failed, **limits)

    def _failed(self, error: KafkaError | None, _: Message) -> None:
        self.lose("rejected", detail=error.str() if error else "")
