"""The forecaster's arrays, in the groups that its kernels take. Their names are stored in snapshots.

A class is known by its slot, which is also its lane in every row of scores or probabilities. Slots start at
FIRST_CLASS. As labels, the two before it mean "not known" and "beyond the limit"; as lanes, they hold the scores for
staying and rising.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Bytes, Doubles, Floats, Integers, Record, RecordArray
from shoal.kernels.lanes import WIDTH
from shoal.learners.forecaster.settings import ForecasterSettings
from shoal.learners.layout import COUNT, Array, Axis, Lengths, Values, length, scratch

NO_CLASS, REFUSED, FIRST_CLASS = range(3)
VIEWS = 8
"""One for each expert, as `forecasting.py` names them."""
_FIRST_TRUST = (0.28, 0.1, 0.18, 0.12, 0.07, 0.13, 0.06, 0.06)
_FIRST_WEIGHTS = (0.6, 0.2, 0.2, *[0.0] * 13)
"""Of the signals: the transitions, and the entity's recent and seasonal shares."""
KNOTS = 2
"""The mixer has weights for the first step and for the last, and blends them for those between."""

KEYS = 1 << 16
ROWS = 4096
TRENDS = 36
PERIODS = 509
YEAR = 365
PATTERNS = 8
_LAGS = 176
HIDDEN = 16
FEATURE_BYTES = 4
EVIDENCE_PRIOR, TRUST_PRIOR = 0.03, 0.008
"""The variances of weights that have learned nothing."""
MOST_KEPT_AHEAD = 24
"""Beside its features, a period keeps its calendar, and the inputs known in advance of one step."""


class Shape(NamedTuple):
    """The settings as kernels take them, with the number of classes known."""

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
        season = (YEAR if cycle < 0 else cycle) * 21 // 20
        lookback = max(_LAGS, season + 1, settings.horizon + settings.late_periods + 2)
        segments = settings.segments if settings.clusters else 0
        return cls(
            horizon=settings.horizon,
            segments=segments,
            clusters=settings.clusters,
            classes=classes,
            lookback=lookback,
            late_periods=settings.late_periods,
            max_features=min(settings.max_features + MOST_KEPT_AHEAD, 255),
            cycle=cycle,
            textbook=settings.method == "textbook",
        )

    @property
    def lengths(self) -> Lengths:
        """The lengths of the arrays' axes. Those of classes and clusters are rounded up to whole lanes."""
        slots = FIRST_CLASS + self.classes
        return {
            "steps": self.horizon,
            "heads": self.horizon + 1,
            "segments": self.segments,
            "slots": slots,
            "lanes": _in_lanes(slots),
            "clusters": _in_lanes(self.clusters),
            "trends": TRENDS * slots,
            "cycles": self.lookback + 1,
            "inputs": PATTERNS + 4 * self.classes + 4 * self.max_features,
        }


