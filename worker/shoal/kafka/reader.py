"""Reads one partition of an internal topic."""

import time
from collections.abc import Callable, Iterator
from typing import Self, TypeVar

import structlog
from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import OffsetSpec

from shoal.errors import ShoalError
from shoal.kafka.clients import Clients, close
from shoal.telemetry.timer import Timer

log = structlog.get_logger()

Heartbeat = Callable[[], None]
"""Called while waiting. It raises InterruptedError to end the wait."""

Answer = TypeVar("Answer")

_TIME_HEADER = "shoal.time"
"""On a block that was written in a replay: the stream time up to which its writer knew the input."""
_REMINDER_SECONDS = 15.0
"""A long wait must not be silent, nor a short one noisy."""
_DENIED = (KafkaError.TOPIC_AUTHORIZATION_FAILED, KafkaError.GROUP_AUTHORIZATION_FAILED)


class TrimmedError(Exception):
    """The reader's position is no longer in the log."""


def with_retries(request: Callable[[], Answer], heartbeat: Heartbeat) -> Answer:
    """Repeat a request until the brokers answer it."""
    reminder = Timer(_REMINDER_SECONDS, at_once=False)
    while True:
        heartbeat()
        try:
            return request()
        except KafkaException as error:
            raise_if_denied(error.args[0])
            if reminder.fires():
                log.warning("waiting for the brokers", error=error.args[0].str())
            time.sleep(0.1)


def raise_if_denied(error: KafkaError, topic: str | None = None) -> None:
    if error.code() in _DENIED:
        what = f"access to {topic}" if topic else "access"
        raise ShoalError(
            f"Kafka denied {what}: {error.str()}. `shoal check` lists the rights that are missing."
        )


def bounds(clients: Clients, topic: str, partition: int, heartbeat: Heartbeat) -> tuple[int, int]:
    """A partition's first offset and its true end, which open transactions do not hold back."""

    def ask(which: OffsetSpec) -> int:
        return clients.offsets([(topic, partition)], which, committed=False)[0]

    first = with_retries(lambda: ask(OffsetSpec.earliest()), heartbeat)
    return first, with_retries(lambda: ask(OffsetSpec.latest()), heartbeat)


def dated(stream_time: int) -> list[tuple[str, bytes]]:
    """The headers that keep a block from readers that are at an earlier time."""
    return [(_TIME_HEADER, b"%d" % stream_time)] if stream_time else []


def _date_of(message: Message) -> int:
    value = dict(message.headers() or ()).get(_TIME_HEADER)
    return int(value) if value and value.isdigit() else 0


class LogReader:
    """Gives committed records only."""

    def __init__(self, clients: Clients, role: str, partition: int = 0) -> None:
        self.topic, self._partition, self._clients = clients.settings.topic(role), partition, clients
        self._consumer = clients.reader()
        self.position = 0
        """The next offset. It also passes transaction markers and aborted records, which are never seen."""
        self.held: Message | None = None
        """The next record, if its time has not come."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        close(self._consumer)

    def bounds(self, heartbeat: Heartbeat) -> tuple[int, int]:
        return bounds(self._clients, self.topic, self._partition, heartbeat)

    def seek(self, offset: int) -> None:
        self.position, self.held = offset, None
        self._consumer.assign([TopicPartition(self.topic, self._partition, offset)])

    def group_offset(self, topic: str, partition: int, heartbeat: Heartbeat) -> TopicPartition:
        """The group's commit, once no open transaction can change it. Its offset is negative if there is none."""

        def ask() -> TopicPartition:
            (committed,) = self._consumer.committed([TopicPartition(topic, partition)], timeout=2)
            if committed.error:
                raise KafkaException(committed.error)
            return committed

        return with_retries(ask, heartbeat)

    def poll(self, timeout: float = 0, until: int | None = None) -> Iterator[Message]:
        """The records that have arrived, up to one dated after `until`. It waits up to `timeout` for the first."""
        while (message := self._consumer.poll(timeout) if self.held is None else self.held) is not None:
            timeout, error, offset, self.held = 0, message.error(), message.offset() or 0, None
            if error is None and until is not None and _date_of(message) > until:
                self.held = message
                return
            if error is None:
                self.position = offset + 1
                yield message
            elif error.code() == KafkaError._PARTITION_EOF:
                self.position = max(self.position, offset)
            elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                raise TrimmedError(f"{self.topic} no longer holds offset {self.position}")
            else:
                raise_if_denied(error)

    def read_until(self, end: int, heartbeat: Heartbeat) -> Iterator[Message]:
        reminder = Timer(_REMINDER_SECONDS, at_once=False)
        while self.position < end:
            heartbeat()
            if reminder.fires():
                where = {"topic": self.topic, "at": self.position, "end": end}
                log.warning("still reading; an open transaction may hold it back", **where)
            for message in self.poll(0.1):
                yield message
                heartbeat()
                if self.position >= end:
                    return
