"""The lessons topic: restoring the model from it, following it, and adding to it."""

import time
from collections.abc import Iterable
from dataclasses import dataclass

import structlog
from confluent_kafka import Message

from shoal.config import Settings
from shoal.errors import DamagedError, NewerFormatError, ShoalError
from shoal.formats.chunks import Assembler, parse_key, unique_name
from shoal.formats.lessons import Configure, Credit, Lesson, Upgrade, pack_lessons
from shoal.kafka.clients import Clients
from shoal.kafka.reader import Heartbeat, LogReader, dated
from shoal.kafka.storage.snapshots import SnapshotReader
from shoal.kafka.writer import Writer
from shoal.replica.replica import Replica
from shoal.replica.settings import SharedSettings

log = structlog.get_logger()

_LONGEST_FOLLOW = 1.0
_OWN_LESSONS_WAIT = 0.03


def write_lessons(writer: Writer, lessons: list[Lesson], stream_time: int = 0) -> bytes:
    block = pack_lessons(lessons)
    writer.write_block("lessons", unique_name("lessons"), block, headers=dated(stream_time))
    return block


def credit(who: str, what: str) -> Credit:
    return Credit(who, what, time.time_ns() // 10**6)


def commit_lessons(writer: Writer, lessons: list[Lesson]) -> None:
    """In a transaction of their own. They may hold a whole model."""
    writer.commit_whole(lambda: write_lessons(writer, lessons))


@dataclass
class LogStart:
    """A worker offers its settings once in its life, and not again when it recovers."""

    settings: Settings
    instance: str
    announced: bool = False


class LessonLog:
    """Construction loads the newest sound snapshot and replays the log after it. Only `adopt` needs a writer."""

    def __init__(
        self, clients: Clients, reader: LogReader, heartbeat: Heartbeat, kind: type[Replica] = Replica
    ) -> None:
        self._reader, self._heartbeat, self._assembler = reader, heartbeat, Assembler()
        self._shared = False
        self.blocks_read = 0
        model, snapshot = SnapshotReader(clients, heartbeat).newest_model()
        self.replica, self.generation = kind(model), snapshot.generation
        reader.seek(snapshot.offset)
        self.catch_up()
        lessons = self.replica.committed.predictor.lessons
        log.info("restored the model", snapshot=snapshot.offset, offset=self.offset, lessons=lessons)

    @property
    def offset(self) -> int:
        return self._reader.position

    @property
    def between_blocks(self) -> bool:
        """Whether a reader could start at `offset`."""
        return self._assembler.resume_from(self.offset) == self.offset

    def catch_up(self) -> None:
        """Read all that has been committed, waiting out open transactions."""
        _, end = self._reader.bounds(self._heartbeat)
        self._apply(self._reader.read_until(end, self._heartbeat))
        self.replica.refresh()

    def follow(self, until: int | None = None) -> None:
        """Read what has arrived, between transactions. In a replay, only what was learned up to a stream time."""
        deadline = time.monotonic() + _LONGEST_FOLLOW
        foreign = self._apply(self._reader.poll(until=until), deadline)
        # Among several writers, the serving model is rebuilt anyway. Lessons still on their way would be learned
        # once more for that, so it pays to wait a moment for them.
        own_deadline = time.monotonic() + _OWN_LESSONS_WAIT
        while (self._shared or foreign) and self.replica.unreturned and self._reader.held is None:
            if time.monotonic() > own_deadline:
                break
            foreign |= self._apply(self._reader.poll(_OWN_LESSONS_WAIT / 3, until), deadline)
        self._shared = foreign
        self.replica.refresh()

    def adopt(self, start: LogStart, writer: Writer) -> None:
        """Bring the log to this release, and to a worker's new settings, before it writes anything else."""
        # Settings that are refused must be so before the fence stops the workers of an earlier release.
        self._lessons_for(start)
        while step := self.replica.committed.next_upgrade_step(start.settings.target):
            self._commit(
                writer, [step, credit(start.instance, "upgrade")] if isinstance(step, Upgrade) else [step]
            )
            if self.replica.committed.configured:  # A new log takes these steps too.
                log.info("put a step of the upgrade into the log", step=type(step).__name__.lower())
        before = self.replica.committed.shared
        if lessons := self._lessons_for(start):
            if parts := [part for it in lessons if isinstance(it, Configure) for part in it.settings]:
                lessons.append(credit(start.instance, f"start with settings of {', '.join(parts)}"))
            self._commit(writer, lessons)
        # Another's settings may have come first.
        self.replica.committed.require_target(start.settings.target)
        start.announced, shared = True, self.replica.committed.shared
        if changed := shared.changes_from(before):
            log.info("put the model settings into the log", parts=[*changed])
        if overruled := shared.changes_from(SharedSettings.of(start.settings)):
            advice = "`shoal model configure` with this replica's settings would put those in force"
            log.warning("follows the deployment's settings, and not its own", advice=advice, **overruled)
        if shortfall := start.settings.aggregates.shortfall(self.replica.committed.predictor.feature_kinds()):
            log.warning("lacks aggregates that the model knows", problem=shortfall)

    def _lessons_for(self, start: LogStart) -> list[Lesson]:
        model = self.replica.committed
        recovers = start.announced and model.configured
        return [] if recovers else model.lessons_to_adopt(start.settings, start.instance)

    def _commit(self, writer: Writer, lessons: list[Lesson]) -> None:
        commit_lessons(writer, lessons)
        self.catch_up()

    def _apply(self, messages: Iterable[Message], deadline: float = float("inf")) -> bool:
        foreign = False
        for message in messages:
            try:
                key = parse_key(message.key())
                if block := self._assembler.add(key, message.value(), message.offset() or 0):
                    foreign |= self.replica.read(block.data)
                    self.blocks_read += 1
            except (DamagedError, NewerFormatError) as error:
                lesson = f"the lesson at offset {message.offset()} of {self._reader.topic}"
                raise ShoalError(f"Cannot read {lesson}, and none may be skipped. {error}") from error
            if time.monotonic() > deadline:
                break
        return foreign
