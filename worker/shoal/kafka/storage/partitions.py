"""The state topic: restoring the partitions that a replica is given, and saving their changes."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import structlog
from confluent_kafka import Message, TopicCollection, TopicPartition

from shoal.errors import DamagedError, NewerFormatError, ShoalError
from shoal.formats.chunks import Assembler, Block, parse_key, unique_name
from shoal.kafka.clients import TIMEOUT, Clients, closed_in_time
from shoal.kafka.decoding import headers_of
from shoal.kafka.reader import Heartbeat, LogReader, TrimmedError, bounds, with_retries
from shoal.kafka.sample import without_errors
from shoal.kafka.storage.continuity import Continuation, Place, continuation
from shoal.kafka.storage.marks import Mark, mark_of
from shoal.kafka.topics import trim
from shoal.kafka.writer import Writer
from shoal.state.folder import StateFolder
from shoal.state.gauges import ERASED
from shoal.state.partition import PartitionState
from shoal.state.restoring import Restorer

log = structlog.get_logger()

_INPUT_HEADER = "shoal.input"
"""On each record of the state, the id of the topic that its input offset belongs to."""
_CHECKPOINT_HEADER = "shoal.checkpoint"
"""While a whole checkpoint is under way, the offset up to which the topic will be trimmed."""


class Restored(NamedTuple):
    state: PartitionState | None
    """None for a partition of the labels topic."""
    input: Continuation
    log_ends: dict[str, int]
    """By role. The earlier owner's last commit lies before these, so the shared logs must be read that far first."""
    mark: Mark


def skip_earlier_events(clients: Clients, sources: Sequence[tuple[str, int]], heartbeat: Heartbeat) -> None:
    """For `start=latest`. It commits a new deployment's start, so no restart or added partition skips anything."""
    events, state = map(clients.settings.topic, ("events", "state"))
    numbers = [partition for topic, partition in sources if topic == events]

    def commit_if_new() -> int:
        found = without_errors(
            consumer.committed([TopicPartition(events, number) for number in numbers], timeout=2)
        )
        state_ends = (bounds(clients, state, number, heartbeat)[1] for number in numbers)
        if any(each.offset >= 0 for each in found) or any(state_ends):
            return 0
        ends = [TopicPartition(events, each, bounds(clients, events, each, heartbeat)[1]) for each in numbers]
        return len(without_errors(consumer.commit(offsets=ends, asynchronous=False)))

    with closed_in_time(clients.observer()) as consumer:
        with_retries(commit_if_new, heartbeat)


def topic_id(clients: Clients, topic: str) -> str:
    (described,) = clients.admin.describe_topics(TopicCollection([topic]), request_timeout=TIMEOUT).values()
    return str(described.result().topic_id)


def restore_partition(
    clients: Clients, topic: str, partition: int, current_id: str, heartbeat: Heartbeat, read: "StateReader"
) -> Restored:
    settings, state, stored = clients.settings, None, None
    with LogReader(clients, "state", partition) as reader:
        # This comes first, because it waits for the earlier owner's open transaction to end.
        commit = reader.group_offset(topic, partition, heartbeat)
        if topic == settings.topic("events"):
            state, stored = read.state(reader, partition, heartbeat)
    first, end = bounds(clients, topic, partition, heartbeat)
    going_on = continuation(
        commit.offset, mark_of(commit), stored, Place(first, current_id), state is not None
    )
    if going_on.offset > end:
        raise ShoalError(
            f"Partition {partition} of {topic} ends at offset {end}, but the worker would go on at {going_on.offset}. "
            f"Say where it should, by resetting the offsets of the group {clients.group} with kafka-consumer-groups.sh."
        )
    if commit.offset < 0 and stored and not going_on.found:
        log.warning(
            "the group's offset has expired; going on from the state's",
            partition=partition,
            offset=stored.offset,
        )
    if state and stored and stored.topic_id != current_id:
        state.input_offset = None  # So that the first commit stores the id, even at the same offset.
        state.commit()
    shared = (role for role in ("lessons", "strays", "aggregates") if role in settings.internal_roles)
    log_ends: dict[str, int] = {
        role: bounds(clients, settings.topic(role), 0, heartbeat)[1] for role in shared
    }
    return Restored(state, going_on, log_ends, mark_of(commit) or Mark())


class StateReader(NamedTuple):
    folder: StateFolder | None = None
    keeps_waiting: bool = True
    """False where the state is only checked."""

    def state(
        self, reader: LogReader, partition: int, heartbeat: Heartbeat
    ) -> tuple[PartitionState, Place | None]:
        uses_cache = self.folder is not None
        with self.folder.restoring[partition] if self.folder else nullcontext():
            while True:
                heartbeat()
                try:
                    cache = self.folder.cache(partition, empty=not uses_cache) if self.folder else None
                    return _read_state(reader, Restorer(cache, self.keeps_waiting), heartbeat)
                except TrimmedError:
                    continue  # The earlier owner's last checkpoint took effect meanwhile.
                except (DamagedError, NewerFormatError) as error:
                    if not uses_cache:
                        raise ShoalError(
                            f"Cannot restore partition {partition} of {reader.topic}. {error}"
                        ) from error
                    log.info(
                        "no usable cache; reading the whole state", partition=partition, reason=str(error)
                    )
                    uses_cache = False


def _read_state(
    reader: LogReader, restorer: Restorer, heartbeat: Heartbeat
) -> tuple[PartitionState, Place | None]:
    first, end = reader.bounds(heartbeat)
    last: Message | None = None

    def blocks() -> Iterator[Block]:
        nonlocal last
        reader.seek(restorer.start(first))
        assembler = Assembler()
        for last in reader.read_until(end, heartbeat):
            if block := assembler.add(parse_key(last.key()), last.value(), last.offset() or 0):
                yield block

    state = restorer.read(blocks())
    if last is None or state.input_offset is None:
        return state, None
    noted = {name: (value or b"").decode(errors="replace") for name, value in headers_of(last)}
    if (checkpoint := noted.get(_CHECKPOINT_HEADER, "")).isdecimal() and int(checkpoint) > first:
        state.gauges[ERASED] = 1  # The checkpoint was cut short, and may have been meant to erase.
        state.commit()
    return state, Place(state.input_offset, noted.get(_INPUT_HEADER, ""))


class StateLog:
    """One partition's writing side."""

    def __init__(self, clients: Clients, partition: int, state: PartitionState, heartbeat: Heartbeat) -> None:
        self._clients, self._partition, self._state, self._heartbeat = clients, partition, state, heartbeat

    def write(self, writer: Writer, place: Place, slice_bytes: int) -> int:
        """Returns how many bytes of a checkpoint it wrote."""
        state, headers = self._state, [(_INPUT_HEADER, place.topic_id.encode())]
        if state.rewrite:
            headers.append((_CHECKPOINT_HEADER, b"%d" % state.rewrite.offset))
        blocks = {unique_name("state"): state.next_slice(slice_bytes)} if state.checkpointing else {}
        checkpoint_bytes = sum(map(len, blocks.values()))
        if blocks or state.changed or state.input_offset != place.offset:
            name = unique_name("state")
            blocks[name] = state.delta(place.offset, name)
        for name, block in blocks.items():
            writer.write_block("state", name, block, self._partition, headers=headers)
        return checkpoint_bytes

    def maintain(self) -> None:
        """Call between transactions."""
        clients, settings = self._clients, self._clients.settings

        def log_end() -> int:
            return bounds(clients, settings.topic("state"), self._partition, self._heartbeat)[1]

        trim(clients, "state", self._partition, self._state.tend(log_end, settings.labels.erase_within))
