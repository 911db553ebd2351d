"""The worker's classifier, with River's verbs."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from shoal.api.checks import given_or_default, require_known_classes
from shoal.api.frames import GivenRows
from shoal.api.scikit import ScikitEstimator
from shoal.api.values import label_from
from shoal.learners.batch import PREDICT, Answers
from shoal.learners.classifier import classifier
from shoal.learners.decision import decide
from shoal.learners.labels import Label, class_name
from shoal.learners.settings import Decision, FeatureTypes, ModelSettings
from shoal.pipeline.blocking import in_holdout
from shoal.records.outputs.predictions import effect_list
from shoal.records.types import Effect
from shoal.state.store import keys_of

# River's metrics and pipelines accept only its own subclasses.
if not TYPE_CHECKING and find_spec("river"):
    from river.base import Classifier as _Base
else:

    class _Base: ...


class Classifier(ScikitEstimator, _Base):
    """Learns classes from a stream, one row or many at a time. Threads may share it; they take turns.

    Features are numbers, booleans or text, and need no scaling or encoding. `model`, `decision` and `features`
    are the worker's settings of those names.

    >>> classifier = Classifier()
    >>> classifier.learn_one({"amount": 12.5, "shop": "web"}, "ok")
    >>> classifier.predict_one({"amount": 11, "shop": "web"})
    'ok'
    """

    _multiclass, _target, _label_from = True, "class", staticmethod(label_from)

    def __init__(
        self,
        model: ModelSettings | None = None,
        decision: Decision | None = None,
        features: FeatureTypes | None = None,
    ) -> None:
        super().__init__(model, features)
        self.decision = given_or_default(decision, Decision)
        if self.decision.positive is not None:  # It may be the label itself, such as 1 or True.
            self.decision = replace(self.decision, positive=class_name(self.decision.positive))

    @property
    def classes(self) -> list[Label]:
        """In the order first seen."""
        with self._lock:
            return list(self._current().predictor.classes)

    @property
    def classes_(self) -> NDArray[Any]:
        """Sorted, as scikit-learn has them."""
        return np.sort(self.classes)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """For scikit-learn: an array, whose columns are `classes_`."""
        return np.asarray(self._fitted(X).predict_proba_many(X))[:, np.argsort(self.classes)]

    def is_held_out(self, id: Hashable) -> bool:
        """Whether the row, if flagged, is to be let through, and learned with a weight of 1 / `decision.holdout`."""
        return bool(in_holdout(keys_of([str(id)]), self.decision)[0])

    def predict_one(self, x: Mapping[Any, Any], *, id: Hashable = None) -> Label | None:
        """None before anything is learned. With an `id`, it keeps what it thought until the label comes."""
        with self._lock:
            model = self._classifier
            if self.decision.is_likeliest and (row := self._singles.predict_quickly(model, x, id)):
                return row.classes[row.probabilities.argmax()] if row.classes else None
            answers = self._singles.answer(model, x, id)
            require_known_classes(model, self.decision)
            return answers.classes[decide(answers, self.decision)[0]] if answers.classes else None

    def predict_proba_one(self, x: Mapping[Any, Any], *, id: Hashable = None) -> dict[Label, float]:
        with self._lock:
            answers = self._singles.answer(self._classifier, x, id)
            return dict(zip(answers.classes, _normalised(answers)[0].tolist(), strict=True))

    def effects_one(self, x: Mapping[Any, Any], features: int = 5) -> list[Effect]:
        """The features that move the prediction most, each with its value and whether it is for or against."""
        pushes = self._explained(x, features).pushes
        return effect_list(pushes[0]) if pushes else []

    def predict_proba_many(self, X: Any) -> Any:
        """A data frame for a data frame, and else an array. The columns are `classes`."""
        rows = GivenRows(X)
        answers = self._run(rows, None, PREDICT)
        return rows.columns(answers.classes, _normalised(answers))

    @classmethod
    def load(cls, path: str | PathLike[str], decision: Decision | None = None) -> Self:
        """It decides as the file says, unless `decision` is given. Raises ShoalError if the file is damaged."""
        learned = cls._unpacked(Path(path).read_bytes())
        return cls._loaded(learned, decision=decision or learned.decision)

    @property
    def _decision(self) -> Decision:
        return self.decision

    @property
    def _classifier(self) -> classifier.Classifier:
        return cast(classifier.Classifier, self._learned.predictor)

    def _predicted(self, rows: GivenRows, answers: Answers) -> Any:
        with self._lock:
            require_known_classes(self._classifier, self.decision)
        return rows.labels(answers.classes, decide(answers, self.decision))


def _normalised(answers: Answers) -> NDArray[np.float64]:
    """The model works in single precision, in which a sum is only nearly 1."""
    probabilities = answers.probabilities.astype(np.float64)
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    return probabilities
