"""The blend of the experts' opinions, by weights that are learned online."""

import numpy as np

from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import absolute, below, clip, every, load, only, store, total, within
from shoal.learners.arithmetic import softmax
from shoal.learners.classifier.blending.opinions import FOREST
from shoal.learners.classifier.memory import EXPERTS, Floats, Record

FIRST_WEIGHT = 0.08
FIRST_FOREST_WEIGHT = 0.25
FIRST_DOUBT = 0.05
TRADE_OFF = 0.8
"""How much surer the mixer starts of the weights' sum than of each weight."""
WANDER = 1e-6
LATE_WANDER = 1e-7
"""What was right a while ago is often wrong now, so the weights follow late lessons more slowly."""


def start_mixer(mixer: Floats) -> None:
    mixer[0, :EXPERTS], mixer[0, FOREST] = FIRST_WEIGHT, FIRST_FOREST_WEIGHT
    mixer[1:, :EXPERTS] = FIRST_DOUBT * (np.eye(EXPERTS) - TRADE_OFF / EXPERTS)


@inlined
def blend(mixer: Floats, event: Record, classes: int) -> None:
    """Leaves each class's score in `event.probabilities`."""
    weights = load(mixer, (0, 0)) * within(0, EXPERTS)
    for label in range(classes):
        event.probabilities[label] = total(weights * load(event.opinions, (label, 0)))


@inlined
def teach_mixer(mixer: Floats, event: Record, classes: int, label: int, weight: float, is_late: bool) -> None:
    """A Kalman step on the log loss. The experts agree too often for plain gradient steps to part them."""
    blend(mixer, event, classes)
    softmax(event.probabilities, classes)
    expected, wander = every(0.0), LATE_WANDER if is_late else WANDER
    for other in range(classes):
        expected += load(event.opinions, (other, 0)) * event.probabilities[other]
    gradient = (load(event.opinions, (label, 0)) - expected) * within(0, EXPERTS) * weight
    store(event.direction, 0, gradient)
    direction = every(0.0)
    for expert in range(EXPERTS):
        direction += load(mixer, (1 + expert, 0)) * event.direction[expert]
    direction = clip(direction, -100.0, 100.0)
    gain = 1 / (1 + max(total(direction * gradient), 0.0))
    store(mixer, (0, 0), clip(load(mixer, (0, 0)) + direction * gain, -4.0, 4.0))
    store(event.direction, 0, direction)
    for expert in range(EXPERTS):
        doubt = load(mixer, (1 + expert, 0)) - direction * event.direction[expert] * gain
        # An expert with no doubt at all keeps its weight: so a benchmark can leave one out.
        diagonal = only(0, expert) * below(doubt, FIRST_DOUBT) * below(0.0, absolute(doubt))
        store(mixer, (1 + expert, 0), clip(doubt + diagonal * wander, -1.0, 1.0))
