"""One entity's events in one period, summed up. This is a stored format."""

import math
from collections.abc import Callable
from typing import TypeVar, cast

import msgspec

from shoal.config.forecast import Aggregate
from shoal.errors import DamagedError
from shoal.learners.forecaster.records import ANSWER
from shoal.learners.labels import Label, class_name
from shoal.learners.settings import FeatureTypes
from shoal.learners.targets import MOST_NUMBER
from shoal.pipeline.forecast.visits import Visit, time_of
from shoal.records.features import Features, spelled_number
from shoal.records.types import AnyLabel, Identifier

_MOST_TALLIED = 256
NEVER = -(1 << 60)
_Stored = TypeVar("_Stored")


class _Seen(msgspec.Struct, array_like=True, gc=False):
    label: AnyLabel
    count: int
    latest: tuple[int, int]
    """The time of the latest event of this class, and then its turn."""


class Tally(msgspec.Struct, array_like=True, gc=False):
    entity: Identifier
    period: int
    key: bytes | None
    id: Identifier | None = None
    """Of the latest event."""
    wanted: bool = False
    """Whether any event asked for an answer."""
    closed: bool = False
    awaited: int = 0
    """The events whose label may still come."""
    turns: int = 0
    means: dict[str, tuple[int, float]] = {}
    texts: dict[str, str] = {}
    """The latest of each text feature."""
    labels: dict[str, _Seen] = {}
    guesses: dict[str, _Seen] = {}
    events: int = 0
    empties: int = 0
    """How many of the entity's periods in a row, up to this one, have had no event."""
    issued: int = NEVER
    """The last period whose forecast was issued early, from the tally as it now stands."""
    ahead: list[Features] = []

    def add_event(self, visit: Visit, rule: Aggregate) -> None:
        self.id, self.key = visit.event.id, visit.key
        self.wanted = visit.kind == ANSWER or (self.wanted and not self.empties)
        self.events, self.empties, self.issued = self.events + 1, 0, NEVER
        if visit.label is not None:
            self._see(self.labels, visit.label, time_of(visit.event), rule)
        elif rule != "count":
            self.awaited += visit.event.id is not None
            self._see(self.guesses, visit.guess, time_of(visit.event), rule)

    def add_label(self, visit: Visit, rule: Aggregate) -> None:
        self.awaited, self.issued = max(0, self.awaited - 1), NEVER
        self._see(self.labels, visit.label, time_of(visit.event), rule)

    def following(self) -> "Tally":
        """The entity's next period, until it has an event."""
        after = Tally(self.entity, self.period + 1, self.key, None, self.wanted)
        after.empties, after.issued = self.empties + 1, self.issued
        return after

    def features(self) -> Features:
        return {**self.texts, **{name: mean for name, (_, mean) in self.means.items()}}

    def label(self, rule: Aggregate, rank: Callable[[str], float], guessing: bool = False) -> Label | None:
        """The period's label; ties go to the latest. If `guessing`, predicted classes stand in for missing labels."""
        if rule == "count" or self.empties:
            return float(self.events)
        seen = [*self.labels.items(), *(self.guesses.items() if guessing else ())]
        if len(seen) == 1:
            only = seen[0][1]
            return cast(float, only.label) / only.count if rule == "mean" else only.label
        counts = dict.fromkeys([name for name, _ in seen], 0)
        for name, entry in seen:
            counts[name] += entry.count
        merits: dict[str, Callable[[str], float]] = {"commonest": counts.__getitem__, "highest": rank}
        merit = merits.get(rule, lambda _: 0)
        return max(seen, key=lambda item: (merit(item[0]), item[1].latest))[1].label if seen else None

    def add_features(self, features: Features, types: FeatureTypes, most: int) -> None:
        """Numbers are averaged. Of a text, or a declared category, the latest is kept."""
        means, texts = self.means, self.texts
        has_room = len(means) + len(texts) + len(features) <= most
        for name, value in features.items():
            fits = has_room or name in means or name in texts or len(means) + len(texts) < most
            if value is None or value == "" or not fits:
                continue
            is_text = type(value) is str
            number = spelled_number(value) if is_text else float(value)
            if not math.isfinite(number):
                if is_text:
                    texts[name] = value
            elif types.categories and types.declared(name) == "categories":
                texts[name] = value if is_text else repr(number)
            elif name in means:
                count, mean = means[name]
                count = max(count, 0) + 1
                means[name] = (count, mean + (number / count - mean / count))
            else:
                means[name] = (1, number)

    def _see(self, seen: dict[str, _Seen], label: Label | None, time: int, rule: Aggregate) -> None:
        """Count a label. Each class has an entry. Numbers share one, which holds their sum, the highest or the last."""
        self.turns += 1
        name = "" if label is None or isinstance(label, float) else class_name(label)
        if label is None or (name not in seen and len(seen) >= _MOST_TALLIED):
            return
        entry = seen.setdefault(name, _Seen(label, 0, (time, self.turns)))
        if entry.count and isinstance(label, float):
            so_far = cast(float, entry.label)
            if rule == "last":
                entry.label = label if time >= entry.latest[0] else so_far
            else:
                entry.label = max(so_far, label) if rule == "highest" else _bounded(so_far + label)
        entry.count, entry.latest = entry.count + 1, max(entry.latest, (time, self.turns))


def decoded(data: bytes, kind: type[_Stored]) -> _Stored:
    try:
        return msgspec.msgpack.decode(data, type=kind)
    except ValueError as error:
        raise DamagedError(f"A stored {kind.__name__.lower()} is damaged: {error}") from error


def _bounded(total: float) -> float:
    return min(max(total, -MOST_NUMBER), MOST_NUMBER)
