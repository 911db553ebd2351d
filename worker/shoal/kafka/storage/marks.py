"""What a worker notes beside each offset that it commits."""

import re
from typing import NamedTuple

import msgspec
from confluent_kafka import TopicPartition

from shoal.formats.status import ReplicaStatus

# The first release noted only the time.
_WRITTEN = re.compile(r"(\d{1,19})(?: (\S*) (\d{1,19}(?: \d{1,19}){8}) (\S*) (\S*))?")
_BEFORE_STATUS = "|"


class Mark(NamedTuple):
    time: int = 0
    """The partition's stream time, from which other replicas tell what may expire."""
    topic_id: str = ""
    """A topic that is deleted and made again has another."""
    waiting: int = 0
    """How many events the partition's state holds."""
    unread_from: int = 0
    """No record after the offset should be earlier than this."""
    entities: int = 0
    sampled_out: int = 0
    """The threshold of its sample of waiting events."""
    strays_offset: int = 0
    """The partition has been offered all that the strays topic holds before this."""
    event_time: int = 0
    """That which closes its periods."""
    reach: int = 0
    """In a replay, the time that its replica expects to reach within a few commits."""
    committed_at: int = 0
    """In epoch seconds. While it changes, some replica serves the partition."""
    strays: int = 0
    """How many labels wait. Like the ids of the shared topics, it is noted on the first events partition."""
    strays_id: str = ""
    aggregates_id: str = ""

    def __str__(self) -> str:
        return " ".join(map(str, self))


def status_text(status: ReplicaStatus) -> str:
    """It follows the mark of one of the replica's partitions."""
    return _BEFORE_STATUS + msgspec.json.encode(status).decode()


def status_in(commit: TopicPartition) -> ReplicaStatus | None:
    try:
        return msgspec.json.decode((commit.metadata or "").partition(_BEFORE_STATUS)[2], type=ReplicaStatus)
    except msgspec.DecodeError:
        return None


def mark_of(commit: TopicPartition) -> Mark | None:
    """None for an offset that was set by hand, since Kafka's tools note nothing."""
    if not (match := _WRITTEN.fullmatch((commit.metadata or "").partition(_BEFORE_STATUS)[0])):
        return None
    if match[2] is None:
        return Mark(int(match[1]), unread_from=int(match[1]), reach=int(match[1]))
    return Mark._make([int(match[1]), match[2], *map(int, match[3].split()), match[4], match[5]])
