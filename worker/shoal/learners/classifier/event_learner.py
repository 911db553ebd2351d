"""What the classifier and the regressor share: names and settings around the compiled steps."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Bytes
from shoal.learners.batch import NO_LABEL, PREDICT, VIEW_BYTES, Steps, Table
from shoal.learners.classifier import description, growth
from shoal.learners.classifier.collector import Collector
from shoal.learners.classifier.explaining.explanation import Explanation
from shoal.learners.classifier.handle import Addresses, Handle
from shoal.learners.classifier.job import DONE, MALFORMED, PAUSED, STEP, Job, Results
from shoal.learners.classifier.memory import BIAS, CATEGORICAL, FREE_TEXT, NUMERIC, UNSEEN, WAYS
from shoal.learners.classifier.names import HASH_BYTES, FeatureNames
from shoal.learners.classifier.row import PreparedRow
from shoal.learners.classifier.text.counts import is_sparse
from shoal.learners.classifier.text.wording import NO_WORDING, Wording
from shoal.learners.labels import KnownClasses, class_key, class_name
from shoal.learners.layout import Lengths, allocate
from shoal.learners.learner import Learner
from shoal.learners.settings import ClassifierSettings, FeatureTypes, ModelSettings

_DECLARED = {None: UNSEEN, "numbers": NUMERIC, "categories": CATEGORICAL, "text": FREE_TEXT}
Prepared = tuple[Table, Steps, Job, Collector]


class EventLearner(Learner[ClassifierSettings, Any, tuple[Table, Steps, Bytes]]):
    """Its memory has two parts: the `common` one, and its `experts`."""

    settings_type = ClassifierSettings
    fixed_settings = ("preset", "max_categories")
    opinion_count: ClassVar[int] = 0

    def __init__(self, settings: ModelSettings | None = None) -> None:
        self.settings = ClassifierSettings.of(settings or ModelSettings())
        self._classes, self._features = KnownClasses(), FeatureNames()
        self._handle: Handle | None = None
        self._row: PreparedRow | None = None
        self._memory = allocate(self.memory_type, {**self._lengths(), **growth.room_of(None, {})})
        memory = self._memory.common
        memory.core["categories"], memory.categories["feature"][BIAS] = 1, -1
        self._derive()

    @property
    def lessons(self) -> int:
        return int(self._memory.common.core["lessons"])

    def reconfigured(self, settings: ModelSettings) -> Self:
        return super().reconfigured(ClassifierSettings.of(settings))

    def learn(self, lessons: tuple[Table, Steps, Bytes]) -> None:
        self._proceed(self.prepare(*lessons, 0), None)

    def prepare(self, table: Table, steps: Steps, views: Bytes, explain: int) -> Prepared:
        """The first half of `run`. The second begins with the kernel, and so leaves the GIL to another thread."""
        if views.shape[1:] != (VIEW_BYTES,):
            raise ValueError(f"a view must have {VIEW_BYTES} bytes")
        self._current_handle()
        job = self._job_of(table, steps, views)
        return table, steps, job, Collector(self._memory.common, len(steps.rows), explain)

    def row(self, features: tuple[str, ...], kind: type[PreparedRow] = PreparedRow) -> PreparedRow:
        """The quick way for single rows of these features. Ask for it anew after each `run`."""
        row = self._row
        if not isinstance(row, kind) or (row.features is not features and row.features != features):
            handle = self._current_handle()
            row = self._row = kind(features, self._classes.labels, handle, self._take_steps, self._job_of)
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

    @property
    @abstractmethod
    def _take_steps(self) -> Callable[[Addresses, Job, Results], int]: ...

    @abstractmethod
    def _new_handle(self) -> Handle: ...

    @abstractmethod
    def _explain(self, table: Table, job: Job, collector: Collector, asked: Any) -> Explanation:
        """Of the answer that the kernel has paused after."""

    @abstractmethod
    def _meet_label(self, steps: Steps, job: Job, collector: Collector) -> tuple[Job, bool]:
        """At a lesson that needs room. Gives the job to go on with, and whether it is learned."""

    def _job_of(self, table: Table, steps: Steps, views: Bytes) -> Job:
        return Job.of(table, steps, views, self._features, self._classes, self._wording_of(table))

    def _proceed(self, prepared: Prepared, asked: Any) -> Prepared:
        table, steps, job, collector = prepared
        while (outcome := self._take_steps(self._current_handle().addresses, job, collector.results)) != DONE:
            if outcome == MALFORMED:
                raise ValueError("the table and its steps do not fit together")
            if outcome == PAUSED:
                collector.explanations.append(self._explain(table, job, collector, asked))
                continue
            collector.name_features(self._features)
            features, reads = self._features.names, self._reads()
            job, is_learned = self._meet_label(steps, job, collector)
            if is_learned:
                self._make_room(table, job, collector.results)
            collector.widen(self._memory.common)
            if features != self._features.names:
                job = job._replace(feature_places=self._features.places(table.names))
            if reads != self._reads():
                job = job._replace(wording=self._wording_of(table))
        return table, steps, job, collector

    def _current_handle(self) -> Handle:
        if self._handle is None:
            self._handle = self._new_handle()
        return self._handle

    def _predict(self, table: Table, keys: NDArray[np.uint64]) -> tuple[Job, Results]:
        """The keys are those of the categories that the table's last texts stand for."""
        rows, views = np.arange(table.size, dtype=np.int32), np.empty((table.size, VIEW_BYTES), np.uint8)
        actions, labels = np.full(len(rows), PREDICT, np.uint8), np.full_like(rows, NO_LABEL)
        steps = Steps([], rows, actions, labels, np.ones(len(rows), np.float32))
        _, _, job, collector = self.prepare(table, steps, views, 0)
        job.texts[-len(keys) :, :HASH_BYTES] = keys.astype(">u8").view(np.uint8).reshape(-1, HASH_BYTES)
        self._take_steps(self._current_handle().addresses, job, collector.results)
        return job, collector.results

    def _reads(self) -> tuple[bool, bool]:
        """Whether it reads terms, and whether counts are among them."""
        memory = self._memory.common
        return (True, is_sparse(memory)) if len(memory.vocabulary.readings) else (False, False)

    def _wording_of(self, table: Table) -> Wording:
        terms, counts = self._reads()
        return Wording.of(table, self.settings, counts) if terms else NO_WORDING

    def _make_room(self, table: Table, job: Job, results: Results) -> None:
        memory, before, row = self._memory.common, self._features, job.rows[results.tally[STEP]]
        self._features, places = growth.admit_features(memory, self._features, table, row, self.settings)
        features, classes = len(self._features.names), len(self._classes.labels)
        growth.orphan_categories(memory, before, self._features)
        self._clear_features(range(features, memory.core["features"]), job, results)
        narrows = features < memory.core["features"]
        memory.core["features"] = min(memory.core["features"], features)
        room = self._room(growth.wanted_for_a_lesson(memory, self.settings, features, classes))
        if narrows or room != self._room():
            self._move_to(room)
        memory, self._row = self._memory.common, None
        memory.core["features"], memory.core["classes"] = features, classes
        memory.core["vocabularies"] = room["vocabularies"]
        memory.classes["key"][classes - 1] = class_key(self._classes.labels[-1])
        memory.features["kind"][places], memory.features["cells"][places] = UNSEEN, 0
        memory.features["admitted"][places] = memory.core["lessons"]
        self._derive()

    def _clear_features(self, places: range, job: Job, results: Results) -> None:
        """While their values are still there, so that the experts can take back what rests on them."""
        limits = self._memory.common.limits
        for place in places:
            limits["leaving"] = place + 1
            self._take_steps(self._current_handle().addresses, job, results)
        limits["leaving"] = 0

    def _move_to(self, room: Lengths) -> None:
        super()._move_to(room)
        self._handle = self._row = None

    def _lengths(self) -> Lengths:
        most = self.settings.max_categories
        names = ("max_clusters", "max_features", "max_classes")
        limits = {name: getattr(self.settings, name) for name in names} | {"max_vocabularies": 1}
        return limits | {
            "categories_and_bias": most + 1,
            "buckets": most // WAYS,
            "opinions": self.opinion_count,
        }

    def _room(self, wanted: Lengths | None = None) -> Lengths:
        return {**self._lengths(), **growth.room_of(self._memory.common, wanted or {})}

    def _held(self) -> Mapping[str, int]:
        return {f"max_{axis}": self._memory.common.core[axis] for axis in ("clusters", "features", "classes")}

    def _restore(self, arrays: Mapping[str, Any]) -> None:
        super()._restore(arrays)
        memory = self._memory.common
        core, filed = memory.core, np.sort(memory.buckets[memory.buckets >= 0])
        if (core["features"], core["classes"]) != (len(self._features.names), len(self._classes.labels)):
            raise ValueError("the model's features or classes do not match their names")
        if not np.array_equal(filed, np.arange(1, core["categories"])):
            raise ValueError("the model's buckets must hold each of its categories once")
        if core["groups"] > core["clusters"] or (self.classes and not core["clusters"]):
            raise ValueError("the model's clusters do not fit its groups or its classes")
        growth.lay_out_scan(memory)

    def _derive(self) -> None:
        memory, settings = self._memory.common, self.settings
        limits = memory.limits
        limits["max_clusters"], limits["max_classes"] = settings.max_clusters, settings.max_classes
        limits["is_paper"], limits["grid_intervals"] = settings.preset == "paper", settings.grid_intervals
        limits["global_relevance"] = settings.relevance == "global"
        limits["vacancies"] = settings.max_features - self._features.count
        if settings.categories or settings.numbers or settings.text or memory.features["declared"].any():
            types = settings.part(FeatureTypes)
            declared = [_DECLARED[types.declared(name or "")] for name in self._features.names]
            memory.features["declared"][: len(declared)] = declared
            memory.features["is_code"][memory.features["declared"] > 0] = 0
        kinds = np.where(memory.features["declared"], memory.features["declared"], memory.features["kind"])
        limits["wants_vocabulary"] = settings.preset != "paper" and (is_sparse(memory) or FREE_TEXT in kinds)
        memory.classes["outlier_size"][: len(self._classes.labels)] = [
            settings.outlier_sizes.get(class_name(label), settings.outlier_size)
            for label in self._classes.labels
        ]
