"""The status that a replica commits with its offsets, for `shoal status`. Times are in epoch milliseconds."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import msgspec


class RecentScores(NamedTuple):
    """Sums over served answers. The loss is the log loss, or for numbers the absolute error."""

    scored: float = 0.0
    loss: float = 0.0
    baseline_loss: float = 0.0
    """Of the recent class shares, or of the recent median."""
    correct: float = 0.0
    baseline_correct: float = 0.0
    """Of the recent majority class."""

    @classmethod
    def total(cls, parts: Iterable[Self]) -> Self:
        return cls(*map(sum, zip(*parts, strict=True)))

    def means(self, target: str) -> dict[str, float]:
        names = ("log_loss", "baseline_log_loss", "accuracy", "baseline_accuracy")
        shown = zip(names if target == "class" else ("mae", "baseline_mae"), self[1:], strict=False)
        return {"scored": round(self.scored)} | {
            name: part / self.scored for name, part in shown if self.scored
        }


class ReplicaStatus(msgspec.Struct, frozen=True):
    instance: str = ""
    time: int = 0
    last_event: int = 0
    last_label: int = 0
    rates: dict[str, float] = {}
    """Per second, over the last minute."""
    scores: RecentScores = RecentScores()
