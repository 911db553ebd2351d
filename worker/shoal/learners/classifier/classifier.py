"""The classifier: names and settings around the compiled steps."""

from collections.abc import Callable, Mapping
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Bytes, Floats
from shoal.learners.batch import NO_LABEL, PREDICT, VIEW_BYTES, Answers, Steps, Table
from shoal.learners.classifier import description, growth
from shoal.learners.classifier.blending.mixer import first_mixer, with_todays_opinions
from shoal.learners.classifier.collector import Collector
from shoal.learners.classifier.description import ClusterDescription
from shoal.learners.classifier.ensemble import introduce_features, run_ensemble
from shoal.learners.classifier.explaining.explanation import Explained, Explanation, explained
from shoal.learners.classifier.handle import Addresses, Handle
from shoal.learners.classifier.job import ANSWERS, DONE, MALFORMED, PAUSED, STEP, Job, Results
from shoal.learners.classifier.memory import BIAS, FREE_TEXT, NUMERIC, TEXT, UNSEEN, WAYS
from shoal.learners.classifier.names import FeatureNames
from shoal.learners.classifier.panel import Learned
from shoal.learners.classifier.paper import run_paper
from shoal.learners.classifier.row import PreparedRow
from shoal.learners.classifier.text.counts import is_sparse
from shoal.learners.classifier.text.wording import NO_WORDING, Wording
from shoal.learners.decision import decide
from shoal.learners.experts import EXPERTS, OPINION_COUNT, OPINION_NAMES
from shoal.learners.labels import UNKNOWN, KnownClasses, Label, class_key, class_name
from shoal.learners.layout import Lengths, allocate, stored_columns
from shoal.learners.learner import Learner
from shoal.learners.settings import ClassifierSettings, Decision, FeatureTypes, ModelSettings

_DECLARED = {None: UNSEEN, "numbers": NUMERIC, "categories": TEXT, "text": FREE_TEXT}
_LIKELIEST = Decision()
Prepared = tuple[Table, Steps, Job, Collector]


