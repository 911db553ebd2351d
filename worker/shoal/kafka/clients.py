"""Kafka clients, configured in one place."""

import logging
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from typing import Any, TypeVar

from confluent_kafka import Consumer, IsolationLevel, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from shoal.config import Settings
from shoal.errors import ShoalError
from shoal.kafka.advice import advice
from shoal.kafka.iam import with_iam_login
from shoal.kafka.secrets import revealed, without_secrets

TIMEOUT = 10.0
"""Seconds for one request."""

Source = tuple[str, int]
"""A topic and a partition."""
Client = TypeVar("Client", Consumer, Producer, AdminClient)

_TRANSACTION_MS = 10_000
"""One open transaction holds back every reader of the lessons, so a dead writer's must end soon."""

_READING = {
    "isolation.level": "read_committed",
    "enable.auto.commit": False,
    "enable.auto.offset.store": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "fetch.queue.backoff.ms": 10,
    "fetch.wait.max.ms": 100,
    "fetch.error.backoff.ms": 100,
    "queued.min.messages": 20_000,
    "queued.max.messages.kbytes": 16_384,
    "fetch.max.bytes": 8 << 20,
}
_WRITING = {
    "enable.idempotence": True,
    "delivery.report.only.error": True,
    "partitioner": "murmur2_random",  # As Java's, so that a key has the same partition as in users' topics.
    "linger.ms": 10,
    "queue.buffering.max.kbytes": 65_536,
    "retry.backoff.ms": 10,
}
MASKED_FATAL = (SystemError, AttributeError)
"""A producer runs further callbacks while it raises a fatal error, which then turns into one of these."""
_COMPRESSION_REFUSED = (KafkaError.UNSUPPORTED_COMPRESSION_TYPE, KafkaError.UNSUPPORTED_FOR_MESSAGE_FORMAT)


class UnreachableError(ShoalError):
    """The brokers did not answer, which may pass."""


def sources_of(partitions: list[TopicPartition]) -> list[Source]:
    return [(each.topic, each.partition) for each in partitions]


def close(consumer: Consumer) -> None:
    """The client's own call has no time limit, and recovery must not hang on a consumer that it is done with."""
    closing = threading.Thread(target=consumer.close, daemon=True)
    closing.start()
    closing.join(TIMEOUT)


@contextmanager
def closed_in_time(consumer: Consumer) -> Iterator[Consumer]:
    try:
        yield consumer
    finally:
        close(consumer)


class Clients:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.group = settings.group or settings.name
        self.last_error: KafkaError | None = None
        """The latest failure to connect or log in, which says more than the time-out that follows it."""
        self._compression = "lz4"
        self.admin = self._create(AdminClient, {})

    @property
    def transaction_seconds(self) -> float:
        """After which Kafka aborts a transaction."""
        given = self.settings.kafka.get("transaction.timeout.ms")
        return (int(given.get_secret_value()) if given else _TRANSACTION_MS) / 1000

    @property
    def classic_protocol(self) -> bool:
        given = self.settings.kafka.get("group.protocol")
        return not given or given.get_secret_value().lower() == "classic"

    def reader(self, **properties: object) -> Consumer:
        """For reading assigned partitions. It never joins the group, and never commits."""
        return self._create(Consumer, _READING | {"group.id": self.group} | properties)

    def observer(self) -> Consumer:
        """For the group's offsets as last committed, without waiting for open transactions.

        The admin client could tell them too, but librdkafka 2.16 crashes if the coordinator moves meanwhile.
        """
        return self.reader(**{"isolation.level": "read_uncommitted"})

    def member(self, instance: str) -> Consumer:
        """Under the newer protocol the brokers assign and time out, and refuse a static member's successor."""
        classic = {
            "group.instance.id": instance,
            "partition.assignment.strategy": "cooperative-sticky",
            "session.timeout.ms": 10_000,
            "heartbeat.interval.ms": 500,
        }
        stuck = {"max.poll.interval.ms": 60_000}  # How long a stuck replica keeps its partitions.
        return self.reader(**stuck, **(classic if self.classic_protocol else {}))

    def producer(self, instance: str | None = None, seconds: float = 0, **properties: object) -> Producer:
        """Transactional if it has an instance. `seconds` overrules the transactions' time-out."""
        transactions = {
            "transactional.id": f"{self.group}.{instance}",
            "transaction.timeout.ms": _TRANSACTION_MS,
        }
        defaults = _WRITING | {"compression.type": self._compression} | (transactions if instance else {})
        forced = {"transaction.timeout.ms": round(1000 * seconds)} if seconds else {}
        return self._create(Producer, defaults | properties, **forced)

    def compression_refusal(self, failure: KafkaError | None) -> str | None:
        """Says so if a record was refused for its compression. Producers made after that use none."""
        if failure is None or failure.code() not in _COMPRESSION_REFUSED:
            return None
        refusal = f"The brokers refuse the compression ({failure.str()}). See to kafka.compression.type."
        if self.settings.kafka.keys() & {"compression.type", "compression.codec"}:
            raise ShoalError(refusal)
        self._compression = "none"
        return refusal

    def offsets(
        self, partitions: Sequence[Source], which: OffsetSpec, committed: bool, seconds: float = 2.0
    ) -> list[int]:
        """Raises KafkaException while a partition has no leader that answers."""
        asked = [TopicPartition(*partition) for partition in partitions]
        level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
        try:
            answers = self.admin.list_offsets(
                dict.fromkeys(asked, which), isolation_level=level, request_timeout=seconds
            )
            if wait(answers.values(), timeout=seconds + TIMEOUT).not_done:
                raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
            offsets = [answers[partition].result().offset for partition in asked]
            if min(offsets) < 0:  # librdkafka gives this, and no error, for a partition without a leader.
                raise KafkaException(KafkaError(KafkaError.LEADER_NOT_AVAILABLE))
        except KafkaException:
            # The admin client would go on asking a former leader for minutes.
            for topic in {topic for topic, _ in partitions}:
                self.admin.list_topics(topic, timeout=seconds)
            raise
        return offsets

    def unreachable(self, error: KafkaException) -> UnreachableError:
        self.admin.poll(0)
        cause = self.last_error or error.args[0]
        return UnreachableError(
            f"Cannot reach Kafka at {self.settings.brokers}: {cause.str()}. {advice(cause)}".strip()
        )

    def _create(self, kind: type[Client], defaults: dict[str, Any], **forced: Any) -> Client:
        common: dict[str, Any] = {
            "bootstrap.servers": self.settings.brokers,
            "client.id": self.settings.name,
            "allow.auto.create.topics": False,
            "reconnect.backoff.max.ms": 2000,
            "socket.nagle.disable": True,
            "log_level": 2 if self.settings.log_level != "debug" else 7,
            "logger": logging.getLogger("librdkafka"),
            "error_cb": self._note_error,
        }
        given = revealed(self.settings.kafka)
        try:
            return kind(common | defaults | with_iam_login(given) | forced)
        except (KafkaException, ValueError, TypeError) as error:
            message = error.args[0].str() if isinstance(error, KafkaException) else str(error)
            if "No provider for SASL mechanism" in message:
                message = (
                    "set sasl.mechanism to PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM"
                )
            raise ShoalError(f"Invalid setting kafka: {without_secrets(message, given)}") from None

    def _note_error(self, error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self.last_error = error
