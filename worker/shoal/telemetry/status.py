"""Summarises a replica's counters as its status: the rates and scores that `shoal status` shows."""

import time
from collections import defaultdict, deque
from collections.abc import Iterable

from msgspec.structs import replace

from shoal.config import Settings
from shoal.formats.status import RecentScores, ReplicaStatus
from shoal.telemetry.declare import Registry
from shoal.telemetry.timer import Timer

_RATES = ("records", "predictions", "lessons.learned", "dead_letters")
_OF_CLASSES = ("scored", "log_loss", "baseline_log_loss", "correct", "baseline_correct.majority")
_OF_NUMBERS = ("numbers_scored", "absolute_error", "baseline_absolute_error.median")
_EVERY_SECONDS, _RATE_SECONDS, _LEAST_SCORED = 1, 60, 1000

_Reading = defaultdict[str, float]
"""A snapshot of the counters: `time`, each counter's total under NAME, and its parts under NAME.LABEL_VALUE."""


class StatusMeter:
    """Scores span at least a snapshot's interval and 1,000 labels. The earlier ones stand until there are new ones."""

    def __init__(
        self, registry: Registry, settings: Settings, instance: str, stored: Iterable[ReplicaStatus]
    ) -> None:
        """It goes on from the group's last statuses, so that a restart does not forget when a label last came."""
        earlier = [ReplicaStatus(instance), *stored]
        self.status = replace(
            max((it for it in earlier if it.instance == instance), key=lambda it: it.time),
            last_event=max(it.last_event for it in earlier),
            last_label=max(it.last_label for it in earlier),
        )
        self._scores = _OF_CLASSES if settings.target == "class" else _OF_NUMBERS
        names = (*_RATES, *self._scores, "labels", "unlabelled_events")
        self._counters = registry.restricted_registry({f"shoal_{it.partition('.')[0]}_total" for it in names})
        self._seconds, self._timer, self._news = settings.snapshots.interval, Timer(_EVERY_SECONDS), False
        self._lately, self._scored = deque([self._read()]), deque([self._read()])

    def has_news(self) -> bool:
        """The counters rise after a commit, so the last work before a silence needs a further one."""
        if not self._timer.fires():
            return False
        self.update()
        news, self._news = self._news, False
        return news

    def update(self) -> ReplicaStatus:
        earlier, latest, now = self.status, self._read(), time.time_ns() // 10**6
        added = _increase(self._lately[-1], latest)
        lately = _slide(self._lately, latest, {"time": _RATE_SECONDS})
        scores = earlier.scores
        if added[scored := self._scores[0]]:
            sums = _slide(self._scored, latest, {"time": self._seconds, scored: _LEAST_SCORED})
            scores = RecentScores(*(sums[name] for name in self._scores))
        labels = (
            added["labels"]
            + added["lessons"]
            - added["labels.unmatched"]
            - added["unlabelled_events.defaulted"]
        )
        self.status = ReplicaStatus(
            earlier.instance,
            now,
            last_event=now if added["predictions"] else earlier.last_event,
            last_label=now if labels > 0 else earlier.last_label,
            rates={name.partition(".")[0]: lately[name] / max(1, lately["time"]) for name in _RATES},
            scores=scores,
        )
        self._news |= bool(added["records"] or added["lessons"])
        return self.status

    def _read(self) -> _Reading:
        reading = _Reading(float, time=time.monotonic())
        for family in self._counters.collect():
            name = family.name.removeprefix("shoal_")
            for sample in family.samples:
                for key in (name, *(f"{name}.{value}" for value in sample.labels.values())):
                    reading[key] += float(sample.value)
        return reading


def _increase(before: _Reading, after: _Reading) -> _Reading:
    return _Reading(float, {name: after[name] - before[name] for name in after})


def _slide(readings: deque[_Reading], latest: _Reading, least: dict[str, float]) -> _Reading:
    """Add a reading to a sliding window, and return the increase over it. The window keeps at least `least`."""
    readings.append(latest)
    while all(latest[name] - readings[1][name] >= rise > 0 for name, rise in least.items()):
        readings.popleft()
    return _increase(readings[0], latest)
