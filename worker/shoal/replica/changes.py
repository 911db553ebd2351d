"""An operator's changes to a deployment's model, as lessons."""

from dataclasses import asdict
from typing import Literal, NamedTuple

from shoal.errors import ShoalError
from shoal.formats.lessons import Configure, Lesson, Replace
from shoal.learners.decision import describe_decision
from shoal.learners.forecaster.settings import ForecasterSettings
from shoal.replica.model import Model
from shoal.replica.settings import SharedSettings


class Change(NamedTuple):
    lessons: list[Lesson]
    notes: list[str]
    """What the operator may not expect of it."""


def restoring(current: Model, given: Model, command: Literal["rollback", "import"] = "rollback") -> Change:
    """A rollback. Once a worker has started, the deployment keeps its own settings."""
    notes = []
    if current.forecaster and not given.forecaster:
        notes.append(
            "That model has no forecaster, so the deployment keeps its own. "
            "`shoal model discard-forecaster` would start it afresh."
        )
    if current.starts:
        if given.forecaster and not current.forecaster:
            notes.append("Its forecaster is left out, as the deployment has no horizon.")
        forecasting = current.forecasting if given.forecaster else ForecasterSettings()
        try:
            given = given.reconfigured(current.classifier.settings, forecasting)
        except ValueError as error:
            raise ShoalError(f"That model does not fit the deployment's model settings: {error}") from None
    return Change([Replace(given.exported(), command)], notes)


def importing(current: Model, given: Model) -> Change:
    """The file's decision comes along, unless the replicas' settings name the one in force."""
    lessons, notes = restoring(current, given, "import")
    if given.decision == current.decision:
        return Change(lessons, notes)
    in_force = current.shared.digests()["decision"]
    is_set = not current.decision.is_likeliest and any(
        digests.get("decision") == in_force for digests in current.starts.values()
    )
    if is_set or given.decision.is_likeliest:
        return Change(
            lessons, [*notes, f"The deployment keeps its decision: {describe_decision(current.decision)}."]
        )
    lessons.append(Configure({"decision": asdict(given.decision)}))
    return Change(
        lessons, [*notes, f"The deployment takes its decision: {describe_decision(given.decision)}."]
    )


def configuring(current: Model, wanted: SharedSettings) -> Change:
    current.require_fitting(parts := wanted.changes_from(current.shared))
    notes = [
        f"{part}.{name} was {before!r}, and is now {values[name]!r}."
        for part, values in parts.items()
        for name, before in asdict(getattr(current.shared, part)).items()
        if before != values[name]
    ]
    return Change([Configure(parts)], notes)


def discarding_forecaster(current: Model, wanted: ForecasterSettings) -> Change:
    if not current.forecaster:
        raise ShoalError("The deployment has no forecaster.")
    notes = [
        f"Discarded a forecaster of {current.forecaster.lessons:,} lessons.",
        f"A new one begins, with a horizon of {wanted.horizon}."
        if wanted.horizon
        else "No horizon was given, so forecasts stop. `shoal model configure` with one starts them again.",
    ]
    return Change([Configure({"forecast": {}}), Configure({"forecast": asdict(wanted)})], notes)
