"""The blend of the experts' opinions, by weights that are learned online."""

import numpy as np

from shoal.kernels.arrays import Floats, Record
from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH, absolute, below, clip, every, load, log, only, store, total, within
from shoal.learners.arithmetic import softmax
from shoal.learners.classifier.memory import Memory
from shoal.learners.classifier.panel import Panel, collect
from shoal.learners.experts import OPINION_COUNT, OPINION_NAMES, OPINIONS
from shoal.learners.learner import require_known

FIRST_VARIANCE = 0.05
TRADE_OFF = 0.8
"""How much surer the mixer starts of the weights' sum than of each weight."""
PROCESS_NOISE = 1e-6
LATE_PROCESS_NOISE = 1e-7
"""What was right a while ago is often wrong now, so the weights follow late lessons more slowly."""
# No expert may rule a class out.
FINE_FLOOR, COARSE_FLOOR = 0.01, 0.07
FLOOR_BY_SHARE = 0.8
"""This part of a floor goes by the classes' shares, so that a rare class's small chances stay apart."""
_IS_COARSE = np.resize(np.array([opinion.is_coarse for opinion in OPINIONS], np.float32), WIDTH)
SILENCE = 1e-30


def first_mixer() -> Floats:
    mixer = np.zeros((1 + OPINION_COUNT, WIDTH), np.float32)
    mixer[0, :OPINION_COUNT] = [opinion.first_weight for opinion in OPINIONS]
    trades = np.array([not opinion.may_abstain for opinion in OPINIONS])
    trade_offs = np.outer(trades, trades) * TRADE_OFF / trades.sum()
    mixer[1:, :OPINION_COUNT] = FIRST_VARIANCE * (np.eye(OPINION_COUNT) - trade_offs)
    return mixer


def with_todays_opinions(stored: object, names: object) -> Floats:
    """A stored mixer, rearranged by its opinions' names. A new one has no weight, and no covariance with others."""
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ValueError("the model's opinions must be a list of names")
    if not isinstance(stored, np.ndarray) or (stored.dtype, stored.shape) != ("f4", (1 + len(names), WIDTH)):
        raise ValueError("the model's mixer does not match its opinions")
    require_known(names, OPINION_NAMES)
    mixer, lanes = np.zeros_like(first_mixer()), np.array(list(map(OPINION_NAMES.index, names)), np.intp)
    np.fill_diagonal(mixer[1:], FIRST_VARIANCE)
    mixer[np.ix_(np.append(0, 1 + lanes), lanes)] = stored[:, : len(lanes)]
    return mixer


@inlined
def gather_opinions(memory: Memory, panel: Panel, event: Record) -> None:
    """What each expert says, as a log probability for every class; 0 for all where it abstains."""
    classes, opinions = memory.core.classes, event.opinions
    for label in range(classes):
        store(opinions, (label, 0), every(0.0))
    collect(panel, memory, event)
    sums = every(SILENCE)
    for label in range(classes):
        sums += load(opinions, (label, 0))
    scale, floors = 1.0 / sums, FINE_FLOOR + (COARSE_FLOOR - FINE_FLOOR) * load(_IS_COARSE, 0)
    for label in range(classes):
        share = (1 - FLOOR_BY_SHARE) / classes + FLOOR_BY_SHARE * memory.shares[label]
        logs = log(load(opinions, (label, 0)) * scale + floors * share)
        store(opinions, (label, 0), logs * below(SILENCE, sums))


@inlined
def blend(mixer: Floats, event: Record, classes: int) -> None:
    """Leaves each class's score in `event.probabilities`."""
    weights = load(mixer, (0, 0)) * within(0, OPINION_COUNT)
    for label in range(classes):
        event.probabilities[label] = total(weights * load(event.opinions, (label, 0)))


@inlined
def teach_mixer(mixer: Floats, event: Record, classes: int, label: int, weight: float, is_late: bool) -> None:
    """A Kalman step on the log loss. The experts agree too often for plain gradient steps to part them."""
    blend(mixer, event, classes)
    softmax(event.probabilities, classes)
    expected, noise = every(0.0), LATE_PROCESS_NOISE if is_late else PROCESS_NOISE
    for other in range(classes):
        expected += load(event.opinions, (other, 0)) * event.probabilities[other]
    gradient = (load(event.opinions, (label, 0)) - expected) * within(0, OPINION_COUNT) * weight
    store(event.direction, 0, gradient)
    direction = every(0.0)
    for expert in range(OPINION_COUNT):
        direction += load(mixer, (1 + expert, 0)) * event.direction[expert]
    direction = clip(direction, -100.0, 100.0)
    gain = 1 / (1 + max(total(direction * gradient), 0.0))
    store(mixer, (0, 0), clip(load(mixer, (0, 0)) + direction * gain, -4.0, 4.0))
    store(event.direction, 0, direction)
    for expert in range(OPINION_COUNT):
        variance = load(mixer, (1 + expert, 0)) - direction * event.direction[expert] * gain
        # An expert with no variance at all keeps its weight: so a benchmark can leave one out.
        diagonal = only(0, expert) * below(variance, FIRST_VARIANCE) * below(0.0, absolute(variance))
        store(mixer, (1 + expert, 0), clip(variance + diagonal * noise, -1.0, 1.0))
