"""Routine lessons: late ones of a dominant class, which the model had foreseen. A sample of them teaches as much.

With rare fraud they are nearly all, and each would cost a second prediction.
"""

import math

import numpy as np

from shoal.kernels.compiled import inlined
from shoal.learners.batch import LEARN_LATE, NO_LABEL
from shoal.learners.classifier.blending.views import was_foreseen
from shoal.learners.classifier.job import Job
from shoal.learners.classifier.memory import Memory
from shoal.learners.draws import mix64
from shoal.learners.labels import UNKNOWN

DOMINANT_SHARE = 0.9
FORESEEN_LOG_ODDS = math.log(100)
ONE_IN = 4


@inlined
def lessons_meant(memory: Memory, job: Job, step: int) -> int:
    """How many lessons the step stands for: 1, unless it is routine. Then it is ONE_IN or 0, by a draw."""
    if job.actions[step] != LEARN_LATE or job.labels[step] == NO_LABEL or job.weights[step] > 1:
        return 1
    label = job.class_places[job.labels[step]]
    if label == UNKNOWN or memory.shares[label] < DOMINANT_SHARE:
        return 1
    if not was_foreseen(job.views[job.rows[step]], memory.classes[label].key, FORESEEN_LOG_ODDS):
        return 1
    # The complement, so that this draw and others on the count of lessons fall independently.
    return 0 if mix64(np.uint64(~memory.core.lessons)) % np.uint64(ONE_IN) else ONE_IN
