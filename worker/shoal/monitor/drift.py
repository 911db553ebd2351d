"""Watches a pipeline's outcomes for drift. It does no I/O, and changes nothing in the model."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, get_args

from shoal.config import DriftSettings
from shoal.learners.classifier.classifier import Classifier
from shoal.monitor.detectors import Detectors
from shoal.monitor.error_drift import ErrorWatch
from shoal.monitor.feature_drift import FeatureWatch
from shoal.monitor.served import Answered
from shoal.monitor.share_drift import PredictionWatch, RelevanceWatch

DriftKind = Literal["errors", "features", "predictions", "relevance"]
_Watch = ErrorWatch | FeatureWatch | PredictionWatch | RelevanceWatch


class Drift(NamedTuple):
    kind: DriftKind
    row: int
    """How many predictions the monitor had seen when it found this."""
    message: str
    features: dict[str, float]
    """The features that moved, the furthest first: effect sizes, or for `relevance` the changes of share."""
    effect: float


class DriftMonitor:
    def __init__(self, settings: DriftSettings) -> None:
        self.detectors = Detectors(settings)
        self.errors = ErrorWatch(self.detectors, settings.window)
        self.features = FeatureWatch(settings)
        self.predictions = PredictionWatch(settings)
        self.relevance = RelevanceWatch(settings)
        watches: tuple[_Watch, ...] = self.errors, self.features, self.predictions, self.relevance
        self.watches = dict(zip(get_args(DriftKind), watches, strict=True))
        """By kind. Each says whether it is `drifting`, and the size of the `effect`."""
        self.latest: dict[DriftKind, Drift] = {}
        self._enabled, self._rows = settings.enabled, 0

    def observe(self, outcome: Answered, classifier: Classifier, errors_only: bool = False) -> list[Drift]:
        """The drifts that begin in this outcome. `classifier` is the model that gave it."""
        if not self._enabled:
            return []
        drifts = [] if errors_only else list(self._in_shares(outcome, classifier))
        drifts = sorted([*drifts, *self._in_errors(outcome)], key=lambda drift: drift.row)
        self._rows += len(outcome.answered)
        self.latest.update((drift.kind, drift) for drift in drifts)
        return drifts

    def _in_shares(self, outcome: Answered, classifier: Classifier) -> Iterator[Drift]:
        first, answered = self._rows + 1, len(outcome.answered)
        if answered:
            for place, message, effects in self.features.observe(outcome.table, outcome.answered):
                yield Drift("features", first + place, message, effects, self.features.effect)
            for place, message, _ in self.predictions.observe(outcome.answers, outcome.chosen):
                moving = self.features.moving()
                yield Drift("predictions", first + place, message, moving, self.predictions.effect)
        for _, message, changes in self.relevance.observe(classifier.lessons, classifier.relevance):
            yield Drift("relevance", self._rows + answered, message, changes, self.relevance.effect)

    def _in_errors(self, outcome: Answered) -> Iterator[Drift]:
        if scored := outcome.scored:
            # With late labels, the first events had no answer. That is no error of the model's.
            errors = (scored.truth != scored.predicted)[scored.predicted >= 0]
            for place, message, _ in self.errors.observe(errors):
                row = self._rows + 1 + place * len(outcome.answered) // len(errors)
                yield Drift("errors", row, message, self.features.moving(), self.errors.effect)
