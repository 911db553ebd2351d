"""One entity's history: a head, the forecasts that await their labels, and a ring with a row for each period.

A period changes only a few of its bytes, and moves none, so the state's deltas stay small.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Doubles, Record, RecordArray
from shoal.kernels.compiled import inlined, part
from shoal.learners.forecaster.memory import Shape
from shoal.learners.forecaster.records import CORRECT, LEAP, REPEATED, TOO_LATE, standing_at
from shoal.learners.series.memory import CANDIDATES, LONGEST_CYCLE, MOST_INPUTS, MOST_PERIODS

LABELS = 0
"""The ring's first column. The inputs follow."""
KEPT_HEAD = 5
"""The words of a kept forecast that come before its values."""
_MARK = 0x5345524945533031
_FEWEST_PERIODS, _USUAL_MOST, _CYCLES_KEPT = 840, 3400, 5
_LEAP_PERIODS = 64
_KEPT_WORDS = 8192

# As in a history of classes, the latest period comes first.
_RING = ("latest", "mark", "first", "opened", "capacity", "inputs", "kept", "kept_words", "levels")
_STATE = ("short", "long", "search_in", "negative", "has_leap", "leap")
_MEASURES = ("leap_label", "below", "above", "compared")
_HEAD = np.dtype([*((name, "i8") for name in _RING + _STATE), *((name, "f8") for name in _MEASURES)])
_INPUT_BYTES = ("lead", "lag", "sparse", "unannounced")
_INPUT = np.dtype([("name", "u2"), ("word", "u2"), *((name, "u1") for name in _INPUT_BYTES), ("idle", "u4")])
_HEAD_WORDS = _HEAD.itemsize // 8
_FRONT_WORDS = _HEAD_WORDS + CANDIDATES + MOST_INPUTS * _INPUT.itemsize // 8


