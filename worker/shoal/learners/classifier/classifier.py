"""The classifier: its classes, and its answers and their reasons."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Bytes, Doubles
from shoal.learners.batch import Answers, Steps, Table
from shoal.learners.classifier import description, growth
from shoal.learners.classifier.blending.mixer import first_mixer, with_todays_opinions
from shoal.learners.classifier.collector import Collector
from shoal.learners.classifier.description import ClusterDescription
from shoal.learners.classifier.ensemble import introduce_features, run_ensemble
from shoal.learners.classifier.event_learner import EventLearner, Prepared
from shoal.learners.classifier.explaining.baselines import baselines_of
from shoal.learners.classifier.explaining.explanation import Explained, Explanation, explained
from shoal.learners.classifier.handle import Addresses, Handle
from shoal.learners.classifier.job import ANSWERS, STEP, Job, Results
from shoal.learners.classifier.names import FeatureNames
from shoal.learners.classifier.panel import Learned, fill_handle
from shoal.learners.classifier.paper import answering_groups, run_paper
from shoal.learners.decision import decide
from shoal.learners.experts import EXPERTS, OPINION_COUNT, OPINION_NAMES
from shoal.learners.experts.text import term_leads
from shoal.learners.labels import UNKNOWN, KnownClasses, Label
from shoal.learners.layout import stored_columns
from shoal.learners.settings import Decision, ModelSettings

_LIKELIEST = Decision()


class Classifier(EventLearner):
    memory_type, edition, opinion_count = Learned, 2, OPINION_COUNT

    def __init__(self, settings: ModelSettings | None = None) -> None:
        super().__init__(settings)
        self._memory.common.mixer[:] = first_mixer()
        for expert, own in zip(EXPERTS.values(), self._memory.experts, strict=True):
            own.work["lane"] = OPINION_NAMES.index(expert.opinions[0].name)
            if expert.start:
                expert.start(own)

    @classmethod
    def revision(cls) -> int:
        return super().revision() + OPINION_COUNT

    def run(
        self, table: Table, steps: Steps, views: Bytes, explain: int = 0, decision: Decision = _LIKELIEST
    ) -> Answers:
        """Take the steps in order.

        A step that only predicts writes its row of `views`, and a late lesson reads it. Each answer names up
        to `explain` features that led to the class which `decision` chooses.
        """
        return self.complete(self.prepare(table, steps, views, explain), decision)

    def complete(self, prepared: Prepared, decision: Decision) -> Answers:
        return self.advance(prepared, decision)[1]

    def advance(
        self, prepared: Prepared, decision: Decision, until: int | None = None
    ) -> tuple[Prepared, Answers]:
        """Halt before the step `until`. Gives what to go on from, and the answers so far."""
        table, steps, job, collector = prepared
        if until is not None:
            job = job._replace(**{name: getattr(steps, name)[:until] for name in Steps._fields[1:]})
        prepared = self._proceed((table, steps, job, collector), decision)
        return prepared, collector.answers(self._features, self.classes)

    def describe(self) -> list[ClusterDescription]:
        """The clusters that answer, by class, the largest first."""
        memory = self._memory.common
        groups = answering_groups(memory) if self.settings.preset == "paper" else None
        return description.describe(memory, self._features, self.classes, groups)

    @property
    def _take_steps(self) -> Callable[[Addresses, Job, Results], int]:
        return run_paper if self.settings.preset == "paper" else run_ensemble

    def _new_handle(self) -> Handle:
        return Handle(self._memory, fill_handle)

    def _explain(self, table: Table, job: Job, collector: Collector, asked: Decision) -> Explanation:
        results = collector.results
        chances = results.probabilities[results.tally[ANSWERS] - 1, : len(self.classes)]
        (label,) = decide(
            Answers(self.classes, chances[None], results.clusters, results.lessons, {}, {}), asked
        )
        rival = next((other for other in np.argsort(-chances, kind="stable") if other != label), label)
        answered = Explained(
            table,
            job,
            job.rows[results.tally[STEP]],
            baselines_of(self._memory, label),
            score=partial(self._log_odds, label),
            weigh=partial(term_leads, self._memory.of_expert("text"), label, rival),
        )
        return explained(self._current_handle(), self._features, answered, collector.explain)

    def _log_odds(self, label: int, table: Table, keys: NDArray[np.uint64]) -> Doubles:
        chances = self._predict(table, keys)[1].probabilities[:, : len(self.classes)].astype(np.float64)
        chosen = chances[:, label].copy()
        chances[:, label] = 0
        odds: Doubles = chosen / chances.sum(axis=1)
        return np.log(odds)

    def _meet_label(self, steps: Steps, job: Job, collector: Collector) -> tuple[Job, bool]:
        label = steps.labels[collector.results.tally[STEP]]
        fits = job.class_places[label] != UNKNOWN or self._admit_class(steps.classes[label], collector)
        return job._replace(class_places=np.array(self._classes.places(steps.classes), np.int32)), fits

    def _admit_class(self, label: Label, collector: Collector) -> bool:
        """False if there is no room for it."""
        if len(self.classes) >= self.settings.max_classes:
            if (kept := growth.classes_to_keep(self._memory.common)).all():
                return False
            collector.name_classes(self.classes, forgotten=int((~kept).sum()))
            self._classes, self._handle = KnownClasses(compress(self.classes, kept)), None
            self._memory = growth.without_classes(self._memory, kept, self._room())
        self._classes = KnownClasses([*self.classes, label])
        return True

    def _names(self) -> dict[str, list[Any]]:
        return {"features": [*self._features.names], "classes": [*self.classes], "opinions": [*OPINION_NAMES]}

    def _take_names(self, names: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
        self._features = FeatureNames.checked(names.get("features"))
        self._classes = KnownClasses.checked("the model's classes", names.get("classes"))
        mixer = with_todays_opinions(arrays.get("common.mixer"), names.get("opinions"))
        return arrays | {"common.mixer": mixer}

    def _restore(self, arrays: Mapping[str, Any]) -> None:
        super()._restore(arrays)
        if any(name.startswith("experts.") and name not in arrays for name in stored_columns(Learned)):
            introduce_features(self._current_handle().addresses)
            super()._restore(arrays)

    def _derive(self) -> None:
        super()._derive()
        self._memory.common.limits["samples_routine"] = self.settings.preset != "paper"
