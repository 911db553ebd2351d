"""What an expert is. It changes only its own state, and reads no other expert's, so they may run in any order."""

from collections.abc import Callable
from typing import Any, NamedTuple

from shoal.kernels.arrays import Record
from shoal.learners.classifier.memory import Memory
from shoal.learners.classifier.workspace import CLASS_ROOM
from shoal.learners.layout import Array, Values


class Opinion(NamedTuple):
    name: str
    """Stored views and the mixer's weights go by it."""
    first_weight: float = 0.08
    """In a new model. In one that has learned without it, it starts with none."""
    is_coarse: bool = False
    """Whether it only counts votes, and so is trusted less far when it rules a class out."""
    may_abstain: bool = False
    """Whether it gives every class 0 on streams that are not its kind. Those are blended as if it did not exist."""


class Expert(NamedTuple):
    """Each function takes the expert's own state first. All but `start` are compiled parts."""

    state: type
    """A named tuple of declared arrays, among them `work`."""
    opinions: tuple[Opinion, ...]
    consult: Callable[[Any, Memory, Record], None]
    """Fills `work.chances[opinion, class]`, in any unit."""
    teach: Callable[[Any, Memory, Record], None] | None = None
    """Learns `event.label` with `event.weight`, after `consult` on the same event."""
    clear_feature: Callable[[Any, Memory, int], None] | None = None
    """A feature is new at this place, or has changed its kind."""
    clear_category: Callable[[Any, Memory, int], None] | None = None
    rescale: Callable[[Any, Memory, tuple[int, float, float]], None] | None = None
    """A feature's standardised values have changed by a factor and an offset."""
    amend: Callable[[Any, Memory, Record], None] | None = None
    """May overrule `event.probabilities`, which are blended by then."""
    start: Callable[[Any], None] | None = None


def working(opinions: int, **kinds: Any) -> Array:
    """An expert's working space for one event, with further fields of these numpy types.

    `lane` is the place of its first opinion, where `memory.mixer` tells what weight it has earned.
    """
    # The lone number comes last, so that the lanes before it stay aligned.
    fields = {"chances": ("f4", (opinions, CLASS_ROOM)), **kinds, "lane": "i8"}
    return Array((), {name: Values(kind) for name, kind in fields.items()}, stored=False)
