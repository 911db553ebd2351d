"""Views, as lessons and waiting events store them. `learners/classifier/blending/views.py` says what one is."""

import msgspec
import numpy as np
from numpy.typing import NDArray

from shoal.errors import NewerFormatError
from shoal.formats.envelope import require
from shoal.learners.batch import VIEW_BYTES
from shoal.learners.classifier.blending.views import KEY_BYTES, TRAILER_BYTES
from shoal.learners.experts import OPINION_NAMES


class ViewFormat(msgspec.Struct, frozen=True):
    """Whatever holds views holds this too, once for all of them."""

    version: int
    opinions: tuple[str, ...]
    """Whose byte comes where in an entry, after the class's key and before the blend that was served."""

    def __post_init__(self) -> None:
        if self.version > 1:
            raise NewerFormatError(f"The views are in format {self.version}, and this release reads up to 1.")
        require(self.version == 1 and len(self.opinions) < 64, "the views' format is impossible")

    @property
    def size(self) -> int:
        return VIEW_BYTES


CURRENT_VIEWS = ViewFormat(1, OPINION_NAMES)
_VOTES = ("closest clusters", "clusters by size", "clusters by recency", "nearest of each class")
_PRIORS = ("recent labels", "after the last label", "all labels")
FIRST_VIEWS = ViewFormat(1, (*_VOTES, "forest", "class profiles", *_PRIORS, "linear", "additive", "network"))
"""That of lessons and state in their format 1, which do not name it."""


def migrated(views: NDArray[np.uint8], stored: ViewFormat) -> NDArray[np.uint8]:
    """A row for each view, in the current format. A new expert said the same of all classes, which teaches nothing."""
    if stored == CURRENT_VIEWS:
        return views
    sources = _places(stored)
    places = [sources.get(byte, -1) for byte in _places(CURRENT_VIEWS)]
    places += [-1] * (VIEW_BYTES - TRAILER_BYTES - len(places)) + [*range(stored.size)][-TRAILER_BYTES:]
    return np.ascontiguousarray(views.take(places, axis=1) * (np.array(places) >= 0))


def _places(layout: ViewFormat) -> dict[tuple[int, int | str | None], int]:
    """Where each entry's each byte lies."""
    entry = [*range(KEY_BYTES), *layout.opinions, None]
    count = (layout.size - TRAILER_BYTES) // len(entry)
    return {(rank, byte): rank * len(entry) + at for rank in range(count) for at, byte in enumerate(entry)}
