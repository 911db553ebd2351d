"""A partition's event time, which closes its periods. This is a stored format."""

from typing import Self

import msgspec
import numpy as np

from shoal.pipeline.forecast.tally import NEVER, decoded
from shoal.pipeline.timestamps import EARLIEST_MS
from shoal.state.partition import PartitionState

_EVENTS_TO_GO_BACK = 1000
_SKEW_MS = 60_000
_ONLY_KEY = np.zeros(1, np.int64)


class Watermark(msgspec.Struct, array_like=True):
    """It is kept apart from the stream's clock, so that old events can be sent today."""

    time: int = NEVER
    recent: tuple[int, int] = (NEVER, NEVER)
    behind: int = 0
    first_open: int = NEVER
    until_instalment: int = 0
    slack: int = 0
    """The grace that late events have shown to be needed."""
    live: bool = False
    """Whether the latest event was sent when it happened."""
    issued_bounds: tuple[int, int] = (NEVER, NEVER)
    """The bounds within which forecasts have been issued early, since the latest record."""
    issued_tallies: int = 0
    """How many of the open periods have had theirs so far, or -1 for all."""
    grown: int = NEVER
    """The period in which the topic last gained partitions."""

    @classmethod
    def of(cls, state: PartitionState) -> Self:
        (stored,) = state.watermark.get(_ONLY_KEY)
        return decoded(stored, cls) if stored else cls()

    def store(self, state: PartitionState) -> None:
        state.watermark.put(_ONLY_KEY, [msgspec.msgpack.encode(self)], np.array([self.time]), _ONLY_KEY)

    def advance(self, time: int, sent: int, trusted_step: int) -> None:
        """Three events in a row must agree on a long jump ahead or one past `sent`, and a thousand on one back."""
        if time - self.time > trusted_step:
            trusted = min(time, *self.recent)
        elif time > sent + _SKEW_MS >= self.time and sent >= EARLIEST_MS:
            trusted = max(sent, min(time, *self.recent))
        else:
            trusted = time
        self.live = abs(sent - time) <= max(trusted_step, _SKEW_MS)
        self.recent = (time, self.recent[0])
        self.behind = self.behind + 1 if self.time - time > trusted_step else 0
        self.time = time if self.behind >= _EVENTS_TO_GO_BACK else max(self.time, trusted)
