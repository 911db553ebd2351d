"""Faults in the settings or the input, under which the worker goes on answering but the answers mislead."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from shoal.config import Settings
from shoal.kernels.arrays import Doubles
from shoal.learners.batch import NO_TEXT
from shoal.learners.decision import absent_classes
from shoal.learners.forecaster.scale import number_in
from shoal.learners.labels import Label, class_name
from shoal.learners.predictors import Predictor
from shoal.learners.settings import Decision
from shoal.learners.targets import quantities_advice
from shoal.monitor.served import Answered, Scored
from shoal.records.outputs.alerts import FaultKind
from shoal.records.preview import preview

_EVENTS, _LABELS = 200, 500
"""How many are judged at a time."""
_LONGEST_REST = 10_000
"""The labels skipped between two checks for quantities grow up to this, as their nature seldom changes."""
_MANY_NUMBERS, _LEAST_MISSES, _NEAR = 30, 100, 0.5
_LESSONS_FOR_A_CLASS, _LESSONS_A_FEATURE = 1000, 3
_LIMITS = {
    "classes": "The model is full of classes (model.max_classes), so lessons of new ones are refused.",
    "old_classes": "The model was full of classes (model.max_classes), so it forgot those long unseen.",
    "features": "The model is full of features (model.max_features), so new ones are ignored.",
    "categories": "The model is full of categories (model.max_categories), so the rarest texts are forgotten.",
    "unknown_class": "The forecaster is full of classes (forecast.max_classes), so new ones count as missing.",
    "too_wide": "Records have more features than the forecaster uses (forecast.max_features).",
    "evicted_entities": "Entities' histories are forgotten to make room (forecast.max_entities).",
    "too_many_periods": "Too many periods are open (forecast.max_entities), so some events get no forecast.",
}
_YAML_WORDS = {"true": ("yes", "on"), "false": ("no", "off")}


class Fault(NamedTuple):
    kind: FaultKind
    message: str
    subject: str = ""
    """Tells apart the faults of one kind."""


def limits_reached(counts: Mapping[str, int]) -> Iterator[Fault]:
    """`counts` are what the model refused, or what became of the forecaster's records."""
    for name, count in counts.items():
        if count and name in _LIMITS:
            yield Fault("limit", f"{_LIMITS[name]} Look for an id among them, or raise the limit.", name)


def unknown_classes(decision: Decision, predictor: Predictor) -> Iterator[Fault]:
    """Classes that the decision names and the model lacks: at once if misspelled, and else after many lessons."""
    for name in absent_classes(decision, predictor.classes):
        known = list(map(class_name, predictor.classes))
        spelled = other_spelling(name, known)
        if spelled is not None or predictor.lessons >= _LESSONS_FOR_A_CLASS:
            listed = preview(", ".join(known), 200)
            hint = f"Its classes are {listed}." if spelled is None else f"Did you mean {spelled}?"
            setting = "decision.costs" if decision.costs else "decision.positive"
            lessons = f"after {predictor.lessons:,} lessons the model knows no such class"
            yield Fault("unknown_class", f"{setting} names {name}, but {lessons}. {hint}", name)


class FaultWatch:
    def __init__(self, settings: Settings) -> None:
        limit = settings.model.max_classes
        self._most_classes = min(limit, settings.forecast.max_classes) if settings.forecast.horizon else limit
        self._events = self._blank = self._labels = self._rest = 0
        self._classes, self._numbers = list[str](), np.zeros(0)
        self._misses: list[Doubles] = []

    def observe(self, outcome: Answered, predictor: Predictor) -> Iterator[Fault]:
        """It may be shown just a sample of the outcomes."""
        self._events += len(outcome.answered)
        self._blank += _count_blank(outcome, predictor)
        if self._events >= _EVENTS:
            if 2 * self._blank > self._events:
                yield _unknown_features(outcome, predictor, self._blank / self._events)
            self._events = self._blank = 0
        if outcome.scored and len(outcome.scored.classes) > _MANY_NUMBERS:
            yield from self._quantities(outcome.scored)

    def _quantities(self, scored: Scored) -> Iterator[Fault]:
        """Numeric classes are taken for quantities if they overflow the model, or wrong answers are near misses."""
        self._labels += len(scored.truth)
        if self._labels <= 0:
            return
        if scored.classes != self._classes:
            self._classes, self._numbers = scored.classes, np.array(list(map(number_in, scored.classes)))
        wrong = (scored.predicted >= 0) & (scored.predicted != scored.truth)
        pairs = np.stack([scored.truth[wrong], scored.predicted[wrong]])
        self._misses.append(self._numbers[pairs[:, :_LABELS]])
        if self._labels < _LABELS:
            return
        misses, self._misses, self._labels = np.hstack(self._misses), [], -self._rest
        self._rest = min(self._rest + _LABELS, _LONGEST_REST)
        count = int(np.isfinite(self._numbers).sum())
        are_numbers = count > max(_MANY_NUMBERS, 0.9 * len(self._numbers))
        if are_numbers and (count > self._most_classes or _are_near(misses, self._numbers)):
            yield Fault("quantities", quantities_advice(f"{count:,} or more different numbers"))


def _are_near(misses: Doubles, numbers: Doubles) -> bool:
    """Whether wrong answers lie much nearer to their own labels, in rank, than to other answers' labels."""
    truth, predicted = np.searchsorted(np.sort(numbers), misses)
    if len(truth) < _LEAST_MISSES:
        return False
    by_chance = np.abs(truth - np.roll(predicted, len(truth) // 2)).mean()
    return bool(np.abs(truth - predicted).mean() < _NEAR * by_chance)


def _count_blank(outcome: Answered, predictor: Predictor) -> int:
    """The answered events with no value of any feature that the model knows."""
    table, missing = outcome.table, outcome.answers.missing
    if not missing or len(missing) < predictor.sizes()["features"]:
        return 0
    if predictor.lessons < min(_LABELS, _LESSONS_A_FEATURE * len(missing)):
        return 0  # It is still meeting sparse features.
    known = np.array([name in missing for name in table.names], np.bool_)
    usable = known[table.columns] & (~np.isnan(table.numbers) | (table.words != NO_TEXT))
    by_row = np.diff(np.append(0, usable.cumsum())[table.starts])
    return int(np.count_nonzero(by_row[outcome.answered] == 0))


def _unknown_features(outcome: Answered, predictor: Predictor, share: float) -> Fault:
    known, given = (preview(", ".join(names), 200) for names in (predictor.relevance(), outcome.table.names))
    return Fault(
        "unknown_features",
        f"{share:.0%} of the latest events have no value of any feature that the model knows, so they all get "
        f"much the same answer. It knows: {known}. They carry: {given or 'none'}.",
    )


def other_spelling(name: str, classes: Iterable[Label]) -> str | None:
    """A class that was probably meant: `fraud` for `Fraud`, `+1` for `1`, or `no` for what YAML makes of it."""
    others = (other for other in map(class_name, classes) if other != name)
    meant = plain_name(name), *_YAML_WORDS.get(name, ())
    return next((other for other in others if plain_name(other) in meant), None)


def plain_name(name: str) -> str | float:
    """The same for `Fraud` and `fraud`, and for `1` and `+1`."""
    return name.strip().casefold() if np.isnan(number := number_in(name)) else number
