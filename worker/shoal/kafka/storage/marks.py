"""What a worker notes beside each offset that it commits."""

import re
from typing import NamedTuple

from confluent_kafka import TopicPartition

# The first release noted only the time.
_WRITTEN = re.compile(r"(\d{1,19})(?: (\S*) (\d{1,19}))?")


class Mark(NamedTuple):
    time: int = 0
    """The partition's stream time, from which other replicas tell what may expire."""
    topic_id: str = ""
    """A topic that is deleted and made again has another."""
    waiting: int = 0
    """How many events the partition's state holds."""

    def __str__(self) -> str:
        return f"{self.time} {self.topic_id} {self.waiting}"


def mark_of(commit: TopicPartition) -> Mark | None:
    """None for an offset that was set by hand, since Kafka's tools note nothing."""
    if not (match := _WRITTEN.fullmatch(commit.metadata or "")):
        return None
    return Mark(int(match[1]), match[2] or "", int(match[3] or 0))
