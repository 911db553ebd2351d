"""The input topics: the group's consumer, and how far each partition has been served."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import structlog
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Message, TopicPartition
from numpy.typing import NDArray

from shoal.errors import ShoalError
from shoal.kafka.clients import Clients, Source, sources_of
from shoal.kafka.decoding import timestamps_of
from shoal.kafka.reader import TrimmedError, raise_if_denied
from shoal.kernels.arrays import Integers
from shoal.pipeline.batch import LABELS_TOPIC

log = structlog.get_logger()

Listener = Callable[[list[Source]], None]

_EVENTS, _LABELS, _SERVED = _ROLES = range(3)
_CLEANER_SECONDS = 15.0
"""A reader that reached the end this lately reads what no compaction has had time for."""


class DisplacedError(Exception):
    """The group knows another member by this one's name: a namesake, or this one's own rejoin after a freeze."""


@dataclass
class Fetched:
    messages: list[Message]
    partitions: Integers
    timestamps: Integers
    served: NDArray[np.bool_] | None = None
    """Which are of the served topic, if any is."""

    @cached_property
    def size_bytes(self) -> int:
        """Estimated from a few of the records."""
        sample = self.messages[:: 1 + len(self.messages) // 16]
        return sum(map(len, sample)) * len(self.messages) // max(1, len(sample))


@dataclass
class Position:
    offset: int
    committed: int
    time: int = 0
    """The latest record's timestamp."""
    held: bool = False
    needs_seek: bool = True
    stalled_until: float = 0.0
    marked: bool = False
    """Whether this replica has committed it yet."""
    at_end_at: float = -float("inf")
    compacted: int = 0
    """The offsets since the last commit that compaction may have emptied."""