def _in_lanes(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


def _amounts(*axes: Axis) -> Array:
    return Array(axes, Values("f4", 0, 1e15))


def _reals(*axes: Axis) -> Array:
    return Array(axes, Values("f4", -1e15, 1e15))


def _first_inputs() -> Floats:
    """The network's first weights. They come from integer hashes, so every replica starts alike."""
    places = np.arange(ROWS * HIDDEN, dtype=np.uint64).reshape(ROWS, HIDDEN)
    mixed = (places * np.uint64(0x2545F4914F6CDD1D)) ** 2 >> np.uint64(48)
    return ((mixed / 65536 - 0.5) * 0.5 * (places >= HIDDEN)).astype(np.float32)


def _covariance(*axes: Axis, fill: object) -> Array:
    return Array((*axes, WIDTH, WIDTH), Values("f4", -1, 1), fill=fill)


class ClassFacts(NamedTuple):
    keys: Annotated[NDArray[np.uint32], scratch("u4", "lanes")]
    """Each slot's hashed name, by which a history from elsewhere is read."""
    known: Annotated[Floats, scratch("f4", "lanes")]
    """1 in the lanes that hold a class."""
    offsets: Annotated[Floats, scratch("f4", "lanes", "lanes")]
    """[from, to]: how many places up the order, or 0 without an order."""
    distances: Annotated[Floats, _amounts("lanes", "lanes")]
    """[true, forecast], from 0 to 1."""


class InputRows(NamedTuple):
    """An input, such as "class 2 with a humidity near 80", is hashed to a key, which is given a row."""

    used: Annotated[Record, Array((), {"rows": length(ROWS, least=1), "shared": COUNT}, fill=(1, 0))]
    """The rows in use, and how many keys had to share one."""
    rows: Annotated[NDArray[np.uint16], Array((KEYS,), Values("u2", 0, "rows"))]
    """By key. Row 0 is for keys never learned from, and stays zero."""
    scales: Annotated[Doubles, Array(("rows", 3), Values("f8", -1e305, 1e305))]
    """A numeric feature's count, mean and variance."""
    classes: Annotated[NDArray[np.uint32], Array(("rows",), Values("u4", 0, 128**3))]
    """The slots of up to three classes that the input is about, as digits of base 128."""


class Additive(NamedTuple):
    weights: Annotated[Floats, _reals("rows", "steps", 2, "lanes")]
    """[input, step, LATEST or AVERAGED, class]"""
    effort: Annotated[Floats, _amounts("rows", "steps", 2)]
    """AdaGrad's sum of squared gradients, and the number of lessons."""


class NetworkWeights(NamedTuple):
    inputs: Annotated[Floats, _reals("rows", HIDDEN)._replace(fill=_first_inputs())]
    outputs: Annotated[Floats, _reals("heads", HIDDEN, "lanes")]
    """A set for each step, and a last one that all steps share."""
    input_effort: Annotated[Floats, _amounts("rows")]
    output_effort: Annotated[Floats, _amounts("heads")]


class Evidence(NamedTuple):
    weights: Annotated[Floats, _reals("steps", WIDTH)._replace(fill=_FIRST_WEIGHTS)]
    """By signal, as `evidence.py` names them."""
    covariance: Annotated[Floats, _covariance("steps", fill=EVIDENCE_PRIOR * np.eye(WIDTH))]
    lessons: Annotated[Integers, Array(("steps",), COUNT)]


class AheadWeights(NamedTuple):
    weights: Annotated[Floats, _reals("rows", "lanes")]
    curvatures: Annotated[Floats, _amounts("rows", "lanes")]


class Counts(NamedTuple):
    transitions: Annotated[Floats, _amounts("steps", "lanes", "lanes")]
    """[step, class now, class then]"""
    by_trend: Annotated[Floats, _amounts("steps", "trends", "lanes")]
    """[step, hashed trend and class now, class then]"""


class Seasons(NamedTuple):
    agreement: Annotated[Floats, _amounts(2, _LAGS)]
    """By lag: how often a label equalled the one that far back, and how often there was one."""
    cycle: Annotated[Integers, Array((1,), Values("i8", 0, "cycles"))]
    periods: Annotated[Integers, Array((PERIODS,), Values("i8", -(1 << 63), 1 << 63))]
    """The period that each row of `population` is about."""
    population: Annotated[Floats, _amounts(PERIODS, "lanes")]
    """[period modulo PERIODS, class]: the labels of all entities."""
    moves: Annotated[Floats, _reals(PERIODS, "lanes")]
    """Likewise: how many of those entities entered the class in that period, less how many left it."""


class Clusters(NamedTuple):
    profiles: Annotated[Floats, _amounts("steps", "clusters", "lanes")]
    """The share of each class among a cluster's members."""
    costs: Annotated[Floats, _amounts("steps", "lanes", "clusters")]
    """A class's mean distance to the members."""
    spreads: Annotated[Floats, _amounts("segments", "clusters")]
    """Half the members' mean distance to each other."""
    sizes: Annotated[Floats, _amounts("segments", "clusters")]
    usage: Annotated[Floats, _amounts("segments", "clusters")]
    follows: Annotated[Floats, _amounts("segments", "lanes", "clusters")]
    """How often each cluster has followed each class."""
    weights: Annotated[Floats, _reals("rows", "segments", "clusters")]
    """The classifier that assigns clusters."""
    effort: Annotated[Floats, _amounts("rows", "segments")]
    representatives: Annotated[Bytes, Array(("clusters", "steps"), Values("u1", 0, "slots"))]
    """The sequence nearest to the members."""
    exemplars: Annotated[Bytes, Array(("clusters", "steps"), Values("u1", 0, "slots"))]
    """The latest member."""


class Mixer(NamedTuple):
    trust: Annotated[Floats, Array((KNOTS, VIEWS), Values("f4", 0, 2), fill=_FIRST_TRUST)]
    """Each expert's weight in the blend."""
    sharpness: Annotated[Floats, Array(("steps",), Values("f4", -2, 2))]
    """The logarithm of a factor on the blended scores."""
    covariance: Annotated[
        Floats, _covariance(fill=TRUST_PRIOR * np.kron([[1, 0.7], [0.7, 1]], np.eye(VIEWS)))
    ]
    """Of the trust. An expert that is good at the first step is likely to be so at the last."""
    sharpness_effort: Annotated[Floats, _amounts("steps")]


class ForecastMemory(NamedTuple):
    lessons: Annotated[Integers, Array((1,), COUNT)]
    labels: Annotated[Integers, Array((1,), COUNT)]
    """How many labels have come, the refused ones too."""
    sightings: Annotated[RecordArray, Array(("lanes",), {"latest": COUNT, "count": COUNT})]
    """When each class was last seen, as a count of labels, and how often."""
    classes: ClassFacts
    cells: InputRows
    additive: Additive
    network: NetworkWeights
    evidence: Evidence
    ahead: AheadWeights
    counts: Counts
    seasons: Seasons
    clusters: Clusters
    mixer: Mixer


_ROW = scratch("f4", "lanes")


class Workspace(NamedTuple):
    """Arrays that the kernels work in, since they allocate nothing."""

    rows: Annotated[Integers, scratch("i8", "inputs")]
    values: Annotated[Floats, scratch("f4", "inputs")]
    recent: Annotated[Floats, _ROW]
    """The entity's classes in its last few periods, as counts."""
    usual: Annotated[Floats, _ROW]
    lasting: Annotated[Floats, _ROW]
    shares: Annotated[Floats, _ROW]
    change: Annotated[Floats, _ROW]
    scores: Annotated[Floats, _ROW]
    blend: Annotated[Floats, _ROW]
    views: Annotated[Floats, scratch("f4", VIEWS, "lanes")]
    gradient: Annotated[Floats, scratch("f4", WIDTH)]
    season: Annotated[Floats, _ROW]
    signals: Annotated[Floats, scratch("f4", WIDTH, "lanes")]
    hidden: Annotated[Floats, scratch("f4", HIDDEN)]
    hidden_errors: Annotated[Floats, scratch("f4", HIDDEN)]
    ahead: Annotated[Bytes, scratch("u1", FEATURE_BYTES * MOST_KEPT_AHEAD)]
    ahead_rows: Annotated[Integers, scratch("i8", "inputs")]
    ahead_values: Annotated[Floats, scratch("f4", "inputs")]
    chances: Annotated[Floats, scratch("f4", "segments", "clusters")]
    sequence: Annotated[Bytes, scratch("u1", "steps")]
    slots: Annotated[Bytes, scratch("u1", 256)]
