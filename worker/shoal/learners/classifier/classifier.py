"""The classifier: names and settings around the compiled steps."""

from collections.abc import Callable
from dataclasses import asdict, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shoal.learners.batch import VIEW_BYTES, Answers, Steps, Table
from shoal.learners.classifier import growth, stored
from shoal.learners.classifier.allocation import allocate, copy_of
from shoal.learners.classifier.collector import Report
from shoal.learners.classifier.description import (
    ClusterDescription,
    describe_clusters,
    describe_groups,
    shares_by_name,
)
from shoal.learners.classifier.ensemble import run_ensemble, start_ensemble
from shoal.learners.classifier.handle import Addresses, Handle
from shoal.learners.classifier.job import DONE, MALFORMED, STEP, UNKNOWN, Job, Results
from shoal.learners.classifier.memory import COUNTS, WAYS
from shoal.learners.classifier.names import Names, text_records
from shoal.learners.classifier.paper import run_paper
from shoal.learners.classifier.row import PreparedRow
from shoal.learners.labels import Label
from shoal.learners.settings import ModelSettings


class Classifier:
    """An online classifier whose state is a function of its lessons and their order, and of nothing else.

    One thread may use it at a time.
    """

    def __init__(self, settings: ModelSettings | None = None) -> None:
        self.settings = settings or ModelSettings()
        self._names = Names()
        self._memory = allocate(
            dict.fromkeys(COUNTS, 0) | {"buckets": self.settings.max_categories // WAYS}, {}
        )
        self._handle: Handle | None = None
        self._row: PreparedRow | None = None
        start_ensemble(self._memory)
        self._apply_settings()

    @property
    def lessons(self) -> int:
        return int(self._memory.core["lessons"])

    @property
    def classes(self) -> list[Label]:
        return self._names.classes

    def run(
        self,
        table: Table,
        steps: Steps,
        views: NDArray[np.uint8],
        explain: int = 0,
        meanwhile: Callable[[], object] | None = None,
    ) -> Answers:
        """Take the steps in order.

        A step that only predicts writes its row of `views`, and a late lesson reads it. Each answer names up
        to `explain` features that decided it. `meanwhile` is called just before the GIL is given up, to start
        work on another thread.
        """
        if views.shape[1:] != (VIEW_BYTES,):
            raise ValueError(f"a view must have {VIEW_BYTES} bytes")
        texts = text_records(table.texts)
        report = Report(self._memory, len(steps.rows), explain)
        while True:
            places = self._names.feature_places(table.names), self._names.class_places(steps.classes)
            job = Job(*table[2:], *steps[1:], views, *places, texts)
            handle = self._current_handle()
            if meanwhile:
                meanwhile()
            outcome = self._take_steps(handle.addresses, job, report.results)
            if outcome == DONE:
                return report.answers(self._names)
            if outcome == MALFORMED:
                raise ValueError("the table and its steps do not fit together")
            report.name_features(self._names)
            self._prepare_for_lesson(table, steps, job, report.results.tally[STEP])
            report.widen(self._memory)

    def row(self, features: tuple[str, ...]) -> PreparedRow:
        """The quick way for single rows of these numeric features. Ask for it anew after each `run`."""
        if self._row is None or self._row.features != features:
            self._row = PreparedRow(features, self._names, self._current_handle(), self._take_steps)
        return self._row

    @property
    def _take_steps(self) -> Callable[[Addresses, Job, Results], int]:
        return run_paper if self.settings.preset == "paper" else run_ensemble

    def _current_handle(self) -> Handle:
        if self._handle is None or self._handle.memory is not self._memory:
            self._handle = Handle(self._memory)
        return self._handle

    def _prepare_for_lesson(self, table: Table, steps: Steps, job: Job, step: int) -> None:
        memory, label = self._memory, steps.labels[step]
        if job.class_places[label] == UNKNOWN:
            memory = growth.admit_class(memory, self._names, steps.classes[label])
        if self._current_handle().event["strangers"]:
            memory = growth.admit_features(
                memory, self._names, table, steps.rows[step], self.settings.max_features
            )
        self._memory, self._row = growth.make_room(memory, self.settings), None
        self._apply_settings()

    def _apply_settings(self) -> None:
        growth.apply_settings(self._memory, self._names, self.settings)

    def __reduce__(self) -> tuple[Any, ...]:
        """A handle's addresses must not outlive their arrays, as they would in a field-by-field copy."""
        return self.from_state, (self.to_state(),)

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        twin.settings = self.settings
        twin._names = Names(self._names.features, self._names.classes)
        twin._memory, twin._handle, twin._row = copy_of(self._memory), None, None
        return twin

    def reconfigured(self, settings: ModelSettings) -> Self:
        """A copy under other settings. Raises ValueError if they cannot hold what has been learned."""
        for name in "preset", "max_categories":
            if self.lessons and getattr(settings, name) != getattr(self.settings, name):
                raise ValueError(
                    f"{name} cannot change from {getattr(self.settings, name)} once the model has learned"
                )
        for axis in "clusters", "features", "classes":
            if getattr(settings, f"max_{axis}") < (held := self._memory.core[axis]):
                raise ValueError(f"max_{axis} cannot be less than the {held} that the model holds")
        if not self.lessons:
            return type(self)(settings)
        twin = self.copy()
        twin.settings = settings
        twin._apply_settings()
        return twin

    def to_state(self) -> dict[str, Any]:
        settings = asdict(self.settings) | {
            "outlier_sizes": dict(sorted(self.settings.outlier_sizes.items()))
        }
        names = {"features": list(self._names.features), "classes": list(self.classes)}
        return {"settings": settings, **names, "memory": stored.pack(self._memory)}

    @classmethod
    def from_state(cls, state: object) -> Self:
        """The model that `to_state` described. Raises ValueError for anything else."""
        parts = stored.with_keys(state, ("settings", "features", "classes", "memory"), "state")
        names = [field.name for field in fields(ModelSettings)]
        model = cls(ModelSettings(**stored.with_keys(parts["settings"], names, "settings")))
        model._names = Names.checked(parts["features"], parts["classes"])
        model._memory = stored.unpack(parts["memory"], model.settings)
        for axis in "features", "classes":
            if len(parts[axis]) != model._memory.core[axis]:
                raise ValueError(f"the model's {axis} do not match their names")
        model._apply_settings()
        return model

    def sizes(self) -> dict[str, int]:
        counts = {axis: int(self._memory.core[axis]) for axis in ("clusters", "classes", "categories")}
        return counts | {"features": self._names.feature_count, "categories": counts["categories"] - 1}

    def relevance(self) -> dict[str, float]:
        """Each feature's share of the global distance weights."""
        return shares_by_name(self._names, self._memory.relevance)

    def describe(self) -> list[ClusterDescription]:
        """The clusters that answer, by class, the largest first."""
        describe = describe_groups if self.settings.preset == "paper" else describe_clusters
        return describe(self._memory, self._names)
