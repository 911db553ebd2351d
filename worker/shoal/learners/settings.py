"""What a user may choose about the classifier. Imports neither numpy nor numba, so that it loads quickly."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Any, Literal, Self, TypeVar

MOST_CLUSTERS = 4096
MOST_FEATURES = 4096
MOST_CLASSES = 1024
MOST_CATEGORIES = 1 << 20
MOST_WEIGHT = 1000
LIMITS = ("features", "classes", "categories", "old_classes")
"""What a model can run out of room for, in the order in which the kernels count the losses."""

Kind = TypeVar("Kind")


@dataclass(frozen=True)
class ModelSettings:
    """The kind of model and its limits."""

    preset: Literal["default", "paper"] = "default"
    """`default` mixes the clusters with other experts; `paper` is the reconstruction of SCCFSH alone."""
    max_clusters: int = 1024
    """At this limit, the least useful cluster makes room. The time for an event grows with it."""
    max_features: int = 1024
    """At this limit, new feature names are ignored until a known one has long been absent."""
    max_classes: int = 256
    """At this limit, classes long unseen make room. Until one does, lessons of new classes are refused."""
    max_categories: int = 16384
    """Distinct texts over all features. Near this limit, the rarest make room."""
    grid_intervals: int = 3
    """For `paper`: the intervals into which the grid cuts each feature."""
    outlier_size: int = 1
    """For `paper`: groups of at most this many samples are dropped."""
    outlier_sizes: dict[str, int] = field(default_factory=dict)
    """For `paper`: the classes that have an `outlier_size` of their own."""
    relevance: Literal["cluster", "global"] = "cluster"
    """For `paper`: weigh features in each cluster (SCCFSH), or once for all clusters (ECCAS)."""

    def __post_init__(self) -> None:
        check_choice("preset", self.preset, ("default", "paper"))
        check_choice("relevance", self.relevance, ("cluster", "global"))
        check_count("max_clusters", self.max_clusters, 16, MOST_CLUSTERS)
        check_count("max_features", self.max_features, 1, MOST_FEATURES)
        check_count("max_classes", self.max_classes, 2, MOST_CLASSES)
        check_count("max_categories", self.max_categories, 16, MOST_CATEGORIES)
        check_count("grid_intervals", self.grid_intervals, 1, 100)
        check_count("outlier_size", self.outlier_size, 0, 10**6)
        _check_by_class("outlier_sizes", self.outlier_sizes)
        for name, size in self.outlier_sizes.items():
            check_count(f"outlier_sizes[{name!r}]", size, 0, 10**6)


@dataclass(frozen=True)
class FeatureTypes:
    """Patterns of features' names, as in `features.exclude`. The types of all other features are recognised."""

    categories: Sequence[str] = ()
    numbers: Sequence[str] = ()
    text: Sequence[str] = ()

    def __post_init__(self) -> None:
        for kind in fields(FeatureTypes):
            patterns = getattr(self, kind.name)
            if not isinstance(patterns, list | tuple) or not all(isinstance(each, str) for each in patterns):
                raise ValueError(f"{kind.name} must be a list of features' names or patterns")
            object.__setattr__(self, kind.name, tuple(patterns))
        listed = [*{*self.categories}, *{*self.numbers}, *{*self.text}]
        if twice := [pattern for pattern in listed if listed.count(pattern) > 1]:
            raise ValueError(f"{min(twice)!r} is declared with two types")

    @lru_cache(4 * MOST_FEATURES)  # noqa: B019 - a process has few of these
    def declared(self, name: str) -> str | None:
        """`categories`, `numbers` or `text`. Of several patterns that cover the name, the longest counts."""
        covers = [
            (len(pattern.replace("*", "")), kind.name)
            for kind in fields(FeatureTypes)
            for pattern in getattr(self, kind.name)
            if covering([pattern]).fullmatch(name)
        ]
        return max(covers)[1] if covers else None


@dataclass(frozen=True)
class ClassifierSettings(ModelSettings, FeatureTypes):
    """All that decides how a classifier learns."""

    def __post_init__(self) -> None:
        ModelSettings.__post_init__(self)
        FeatureTypes.__post_init__(self)

    @classmethod
    def of(cls, model: ModelSettings, types: FeatureTypes | None = None) -> Self:
        return cls(**vars(model) | (vars(types) if types else {}))

    def part(self, kind: type[Kind]) -> Kind:
        """Its `ModelSettings`, or its `FeatureTypes`."""
        names: Any = kind
        return kind(**{each.name: getattr(self, each.name) for each in fields(names)})


@dataclass(frozen=True)
class Decision:
    """How probabilities become the predicted class. With nothing set, it is the likeliest."""

    positive: str | None = None
    """The class that is predicted when, and only when, its probability reaches `threshold`."""
    threshold: float = 0.5
    """The probability that `positive` must reach."""
    costs: dict[str, float] = field(default_factory=dict)
    """The cost of missing each class, 1 unless listed. The least costly answer is predicted."""
    blocks: bool | None = None
    """Whether events predicted as `positive` are stopped. They then get no default label."""
    holdout: float = 0.0
    """The share of those that is marked `holdout`, for you to let through. Each counts 1 / `holdout` times."""

    @property
    def is_likeliest(self) -> bool:
        return self.positive is None and not self.costs

    def __post_init__(self) -> None:
        if not 0 < self.threshold <= 1:
            raise ValueError(f"threshold must be above 0 and at most 1, not {self.threshold!r}")
        if self.positive is None and self.threshold != 0.5:
            raise ValueError("a threshold needs a positive class")
        if self.positive is not None and self.costs:
            raise ValueError("set either a positive class or costs, not both")
        if self.blocks and self.positive is None:
            raise ValueError("blocks needs a positive class, which is what it stops")
        if self.holdout and not self.blocks:
            raise ValueError("a holdout needs blocks: true, or else nothing is stopped")
        if self.holdout and not 1 / MOST_WEIGHT <= self.holdout <= 1:
            raise ValueError(f"holdout must be 0, or from {1 / MOST_WEIGHT} to 1, not {self.holdout!r}")
        _check_by_class("costs", self.costs)
        for name, cost in self.costs.items():
            if not 0 < cost < math.inf:
                raise ValueError(f"costs[{name!r}] must be a finite number above 0, not {cost!r}")


def covering(patterns: Sequence[str]) -> re.Pattern[str]:
    """An expression for the names that any of the patterns covers."""
    choices = "|".join(".*".join(map(re.escape, pattern.split("*"))) for pattern in patterns)
    return re.compile(rf"(?:{choices})(?:\..*)?" if patterns else "(?!)", re.DOTALL)


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be {' or '.join(choices)}, not {value!r}")


def check_count(name: str, value: object, low: int, high: int) -> None:
    if type(value) is not int or not low <= value <= high:
        raise ValueError(f"{name} must be a whole number from {low} to {high}, not {value!r}")


def _check_by_class(name: str, value: object) -> None:
    if not isinstance(value, dict) or not all(isinstance(key, str) for key in value):
        raise ValueError(f"{name} must be keyed by class names, as text")
