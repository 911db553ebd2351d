"""What the labels alone foretell: the classes' recent shares, and what tends to follow the last label."""

from shoal.kernels.compiled import inlined
from shoal.learners.arithmetic import shift_shares
from shoal.learners.classifier.memory import LONG_RUN, RECENT, Memory

# What a lesson weighs against all those before it.
RECENT_ODDS = 0.05
LONG_RUN_ODDS = 0.0002
SEQUEL_ODDS = 0.015


@inlined
def teach_priors(memory: Memory, label: int, before: int, weight: float) -> None:
    """`before` is the last label that the model had when it predicted this event, or -1 if that is unknown."""
    core = memory.core
    even = 1 / (core.lessons + 1)
    shift_shares(memory.priors[RECENT], core.classes, label, weight * max(RECENT_ODDS, even))
    shift_shares(memory.priors[LONG_RUN], core.classes, label, weight * max(LONG_RUN_ODDS, even))
    if 0 <= before < core.classes:
        shift_shares(memory.sequels[before], core.classes, label, weight * SEQUEL_ODDS)
    core.last_label = label