class Classifier(Learner[ClassifierSettings, Learned, tuple[Table, Steps, Bytes]]):
    settings_type, memory_type, edition = ClassifierSettings, Learned, 2
    fixed_settings = ("preset", "max_categories")

    def __init__(self, settings: ModelSettings | None = None) -> None:
        self.settings = ClassifierSettings.of(settings or ModelSettings())
        self._classes, self._features = KnownClasses(), FeatureNames()
        self._handle: Handle | None = None
        self._row: PreparedRow | None = None
        memory, panel = self._memory = allocate(Learned, {**self._lengths(), **growth.room_of(None, {})})
        memory.core["categories"], memory.categories["feature"][BIAS] = 1, -1
        memory.mixer[:] = first_mixer()
        for expert, own in zip(EXPERTS.values(), panel, strict=True):
            own.work["lane"] = OPINION_NAMES.index(expert.opinions[0].name)
            if expert.start:
                expert.start(own)
        self._derive()

    @classmethod
    def revision(cls) -> int:
        return super().revision() + OPINION_COUNT

    @property
    def lessons(self) -> int:
        return int(self._memory.common.core["lessons"])

    def reconfigured(self, settings: ModelSettings) -> Self:
        return super().reconfigured(ClassifierSettings.of(settings))

    def learn(self, lessons: tuple[Table, Steps, Bytes]) -> None:
        self.run(*lessons)

    def run(
        self, table: Table, steps: Steps, views: Bytes, explain: int = 0, decision: Decision = _LIKELIEST
    ) -> Answers:
        """Take the steps in order.

        A step that only predicts writes its row of `views`, and a late lesson reads it. Each answer names up
        to `explain` features that led to the class which `decision` chooses.
        """
        return self.complete(self.prepare(table, steps, views, explain), decision)

    def prepare(self, table: Table, steps: Steps, views: Bytes, explain: int) -> Prepared:
        """The first half of `run`. The second begins with the kernel, and so leaves the GIL to another thread."""
        if views.shape[1:] != (VIEW_BYTES,):
            raise ValueError(f"a view must have {VIEW_BYTES} bytes")
        self._current_handle()
        job = Job.of(table, steps, views, self._features, self._classes, self._wording_of(table))
        return table, steps, job, Collector(self._memory.common, len(steps.rows), explain)

    def complete(self, prepared: Prepared, decision: Decision) -> Answers:
        return self.advance(prepared, decision)[1]

    def advance(
        self, prepared: Prepared, decision: Decision, until: int | None = None
    ) -> tuple[Prepared, Answers]:
        """Halt before the step `until`. Gives what to go on from, and the answers so far."""
        table, steps, job, collector = prepared
        if until is not None:
            job = job._replace(**{name: getattr(steps, name)[:until] for name in Steps._fields[1:]})
        while (outcome := self._take_steps(self._current_handle().addresses, job, collector.results)) != DONE:
            if outcome == MALFORMED:
                raise ValueError("the table and its steps do not fit together")
            if outcome == PAUSED:
                collector.explanations.append(self._explain(table, job, collector, decision))
                continue
            collector.name_features(self._features)
            step = collector.results.tally[STEP]
            label, features, reads = steps.labels[step], self._features.names, self._reads()
            if job.class_places[label] != UNKNOWN or self._admit_class(steps.classes[label], collector):
                self._make_room(table, steps.rows[step])
            collector.widen(self._memory.common)
            job = job._replace(class_places=np.array(self._classes.places(steps.classes), np.int32))
            if features != self._features.names:
                job = job._replace(feature_places=self._features.places(table.names))
            if reads != self._reads():
                job = job._replace(wording=self._wording_of(table))
        return (table, steps, job, collector), collector.answers(self._features, self.classes)

    def row(self, features: tuple[str, ...], kind: type[PreparedRow] = PreparedRow) -> PreparedRow:
        """The quick way for single rows of these features. Ask for it anew after each `run`."""
        row = self._row
        if not isinstance(row, kind) or (row.features is not features and row.features != features):
            handle = self._current_handle()
            row = self._row = kind(
                features, self._features, self._classes, handle, self._take_steps, self._wording_of
            )
        return row

    def sizes(self) -> dict[str, int]:
        core = self._memory.common.core
        counts = {axis: int(core[axis]) for axis in ("clusters", "classes", "categories")}
        return counts | {"features": self._features.count, "categories": counts["categories"] - 1}

    def feature_kinds(self) -> dict[str, str]:
        """How each feature is read: as a `number`, a `category`, a `number and category`, or `text`."""
        return description.feature_kinds(self._memory.common, self._features)

    def relevance(self) -> dict[str, float]:
        """Each feature's share of the global distance weights."""
        return description.shares_by_name(self._features, self._memory.common.relevance)

    def describe(self) -> list[ClusterDescription]:
        """The clusters that answer, by class, the largest first."""
        is_paper = self.settings.preset == "paper"
        return description.describe(self._memory.common, self._features, self.classes, is_paper)

    @property
    def _take_steps(self) -> Callable[[Addresses, Job, Results], int]:
        return run_paper if self.settings.preset == "paper" else run_ensemble

    def _current_handle(self) -> Handle:
        if self._handle is None:
            self._handle = Handle(self._memory)
        return self._handle

    def _explain(self, table: Table, job: Job, collector: Collector, decision: Decision) -> Explanation:
        results = collector.results
        chances = results.probabilities[results.tally[ANSWERS] - 1, : len(self.classes)]
        (label,) = decide(
            Answers(self.classes, chances[None], results.clusters, results.lessons, {}, {}), decision
        )
        answered = Explained(table, job, job.rows[results.tally[STEP]], chances, label)
        return explained(self._current_handle(), self._features, answered, self._predict, collector.explain)

    def _predict(self, table: Table, keys: NDArray[np.uint64]) -> Floats:
        rows, views = np.arange(table.size, dtype=np.int32), np.empty((table.size, VIEW_BYTES), np.uint8)
        actions, labels = np.full(len(rows), PREDICT, np.uint8), np.full_like(rows, NO_LABEL)
        steps = Steps([], rows, actions, labels, np.ones(len(rows), np.float32))
        _, _, job, collector = self.prepare(table, steps, views, 0)
        job.texts[-len(keys) :, :8] = keys.astype(">u8").view(np.uint8).reshape(-1, 8)
        self._take_steps(self._current_handle().addresses, job, collector.results)
        return collector.results.probabilities[:, : len(self.classes)]

    def _reads(self) -> tuple[bool, bool]:
        """Whether it reads terms, and whether counts are among them."""
        memory = self._memory.common
        return (True, is_sparse(memory)) if len(memory.vocabulary.readings) else (False, False)

    def _wording_of(self, table: Table) -> Wording:
        terms, counts = self._reads()
        return Wording.of(table, self.settings, counts) if terms else NO_WORDING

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

    def _make_room(self, table: Table, row: int) -> None:
        memory = self._memory.common
        self._features, places = growth.admit_features(memory, self._features, table, row, self.settings)
        features, classes = len(self._features.names), len(self.classes)
        narrows = features < memory.core["features"]
        memory.core["features"] = min(memory.core["features"], features)
        room = self._room(growth.wanted_for_a_lesson(memory, self.settings, features, classes))
        if narrows or room != self._room():
            self._move_to(room)
        memory, self._row = self._memory.common, None
        memory.core["features"], memory.core["classes"] = features, classes
        memory.core["vocabularies"] = room["vocabularies"]
        memory.classes["key"][classes - 1] = class_key(self.classes[-1])
        memory.features["kind"][places], memory.features["cells"][places] = UNSEEN, 0
        memory.features["admitted"][places] = memory.core["lessons"]
        self._derive()

    def _move_to(self, room: Lengths) -> None:
        super()._move_to(room)
        self._handle = self._row = None

    def _lengths(self) -> Lengths:
        most = self.settings.max_categories
        names = ("max_clusters", "max_features", "max_classes")
        limits = {name: getattr(self.settings, name) for name in names} | {"max_vocabularies": 1}
        return limits | {"categories_and_bias": most + 1, "buckets": most // WAYS, "opinions": OPINION_COUNT}

    def _room(self, wanted: Lengths | None = None) -> Lengths:
        return {**self._lengths(), **growth.room_of(self._memory.common, wanted or {})}

    def _held(self) -> Mapping[str, int]:
        return {f"max_{axis}": self._memory.common.core[axis] for axis in ("clusters", "features", "classes")}

    def _names(self) -> dict[str, list[Any]]:
        return {"features": [*self._features.names], "classes": [*self.classes], "opinions": [*OPINION_NAMES]}

    def _take_names(self, names: dict[str, Any], arrays: dict[str, Any]) -> dict[str, Any]:
        self._features = FeatureNames.checked(names.get("features"))
        self._classes = KnownClasses.checked("the model's classes", names.get("classes"))
        mixer = with_todays_opinions(arrays.get("common.mixer"), names.get("opinions"))
        return arrays | {"common.mixer": mixer}

    def _restore(self, arrays: Mapping[str, Any]) -> None:
        super()._restore(arrays)
        memory = self._memory.common
        core, filed = memory.core, np.sort(memory.buckets[memory.buckets >= 0])
        if (core["features"], core["classes"]) != (len(self._features.names), len(self.classes)):
            raise ValueError("the model's features or classes do not match their names")
        if not np.array_equal(filed, np.arange(1, core["categories"])):
            raise ValueError("the model's buckets must hold each of its categories once")
        if core["groups"] > core["clusters"] or bool(core["classes"]) != bool(core["clusters"]):
            raise ValueError("the model's clusters do not fit its groups or its classes")
        if any(name.startswith("experts.") and name not in arrays for name in stored_columns(Learned)):
            introduce_features(self._current_handle().addresses)
            super()._restore(arrays)
        growth.lay_out_scan(memory)

    def _derive(self) -> None:
        memory, settings = self._memory.common, self.settings
        limits = memory.limits
        limits["max_clusters"], limits["max_classes"] = settings.max_clusters, settings.max_classes
        limits["grid_intervals"] = settings.grid_intervals if settings.preset == "paper" else 0
        limits["global_relevance"] = settings.relevance == "global"
        limits["vacancies"] = settings.max_features - self._features.count
        if settings.categories or settings.numbers or settings.text or memory.features["declared"].any():
            types = settings.part(FeatureTypes)
            declared = [_DECLARED[types.declared(name or "")] for name in self._features.names]
            memory.features["declared"][: len(declared)] = declared
            memory.features["is_code"][memory.features["declared"] > 0] = 0
        kinds = np.where(memory.features["declared"], memory.features["declared"], memory.features["kind"])
        limits["wants_vocabulary"] = settings.preset != "paper" and (is_sparse(memory) or FREE_TEXT in kinds)
        memory.classes["outlier_size"][: len(self.classes)] = [
            settings.outlier_sizes.get(class_name(label), settings.outlier_size) for label in self.classes
        ]
