"""Each input partition's records between the fetch and their turn, and their merge by time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

import numpy as np
from confluent_kafka import Message

from shoal.kernels.arrays import Integers

_AGREEING = 3
"""A record's time counts only as far as the next two bear it out, so that a wrong one holds up no other."""
_BYTES_BESIDE_A_VALUE = 300


@dataclass
class Lane:
    next_offset: int
    """Where fetching continues."""
    of_labels: bool = False
    messages: list[Message] = field(default_factory=list)
    turns: Integers = field(default_factory=lambda: np.zeros(0, np.int64))
    """The time at which each message is due. They never fall."""
    fetched_until: int = 0
    """No record that is yet to be fetched should be earlier."""
    end_notice: Message | None = None
    """That the partition ended after the messages. It must not overtake them."""
    empty_until: int = -1
    """The high watermark at the last such notice, since markers and open transactions are never fetched."""
    heard_at: float = -float("inf")
    starved_since: float | None = None
    paused: bool = False
    _times: Integers = field(default_factory=lambda: np.zeros(_AGREEING, np.int64))
    """Of the last few messages that were taken, and then of those that remain."""
    _message_bytes: int = 0

    @property
    def is_short(self) -> bool:
        return len(self.messages) < _AGREEING

    def holds(self, size_bytes: int) -> bool:
        return len(self.messages) * self._message_bytes >= size_bytes and not self.is_short

    def ranks(self, limit: int | None = None) -> Integers:
        """The first messages' places in the merge: by time, and at one time events before labels."""
        return 2 * self.turns[:limit] + self.of_labels

    @property
    def unfetched_rank(self) -> int:
        return 2 * self.fetched_until + self.of_labels

    def add(self, messages: list[Message], times: Integers, leap: int) -> None:
        """A record without a time has that of the one before."""
        self.messages += messages
        self.next_offset, self.end_notice, self.starved_since = (messages[-1].offset() or 0) + 1, None, None
        self._message_bytes = sum(map(len, messages)) // len(messages) + _BYTES_BESIDE_A_VALUE
        times = np.append(self._times, times)
        self._times = times = times[np.maximum.accumulate(np.arange(len(times)) * (times > 0))]
        _drop_undone_leaps(times, leap)
        borne_out = times[_AGREEING:].copy()
        for ahead in range(1, _AGREEING):
            np.minimum(borne_out[:-ahead], times[_AGREEING + ahead :], out=borne_out[:-ahead])
        self.turns = np.maximum.accumulate(borne_out)
        self.fetched_until = int(self.turns[: 1 - _AGREEING].max(initial=times[-_AGREEING:].min()))

    def take(self, count: int) -> list[Message]:
        taken, self.turns, self._times = self.messages[:count], self.turns[count:], self._times[count:]
        del self.messages[:count]
        return taken


def take_merged(counts: Sequence[tuple[Lane, int]]) -> tuple[list[Message], Integers]:
    """So many of each lane's first messages, in order of rank, and their times."""
    ranks = np.concatenate([lane.ranks(count) for lane, count in counts])
    messages = [*chain.from_iterable(lane.take(count) for lane, count in counts)]
    order = np.argsort(ranks, kind="stable")
    return list(map(messages.__getitem__, order.tolist())), ranks[order] // 2


def _drop_undone_leaps(times: Integers, leap: int) -> None:
    """A run that leaps ahead, and that a later record comes back from, takes the time before it."""
    if len(starts := np.flatnonzero(np.diff(times) > leap) + 1):
        lowest_later = np.minimum.accumulate(times[::-1])[::-1]
        for start in starts[lowest_later[starts] < times[starts] - leap].tolist():
            run = times[start:]
            run[: np.argmax(run < run[0] - leap)] = times[start - 1]