class Inputs:
    """An assigned partition stays paused until `start` is called for it."""

    def __init__(self, clients: Clients, instance: str, compacted: Collection[str]) -> None:
        self.consumer: Consumer = clients.member(instance)
        self.positions: dict[Source, Position] = {}
        self.allowance = 1
        """The most records that a fetch may give, whatever its own limit."""
        self._settings, self._compacted = clients.settings, compacted
        self._classic, self._outside = clients.classic_protocol, self.consumer.consumer_group_metadata()
        self._served = self._settings.topic("served") if self._settings.serve.enabled else None
        self._topics = [
            self._settings.topic("events"),
            self._settings.topics.labels or "",
            self._served or "",
        ]
        self._role_of: dict[str | None, int] = {
            topic: role for role, topic in enumerate(self._topics) if topic
        }

    def subscribe(self, assigned: Listener, revoked: Listener, lost: Listener) -> None:
        """The listeners are called inside `fetch`."""

        def on_assign(consumer: Consumer, partitions: list[TopicPartition]) -> None:
            sources = sources_of(partitions := self._with_served(partitions))
            consumer.incremental_assign([TopicPartition(*each, OFFSET_BEGINNING) for each in sources])
            consumer.pause(partitions)
            self._distrust_the_client()
            assigned(sources)

        def on_leave(listener: Listener, consumer: Consumer, partitions: list[TopicPartition]) -> None:
            self._distrust_the_client()
            listener(sources_of(partitions := self._with_served(partitions)))
            for source in sources_of(partitions):
                self.positions.pop(source, None)
            if self._served:
                consumer.incremental_unassign(partitions)

        topics = self._settings.input_topics
        self.consumer.subscribe(topics, on_assign, partial(on_leave, revoked), partial(on_leave, lost))

    @property
    def joined_in_silence(self) -> bool:
        """Under the newer protocol no listener hears of an empty assignment. Only the member's epoch changes."""
        return not self._classic and self.consumer.consumer_group_metadata() != self._outside

    def start(self, source: Source, offset: int) -> None:
        self.positions[source] = Position(offset, offset)

    def hold(self, source: Source, held: bool) -> None:
        position = self.positions[source]
        if held and not position.held:
            self.consumer.pause([TopicPartition(*source)])
            position.needs_seek = True
        position.held = held

    def put_back(self, message: Message, seconds: float) -> None:
        """Leave a fetched record and the rest of its partition unserved, and fetch them again after a while."""
        source = source_of(message)
        position = self.positions[source]
        position.offset = message.offset() or 0
        position.time = max(0, min(position.time, message.timestamp()[1]))
        position.compacted = 0
        self.stall(source, seconds)

    def stall(self, source: Source, seconds: float) -> None:
        position = self.positions[source]
        position.needs_seek, position.stalled_until = True, time.monotonic() + seconds
        self.consumer.pause([TopicPartition(*source)])

    def fetch(self, limit: int, timeout: float) -> Fetched:
        """The next records of the started partitions."""
        self._seek()
        try:
            messages = self._consume(min(limit, self.allowance), timeout)
        except KafkaException as error:
            raise DisplacedError(error.args[0].str()) from None
        if notices := [message for message in messages if message.error() is not None]:
            messages = [message for message in messages if message.error() is None]
        fetched = self._accept(messages)
        for notice in notices:
            self._handle_notice(notice)
        return fetched

    @property
    def moved(self) -> bool:
        return any(position.offset != position.committed for position in self.positions.values())

    @property
    def marked(self) -> bool:
        return all(position.marked for position in self.positions.values())

    def commit(self) -> None:
        for position in self.positions.values():
            position.committed, position.marked, position.compacted = position.offset, True, 0

    def rollback(self) -> None:
        for position in self.positions.values():
            position.offset, position.time, position.needs_seek = position.committed, 0, True
            position.compacted = 0

    def _with_served(self, partitions: list[TopicPartition]) -> list[TopicPartition]:
        """The group is not asked for the served topic, as each of its partitions must go with that of the events."""
        numbers = [each.partition for each in partitions if each.topic == self._settings.topic("events")]
        return partitions + [TopicPartition(self._served, number) for number in numbers if self._served]

    def _consume(self, limit: int, timeout: float) -> list[Message]:
        return self.consumer.consume(limit, timeout)

    def _distrust_the_client(self) -> None:
        """In a rebalance librdkafka pauses every partition, and resumes where it believes that we are."""
        for position in self.positions.values():
            position.needs_seek = True

    def _seek(self) -> None:
        for source, position in self.positions.items():
            if position.needs_seek and not position.held and position.stalled_until <= time.monotonic():
                try:
                    self.consumer.resume([TopicPartition(*source)])
                    self.consumer.seek(TopicPartition(*source, position.offset))
                    position.needs_seek = False
                except KafkaException as error:
                    log.debug("the partition is not ready to seek", source=source, error=str(error))

    def _reading(self, source: Source) -> Position | None:
        """Whatever was fetched before a pending seek is from the wrong place."""
        position = self.positions.get(source)
        return position if position and not position.needs_seek else None

    def _accept(self, messages: list[Message]) -> Fetched:
        roles = np.full(size := len(messages), _EVENTS)
        if len(self._role_of) > 1:
            roles = np.fromiter(map(self._role_of.__getitem__, map(Message.topic, messages)), np.int64, size)
        partitions = np.fromiter(map(Message.partition, messages), np.int64, size)
        offsets = np.fromiter(map(Message.offset, messages), np.int64, size)
        timestamps, accepted = timestamps_of(messages), np.zeros(size, np.bool_)
        codes = partitions * len(_ROLES) + roles
        for code in set(codes.tolist()):
            partition, role = divmod(code, len(_ROLES))
            position = self._reading(source := (self._topics[role], partition))
            if position and len(new := np.flatnonzero((codes == code) & (offsets >= position.offset))):
                accepted[new] = True
                if source[0] in self._compacted and time.monotonic() - position.at_end_at > _CLEANER_SECONDS:
                    position.compacted += int(offsets[new[-1]]) + 1 - position.offset - len(new)
                position.offset, position.time = int(offsets[new[-1]]) + 1, int(timestamps[new[-1]])
        if len(order := np.flatnonzero(accepted)) < size:
            messages = list(map(messages.__getitem__, order.tolist()))
        partitions, served = np.where(roles == _LABELS, LABELS_TOPIC, partitions), roles[order] == _SERVED
        return Fetched(messages, partitions[order], timestamps[order], served if served.any() else None)

    def _handle_notice(self, notice: Message) -> None:
        error = notice.error()
        assert error is not None
        position = self._reading(source_of(notice))
        if error.code() == KafkaError._PARTITION_EOF:
            if position:  # This passes the markers of the producers' transactions.
                position.offset = max(position.offset, notice.offset() or 0)
                position.at_end_at = time.monotonic()
        elif error.code() == KafkaError._AUTO_OFFSET_RESET:
            if position:
                raise TrimmedError(f"{notice.topic()} no longer holds offset {position.offset}")
        elif error.code() in (KafkaError._FATAL, KafkaError.FENCED_INSTANCE_ID):
            raise DisplacedError(error.str())
        elif error.code() == KafkaError.INCONSISTENT_GROUP_PROTOCOL:
            raise ShoalError("Another program uses Shoal's consumer group. Set `group` to a name of its own.")
        else:
            raise_if_denied(error)
            log.warning("the consumer reported an error", error=error.str())


def source_of(message: Message) -> Source:
    return message.topic() or "", message.partition() or 0
