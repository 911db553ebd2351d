"""What one input partition remembers, and its stored form: a checkpoint and the deltas after it."""

from collections.abc import Iterator

import msgspec
import numpy as np

from shoal.errors import DamagedError
from shoal.formats.envelope import Format, require
from shoal.state.store import Changes, Store

# The places in `PartitionState.gauges`.
CLOCK, LAST_TIME, TIME_BEFORE_LAST, SAMPLED_OUT, DEFAULTS_OWED, ERASED = range(6)
_GAUGES = 6

SLICE_BYTES = 8 << 20
_SMALLEST_LOG_BYTES = 16 << 20
_NEXT, _STOP = "checkpoint next", "checkpoint stop"


class Delta(msgspec.Struct, tag="delta", tag_field="kind"):
    """What one commit changed."""

    serial: int
    input_offset: int
    gauges: list[int]
    stores: dict[str, Changes]

    def __post_init__(self) -> None:
        require(len(self.gauges) == _GAUGES, "the gauges differ in number")
        require(all(0 <= gauge < 1 << 62 for gauge in self.gauges), "a gauge is out of range")


class Slice(msgspec.Struct, tag="slice", tag_field="kind"):
    """A part of a checkpoint. A large checkpoint is spread over many commits, so that none of them is slow.

    The slices hold the entries that were older than delta `serial` and still alive when their turn came.
    What died in between is missing, but the deltas from `serial` on would have deleted it anyway.
    """

    serial: int
    part: int
    last: bool
    stores: dict[str, Changes]


STATE = Format[Delta | Slice]("state", Delta | Slice)


class PartitionState:
    def __init__(self) -> None:
        self.waiting = Store()
        """Events that await a label, by id."""
        self.shapes = Store()
        """The waiting events' lists of feature names, which they share."""
        self.held = Store()
        """Labels that are learned only when their event's wait ends."""
        self.labelled = Store()
        """The latest ids that got a label; the stamp is the class's hash."""
        self.histories = Store()
        """Each entity's past, for forecasts."""
        self.periods = Store()
        """The periods cut from time that are still open, or still await labels."""
        self.watermark = Store()
        """One entry: the event time that closes those periods."""
        self.stores = {
            "waiting": self.waiting,
            "shapes": self.shapes,
            "held": self.held,
            "labelled": self.labelled,
            "histories": self.histories,
            "periods": self.periods,
            "watermark": self.watermark,
        }
        self.gauges = np.zeros(_GAUGES, np.int64)
        self.input_offset: int | None = None
        """Where the input stood at the latest delta."""
        self.serial = 0
        self.log_bytes = 0
        """The size of the deltas since the last checkpoint began."""
        self._next_slice: tuple[int, int] | None = None
        self._committed = self._scalars()

    @property
    def checkpointing(self) -> bool:
        return self._next_slice is not None

    @property
    def outgrown(self) -> bool:
        """Whether a checkpoint would make the stored form much shorter."""
        size = sum(store.size_bytes for store in self.stores.values())
        return self.log_bytes > max(_SMALLEST_LOG_BYTES, size)

    @property
    def changed(self) -> bool:
        return any(store.changed for store in self.stores.values())

    def delta(self, input_offset: int) -> bytes:
        changes = {name: store.changes() for name, store in self.stores.items() if store.changed}
        data = STATE.pack(Delta(self.serial, input_offset, self.gauges.tolist(), changes))
        self.serial, self.input_offset = self.serial + 1, input_offset
        self.log_bytes += len(data)
        return data

    def begin_checkpoint(self) -> None:
        """Call between commits. Each later commit writes `next_slice` and then `delta`, until it is done."""
        for store in self.stores.values():
            store.bookmarks |= {_NEXT: 0, _STOP: store.length}
        self._next_slice, self.log_bytes, self.gauges[ERASED] = (self.serial, 0), 0, 0

    def next_slice(self) -> bytes:
        assert self._next_slice
        (serial, part), stores, last = self._next_slice, {}, True
        for name, store in self.stores.items():
            start, final = store.bookmarks[_NEXT], store.bookmarks[_STOP]
            store.bookmarks[_NEXT] = stop = min(final, store.stop_after(start, SLICE_BYTES))
            stores[name] = store.copy_of(store.live(start, stop))
            last &= stop == final
        self._next_slice = None if last else (serial, part + 1)
        return STATE.pack(Slice(serial, part, last, stores))

    def commit(self) -> None:
        for store in self.stores.values():
            store.commit()
        self._committed = self._scalars()

    def rollback(self) -> None:
        for store in self.stores.values():
            store.rollback()
        self.gauges[:], self.input_offset, self.serial, self.log_bytes, self._next_slice = self._committed

    def _scalars(self) -> tuple[list[int], int | None, int, int, tuple[int, int] | None]:
        return self.gauges.tolist(), self.input_offset, self.serial, self.log_bytes, self._next_slice


def restore(blocks: Iterator[bytes]) -> PartitionState:
    """Rebuild a partition from its whole log, which begins with the first delta or with a finished checkpoint."""
    state = PartitionState()
    postponed: list[Delta] | None = None  # The deltas that were written between the checkpoint's slices.
    for place, data in enumerate(blocks):
        record = STATE.unpack(data)
        state.log_bytes += len(data) * isinstance(record, Delta)
        if place == 0 and isinstance(record, Slice) and record.part == 0:
            state.serial, postponed = record.serial, []
        if isinstance(record, Delta):
            _apply_delta(state, record) if postponed is None else postponed.append(record)
        elif postponed is not None:
            _apply(state, record.stores)
            if record.last:
                for delta in postponed:
                    _apply_delta(state, delta)
                postponed = None
    if postponed is not None:
        raise DamagedError("The state begins with an unfinished checkpoint")
    state.commit()
    return state


def _apply_delta(state: PartitionState, delta: Delta) -> None:
    if delta.serial != state.serial:
        raise DamagedError(
            f"The state has delta {delta.serial} where {state.serial} was due: records were deleted"
        )
    state.serial, state.input_offset, state.gauges[:] = delta.serial + 1, delta.input_offset, delta.gauges
    _apply(state, delta.stores)


def _apply(state: PartitionState, stores: dict[str, Changes]) -> None:
    for name, changes in stores.items():
        if name not in state.stores:
            raise DamagedError(f"The state names an unknown store, {name[:40]!r}")
        state.stores[name].apply(changes)
        state.stores[name].commit()
