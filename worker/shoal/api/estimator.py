"""What `Classifier` and `Regressor` have in common."""

import copy
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from shoal.api.checks import checked_weights, given_or_default, require_known_features
from shoal.api.frames import GivenRows
from shoal.api.parallel import predict_in_parts
from shoal.api.singles import SingleRows
from shoal.api.values import values_of
from shoal.errors import ShoalError
from shoal.learners.batch import LEARN, LEARN_LATE, NO_LABEL, PREDICT, VIEW_BYTES, Steps
from shoal.learners.labels import Label
from shoal.learners.settings import ClassifierSettings, Decision, FeatureTypes, ModelSettings
from shoal.learners.targets import Target
from shoal.pipeline.labels import BatchLabels
from shoal.pipeline.weights import thinned, without_weightless
from shoal.replica.model import Model
from shoal.replica.revisions import own_revision
from shoal.state.store import keys_of

_KINDS = {
    "class": "classes, so load it with shoal.Classifier",
    "number": "numbers, so load it with shoal.Regressor",
}


class Estimator:
    _target: ClassVar[Target]
    _label_from: Callable[[Any], Label | None]

    def __init__(self, model: ModelSettings | None, features: FeatureTypes | None) -> None:
        self.model = given_or_default(model, ModelSettings)
        self.features = given_or_default(features, FeatureTypes)
        self._learned = Model.empty(ClassifierSettings.of(self.model, self.features), self._target)
        self._singles, self._lock = SingleRows(), threading.Lock()
        self._rows_taught = 0

    @property
    def lessons(self) -> int:
        with self._lock:
            return self._current().predictor.lessons

    @property
    def feature_kinds(self) -> dict[str, str]:
        """How each feature is read: as a `number`, a `category`, a `number and category`, or `text`."""
        with self._lock:
            return self._current().predictor.feature_kinds()

    def learn_one(self, x: Mapping[Any, Any], y: Label, *, id: Hashable = None, weight: float = 1) -> None:
        """If the label comes late, give the `id` under which the row was predicted. It counts `weight` times."""
        if (label := self._label_from(y)) is None:
            raise ValueError("there is no label to learn")
        with self._lock:
            if weight != 1:
                weight = float(self._thinned([weight], None if id is None else [id])[0])
            else:
                self._rows_taught += 1
            self._singles.teach(self._learned.predictor, x, label, id, weight)

    def explain_one(self, x: Mapping[Any, Any], features: int = 5) -> dict[str, float]:
        """The features that decide the prediction, with their shares, the largest first."""
        reasons = self._explained(x, features).reasons
        return dict(reasons[0]) if reasons else {}

    def learn_many(self, X: Any, y: Any, weights: Any = None) -> None:
        """The same as `learn_one` on each row that has a label. `X` is a data frame, an array or a list of mappings."""
        self._run(GivenRows(X), y, LEARN, weights=weights)

    def predict_many(self, X: Any) -> Any:
        """A series for a data frame, and else an array. Before any lesson, a class is None and a number NaN."""
        return self._predicted(rows := GivenRows(X), self._run(rows, None, PREDICT))

    def predict_then_learn_many(self, X: Any, y: Any, delay: int = 0, weights: Any = None) -> Any:
        """The predictions of `shoal backtest`: row i's label is learned just after row i + `delay` is predicted."""
        return self._predicted(rows := GivenRows(X), self._run(rows, y, PREDICT | LEARN, delay, weights))

    def save(self, path: str | PathLike[str]) -> None:
        """In the format of `shoal model export` and `import`."""
        with self._lock:
            Path(path).write_bytes(replace(self._current(), decision=self._decision).pack())

    def __getstate__(self) -> dict[str, Any]:
        """Kernels need their arrays aligned, which pickle and deepcopy would not keep."""
        with self._lock:
            packed = self._current().pack()
            return vars(self) | {"_learned": packed, "_singles": copy.deepcopy(self._singles), "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _learned=self._unpacked(state["_learned"]), _lock=threading.Lock())

    @property
    def _decision(self) -> Decision:
        return Decision()

    @property
    def _asked(self) -> Any:
        """What the learner's `run` takes last: a decision, or levels."""
        return self._decision

    @classmethod
    def _unpacked(cls, data: bytes) -> Model:
        """A deployment's epoch and pause do not come along."""
        if (stored := Model.unpack(data)[0]).target != cls._target:
            raise ShoalError(f"That model predicts {_KINDS[stored.target]}.")
        return Model(
            stored.predictor, configured=True, revision=own_revision(cls._target), decision=stored.decision
        )

    @classmethod
    def _loaded(cls, learned: Model, **options: Any) -> Self:
        settings = learned.predictor.settings
        estimator = cls(model=settings.part(ModelSettings), features=settings.part(FeatureTypes), **options)
        estimator._learned = learned
        return estimator

    def _predicted(self, rows: GivenRows, answers: Any) -> Any:
        raise NotImplementedError

    def _explained(self, x: Mapping[Any, Any], features: int) -> Any:
        with self._lock:
            return self._singles.answer_in_full(self._learned.predictor, x, None, features, self._asked)

    def _current(self) -> Model:
        self._singles.flush(self._learned.predictor)
        return self._learned

    def _run(self, rows: GivenRows, y: Any, action: int, delay: int = 0, weights: Any = None) -> Any:
        if delay < 0:
            raise ValueError("a label cannot be learned before its row is predicted, so delay is at least 0")
        classes = BatchLabels()
        labels = np.full(rows.size, NO_LABEL, np.int32)
        if action & LEARN:
            labels = classes.places(list(map(self._label_from, values_of(y, rows.size, "y"))))
        places, actions = np.arange(rows.size, dtype=np.int32), np.full(rows.size, action, np.uint8)
        if delay:
            places, actions = _with_late_lessons(places, min(delay, rows.size))
        steps = Steps(classes.labels, places, actions, labels[places], np.ones(len(places), np.float32))
        views = np.zeros((rows.size, VIEW_BYTES), np.uint8)
        with self._lock:
            if weights is not None:
                weights = self._thinned(values_of(weights, rows.size, "weights"))
                steps = without_weightless(steps._replace(weights=weights[places]))
            elif action & LEARN:
                self._rows_taught += rows.size
            model = self._current()
            if not action & LEARN:
                require_known_features(model.predictor, rows.table.names, rows.has_columns)
                return predict_in_parts(model.predictor, rows.table, steps, views, self._asked)
            rows.declare_categories(model)
            return model.predictor.run(rows.table, steps, views, 0, self._asked)

    def _thinned(self, weights: Sequence[Any], ids: Sequence[Hashable] | None = None) -> NDArray[np.float32]:
        """Rows without ids are numbered as they come, as in a backtest."""
        checked = checked_weights(weights)
        first, self._rows_taught = self._rows_taught, self._rows_taught + len(checked)
        return thinned(checked, keys_of(map(str, ids or range(first, self._rows_taught))))


def _with_late_lessons(rows: NDArray[np.int32], delay: int) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    order = np.concatenate([rows, rows + delay]).argsort(kind="stable")
    return np.tile(rows, 2)[order], np.where(order < len(rows), PREDICT, LEARN_LATE).astype(np.uint8)
