"""Snapshots: the model at an offset of the lessons log, and the rule for which of them to keep."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from shoal.formats.envelope import Format, require
from shoal.formats.lessons import Credit
from shoal.formats.snapshot_migrations import by_named_parts
from shoal.formats.status import RecentScores

ALWAYS_KEPT = 3
# Within each age, in seconds, one snapshot is kept for each span.
_SPANS = ((3600, 600), (86400, 3600), (float("inf"), 86400))


class SnapshotStatus(NamedTuple):
    """How the deployment stood when a snapshot was made."""

    scores: RecentScores = RecentScores()
    input_time: int = 0
    """The stream time up to which its writer had served, in milliseconds; 0 if that is not known."""


class Snapshot(msgspec.Struct):
    """An exported model is a snapshot too."""

    offset: int
    """The first offset of the log that the model has not learned."""
    epoch: int
    paused: bool
    configured: bool
    learners: dict[str, dict[str, Any]]
    revision: dict[str, int] = {}
    decision: dict[str, Any] = {}
    starts: dict[str, dict[str, str]] = {}
    changes: list[Credit] = []
    standing: SnapshotStatus = SnapshotStatus()
    learned_ids: tuple[tuple[NDArray[np.int64], ...], int] = (), 0
    relearned_from: dict[str, str] = {}
    answering: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        require(all(run.ndim == 1 and len(run) for run in self.learned_ids[0]), "the ids are misshapen")


SNAPSHOT = Format[Snapshot]("snapshot", Snapshot, (by_named_parts,))


def outdated(times: Sequence[float], now: float, max_age: float) -> list[int]:
    """The places of the snapshots to delete, given when each was written, oldest first."""
    taken_spans: set[tuple[float, float]] = set()
    places = []
    for place, time in enumerate(times[:-ALWAYS_KEPT]):
        length = next(length for age, length in _SPANS if now - time < age)
        span = (length, time // length)
        if now - time > max_age or span in taken_spans:
            places.append(place)
        else:
            taken_spans.add(span)
    return places