class SeriesHistory(NamedTuple):
    """The history of the entity being served, unpacked. All from `head` to `codes` are views of `words`."""

    words: Doubles
    head: Record
    errors: Doubles
    """Each candidate's recent mean error."""
    inputs: RecordArray
    kept: Doubles
    codes: NDArray[np.uint16]
    ring: Doubles
    """[column, period]"""
    levels: int
    """A hash of the horizon and levels, since forecasts that were kept under others cannot be read."""
    kept_every: int

    @classmethod
    def blank(cls, shape: Shape, levels: tuple[float, ...]) -> "SeriesHistory":
        width = KEPT_HEAD + -(-shape.horizon * len(levels) // 4)
        every = -(-shape.horizon * width // _KEPT_WORDS)
        words = np.zeros(_FRONT_WORDS + ((shape.horizon + shape.late_periods) // every + 2) * width)
        head, errors, inputs, kept = np.split(words, [_HEAD_WORDS, _HEAD_WORDS + CANDIDATES, _FRONT_WORDS])
        kept, ring = kept.reshape(-1, width), np.zeros((1 + MOST_INPUTS, MOST_PERIODS))
        views = head.view(_HEAD)[0], errors, inputs.view(_INPUT), kept, kept.view(np.uint16)
        return cls(words, *views, ring, hash((shape.horizon, *levels)), every)


@inlined
def words_of(head: Record) -> int:
    ring = min(head.opened, head.capacity) * (1 + head.inputs)
    return int(_FRONT_WORDS + head.kept * head.kept_words + ring)


@part
def unpack(history: SeriesHistory, stored: Doubles) -> None:
    """Copy a stored history into the working arrays. One that is damaged, or of classes, counts as empty."""
    head = history.head
    for at in range(_FRONT_WORDS):
        history.words[at] = stored[at] if len(stored) >= _FRONT_WORDS else 0
    if not _is_whole(head, len(stored)):
        history.words[:_FRONT_WORDS] = 0
    ring = _FRONT_WORDS + head.kept * head.kept_words
    if head.levels != history.levels or head.kept_words != history.kept.shape[1]:
        head.kept, head.kept_words, head.levels = 0, history.kept.shape[1], history.levels
    head.kept = min(head.kept, len(history.kept))
    _copy(stored[_FRONT_WORDS:], 1, history.words[_FRONT_WORDS:], 1, head.kept * head.kept_words)
    columns, periods = 1 + head.inputs, min(head.opened, head.capacity)
    for column in range(columns):
        _copy(stored[ring + column :], columns, history.ring[column], 1, periods)


@part
def pack(history: SeriesHistory, stored: Doubles) -> None:
    head = history.head
    ring = _FRONT_WORDS + head.kept * head.kept_words
    _copy(history.words, 1, stored, 1, ring)
    columns, periods = 1 + head.inputs, min(head.opened, head.capacity)
    for column in range(columns):
        _copy(history.ring[column], 1, stored[ring + column :], columns, periods)


@part
def _copy(source: Doubles, source_stride: int, target: Doubles, target_stride: int, count: int) -> None:
    for at in range(count):
        target[np.uint64(at * target_stride)] = source[np.uint64(at * source_stride)]


@part
def _is_whole(head: Record, words: int) -> bool:
    ring = 0 < head.capacity <= MOST_PERIODS and 0 <= head.inputs <= MOST_INPUTS
    ring &= 0 <= head.latest - head.first < head.opened < 1 << 60
    kept = 0 <= head.kept <= words and 0 <= head.kept_words <= words
    cycles = 1 <= head.short <= head.long <= 7 * LONGEST_CYCLE and head.short <= LONGEST_CYCLE
    return bool(head.mark == _MARK and ring and kept and cycles and words_of(head) == words)


@inlined
def oldest(head: Record) -> int:
    return int(head.first + max(head.opened - head.capacity, 0))


@inlined
def slot_of(head: Record, period: int) -> int:
    return int((period - head.first) % head.capacity)


@inlined
def label_at(head: Record, ring: Doubles, period: int) -> float:
    return float(ring[LABELS, slot_of(head, period)]) if oldest(head) <= period <= head.latest else math.nan


@part
def place(history: SeriesHistory, shape: Shape, kind: int, period: int, label: float) -> int:
    """Say how a record stands to the history: NEXT, REPEATED and so on.

    A leap may be a wrong date, so its period and label are only noted in the head. They enter the ring if the next
    record is nearer to them than to the latest period.
    """
    head = history.head
    if head.has_leap and period == head.leap:
        head.leap_label = head.leap_label if math.isnan(label) else label
        return LEAP
    if kind & CORRECT:
        return REPEATED if head.opened and oldest(head) <= period <= head.latest else TOO_LATE
    if head.has_leap and abs(period - head.leap) < abs(period - head.latest):
        leap, leap_label = head.leap, head.leap_label
        reach(history, shape, leap)
        history.ring[LABELS, slot_of(head, leap)] = leap_label
        head.negative |= leap_label < 0
    head.has_leap = head.opened > 0 and not oldest(head) <= period <= head.latest + _LEAP_PERIODS
    if head.has_leap:
        head.leap, head.leap_label = period, label
        return LEAP
    return standing_at(head.latest - period if head.opened else -1)


@part
def reach(history: SeriesHistory, shape: Shape, period: int) -> None:
    """Make room in the ring for a period and the steps after it. One that is out of its range starts it afresh."""
    head, margin = history.head, 2 * shape.horizon
    if not head.opened or not oldest(head) <= period < head.latest + head.capacity - margin:
        head.mark, head.latest, head.first = _MARK, period, period - min(shape.late_periods, _LEAP_PERIODS)
        head.capacity, head.short, head.long = _FEWEST_PERIODS + margin, 1, 1
        head.opened = head.kept = head.search_in = 0
    head.latest = max(head.latest, period)
    while head.first + head.opened <= head.latest + shape.horizon:
        if head.opened == head.capacity:  # It can grow until it first wraps round.
            most = max(_USUAL_MOST, 22 * shape.cycle // 10)
            head.capacity = max(head.capacity, min(_CYCLES_KEPT * head.long, most) + margin)
        history.ring[: 1 + head.inputs, head.opened % head.capacity] = math.nan
        head.opened += 1
