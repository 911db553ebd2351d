"""Blends the experts' views, by weights learned from what they said when each forecast was made.

Judging them on what they would say now would reward the quickest, which has seen the periods since. Keeping
every view would take the square of the horizon, so each forecast keeps those of one step, a byte each.
"""

import math

from shoal.kernels.arrays import Bytes, Floats
from shoal.kernels.compiled import inlined, part
from shoal.learners.forecaster.context import Workspace
from shoal.learners.forecaster.memory import FIRST_CLASS, KNOTS, VIEWS, ClassFacts, Mixer
from shoal.learners.forecaster.shares import add_scaled, dot, normalise, set_scaled, softmax, to_errors

_PER_UNIT = 40
_TRUST_RATE, _SHARPNESS_RATE = 0.05, 0.05
_FIRST_EFFORT = 300
"""Keeps the first few lessons from moving the trust far."""
_KEPT_SLOPES = 0.99999
_SMOOTHING = 0.0005
"""Every known class keeps at least about this probability."""


@inlined
def _share(knot: int, step: int, horizon: int) -> float:
    far = math.log(step + 1) / math.log(max(horizon, 2))
    return max(0.0, 1 - abs(far * (KNOTS - 1) - knot))


@inlined
def _scores(mixer: Mixer, views: Floats, step: int, out: Floats) -> None:
    out[:] = 0
    sharpness = math.exp(mixer.sharpness[step])
    for knot in range(KNOTS):
        share = sharpness * _share(knot, step, len(mixer.sharpness))
        for expert in range(VIEWS):
            add_scaled(out, views[expert], share * mixer.trust[knot, expert])


@inlined
def blend(mixer: Mixer, classes: ClassFacts, views: Floats, step: int, out: Floats) -> None:
    _scores(mixer, views, step, out)
    softmax(out, classes.known)
    smooth(out, classes)


@inlined
def smooth(probabilities: Floats, classes: ClassFacts) -> None:
    add_scaled(probabilities, classes.known, _SMOOTHING)
    normalise(probabilities)


@part
def keep(views: Floats, classes: int, kept: Bytes) -> None:
    for place in range(classes):
        for expert in range(VIEWS):
            surprise = 0.5 - _PER_UNIT * views[expert, FIRST_CLASS + place]
            kept[place * VIEWS + expert] = int(min(max(surprise, 0), 255))


@part
def recall(kept: Bytes, classes: int, views: Floats) -> None:
    """A class that was not known then gets every expert's lowest opinion."""
    views[:] = -255 / _PER_UNIT
    for place in range(classes):
        for expert in range(VIEWS):
            views[expert, FIRST_CLASS + place] = kept[place * VIEWS + expert] / -_PER_UNIT


@part
def learn(mixer: Mixer, classes: ClassFacts, step: int, work: Workspace) -> None:
    """From the views and the true sequence in `work`."""
    views, scores, errors, gradient = work.views, work.scores, work.blend, work.gradient
    _scores(mixer, views, step, scores)
    set_scaled(errors, scores, 1.0)
    softmax(errors, classes.known)
    to_errors(errors, int(work.sequence[step]))

    slope = dot(errors, scores)
    effort = mixer.sharpness_effort[step] = mixer.sharpness_effort[step] * _KEPT_SLOPES + slope * slope
    move = _SHARPNESS_RATE * slope / math.sqrt(effort + 10)
    mixer.sharpness[step] = min(max(mixer.sharpness[step] + move, -2), 2)

    mean = 0.0
    for expert in range(VIEWS):
        gradient[expert] = dot(errors, views[expert])
        mean += gradient[expert] / VIEWS
    for knot in range(KNOTS):
        share = _share(knot, step, len(mixer.sharpness))
        _move_trust(mixer.trust[knot], mixer.trust_effort[knot], gradient, mean, share)


@part
def _move_trust(trust: Floats, effort: Floats, gradient: Floats, mean: float, share: float) -> None:
    whole = 1e-9
    for expert in range(VIEWS):
        slope = share * (gradient[expert] - mean)
        effort[expert] = effort[expert] * _KEPT_SLOPES + slope * slope
        move = _TRUST_RATE * slope / math.sqrt(effort[expert] + _FIRST_EFFORT)
        trust[expert] = max(0.0, trust[expert] + move)
        whole += trust[expert]
    for expert in range(VIEWS):
        trust[expert] /= whole
