"""The aggregates topic, from which every replica builds the same table."""

import time
import uuid
from contextlib import suppress

import numpy as np
import structlog
from confluent_kafka import Message

from shoal.errors import DamagedError, NewerFormatError, ShoalError
from shoal.formats.aggregates import AGGREGATES, ERASES, UpdateBlock, Updates
from shoal.formats.chunks import Assembler, ChunkKey, parse_key, unique_name
from shoal.kafka.clients import Clients
from shoal.kafka.reader import Heartbeat, LogReader, dated
from shoal.kafka.topics import trim
from shoal.kafka.writer import Writer
from shoal.pipeline.aggregates.stage import AggregateStage
from shoal.state.aggregates.checkpoints import Restoration, TableCheckpoint
from shoal.state.store import NO_KEYS

log = structlog.get_logger()

_UPDATES, _ERASURES, _SLICE = "updates", "erasures", "slice"
"""A block is named KIND.WRITER.UNIQUE. Erasures are updates of which at least one erases."""
_SMALLEST_LOG_BYTES = 16 << 20
_LONGEST_CHECKPOINT_GAP = 86400
"""So that evicted keys leave the topic too."""
_TRIM_DELAY = 30.0
"""A replica that had not read as far as a trim would have to restore everything."""
_LONGEST_FOLLOW = 1.0


class AggregateLog:
    """Construction restores the table. A replica applies its own updates at once, so it skips them in the log."""

    def __init__(
        self, clients: Clients, reader: LogReader, stage: AggregateStage, heartbeat: Heartbeat
    ) -> None:
        self._clients, self._reader, self._stage = clients, reader, stage
        self._assembler, self._own = Assembler(), uuid.uuid4().hex[:16]
        self._log_bytes, self._erased_at = 0, -1
        self._checkpoint: TableCheckpoint | None = None
        self._uncommitted: TableCheckpoint | None = None
        self._checkpoint_time = time.monotonic()
        self._first, end = reader.bounds(heartbeat)
        self._restoration = Restoration(stage.table, self._first)
        reader.seek(self._first)
        for message in reader.read_until(end, heartbeat):
            self._take(message)
        if not self._restoration.whole:
            raise self._refusal("Records were deleted that no checkpoint covers.")
        log.info("restored the aggregates", keys=len(stage.table), first=self._first, offset=self.offset)

    @property
    def offset(self) -> int:
        return self._reader.position

    @property
    def checkpointing(self) -> bool:
        return self._checkpoint is not None and not self._checkpoint.finished

    def follow(self, until: int | None = None) -> None:
        """Read what has arrived, between transactions."""
        deadline = time.monotonic() + _LONGEST_FOLLOW
        for message in self._reader.poll(until=until):
            self._take(message)
            if time.monotonic() > deadline:
                break

    def write(self, writer: Writer, slice_bytes: int, stream_time: int) -> int:
        """Returns how many bytes of a checkpoint it wrote. Call `committed` if the transaction commits."""
        if updates := self._stage.updates:
            erases = any((each.kinds == ERASES).any() for each in updates)
            tickets = np.concatenate([NO_KEYS, *self._stage.tickets])
            self._write(
                writer, _ERASURES if erases else _UPDATES, UpdateBlock([*updates], tickets), stream_time
            )
        self._uncommitted = self._checkpoint
        if not self._checkpoint or self._checkpoint.finished:
            return 0
        piece, self._uncommitted = self._checkpoint.next_slice(self._stage.table, self.offset, slice_bytes)
        return self._write(writer, _SLICE, UpdateBlock([piece]))

    def committed(self) -> None:
        if self.checkpointing:
            self._checkpoint, self._checkpoint_time = self._uncommitted, time.monotonic()

    def maintain(self, in_charge: bool) -> None:
        """Between transactions: begin a checkpoint, or trim behind one. One replica does it for all."""
        settings, age = self._clients.settings, time.monotonic() - self._checkpoint_time
        if not (in_charge and settings.topics.manage):
            self._checkpoint = None
        elif not self._checkpoint:
            if self._is_due(age):
                start = self._assembler.resume_from(self.offset)
                self._checkpoint, self._log_bytes = TableCheckpoint(start, self._stage.table.length), 0
        elif self._checkpoint.finished and age > min(_TRIM_DELAY, settings.labels.erase_within):
            self._first, self._checkpoint = self._checkpoint.start, None
            trim(self._clients, "aggregates", 0, self._first)

    def _is_due(self, age: float) -> bool:
        table, erase_within = self._stage.table, self._clients.settings.labels.erase_within
        return (
            self._log_bytes > max(_SMALLEST_LOG_BYTES, len(table) * table.row_bytes)
            or (self._erased_at >= self._first and age > erase_within)
            or (self._log_bytes > 0 and age > _LONGEST_CHECKPOINT_GAP)
        )

    def _write(self, writer: Writer, kind: str, block: UpdateBlock, stream_time: int = 0) -> int:
        data = AGGREGATES.pack(block)
        writer.write_block("aggregates", unique_name(f"{kind}.{self._own}"), data, headers=dated(stream_time))
        return len(data)

    def _take(self, message: Message) -> None:
        try:
            self._apply(parse_key(message.key()), message.value() or b"", message.offset() or 0)
        except DamagedError as error:
            raise self._refusal(f"At offset {message.offset()}: {error}.") from error
        except NewerFormatError as error:
            raise ShoalError(f"Cannot read {self._reader.topic}. {error}") from error

    def _apply(self, key: ChunkKey, value: bytes, offset: int) -> None:
        kind, _, writer = key.name.rpartition(".")[0].partition(".")
        self._log_bytes += len(value) * (kind != _SLICE)
        if kind == _ERASURES:
            self._erased_at = offset
        if writer == self._own or (kind == _SLICE and self._restoration.whole):
            return
        block = None
        with suppress(DamagedError):  # A trim may cut through a block that its checkpoint covers.
            block = self._assembler.add(key, value, offset)
        if block:
            self._stage.discount(unpacked := AGGREGATES.unpack(block.data))
            for part in unpacked.parts:
                if self._restoration.whole and isinstance(part, Updates):
                    self._stage.apply(part)
                else:
                    self._restoration.take(part, writer, offset)

    def _refusal(self, problem: str) -> ShoalError:
        return ShoalError(
            f"Cannot restore the aggregates from {self._reader.topic}. {problem} "
            "Bring the topic back from a copy, or delete it to start them empty."
        )
