"""The strays topic, which keeps every replica's shared state the same."""

from collections import Counter
from contextlib import suppress

from confluent_kafka import Message

from shoal.errors import DamagedError
from shoal.formats.chunks import Assembler, parse_key, unique_name
from shoal.formats.strays import STRAYS
from shoal.kafka.clients import Clients
from shoal.kafka.reader import Heartbeat, LogReader, TrimmedError
from shoal.kafka.topics import trim
from shoal.kafka.writer import Writer
from shoal.state.shared import SharedState, StrayLedger
from shoal.telemetry.timer import Timer

_TRIM_SECONDS = 30.0


class StrayLog:
    """Each block lists the entries that one commit added and removed."""

    def __init__(
        self, clients: Clients, reader: LogReader, shared: SharedState, heartbeat: Heartbeat
    ) -> None:
        self._clients, self._reader, self._shared, self._heartbeat = clients, reader, shared, heartbeat
        self._assembler, self._own = Assembler(), unique_name("strays")
        self._ledger, self._recounted = StrayLedger(), Counter[str]()
        self._trimmed, self._trim_timer = 0, Timer(_TRIM_SECONDS, at_once=False)
        self.erasures = 0
        """How many it has read."""
        reader.seek(reader.bounds(heartbeat)[0])

    @property
    def offset(self) -> int:
        return self._reader.position

    @property
    def block_offset(self) -> int:
        """Where the first block begins that has not been read whole."""
        return self._assembler.resume_from(self.offset)

    def write(self, writer: Writer) -> None:
        if changes := self._shared.changes():
            writer.write_block("strays", unique_name(self._own), STRAYS.pack(changes))

    def follow(self) -> Counter[str]:
        """Read what has arrived, between transactions. Returns what the ledger says of this replica's own blocks."""
        self._recounted = Counter()
        try:
            for message in self._reader.poll():
                self._apply(message)
        except TrimmedError:  # Only what had been joined or had expired is gone.
            self._assembler = Assembler()
            self._reader.seek(self._reader.bounds(self._heartbeat)[0])
        return self._recounted

    def trim_if_due(self) -> None:
        """Up to the earliest record that is still needed."""
        if self._trim_timer.fires():
            offsets = (store.owners(store.live()) for store in self._shared.stores.values())
            needed = min(int(each.min(initial=self.block_offset)) for each in offsets)
            if needed > self._trimmed:
                trim(self._clients, "strays", 0, needed)
            self._trimmed = needed

    def _apply(self, message: Message) -> None:
        key, block = parse_key(message.key()), None
        with suppress(DamagedError):  # Trimming may cut through a block that is no longer needed.
            block = self._assembler.add(key, message.value(), message.offset() or 0)
        if block:
            recounted = self._ledger.enter(changes := STRAYS.unpack(block.data))
            self.erasures += len(changes.erasures.keys) if changes.erasures else 0
            if key.name.startswith(self._own):
                self._recounted += recounted
            else:
                self._shared.apply(changes, block.offset)
