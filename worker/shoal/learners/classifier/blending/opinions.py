"""What each expert says of an event, as a log probability for every class."""

import numpy as np

from shoal.kernels.arrays import Record
from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH, every, load, log, store, within
from shoal.learners.classifier.memory import Memory
from shoal.learners.classifier.panel import Panel, hear
from shoal.learners.experts import OPINION_COUNT, OPINIONS

# No expert may rule a class out.
FINE_FLOOR, COARSE_FLOOR = 0.01, 0.07
FLOOR_BY_SHARE = 0.8
"""This part of a floor goes by the classes' shares, so that a rare class's small chances stay apart."""
_IS_COARSE = np.resize(np.array([opinion.is_coarse for opinion in OPINIONS], np.float32), WIDTH)


@inlined
def gather_opinions(memory: Memory, panel: Panel, event: Record) -> None:
    classes, opinions = memory.core.classes, event.opinions
    for label in range(classes):
        store(opinions, (label, 0), every(0.0))
    hear(panel, memory, event)
    sums = every(1e-30)
    for label in range(classes):
        sums += load(opinions, (label, 0))
    scale, floors = 1.0 / sums, FINE_FLOOR + (COARSE_FLOOR - FINE_FLOOR) * load(_IS_COARSE, 0)
    for label in range(classes):
        share = (1 - FLOOR_BY_SHARE) / classes + FLOOR_BY_SHARE * memory.shares[label]
        logs = log(load(opinions, (label, 0)) * scale + floors * share)
        store(opinions, (label, 0), logs * within(0, OPINION_COUNT))
