"""Reads dead letters back, and returns them to their topics, each once.

A consumer group of its own remembers how far each partition was replayed: its offset counts for all reasons, and
the offset's metadata holds a further one for each reason that was replayed alone.
"""

import json
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition

from shoal.errors import ShoalError
from shoal.kafka.clients import TIMEOUT, Clients, closed_in_time
from shoal.kafka.dead_letters import DeadLetter, dead_letter_in
from shoal.kafka.sample import OffsetRange, group_commits, offset_ranges, read
from shoal.kafka.storage.served import take_up_served
from shoal.kafka.writer import AbortedError, FencedError, Writer

_LETTERS_A_COMMIT, _SECONDS_A_COMMIT = 5000, 2.0
_GIVE_UP_SECONDS = 60.0


@dataclass
class _Mark:
    offset: int = 0
    by_reason: dict[str, int] = field(default_factory=dict)

    def covers(self, offset: int, reason: str) -> bool:
        return offset < max(self.offset, self.by_reason.get(reason, 0))

    def advance(self, offset: int, reason: str | None) -> None:
        if reason:
            self.by_reason[reason] = max(offset, self.by_reason.get(reason, 0))
        else:
            self.offset = max(offset, self.offset)


class DeadLetters:
    """With a `reason`, only those of that reason. With `again`, also those that were replayed before."""

    def __init__(self, clients: Clients, reason: str | None, again: bool) -> None:
        self._clients, self._reason, self._again = clients, reason, again
        self._topic, self._group = clients.settings.topic("dead_letters"), f"{clients.group}.replay"
        self._held = offset_ranges(clients, self._topic, TIMEOUT)
        self._give_up_at = time.monotonic() + _GIVE_UP_SECONDS

    def __iter__(self) -> Iterator[DeadLetter]:
        with closed_in_time(self._bookkeeper()) as bookkeeper:
            marks = {} if self._again else self._marks(bookkeeper)
        return (letter for _, letter in self._pending(marks))

    def replay(self) -> Counter[str]:
        """Counts those `replayed`, and those left because they were `cut`."""
        try:
            # The writer comes first: it fences any other replay, whose marks are then final.
            writer = Writer(self._clients, "replay", self._heartbeat)
            with closed_in_time(self._bookkeeper()) as bookkeeper:
                return self._replay(writer, bookkeeper)
        except (AbortedError, FencedError) as error:
            raise ShoalError(
                f"The replay was cut short, and will go on if it is run again: {error}"
            ) from None

    def _replay(self, writer: Writer, bookkeeper: Consumer) -> Counter[str]:
        take_up_served(self._clients)
        roles = {self._clients.settings.topic(role): role for role in self._clients.settings.source_roles}
        marks, counts, since = self._marks(bookkeeper), Counter[str](), time.monotonic()
        for message, letter in self._pending(marks):
            if letter.topic not in roles:
                self._commit(writer, bookkeeper, marks)
                raise ShoalError(
                    f"After {counts['replayed']:,} were replayed, a dead letter is from {letter.topic!r}, which is "
                    "no input topic in these settings. Give the worker's settings, as with --config."
                )
            if not letter.cut:
                _send(writer, roles[letter.topic], letter)
            counts["cut" if letter.cut else "replayed"] += 1
            marks[message.partition() or 0].advance((message.offset() or 0) + 1, self._reason)
            if not counts.total() % _LETTERS_A_COMMIT or time.monotonic() - since > _SECONDS_A_COMMIT:
                self._commit(writer, bookkeeper, marks)
                since = time.monotonic()
        if counts:
            self._commit(writer, bookkeeper, marks)
        return counts

    def _pending(self, marks: dict[int, _Mark]) -> Iterator[tuple[Message, DeadLetter]]:
        marks = {} if self._again else marks
        wanted = {
            partition: OffsetRange(max(start, marks.get(partition, _Mark()).offset), end)
            for partition, (start, end) in self._held.items()
        }
        for message in read(self._clients, self._topic, wanted, TIMEOUT):
            letter, mark = dead_letter_in(message), marks.get(message.partition() or 0, _Mark())
            chosen = letter and self._reason in (None, letter.reason)
            if letter and chosen and not mark.covers(message.offset() or 0, letter.reason):
                yield message, letter

    def _bookkeeper(self) -> Consumer:
        return self._clients.reader(**{"group.id": self._group})

    def _marks(self, bookkeeper: Consumer) -> dict[int, _Mark]:
        try:
            commits = group_commits(bookkeeper, ((self._topic, each) for each in self._held), TIMEOUT)
        except KafkaException as error:
            raise ShoalError(f"Cannot read the group {self._group}: {error.args[0].str()}") from None
        return {
            commit.partition: _Mark(max(0, commit.offset), json.loads(commit.metadata or "{}"))
            for commit in commits
        }

    def _commit(self, writer: Writer, bookkeeper: Consumer, marks: dict[int, _Mark]) -> None:
        self._give_up_at = time.monotonic() + _GIVE_UP_SECONDS
        offsets = [
            TopicPartition(self._topic, partition, mark.offset, json.dumps(mark.by_reason))
            for partition, mark in marks.items()
        ]
        writer.send_offsets(offsets, bookkeeper)
        writer.commit()

    def _heartbeat(self) -> None:
        if time.monotonic() > self._give_up_at:
            raise AbortedError("the brokers do not answer")


def _send(writer: Writer, role: str, letter: DeadLetter) -> None:
    """To its own partition, where its entity and its waiting label are."""
    place = {"partition": letter.partition, "timestamp": max(0, letter.timestamp)}
    writer.write(role, key=letter.key, value=letter.value, headers=letter.headers, **place)
