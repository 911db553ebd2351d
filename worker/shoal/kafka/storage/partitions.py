"""The state topic: restoring the partitions that a replica is given, and saving their changes."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import structlog
from confluent_kafka import TopicPartition

from shoal.errors import DamagedError, NewerFormatError, ShoalError
from shoal.formats.chunks import Assembler, parse_key, unique_name
from shoal.kafka.clients import Clients, closed_in_time
from shoal.kafka.reader import Heartbeat, LogReader, TrimmedError, bounds, patiently
from shoal.kafka.sample import sound
from shoal.kafka.topics import trim
from shoal.kafka.writer import Writer
from shoal.state.gauges import ERASED
from shoal.state.partition import PartitionState, restore

log = structlog.get_logger()


class Restored(NamedTuple):
    state: PartitionState | None
    """None for a partition of the labels topic."""
    offset: int
    """Where its input continues."""
    lessons_end: int
    strays_end: int
    """The earlier owner's last commit lies before these, so both logs must be read that far first."""
    missed: int


def skip_earlier_events(clients: Clients, sources: Sequence[tuple[str, int]], heartbeat: Heartbeat) -> None:
    """For `start=latest`. It commits a new deployment's start, so no restart or added partition skips anything."""
    events, state = map(clients.settings.topic, ("events", "state"))
    numbers = [partition for topic, partition in sources if topic == events]

    def commit_if_new() -> int:
        found = sound(consumer.committed([TopicPartition(events, number) for number in numbers], timeout=2))
        state_ends = (bounds(clients, state, number, heartbeat)[1] for number in numbers)
        if any(each.offset >= 0 for each in found) or any(state_ends):
            return 0
        ends = [TopicPartition(events, each, bounds(clients, events, each, heartbeat)[1]) for each in numbers]
        return len(sound(consumer.commit(offsets=ends, asynchronous=False)))

    with closed_in_time(clients.observer()) as consumer:
        patiently(commit_if_new, heartbeat)


def restore_partition(clients: Clients, topic: str, partition: int, heartbeat: Heartbeat) -> Restored:
    settings = clients.settings
    is_events = topic == settings.topic("events")
    with LogReader(clients, "state", partition) as reader:
        # This comes first, because it waits for the earlier owner's open transaction to end.
        offset = reader.group_offset(topic, partition, heartbeat)
        state = _read_state(reader, partition, heartbeat) if is_events else None
    first, end = bounds(clients, topic, partition, heartbeat)
    if offset < 0 and state and state.input_offset is not None:
        offset = state.input_offset
        log.warning(
            "the group's offset has expired; going on from the state's", partition=partition, offset=offset
        )
    elif offset < 0:
        offset = first
    if offset > end:
        raise ShoalError(
            f"Partition {partition} of {topic} ends at offset {end}, but {offset} records were served. If the topic "
            f"was replaced, reset the offsets of the group {clients.group} with kafka-consumer-groups.sh."
        )
    lessons, strays = (bounds(clients, settings.topic(of), 0, heartbeat)[1] for of in ("lessons", "strays"))
    return Restored(state, max(offset, first), lessons, strays, max(0, first - offset))


def _read_state(reader: LogReader, partition: int, heartbeat: Heartbeat) -> PartitionState:
    while True:
        try:
            return restore(_blocks(reader, heartbeat))
        except TrimmedError:
            continue  # The earlier owner's last checkpoint took effect meanwhile.
        except (DamagedError, NewerFormatError) as error:
            raise ShoalError(f"Cannot restore partition {partition} of {reader.topic}. {error}") from error


def _blocks(reader: LogReader, heartbeat: Heartbeat) -> Iterator[bytes]:
    first, end = reader.bounds(heartbeat)
    reader.seek(first)
    assembler = Assembler()
    for message in reader.read_until(end, heartbeat):
        if block := assembler.add(parse_key(message.key()), message.value(), message.offset() or 0):
            yield block.data


class StateLog:
    """One partition's writing side."""

    def __init__(self, clients: Clients, partition: int, state: PartitionState, heartbeat: Heartbeat) -> None:
        self._clients, self._partition, self._state, self._heartbeat = clients, partition, state, heartbeat
        self._checkpoint_offset: int | None = None
        self._checkpoint_time = time.monotonic()

    def write(self, writer: Writer, input_offset: int) -> None:
        state = self._state
        blocks = [state.next_slice()] if state.checkpointing else []
        if blocks or state.changed or state.input_offset != input_offset:
            blocks.append(state.delta(input_offset))
        for block in blocks:
            writer.write_block("state", unique_name("state"), block, self._partition)

    def tend(self) -> None:
        """Between transactions: trim behind a finished checkpoint, or begin one."""
        state, erase_by = self._state, self._checkpoint_time + self._clients.settings.labels.erase_within
        if state.checkpointing:
            return
        if self._checkpoint_offset is not None:
            trim(self._clients, "state", self._partition, self._checkpoint_offset)
            self._checkpoint_offset, self._checkpoint_time = None, time.monotonic()
        elif state.outgrown or (state.gauges[ERASED] and time.monotonic() > erase_by):
            topic = self._clients.settings.topic("state")
            _, self._checkpoint_offset = bounds(self._clients, topic, self._partition, self._heartbeat)
            state.begin_checkpoint()
            state.commit()
