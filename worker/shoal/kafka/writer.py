"""Writes records in transactions."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import structlog
from confluent_kafka import (
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    ThrottleEvent,
    TopicPartition,
)

from shoal.config import OUTPUTS
from shoal.errors import ShoalError
from shoal.formats.chunks import split
from shoal.kafka.clients import MASKED_FATAL, Clients
from shoal.kafka.reader import Heartbeat

log = structlog.get_logger()

Headers = list[tuple[str, str | bytes | None]]

_CALL_SECONDS = 2.0
_LONGEST_WAIT = 20.0
"""The transaction has timed out long since. A producer that is still waiting may never recover."""
_LONGEST_TRANSACTION = 900.0  # What brokers allow by default.
_TIME_OUT_GROWTH = 6
# Trying these again cannot help.
_PERMANENT = (
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_TRANSACTION_TIMEOUT,
)


class AbortedError(Exception):
    """The transaction cannot commit. Abort it, and go back to the last commit."""


class FencedError(Exception):
    """The producer is of no more use, and the last commit's fate may be unknown. Restore everything."""


class UsurpedError(FencedError):
    """Fenced well before the transaction could time out: another producer has taken this one's name."""


@dataclass
class Effort:
    """What a transaction wrote, before compression, and how long it waited for Kafka."""

    bytes: int = 0
    seconds: float = 0.0


def produce_all(
    producer: Producer,
    topic: str,
    values: Iterable[bytes],
    keys: Iterable[bytes | None],
    heartbeat: Heartbeat,
    headers: Headers | None = None,
) -> None:
    """Waits while the producer's queue is full."""
    produce: Callable[..., None] = producer.produce
    for value, key in zip(values, keys, strict=True):
        try:
            produce(topic, value, key, -1, None, None, 0, headers)  # By keyword it takes half as long again.
        except BufferError:
            produce_one(producer, heartbeat, topic, value=value, key=key, headers=headers)


def produce_one(producer: Producer, heartbeat: Heartbeat, topic: str, **record: Any) -> None:
    while True:
        try:
            return producer.produce(topic, **record)
        except BufferError:
            heartbeat()
            producer.poll(0.005)


def _or_give_up(call: Callable[[], object], seconds: float) -> None:
    """For a call that may never return. Its thread is then left behind, and the next producer fences its own."""
    outcome = Future[object]()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        outcome.result(seconds)
    except TimeoutError:
        raise FencedError(f"the producer has not answered for {seconds:g} seconds") from None


