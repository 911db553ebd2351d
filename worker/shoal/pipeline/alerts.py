"""Turns committed outcomes into alerts, and holds each until it is known to be in the topic."""

import math
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass

import structlog

from shoal.config import Settings
from shoal.monitor.drift import DriftMonitor
from shoal.pipeline.batch import Outcome
from shoal.records.outputs.alerts import Alert, AlertKind
from shoal.replica.model import Model

log = structlog.get_logger()

_MOST_UNWRITTEN = 1000
_EVENT_COST = 10
"""Looking at an event costs as much as looking at this many of its values."""
_SPLIT = (
    "An entity's events arrive on several partitions, so its history is split and its forecasts are poorer. "
    "Their records are not keyed by entity, or producers use different partitioners (Java's murmur2 and "
    "librdkafka's crc32), or the topic has gained partitions. `shoal check` shows an example."
)


@dataclass
class _Allowance:
    """A token bucket. It may be overdrawn once, so that no cost is too large for it."""

    most: float
    per_second: float
    _spent: float = 0.0
    _time: float = -math.inf

    def spend(self, cost: float, now: int) -> bool:
        self._spent = max(0, self._spent - max(0, now - self._time) / 1000 * self.per_second)
        self._time = now
        allowed = self._spent <= self.most - 1
        self._spent += cost * allowed
        return allowed


class Alerts:
    """It sees committed work only, so an abort neither makes an alert nor takes one back."""

    def __init__(self, settings: Settings, instance: str) -> None:
        self.instance, self.monitor = instance, DriftMonitor(settings.drift)
        self.unwritten: deque[Alert] = deque(maxlen=_MOST_UNWRITTEN)
        self._raised = 0
        # A busy worker looks at a sample of its batches, for about a hundredth of its time.
        self._values = _Allowance(most=3_000_000, per_second=300_000)
        # Replaying a year of a seasonal stream in a minute should not bury the reader.
        self._records = defaultdict[AlertKind, _Allowance](
            lambda: _Allowance(most=5, per_second=1 / 60),
            split_entities=_Allowance(most=1, per_second=1 / 3600),
        )

    def observe(self, outcomes: Sequence[Outcome], model: Model, now: int) -> None:
        """`now` is in milliseconds."""
        for outcome in outcomes:
            sampled = self._values.spend(_cost(outcome), now)
            for drift in self.monitor.observe(outcome, model.classifier, errors_only=not sampled):
                self._raise(drift.kind, drift.message, drift.features, model, now)
            if outcome.counts["split_entities"]:
                self._raise("split_entities", _SPLIT, {}, model, now)

    def settle(self, alerts: Sequence[Alert]) -> None:
        """These need no more writing."""
        for alert in alerts:
            if alert in self.unwritten:
                self.unwritten.remove(alert)

    def _raise(
        self, kind: AlertKind, message: str, effects: dict[str, float], model: Model, now: int
    ) -> None:
        if not self._records[kind].spend(1, now):
            return
        self._raised += 1
        log.warning("raised an alert", kind=kind, detail=message)
        alert = Alert(
            id=f"{kind}/{self.instance}/{now}.{self._raised}",
            kind=kind,
            message=message,
            features=list(effects),
            effects=list(effects.values()),
            time=now,
            model_epoch=model.epoch,
            model_lessons=model.classifier.lessons,
        )
        self.unwritten.append(alert)


def _cost(outcome: Outcome) -> float:
    table = outcome.table
    return len(outcome.answered) * (_EVENT_COST + len(table.numbers) / max(1, table.size))
