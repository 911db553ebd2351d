"""The model that all replicas share: its learners, and how each kind of lesson changes them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_hexdigest

from shoal.config import Settings
from shoal.errors import DamagedError, ShoalError
from shoal.formats.lessons import (
    Configure,
    Credit,
    Examples,
    Fence,
    ForecastLessons,
    Lesson,
    Pause,
    Replace,
    SeriesLesson,
    Upgrade,
)
from shoal.formats.snapshots import SNAPSHOT, Snapshot, SnapshotStatus
from shoal.kernels.arrays import Integers
from shoal.learners.batch import Answers, Estimates
from shoal.learners.classifier.classifier import Classifier
from shoal.learners.decision import decide
from shoal.learners.forecaster.forecaster import Forecaster
from shoal.learners.forecaster.settings import ForecasterSettings
from shoal.learners.predictors import AnyForecaster, Predictor, forecaster_type, predictor_type
from shoal.learners.settings import Decision, FeatureTypes, ModelSettings
from shoal.learners.targets import Target
from shoal.replica.answering import answering_of
from shoal.replica.learned_ids import LearnedIds
from shoal.replica.rebuilding import require_rebuilding
from shoal.replica.revisions import exceeds, own_revision, require_known
from shoal.replica.settings import SharedSettings, Starts, deliberate_changes, plain_digest, with_starts

_STORED_AS: dict[Target, str] = {"class": "classifier", "number": "regressor"}
_PLAIN = (
    "epoch",
    "paused",
    "configured",
    "revision",
    "starts",
    "answering",
    "changes",
    "standing",
    "relearned_from",
)
"""The fields that a snapshot holds as they are."""
_CHANGES_KEPT = 50


@dataclass
class Model:
    predictor: Predictor
    """What answers each event: with `target: number`, a regressor."""
    epoch: int = 0
    paused: bool = False
    configured: bool = False
    """Whether the log has given its settings. Until then it has this release's defaults."""
    forecaster: "AnyForecaster | None" = None
    revision: dict[str, int] = field(default_factory=own_revision)
    """That of the log's latest fence. Like the epoch, it belongs to the log and not to the learners."""
    since_fence: int | None = None
    """Counts lessons while an upgrade is under way. No snapshot is written then, so it is never stored."""
    decision: Decision = field(default_factory=Decision)
    starts: Starts = field(default_factory=dict)
    """It belongs to the log, too. A lesson replaces it and never changes it, so copies share it."""
    answering: dict[str, Any] | None = None
    """The settings of the worker that last started with new ones, for `shoal serve`. Likewise."""
    changes: list[Credit] = field(default_factory=list)
    """The latest, the oldest first. Likewise."""
    standing: SnapshotStatus = field(default_factory=SnapshotStatus)
    """That of the snapshot which it was read from."""
    learned_ids: LearnedIds = field(default_factory=LearnedIds)
    relearned_from: dict[str, str] = field(default_factory=dict)
    """The topics whose corrected labels made its aggregates and histories, by role. See `rebuilding.py`."""

    @classmethod
    def empty(cls, settings: ModelSettings | None = None, target: Target = "class") -> Self:
        predictor = predictor_type(target)(settings or ModelSettings())
        return cls(predictor, configured=settings is not None, revision=own_revision(target))

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """A model that has learned nothing, with a forecaster if the settings have a horizon."""
        shared = SharedSettings.of(settings)
        model = cls.empty(target=settings.target).reconfigured(shared.classifier, shared.forecast)
        return replace(model, decision=shared.decision)

    @classmethod
    def unpack(cls, data: bytes) -> tuple[Self, int]:
        """The model in a snapshot, checked in full, and its offset in the log."""
        snapshot = SNAPSHOT.unpack(data)
        require_known(snapshot.revision)
        target: Target = "number" if _STORED_AS["number"] in snapshot.learners else "class"
        try:
            predictor = predictor_type(target).from_state(snapshot.learners[_STORED_AS[target]])
            state = snapshot.learners.get("forecaster")
            forecaster = None if state is None else forecaster_type(target).from_state(state)
            decision = msgspec.convert(snapshot.decision, Decision)
        except (ValueError, KeyError) as error:
            raise DamagedError(f"The snapshot's model is not valid: {error}") from error
        plain, ids = {name: getattr(snapshot, name) for name in _PLAIN}, LearnedIds(*snapshot.learned_ids)
        return cls(
            predictor, forecaster=forecaster, decision=decision, learned_ids=ids, **plain
        ), snapshot.offset

    def pack(self, offset: int = 0) -> bytes:
        learners = {_STORED_AS[self.target]: self.predictor.to_state()}
        if self.forecaster:
            learners["forecaster"] = self.forecaster.to_state()
        plain, decision = {name: getattr(self, name) for name in _PLAIN}, asdict(self.decision)
        return SNAPSHOT.pack(
            Snapshot(offset, learners=learners, decision=decision, learned_ids=self.learned_ids, **plain)
        )

    def exported(self) -> bytes:
        """Without the names of the deployment's replicas, topics and operators, and without its ids."""
        bare = replace(self, starts={}, answering=None, changes=[])
        return replace(bare, standing=SnapshotStatus(), learned_ids=LearnedIds()).pack()

    def checksum(self) -> str:
        """Twelve hexadecimal digits, so that a Prometheus sample holds it exactly."""
        return xxh3_64_hexdigest(self.exported())[:12]

    def copy(self) -> Self:
        forecaster = self.forecaster and self.forecaster.copy()
        return replace(self, predictor=self.predictor.copy(), forecaster=forecaster)

    @property
    def target(self) -> Target:
        return "class" if isinstance(self.predictor, Classifier) else "number"

    def takes(self, target: Target) -> bool:
        """Waiting labels, histories and readers all depend on the target, so a log's first settings fix it."""
        return target == self.target or not self.configured

    def require_target(self, target: Target, whose: str = "these settings have") -> None:
        if not self.takes(target):
            raise ShoalError(
                f"The deployment's target is `{self.target}`, which cannot change, but {whose} `{target}`. Nothing "
                f"was changed. For `--target {target}`, start a deployment of another --name; topics.events lets it "
                "read the same input."
            )

    @property
    def forecasting(self) -> ForecasterSettings:
        return self.forecaster.settings if self.forecaster else ForecasterSettings()

    @property
    def shared(self) -> SharedSettings:
        settings = self.predictor.settings
        return SharedSettings(
            settings.part(ModelSettings), settings.part(FeatureTypes), self.forecasting, self.decision
        )

    def complete(self, prepared: Any, levels: Sequence[float]) -> Answers | Estimates:
        """Take the steps that `predictor.prepare` got ready. Only numbers have quantiles, at these levels."""
        if isinstance(self.predictor, Classifier):
            return self.predictor.complete(prepared, self.decision)
        return self.predictor.complete(prepared, levels)

    def choose(self, answers: Answers | Estimates) -> Integers:
        """Each answer's place in its classes, or -1, as for every number."""
        return (
            decide(answers, self.decision)
            if isinstance(answers, Answers)
            else np.full(len(answers.lessons), -1)
        )

    def reconfigured(self, settings: ModelSettings, forecasting: ForecasterSettings) -> Self:
        """Raises ValueError, with the reason, if a learner cannot keep what it knows. A horizon of 0 drops one."""
        predictor, forecaster = self.predictor.reconfigured(settings), None
        if forecasting.horizon:
            make = self.forecaster.reconfigured if self.forecaster else forecaster_type(self.target)
            forecaster = make(forecasting)
        return replace(self, predictor=predictor, forecaster=forecaster, configured=True)

    def lessons_to_adopt(self, settings: Settings, instance: str = "") -> list[Lesson]:
        """What the log needs when a replica starts with these settings. Raises ShoalError if they must be refused."""
        self.require_target(settings.target)
        require_rebuilding(self.relearned_from, settings)
        own, before = SharedSettings.of(settings), self.starts.get(instance, {})
        answering = answering_of(settings)
        if before == (digests := own.digests() | {"answering": plain_digest(answering)}):
            return []
        if before.get("forecast") != digests["forecast"]:
            self._require_horizon(own)
        parts = (
            deliberate_changes(own, self.shared, self.starts, instance) if self.configured else asdict(own)
        )
        self.require_fitting(parts)
        return [Configure(parts, {instance: digests}, settings.target, answering)]

    def require_fitting(self, parts: dict[str, Any]) -> None:
        """Raises ShoalError if these parts of the shared settings would lose anything that was learned."""
        self._require_horizon(wanted := self.shared.updated(parts))
        if self.target == "number" and wanted.decision != Decision():
            raise ShoalError("decision.* chooses among classes, but the deployment's target is `number`.")
        try:
            self.reconfigured(wanted.classifier, wanted.forecast)
        except ValueError as error:
            raise ShoalError(f"The model settings cannot change like this once trained: {error}") from None

    def next_upgrade_step(self, target: Target | None = None) -> Fence | Upgrade | None:
        """What the log needs before this release may write to it. `revisions.py` explains the steps."""
        if exceeds(own := own_revision(target or self.target), self.revision):
            return Fence(own)
        return None if self.since_fence is None else Upgrade(self.revision, self.since_fence, self.pack())

    def learn(self, lesson: Lesson) -> None:
        if self.since_fence is not None and not isinstance(lesson, Fence | Upgrade):
            self.since_fence += 1
        match lesson:
            case Examples() if not self.paused and lesson.target == self.target:
                self.predictor.learn(lesson.unfold(self.note_ids(lesson)))
            case ForecastLessons() if isinstance(self.forecaster, Forecaster) and not self.paused:
                self.forecaster.learn(lesson.lessons)
            case SeriesLesson() if self.forecaster and not (
                isinstance(self.forecaster, Forecaster) or self.paused
            ):
                self.forecaster.learn(lesson.lessons)
            case Configure() if self.takes(lesson.target or self.target):
                self._configure(lesson)
            case Pause():
                self.paused, self.relearned_from = lesson.paused, self.relearned_from if lesson.paused else {}
            case Replace() if self.takes((given := self.unpack(lesson.model)[0]).target):
                self._take_learners(replace(given, forecaster=given.forecaster or self.forecaster))
                self.epoch, self.relearned_from = self.epoch + 1, given.relearned_from
            case Credit():
                self.changes = [*self.changes, lesson][-_CHANGES_KEPT:]
            case Fence() | Upgrade():
                self._upgrade(lesson)

    def _upgrade(self, lesson: Fence | Upgrade) -> None:
        match lesson:
            case Fence() if exceeds(lesson.revision, self.revision):
                require_known(lesson.revision)
                # Settings come before all examples, so without them there is nothing to disagree on.
                self.revision, self.since_fence = lesson.revision, 0 if self.configured else None
            case Upgrade() if (lesson.revision, lesson.since_fence) == (self.revision, self.since_fence):
                self._take_learners(given := self.unpack(lesson.model)[0])
                self.since_fence, self.learned_ids = None, given.learned_ids

    def note_ids(self, lesson: Examples) -> NDArray[np.bool_]:
        """Returns which of its rows are not copies of earlier ones."""
        if lesson.ids is None:
            return np.ones(len(lesson.labels), np.bool_)
        self.learned_ids, new = self.learned_ids.after(lesson.ids, lesson.remembered_ids)
        return new

    def _require_horizon(self, wanted: SharedSettings) -> None:
        if self.forecaster and self.forecaster.lessons and not wanted.forecast.horizon:
            raise ShoalError(
                f"No horizon is set, but the deployment has a forecaster of {self.forecaster.lessons:,} lessons. "
                f"Set forecast.horizon={self.forecasting.horizon}, or first run `shoal model discard-forecaster`."
            )

    def _configure(self, lesson: Configure) -> None:
        try:
            wanted = self.shared.updated(lesson.settings)
        except ValueError as error:
            raise DamagedError(f"The lesson's settings are not valid: {error}") from error
        # Its writer checked it against an earlier model. If it no longer fits, every replica ignores it alike.
        with suppress(ValueError):
            model = (
                self if (target := lesson.target or self.target) == self.target else self.empty(None, target)
            )
            self._take_learners(model.reconfigured(wanted.classifier, wanted.forecast))
            self.decision, self.starts = wanted.decision, with_starts(self.starts, lesson.starts)
            if lesson.answering is not None:
                self.answering = lesson.answering

    def _take_learners(self, model: "Model") -> None:
        self.predictor, self.forecaster, self.configured = model.predictor, model.forecaster, True
