"""Mistakes that would otherwise get an answer, and a wrong one."""

import warnings
from collections.abc import Collection, Sequence
from typing import Any, TypeVar

import numpy as np

from shoal.kernels.arrays import Floats
from shoal.learners.decision import absent_classes
from shoal.learners.predictors import Predictor
from shoal.learners.settings import MOST_WEIGHT, Decision
from shoal.monitor.faults import other_spelling
from shoal.records.preview import preview

Given = TypeVar("Given")

_SETTLED = 30
"""From this many lessons on, a row with only new words is much smaller than the vocabulary."""
_DOUBTFUL = 100


def require_known_features(model: Predictor, names: Collection[str], are_columns: bool = False) -> None:
    """Refuse rows whose features bear other names than those that were learned.

    Features may come and go, and a bag of words may hold only new ones. But then they are few beside the known ones.
    """
    known, given = model.relevance(), set(names)
    strange = [name for name in names if name not in known]
    lacking = [name for name in known if name not in given]
    if not (strange and lacking):
        return
    if are_columns:
        new, old = ({name.strip().casefold() for name in each} for each in (strange, lacking))
        renamed = not new.isdisjoint(old) or len(lacking) == len(known)
    else:
        expects_more = model.lessons < _SETTLED or len(known) >= model.settings.max_features
        renamed = len(lacking) == len(known) < 2 * len(strange) and not expects_more
    if renamed:
        raise ValueError(
            f"the model has not learned the features {preview(str(strange))}, and is not given its own, "
            f"{preview(str(lacking))}. Name them as they were named in learning"
        )


def given_or_default(given: Given | None, kind: type[Given]) -> Given:
    if not isinstance(given, kind | None):
        raise TypeError(f"give a shoal.{kind.__name__}(...), and not a {type(given).__name__}")
    return given or kind()


def checked_weights(given: Sequence[Any]) -> Floats:
    """None and NaN stand for 1, as in a record."""
    weights = np.nan_to_num(np.array(given, np.float64), nan=1, posinf=np.inf, neginf=-np.inf)
    for weight in weights[(weights < 0) | (weights > MOST_WEIGHT)]:
        raise ValueError(f"a weight must be from 0 to {MOST_WEIGHT}, not {weight}")
    return weights.astype(np.float32)


def require_known_classes(model: Predictor, decision: Decision) -> None:
    """A rare class may be yet to come, so only another spelling of a known one is an error."""
    for name in absent_classes(decision, model.classes):
        if (spelled := other_spelling(name, model.classes)) is not None:
            raise ValueError(f"the decision names the class {name!r}, but the labels spell it {spelled!r}")
        if len(model.classes) > 1 and model.lessons >= _DOUBTFUL:
            warnings.warn(f"The decision names the class {name!r}, which no label has had.", stacklevel=3)
