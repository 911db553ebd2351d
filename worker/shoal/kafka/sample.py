"""Reads ranges of a topic once, without joining the group or committing."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import OffsetSpec

from shoal.errors import ShoalError
from shoal.kafka.clients import Clients, Source, closed_in_time

Offsets = list[TopicPartition]

_LEAST_A_PARTITION = 30
_LEADER_AWAY = (KafkaError.NOT_LEADER_FOR_PARTITION, KafkaError.LEADER_NOT_AVAILABLE)
_COORDINATOR_AWAY = (
    KafkaError._TIMED_OUT,
    KafkaError._WAIT_COORD,
    KafkaError.NOT_COORDINATOR,
    KafkaError.COORDINATOR_LOAD_IN_PROGRESS,
    KafkaError.COORDINATOR_NOT_AVAILABLE,
)


class OffsetRange(NamedTuple):
    start: int
    end: int


def offset_ranges(clients: Clients, topic: str, seconds: float) -> dict[int, OffsetRange]:
    """Each partition's range of committed records. It waits for leaders, which a new topic briefly lacks."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return _ask_ranges(clients, topic, seconds)
        except KafkaException as error:
            if error.args[0].code() not in _LEADER_AWAY or time.monotonic() > deadline:
                raise clients.unreachable(error) from None
            time.sleep(0.05)


def _ask_ranges(clients: Clients, topic: str, seconds: float) -> dict[int, OffsetRange]:
    found = clients.admin.list_topics(topic, timeout=seconds).topics[topic]
    if found.error:
        raise ShoalError(f"Cannot read the topic {topic}: {found.error.str()}")
    partitions = [(topic, number) for number in found.partitions]
    starts, ends = (
        clients.offsets(partitions, which, committed=True, seconds=seconds)
        for which in (OffsetSpec.earliest(), OffsetSpec.latest())
    )
    return dict(zip(found.partitions, map(OffsetRange, starts, ends), strict=True))


def read(
    clients: Clients, topic: str, wanted: Mapping[int, OffsetRange], seconds: float
) -> Iterator[Message]:
    """The records in each partition's range, less any that have aged out."""
    with closed_in_time(
        clients.reader(**{"auto.offset.reset": "earliest", "fetch.wait.max.ms": 10})
    ) as consumer:
        for messages in fetch(consumer, topic, wanted, seconds):
            yield from messages


def fetch(
    consumer: Consumer, topic: str, wanted: Mapping[int, OffsetRange], seconds: float
) -> Iterator[list[Message]]:
    """Assign these ranges, and give the records of each poll. Raises ShoalError if none comes for `seconds`."""
    ends = {partition: end for partition, (start, end) in wanted.items() if start < end}
    consumer.assign([TopicPartition(topic, partition, wanted[partition].start) for partition in ends])
    deadline = time.monotonic() + seconds
    while ends:
        records = []
        for message in consumer.consume(1000, 0.01):
            partition, offset, is_record = (
                message.partition() or 0,
                message.offset() or 0,
                not message.error(),
            )
            if (
                not (is_record or _is_end(message, topic))
                or message.topic() != topic
                or partition not in ends
            ):
                continue
            if is_record and wanted[partition].start <= offset < ends[partition]:
                records.append(message)
            if offset + is_record >= ends[partition]:
                del ends[partition]
                consumer.pause([TopicPartition(topic, partition)])
        if ends and not records and time.monotonic() > deadline:
            raise ShoalError(f"The brokers sent nothing of {topic} for {seconds:g} seconds")
        yield records
        deadline = time.monotonic() + seconds if records else deadline


def _is_end(notice: Message, topic: str) -> bool:
    """Whether this error marks a partition's end. A denial of the group is ignored, as this reader uses none."""
    code = error.code() if (error := notice.error()) else None
    if code == KafkaError.TOPIC_AUTHORIZATION_FAILED:
        raise ShoalError(f"This client may not read {topic}.")
    if code == KafkaError._AUTO_OFFSET_RESET:
        raise ShoalError(f"Records of {topic} aged out while they were being read. Give a later --since.")
    return code == KafkaError._PARTITION_EOF


def newest_records(clients: Clients, topic: str, total: int, seconds: float) -> list[Message]:
    """About `total`, from the ends of all partitions, the oldest first. Tombstones are left out."""
    held = offset_ranges(clients, topic, seconds)
    count = max(_LEAST_A_PARTITION, total // len(held))
    tails = {partition: OffsetRange(max(start, end - count), end) for partition, (start, end) in held.items()}
    found = (message for message in read(clients, topic, tails, seconds) if message.value() is not None)
    return sorted(found, key=lambda message: message.timestamp()[1])


def without_errors(answers: Offsets) -> Offsets:
    if error := next(filter(None, (each.error for each in answers)), None):
        raise KafkaException(error)
    return answers


def ask_coordinator(consumer: Consumer, request: Callable[[], Offsets], seconds: float) -> Offsets:
    """Raises KafkaException. Without any right to the group a request only times out, and a poll says why."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return without_errors(request())
        except KafkaException as exception:
            if (notice := consumer.poll(0.1)) is not None and (error := notice.error()):
                raise KafkaException(error) from None
            if exception.args[0].code() not in _COORDINATOR_AWAY or time.monotonic() > deadline:
                raise


def group_commits(consumer: Consumer, sources: Iterable[Source], seconds: float) -> Offsets:
    """Raises KafkaException."""
    asked = [TopicPartition(*source) for source in sources]
    return ask_coordinator(consumer, lambda: consumer.committed(asked, 1), seconds)
