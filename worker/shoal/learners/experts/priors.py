"""What the labels alone foretell: the classes' shares, lately and overall, and what tends to follow the last label."""

from typing import Annotated, NamedTuple

from shoal.kernels.arrays import Floats, Record
from shoal.kernels.compiled import inlined
from shoal.learners.arithmetic import shift_shares
from shoal.learners.classifier.memory import SHARE, Memory
from shoal.learners.experts.expert import Expert, Opinion, working
from shoal.learners.layout import Array

# What a lesson weighs against all those before it.
RECENT_ODDS = 0.05
TRANSITION_ODDS = 0.015
EVEN_TRANSITION = 0.05


class Priors(NamedTuple):
    recent: Annotated[Floats, Array(("classes",), SHARE)]
    transitions: Annotated[Floats, Array(("classes", "classes"), SHARE)]
    """The classes' shares after each last label."""
    work: Annotated[Record, working(3)]


@inlined
def consult(own: Priors, memory: Memory, event: Record) -> None:
    classes, chances = memory.core.classes, own.work.chances
    for label in range(classes):
        chances[0, label] = own.recent[label]
        chances[1, label] = own.transitions[memory.core.last_label, label] + EVEN_TRANSITION / classes
        chances[2, label] = memory.shares[label]


@inlined
def teach(own: Priors, memory: Memory, event: Record) -> None:
    classes, odds = memory.core.classes, max(RECENT_ODDS, 1 / (memory.core.lessons + 1))
    shift_shares(own.recent, classes, event.label, event.weight * odds)
    if 0 <= event.last_label < classes:
        shift_shares(own.transitions[event.last_label], classes, event.label, event.weight * TRANSITION_ODDS)


_OPINIONS = (
    Opinion("recent labels", is_coarse=True),
    Opinion("after the last label", is_coarse=True),
    Opinion("all labels"),
)
EXPERT = Expert(Priors, _OPINIONS, consult, teach)
