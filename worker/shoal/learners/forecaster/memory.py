"""The forecaster's arrays, in the groups that its kernels take.

A class is known by its slot, which is also its lane in every row of scores or probabilities. Slots start at
FIRST_CLASS: the lanes before it serve the additive model, and as a label NO_CLASS means "not known".
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.lanes import WIDTH
from shoal.learners.forecaster.settings import ForecasterSettings

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Bytes = NDArray[np.uint8]
Integers = NDArray[np.int64]

NO_CLASS, FIRST_CLASS = 0, 2
TRANSITIONS, TREND, QUICK, STEADY, SEQUENCES, RECENT, USUAL, SEASON = range(8)
EXPERTS = 8
_FIRST_TRUST = (0.19, 0.19, 0.19, 0.19, 0.18, 0.02, 0.02, 0.02)
KNOTS = 2
"""The mixer has weights for the first step and for the last, and blends them for those between."""

KEYS = 1 << 16
ROWS = 4096
TRENDS = 36
PERIODS = 509
YEAR = 365
_LAGS = 176


class Shape(NamedTuple):
    horizon: int
    segments: int
    clusters: int
    classes: int
    lookback: int
    """The labels that a history keeps."""
    late_periods: int
    max_features: int
    cycle: int
    """As declared, or -1 to look for one."""
    textbook: bool

    @classmethod
    def of(cls, settings: ForecasterSettings, classes: int) -> "Shape":
        cycle = -1 if settings.cycle is None else settings.cycle
        lookback = max(
            _LAGS, (YEAR if cycle < 0 else cycle) * 21 // 20 + 1, settings.horizon + settings.late_periods + 1
        )
        segments = settings.segments if settings.clusters else 0
        return cls(
            horizon=settings.horizon,
            segments=segments,
            clusters=settings.clusters,
            classes=classes,
            lookback=lookback,
            late_periods=settings.late_periods,
            max_features=settings.max_features,
            cycle=cycle,
            textbook=settings.method == "textbook",
        )

    @property
    def lanes(self) -> int:
        return in_lanes(FIRST_CLASS + self.classes)


class Classes(NamedTuple):
    keys: NDArray[np.uint32]
    """Each slot's hashed name, by which a history from elsewhere is read."""
    known: Floats
    """1 in the lanes that hold a class."""
    offsets: Floats
    """[from, to]: how many places up the order, or 0 without an order."""
    distances: Floats
    """[true, forecast], from 0 to 1."""


class Cells(NamedTuple):
    """An input, such as "class 2 with a humidity near 80", is hashed to a key, which is given a row."""

    rows: NDArray[np.uint16]
    """By key. Row 0 is for keys never learned from, and stays zero."""
    used: Integers
    """The rows in use, and how many keys had to share one."""
    scales: Doubles
    """[row]: a numeric feature's count, mean and variance."""


class Additive(NamedTuple):
    weights: Floats
    """[row, step, quick or steady, lane]"""
    effort: Floats
    """[row, step]: the squared errors so far, and their number."""


class Counts(NamedTuple):
    transitions: Floats
    """[step, class now, class then]"""
    by_trend: Floats
    """[step, hashed trend and class now, class then]"""


class Seasons(NamedTuple):
    agreement: Floats
    """By lag: how often a label equalled the one that far back, and how often there was one."""
    cycle: Integers
    periods: Integers
    """The period that each row of `population` is about."""
    population: Floats
    """[period modulo PERIODS, class]: the labels of all entities."""
    moves: Floats
    """Likewise: how many of those entities entered the class in that period, less how many left it."""


class Clusters(NamedTuple):
    profiles: Floats
    """[step, cluster, class]: the members' shares."""
    costs: Floats
    """[step, class, cluster]: a class's mean distance to the members."""
    spreads: Floats
    """[segment, cluster]: half the members' mean distance to each other."""
    sizes: Floats
    usage: Floats
    follows: Floats
    """[segment, class now, cluster]: counts."""
    weights: Floats
    """[row, segment, cluster]: the classifier that assigns clusters."""
    effort: Floats
    representatives: Bytes
    """[cluster, step]: the sequence nearest to the members."""
    exemplars: Bytes
    """[cluster, step]: the latest member."""


class Mixer(NamedTuple):
    trust: Floats
    """[knot, expert]: shares that sum to 1."""
    sharpness: Floats
    """By step: the logarithm of a factor on the blended scores."""
    trust_effort: Floats
    sharpness_effort: Floats


class Memory(NamedTuple):
    lessons: Integers
    classes: Classes
    cells: Cells
    additive: Additive
    counts: Counts
    seasons: Seasons
    clusters: Clusters
    mixer: Mixer


BY_ROW = {"cells.scales", "additive.weights", "additive.effort", "clusters.weights", "clusters.effort"}
"""Of these arrays only the rows in use are copied and stored; the rest is never touched, so takes no memory."""


def in_lanes(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


def allocate(shape: Shape) -> Memory:
    """A memory that has learned nothing."""
    steps, segments, lanes, clusters = shape.horizon, shape.segments, shape.lanes, in_lanes(shape.clusters)
    trust = np.tile(np.array(_FIRST_TRUST, np.float32), (KNOTS, 1))
    return Memory(
        np.zeros(1, np.int64),
        Classes(np.zeros(lanes, np.uint32), _zeros(lanes), _zeros(lanes, lanes), _zeros(lanes, lanes)),
        Cells(np.zeros(KEYS, np.uint16), np.array([1, 0], np.int64), np.zeros((ROWS, 3))),
        Additive(_zeros(ROWS, steps, 2, lanes), _zeros(ROWS, steps, 2)),
        Counts(_zeros(steps, lanes, lanes), _zeros(steps, TRENDS * (FIRST_CLASS + shape.classes), lanes)),
        Seasons(
            agreement=_zeros(2, _LAGS),
            cycle=np.zeros(1, np.int64),
            periods=np.zeros(PERIODS, np.int64),
            population=_zeros(PERIODS, lanes),
            moves=_zeros(PERIODS, lanes),
        ),
        Clusters(
            profiles=_zeros(steps, clusters, lanes),
            costs=_zeros(steps, lanes, clusters),
            spreads=_zeros(segments, clusters),
            sizes=_zeros(segments, clusters),
            usage=_zeros(segments, clusters),
            follows=_zeros(segments, lanes, clusters),
            weights=_zeros(ROWS, segments, clusters),
            effort=_zeros(ROWS, segments),
            representatives=np.zeros((clusters, steps), np.uint8),
            exemplars=np.zeros((clusters, steps), np.uint8),
        ),
        Mixer(trust, _zeros(steps), _zeros(KNOTS, EXPERTS), _zeros(steps)),
    )


def arrays_of(memory: Memory, rows: int | None = None) -> Iterator[tuple[str, NDArray[Any]]]:
    """Every array by name, without the rows that are not in use."""
    yield "lessons", memory.lessons
    for group_name in memory._fields[1:]:
        for field, array in getattr(memory, group_name)._asdict().items():
            name = f"{group_name}.{field}"
            yield name, array[: rows or memory.cells.used[0]] if name in BY_ROW else array


def copied(memory: Memory, shape: Shape) -> Memory:
    """The same knowledge in new arrays, which may have room for more classes."""
    copy = allocate(shape)
    targets = dict(arrays_of(copy, int(memory.cells.used[0])))
    for name, array in arrays_of(memory):
        targets[name][tuple(map(slice, array.shape))] = array
    return copy


def _zeros(*shape: int) -> Floats:
    return np.zeros(shape, np.float32)
