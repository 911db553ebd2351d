"""The regressor: its answers and their reasons."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Bytes, Doubles
from shoal.learners.batch import Estimates, Steps, Table
from shoal.learners.classifier import description
from shoal.learners.classifier.collector import Collector
from shoal.learners.classifier.event_learner import EventLearner, Prepared
from shoal.learners.classifier.explaining.explanation import Explained, Explanation, explained
from shoal.learners.classifier.explaining.shapley import spread_over
from shoal.learners.classifier.handle import Addresses, Handle
from shoal.learners.classifier.job import STEP, Job, Results
from shoal.learners.classifier.memory import NUMERIC
from shoal.learners.classifier.names import FeatureNames
from shoal.learners.labels import KnownClasses, Label, class_key
from shoal.learners.layout import Lengths
from shoal.learners.regressor.labels import BANDS
from shoal.learners.regressor.linear import TERM_SLOTS, WEIGHT
from shoal.learners.regressor.steps import (
    FIRST_QUANTILE,
    MEAN_COLUMN,
    MEDIAN_COLUMN,
    Amounts,
    RegressorMemory,
    fill_regressors_handle,
    run_regressor,
)
from shoal.learners.settings import ModelSettings
from shoal.learners.targets import MOST_NUMBER
from shoal.learners.trees import MISSING

LEVELS = (0.1, 0.5, 0.9)


class Regressor(EventLearner):
    """It is driven as the classifier is, with the quantiles' levels in place of a decision."""

    memory_type, edition = RegressorMemory, 1
    _row_levels: Sequence[float] = ()

    def __init__(self, settings: ModelSettings | None = None) -> None:
        super().__init__(settings)
        self._classes, memory = KnownClasses(range(BANDS)), self._memory.common
        memory.core["classes"], memory.classes["key"][:BANDS] = BANDS, [*map(class_key, range(BANDS))]
        self._derive()

    @property
    def classes(self) -> list[Label]:
        return []

    def run(
        self, table: Table, steps: Steps, views: Bytes, explain: int = 0, levels: Sequence[float] = LEVELS
    ) -> Estimates:
        return self.complete(self.prepare(table, steps, views, explain), levels)

    def complete(self, prepared: Prepared, levels: Sequence[float]) -> Estimates:
        table, steps, job, collector = prepared
        job = job._replace(amounts=_amounts(job.amounts.labels, levels, len(steps.rows)))
        self._proceed((table, steps, job, collector), None)
        answers = collector.answers(self._features, [])
        rows = job.amounts.estimates[: len(answers.lessons)]
        shared = {name: getattr(answers, name) for name in Estimates._fields if name in answers._fields}
        return Estimates(
            tuple(levels), rows[:, FIRST_QUANTILE:], rows[:, MEDIAN_COLUMN], rows[:, MEAN_COLUMN], **shared
        )

    def answer_rows_at(self, levels: Sequence[float]) -> None:
        """Set the levels of prepared rows."""
        if levels != self._row_levels:
            self._row_levels, self._row = levels, None

    def sizes(self) -> dict[str, int]:
        return super().sizes() | {"classes": 0}

    def describe(self) -> list[description.ClusterDescription]:
        """From the lowest label to the highest."""
        memory, own = self._memory.common, self._memory.experts.nearby
        origin = self._memory.experts.labels.state["origin"]
        numbers = memory.clusters["number"][: memory.core["clusters"]].tolist()
        labels = dict(zip(numbers, (origin + own.clusters["label"]).tolist(), strict=False))
        clusters = description.describe(memory, self._features, self._classes.labels)
        return [
            replace(each, label=labels[each.number])
            for each in sorted(clusters, key=lambda each: labels[each.number])
        ]

    @property
    def _take_steps(self) -> Callable[[Addresses, Job, Results], int]:
        return run_regressor

    def _new_handle(self) -> Handle:
        return Handle(self._memory, fill_regressors_handle)

    def _job_of(self, table: Table, steps: Steps, views: Bytes) -> Job:
        """The kernel gives each label its band as its turn comes."""
        labels = np.array(steps.classes, np.float64)
        if not (abs(labels) <= MOST_NUMBER).all():
            raise ValueError(f"a label must be a finite number within {MOST_NUMBER:g} of 0")
        job = super()._job_of(table, steps._replace(classes=[]), views)
        amounts = _amounts(labels, self._row_levels, len(steps.rows))
        return job._replace(class_places=np.zeros(len(labels), np.int32), amounts=amounts)

    def _meet_label(self, steps: Steps, job: Job, collector: Collector) -> tuple[Job, bool]:
        return job, True

    def _explain(self, table: Table, job: Job, collector: Collector, asked: None) -> Explanation:
        """Effects are measured in scales, and given in the labels' unit. Reasons are their sizes' shares."""
        own = self._memory.experts
        scale = float(own.labels.state["scale"]) or 1.0

        def score(hybrids: Table, keys: NDArray[np.uint64]) -> Doubles:
            return np.asarray(self._predict(hybrids, keys)[0].amounts.estimates[:, MEDIAN_COLUMN] / scale)

        def weigh(slots: NDArray[np.uint32]) -> Doubles:
            return np.asarray(own.linear.by_term[0, slots % TERM_SLOTS, WEIGHT] / scale)

        answered = Explained(
            table, job, job.rows[collector.results.tally[STEP]], self._baselines(), score, weigh
        )
        pushes = explained(self._current_handle(), self._features, answered, collector.explain).pushes
        whole = sum(abs(push.effect) for push in pushes)
        return Explanation(
            [(push.feature, abs(push.effect) / whole) for push in pushes],
            [push._replace(effect=push.effect * scale) for push in pushes],
        )

    def _baselines(self) -> Doubles:
        """A sample of stored examples, from low estimates to high ones, for explanations to compare a row with."""
        own, count = self._memory.experts.boosting, self._memory.common.core["features"]
        kept, anchors = own.example_values[: own.counts["kept"]], own.anchors[:count]
        sample = np.arange(0, len(kept), len(kept) // 256 + 1)
        values = kept[spread_over(sample[kept[sample, 0].argsort(kind="stable")]), 1 : count + 1]
        is_number = self._memory.common.features["kind"][:count] == NUMERIC
        numbers = np.where(is_number, anchors["origin"] + anchors["unit"] * values, values)
        return np.where(values < MISSING, numbers, np.nan)

    def _lengths(self) -> Lengths:
        return {**super()._lengths(), "max_classes": BANDS}

    def _held(self) -> dict[str, int]:
        return {name: held for name, held in super()._held().items() if name != "max_classes"}

    def _names(self) -> dict[str, list[Any]]:
        return {"features": [*self._features.names]}

    def _take_names(self, names: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
        self._features = FeatureNames.checked(names.get("features"))
        return arrays

    def _derive(self) -> None:
        if self.settings.preset == "paper":
            raise ValueError("the preset `paper` learns classes, not numbers")
        super()._derive()


def _amounts(labels: Doubles, levels: Sequence[float], steps: int) -> Amounts:
    return Amounts(labels, np.array(levels, np.float64), np.empty((steps, FIRST_QUANTILE + len(levels))))
