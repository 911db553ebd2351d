"""What a user may choose about the forecaster. Imports neither numpy nor numba, so that it loads quickly."""

from dataclasses import dataclass
from typing import Literal

from shoal.learners.labels import KnownClasses
from shoal.learners.settings import check_choice, check_count
from shoal.learners.targets import MOST_NUMBER

MOST_PERIOD = 1 << 53
MOST_SLOTS = 126
"""A history holds a class in seven bits."""


@dataclass(frozen=True)
class ForecasterSettings:
    """The kind of forecaster and its limits. All replicas share them."""

    horizon: int = 0
    """How many periods ahead to forecast, up to 100. With 0, nothing is forecast."""
    method: Literal["mixed", "textbook"] = "mixed"
    """`mixed` blends the sequence clusters with other experts; `textbook` answers from the best cluster."""
    order: tuple[str | int | bool, ...] = ()
    """Every class, from lowest to highest. Without it, classes are ordered only if all are numbers."""
    values: tuple[float, ...] = ()
    """What each class in `order` is worth to the metrics. By default its own number, or else its place."""
    cycle: int | None = None
    """The periods in a season; 0 for none. By default it is looked for; with classes, up to 170, or 365."""
    clusters: int = 32
    """Sequence clusters for each segment. At this limit, one that has fallen out of use makes room."""
    segment: int = 12
    """A longer horizon is cut into equal segments of at most this many periods, clustered apart."""
    late_periods: int = 16
    """How many periods late a record or a label may come and still teach."""
    max_classes: int = 62
    """At this limit, a new class replaces one long unseen, or its label counts as missing."""
    max_features: int = 48
    """Only this many of a record's features are used: the first that have a value."""

    def __post_init__(self) -> None:
        check_choice("method", self.method, ("mixed", "textbook"))
        if "" in KnownClasses.checked("order", self.order).labels:
            raise ValueError("order must list classes, and an empty text is none")
        check_count("horizon", self.horizon, 0, 100)
        check_count("cycle", 0 if self.cycle is None else self.cycle, 0, 10_000)
        check_count("clusters", self.clusters, int(self.method == "textbook"), 128)
        check_count("segment", self.segment, 1, 100)
        check_count("late_periods", self.late_periods, 4, 1000)
        check_count("max_classes", self.max_classes, max(2, len(self.order)), MOST_SLOTS)
        check_count("max_features", self.max_features, 0, 255)
        if not isinstance(self.values, tuple) or len(self.values) not in (0, len(self.order)):
            raise ValueError("values must have one number for each class in order")
        sound = all(isinstance(value, int | float) and abs(value) <= MOST_NUMBER for value in self.values)
        if not sound or list(self.values) != sorted(self.values):
            raise ValueError("values must be finite numbers that do not fall")

    @property
    def segments(self) -> int:
        return -(-self.horizon // self.segment)
