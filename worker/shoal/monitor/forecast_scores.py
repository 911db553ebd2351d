"""Scores of matured forecasts, always beside those of "nothing changes"."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

MODEL, NOTHING_CHANGES = ("model", "nothing_changes")


@dataclass
class ForecastScores:
    """Sums, so that those of batches and of replicas add up. A step counts from 1."""

    forecasts: int = 0
    sums: dict[tuple[str, str], float] = field(default_factory=lambda: defaultdict(float))
    """By plugin and source."""
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    correct: Counter[tuple[int, str]] = field(default_factory=Counter)
    """By step and source."""
    confusion: Counter[tuple[int, str, str]] = field(default_factory=Counter)
    """By step, true class and forecast class."""
    compact: Counter[tuple[str, bool, str]] = field(default_factory=Counter)
    """By the true sequence's class under T, whether the forecast's accuracy reached beta, and source."""
    failures: list[tuple[str, str]] = field(default_factory=list)
    """Each call of a plugin that failed: its name, and what went wrong. `add` leaves them out."""

    def add(self, other: "ForecastScores") -> None:
        self.forecasts += other.forecasts
        for key, total in other.sums.items():
            self.sums[key] += total
        self.counts.update(other.counts)
        self.correct.update(other.correct)
        self.confusion.update(other.confusion)
        self.compact.update(other.compact)

    def summary(self) -> dict[str, Any]:
        """Plain values, for JSON: the model's scores, the same under `nothing_changes`, and the confusions."""
        confusion: dict[int, dict[str, dict[str, int]]] = {}
        for (step, truth, predicted), count in sorted(self.confusion.items()):
            confusion.setdefault(step, {}).setdefault(truth, {})[predicted] = count
        beside = {NOTHING_CHANGES: self._of(NOTHING_CHANGES), "confusion_by_step": list(confusion.values())}
        return {"forecasts_scored": self.forecasts} | self._of(MODEL) | beside

    def _of(self, source: str) -> dict[str, Any]:
        steps, names = sorted({step for step, _ in self.correct}), sorted({key[0] for key in self.compact})
        return {
            "metrics": {key[0]: self.sums[key] / n for key, n in self.counts.items() if key[1] == source},
            "accuracy_by_step": [self.correct[step, source] / self.forecasts for step in steps],
            "compact": {name: self._compact({name}, set(names) - {name}, source) for name in names},
        }

    def _compact(self, inside: set[str], outside: set[str], source: str) -> dict[str, float | None]:
        def share_accurate(names: set[str]) -> float | None:
            good, bad = (sum(self.compact[name, met, source] for name in names) for met in (True, False))
            return good / (good + bad) if good + bad else None

        return {"sensitivity": share_accurate(inside), "specificity": share_accurate(outside)}