class Writer:
    """The first write begins a transaction. Each output names its deployment in a header."""

    def __init__(
        self,
        clients: Clients,
        instance: str,
        heartbeat: Heartbeat,
        on_throttle: Callable[[ThrottleEvent], None] = lambda _: None,
    ) -> None:
        self._clients, self._settings, self._heartbeat = clients, clients.settings, heartbeat
        self._failure: KafkaError | None = None
        self._instance, self._on_throttle, self._was_throttled = instance, on_throttle, False
        self._signature: Headers = [("shoal.deployment", self._settings.name.encode())]
        self._open, self._began, self._effort = False, -float("inf"), Effort()
        self._connect(clients.transaction_seconds)

    def write_all(self, role: str, values: Iterable[bytes], keys: Iterable[bytes | None]) -> None:
        """For outputs."""
        topic, values = self._settings.topic(role), list(values)
        self._effort.bytes += sum(map(len, values))
        self._within(
            lambda: produce_all(self._producer, topic, values, keys, self._heartbeat, self._signature)
        )

    def write(self, role: str, value: bytes, headers: Sequence[tuple[str, Any]] = (), **record: Any) -> None:
        topic = self._settings.topic(role)
        record |= {
            "value": value,
            "headers": [*headers, *(self._signature if role in OUTPUTS else ())] or None,
        }
        self._effort.bytes += len(value)
        self._within(lambda: produce_one(self._producer, self._heartbeat, topic, **record))

    def write_block(self, role: str, name: str, data: bytes, partition: int = 0, **record: Any) -> None:
        for key, value in split(name, data):
            self.write(role, key=key, value=value, partition=partition, **record)

    def send_offsets(self, offsets: Sequence[TopicPartition], consumer: Consumer) -> None:
        """They are what fences a replica that has lost its partitions, so a worker always gives them."""
        self._within(lambda: None)
        send, membership = self._producer.send_offsets_to_transaction, consumer.consumer_group_metadata()
        self._retry(
            lambda: _or_give_up(lambda: send(list(offsets), membership, _CALL_SECONDS), self._longest_wait)
        )

    def flush(self) -> None:
        """Wait until each record is delivered or has failed, which takes at most the transaction's time-out."""

        def deliver() -> None:
            if self._producer.flush(_CALL_SECONDS):
                raise KafkaException(
                    KafkaError(KafkaError._TIMED_OUT, "records are undelivered", retriable=True)
                )

        self._retry(deliver)

    def commit(self) -> None:
        self._within(lambda: None)
        self._retry(lambda: self._producer.commit_transaction(_CALL_SECONDS))
        self._open = False

    def commit_whole(self, write: Callable[[], object]) -> None:
        """Commit what cannot be split. Under a quota it gets ever longer time-outs, until one is enough."""
        while True:
            try:
                write()
                self.commit()
                break
            except (AbortedError, FencedError) as error:
                if (
                    isinstance(error, UsurpedError)
                    or not self._was_throttled
                    or self._seconds >= _LONGEST_TRANSACTION
                ):
                    raise
                log.warning(
                    "a quota held up a whole model, so the next try gets more time", seconds=self._seconds
                )
                self._connect(min(_TIME_OUT_GROWTH * self._seconds, _LONGEST_TRANSACTION))
        if self._seconds != self._clients.transaction_seconds:
            self._connect(self._clients.transaction_seconds)

    def take_effort(self) -> Effort:
        """Since it was last taken."""
        effort, self._effort = self._effort, Effort()
        return effort

    def abort(self) -> None:
        if self._open:
            self._retry(lambda: self._producer.abort_transaction(_CALL_SECONDS))
        self._open = False

    @property
    def _longest_wait(self) -> float:
        return max(_LONGEST_WAIT, 2 * self._seconds)

    def _connect(self, seconds: float) -> None:
        self._seconds, self._open = seconds, False
        callbacks = {"on_delivery": self._delivered, "throttle_cb": self._throttled}
        self._producer = self._clients.producer(self._instance, seconds, **callbacks)
        # This ends the transaction that a killed predecessor left open, and fences it should it be alive.
        self._retry(lambda: self._producer.init_transactions(_CALL_SECONDS))
        self.take_effort()

    def _throttled(self, event: ThrottleEvent) -> None:
        self._was_throttled |= bool(event.throttle_time)
        self._on_throttle(event)

    def _within(self, write: Callable[[], None]) -> None:
        if not self._open:
            self._retry(self._producer.begin_transaction)
            self._open, self._failure, self._began = True, None, time.monotonic()
        try:
            with self._calling():
                write()
        except KafkaException as error:
            self._raise_if_permanent(error.args[0])
            raise AbortedError(self._reason(error.args[0])) from error

    def _retry(self, call: Callable[[], None]) -> None:
        """A call that timed out may still land, so only the same call may follow it, or else a new producer."""
        deadline = time.monotonic() + self._longest_wait
        while True:
            try:
                with self._calling():
                    return call()
            except KafkaException as exception:
                error = exception.args[0]
                self._raise_if_permanent(error)
                if error.txn_requires_abort():
                    raise AbortedError(self._reason(error)) from exception
                young = time.monotonic() - self._began < self._seconds / 2
                if error.code() == KafkaError._FENCED and young:
                    raise UsurpedError(error.str()) from exception
                if not error.retriable() or time.monotonic() > deadline:
                    raise FencedError(self._reason(error)) from exception
                log.warning("waiting for the brokers", error=error.str())
                self._heartbeat()

    @contextmanager
    def _calling(self) -> Iterator[None]:
        started = time.monotonic()
        try:
            yield
        except MASKED_FATAL as error:
            raise FencedError("the producer was fenced, or its transaction timed out") from error
        finally:
            self._effort.seconds += time.monotonic() - started

    def _reason(self, error: KafkaError) -> str:
        """Only the first record that failed tells the topic."""
        return f"{error.str()} ({self._failure.str()})" if self._failure else error.str()

    def _raise_if_permanent(self, error: KafkaError) -> None:
        with suppress(KafkaException, *MASKED_FATAL):  # A fenced producer raises here too.
            self._producer.poll(0)
        if refusal := self._clients.compression_refusal(self._failure):
            raise FencedError(refusal)
        for cause in (self._failure, error):
            if cause is not None and cause.code() in _PERMANENT:
                raise ShoalError(f"Kafka refuses the worker's writes: {cause.str()}")

    def _delivered(self, error: KafkaError | None, message: Message) -> None:
        if error is not None and self._failure is None:
            self._failure = KafkaError(error.code(), f"{message.topic()}: {error.str()}")
