"""Writes records in transactions."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any

import structlog
from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

from shoal.errors import ShoalError
from shoal.formats.chunks import split
from shoal.kafka.clients import Clients
from shoal.kafka.reader import Heartbeat

log = structlog.get_logger()

_PATIENCE = 2.0
_LONGEST_WAIT = 20.0
"""The transaction has timed out long since. A producer that is still waiting may never recover."""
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


def produce_all(
    producer: Producer,
    topic: str,
    values: Iterable[bytes],
    keys: Iterable[bytes | None],
    heartbeat: Heartbeat,
) -> None:
    """Waits while the producer's queue is full."""
    produce = producer.produce
    for value, key in zip(values, keys, strict=True):
        try:
            produce(topic, value, key)
        except BufferError:
            produce_one(producer, heartbeat, topic, value=value, key=key)


def produce_one(producer: Producer, heartbeat: Heartbeat, topic: str, **record: Any) -> None:
    while True:
        try:
            return producer.produce(topic, **record)
        except BufferError:
            heartbeat()
            producer.poll(0.005)


class Writer:
    """The first write begins a transaction."""

    def __init__(self, clients: Clients, instance: str, heartbeat: Heartbeat) -> None:
        self._clients, self._settings, self._heartbeat = clients, clients.settings, heartbeat
        self._failure: KafkaError | None = None
        self._producer = clients.producer(instance, on_delivery=self._delivered)
        self._open = False
        # This ends the transaction that a killed predecessor left open, and fences it should it be alive.
        self._insist(lambda: self._producer.init_transactions(_PATIENCE))

    def write_all(self, role: str, values: Iterable[bytes], keys: Iterable[bytes | None]) -> None:
        topic = self._settings.topic(role)
        self._within(lambda: produce_all(self._producer, topic, values, keys, self._heartbeat))

    def write(self, role: str, **record: Any) -> None:
        topic = self._settings.topic(role)
        self._within(lambda: produce_one(self._producer, self._heartbeat, topic, **record))

    def write_block(self, role: str, name: str, data: bytes, partition: int = 0) -> None:
        for key, value in split(name, data):
            self.write(role, key=key, value=value, partition=partition)

    def commit(self, offsets: Sequence[TopicPartition] = (), consumer: Consumer | None = None) -> None:
        """The offsets are what fences a replica that has lost its partitions, so a worker always gives them."""
        self._within(lambda: None)
        if consumer is not None:
            send, membership = self._producer.send_offsets_to_transaction, consumer.consumer_group_metadata()
            self._insist(lambda: send(list(offsets), membership, _PATIENCE))
        self._insist(lambda: self._producer.commit_transaction(_PATIENCE))
        self._open = False

    def abort(self) -> None:
        if self._open:
            self._insist(lambda: self._producer.abort_transaction(_PATIENCE))
        self._open = False

    def _within(self, write: Callable[[], None]) -> None:
        if not self._open:
            self._insist(self._producer.begin_transaction)
            self._open, self._failure = True, None
        try:
            write()
        except KafkaException as error:
            self._raise_if_permanent(error.args[0])
            raise AbortedError(error.args[0].str()) from error

    def _insist(self, call: Callable[[], None]) -> None:
        """A call that timed out may still land, so only the same call may follow it, or else a new producer."""
        deadline = time.monotonic() + _LONGEST_WAIT
        while True:
            try:
                return call()
            except KafkaException as exception:
                error = exception.args[0]
                self._raise_if_permanent(error)
                if error.txn_requires_abort():
                    raise AbortedError(error.str()) from exception
                if not error.retriable() or time.monotonic() > deadline:
                    raise FencedError(error.str()) from exception
                log.warning("waiting for the brokers", error=error.str())
                self._heartbeat()

    def _raise_if_permanent(self, error: KafkaError) -> None:
        with suppress(KafkaException):  # A fenced producer raises here too.
            self._producer.poll(0)
        if refusal := self._clients.compression_refusal(self._failure):
            raise FencedError(refusal)
        for cause in (self._failure, error):
            if cause is not None and cause.code() in _PERMANENT:
                raise ShoalError(f"Kafka refuses the worker's writes: {cause.str()}")

    def _delivered(self, error: KafkaError | None, message: Message) -> None:
        if error is not None and self._failure is None:
            self._failure = KafkaError(error.code(), f"{message.topic()}: {error.str()}")
