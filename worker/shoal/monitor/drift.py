"""Watches a pipeline's outcomes for drift. It does no I/O, and changes nothing in the model."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, get_args

from shoal.config import DriftSettings
from shoal.config.records import FeatureLists
from shoal.formats.references import References
from shoal.learners.classifier.classifier import Classifier
from shoal.monitor.detectors import Detectors
from shoal.monitor.error_drift import ErrorWatch
from shoal.monitor.feature_drift import FeatureWatch
from shoal.monitor.served import Answered
from shoal.monitor.share_drift import PredictionWatch, RelevanceWatch
from shoal.monitor.suspects import Suspects
from shoal.records.outputs.alerts import DriftKind

_Watch = ErrorWatch | FeatureWatch | PredictionWatch | RelevanceWatch


class Drift(NamedTuple):
    kind: DriftKind
    row: int
    """How many predictions the monitor had seen when it found this."""
    message: str
    features: dict[str, float]
    """As an alert's `features` and `effects`."""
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
        self.seen = 0
        """The events and the labels so far."""
        self._suspects = Suspects(FeatureLists(exclude=settings.unwatched))
        self._enabled, self._rows = settings.enabled, 0

    def observe(
        self,
        outcome: Answered,
        classifier: Classifier,
        errors_only: bool = False,
        wanted: Callable[[DriftKind, float], bool] = lambda kind, effect: True,
    ) -> list[Drift]:
        """The drifts that begin in this outcome, if `wanted` at their size. `classifier` is the model that gave it."""
        self.errors.sharp_falls.clear()
        if not self._enabled:
            return []
        in_shares = [] if errors_only else list(self._in_shares(outcome, classifier))
        self.latest.update((drift.kind, drift) for drift in in_shares)
        drifts = [drift for drift in in_shares if wanted(drift.kind, drift.effect)]
        drifts += self._in_errors(outcome, wanted)
        self._rows += len(outcome.answered)
        self.seen += len(outcome.answered) + (len(outcome.scored.truth) if outcome.scored else 0)
        return sorted(drifts, key=lambda drift: drift.row)

    def references(self) -> References:
        shares = self.predictions.reference(), self.relevance.reference()
        return References(self.errors.history(), self.features.references(), *shares)

    def restore(self, references: References) -> None:
        self.errors.restore(references.errors)
        self.features.restore(references.features)
        self.predictions.restore(references.predictions)
        self.relevance.restore(references.relevance)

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

    def _in_errors(self, outcome: Answered, wanted: Callable[[DriftKind, float], bool]) -> Iterator[Drift]:
        if not outcome.scored or not len((scored := outcome.scored.answered()).truth):
            return
        self._suspects.add(outcome.table, scored.rows, scored.truth != scored.predicted)
        for place, message, rise, since in self.errors.observe(scored):
            row = self._rows + 1 + place * len(outcome.answered) // len(scored.truth)
            drift = self.latest["errors"] = Drift("errors", row, message, {}, self.errors.effect)
            if wanted(
                "errors", drift.effect
            ):  # The search for suspects is too dear for a drift that nobody reads.
                names = self._suspects.behind(rise.length, since)
                blame = f" These features tell the wrong answers from the right: {', '.join(names)}."
                yield drift._replace(message=message + blame * bool(names), features=names)
