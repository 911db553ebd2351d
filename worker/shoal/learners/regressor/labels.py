"""Statistics of the labels alone: their level, their scale, their floor, and which of them are outliers."""

from typing import Annotated, NamedTuple

import numpy as np

from shoal.kernels.arrays import Doubles, Record
from shoal.kernels.compiled import inlined, part
from shoal.learners.layout import COUNT, Array, Values, scratch

QUANTITY, SIZE = Values("f8", -1e200, 1e200), Values("f8", 0, 1e200)
"""In the labels' own unit."""
FARTHEST = 1e4
"""Errors are cut off at this many scales."""
MOST_PULL = 30.0
BANDS = 5
"""Clusters and codes need classes. A label's class is its band, by its rank among the latest labels."""
FIRST_LESSONS = 3
"""These only set the origin, so that not even a wild first label reaches an expert."""

KEPT, RANKED = 1024, 32
SURPRISING = 10.0
"""In scales. A larger error counts in full only if others have been as large."""
MOST_BELIEVED = 300.0
PATIENCE = 4
"""So many surprises in a row are believed."""
TAIL_REACH = 10.0
SCALE_HORIZON = 1000.0
RECENT_HORIZON = 50.0
FALLEN_SHARE = 0.25
"""Where the recent errors are less than this part of the scale, it follows them faster."""
LEVEL_RATE = 0.05
FLOOR_SHARE = 0.12
NARROW_RUN, RUN_LABELS = 1 / 3, 12
"""If RUN_LABELS in a row lie within this share of the recent error, the first labels were outliers."""
RESTART_LESSONS = 48
"""After so many lessons the model never restarts, since a quiet spell also gives a narrow run."""

_STATE = {
    **dict.fromkeys(("origin", "level", "floor", "run_low", "run_high"), QUANTITY),
    # The run is the latest narrow one of labels, and `alike_errors` counts those in a row.
    # The centre's mean absolute error: in the long run, lately, and the first that was not 0.
    **dict.fromkeys(("scale", "recent_scale", "first_scale", "last_surprise"), SIZE),
    **dict.fromkeys(("count", "floor_seen", "negatives", "surprises", "alike_errors"), COUNT),
    **dict.fromkeys(("age", "run_length"), COUNT),  # The age is the lessons since the last start.
    "last_error": QUANTITY,
    "floor_share": Values("f8", 0, 1),
}


class LabelStatistics(NamedTuple):
    state: Annotated[Record, Array((), _STATE)]
    latest: Annotated[Doubles, Array((KEPT,), QUANTITY)]
    """A ring, in which a run of equal labels takes one place. So rare claims among zeros are remembered."""
    extremes: Annotated[Doubles, scratch("f8", 8)]


@inlined
def in_scales(difference: float, scale: float) -> float:
    return min(max(difference / scale, -FARTHEST), FARTHEST) if scale > 0 else 0.0


@inlined
def pull_of(difference: float, scale: float) -> float:
    """How far an earlier label lies from the centre, in scales. It is bounded, so that it holds back no trend."""
    return min(max(in_scales(difference, scale), -MOST_PULL), MOST_PULL)


@inlined
def band_of(own: LabelStatistics, label: float) -> int:
    kept, rank = min(own.state.count, KEPT), 0
    stride, ranked = max(kept // RANKED, 1), min(kept, RANKED)
    for turn in range(ranked):
        rank += own.latest[np.uint64(turn * stride)] < label
    return int(rank * BANDS // (ranked + 1))


@inlined
def first_were_outliers(own: LabelStatistics, label: float) -> bool:
    """Whether the latest labels lie far closer to each other than to the centre."""
    state = own.state
    state.run_low, state.run_high = min(state.run_low, label), max(state.run_high, label)
    state.run_length += 1
    if state.run_high - state.run_low >= NARROW_RUN * state.recent_scale:
        state.run_low, state.run_high, state.run_length = label, label, 0
    return bool(state.run_length >= RUN_LABELS and state.run_low < state.run_high)


@inlined
def start(own: LabelStatistics) -> None:
    """Forget the labels so far."""
    state = own.state
    state.age = state.count = state.run_length = state.floor_seen = 0
    state.scale = state.recent_scale = state.first_scale = state.last_surprise = state.floor_share = 0.0


@inlined
def note_label(own: LabelStatistics, label: float) -> None:
    state, lessons = own.state, own.state.age
    state.negatives += label < 0
    if lessons < FIRST_LESSONS or label != own.latest[(state.count - 1) % KEPT]:
        own.latest[state.count % KEPT] = label
        state.count += 1
    if lessons < FIRST_LESSONS:
        first, second = own.latest[0], own.latest[min(lessons, 1)]
        median = min(max(label, min(first, second)), max(first, second))
        state.origin = state.level = state.floor = (first + second) / 2 if lessons == 1 else median


@inlined
def level_has_shifted(own: LabelStatistics, error: float) -> bool:
    """Whether several labels in a row have missed the centre by about the same, surprising amount."""
    state = own.state
    state.surprises = state.surprises + 1 if abs(error) > SURPRISING * state.scale else 0
    state.alike_errors = state.alike_errors + 1 if abs(error - state.last_error) < abs(error) / 2 else 1
    state.last_error = error
    return bool(min(state.surprises, state.alike_errors) >= PATIENCE and not has_floor(own))


@inlined
def clipped(own: LabelStatistics, label: float, centre: float) -> float:
    """The label, clipped if it is far both from the centre and from the tail of the latest labels."""
    state, side = own.state, 1.0 if label > centre else -1.0
    if not state.surprises:
        return label
    reach = max(_tail_end(own, side) - side * centre, SURPRISING * state.scale)
    if state.surprises < PATIENCE and state.scale > 0 and not has_floor(own):
        reach = min(reach, MOST_BELIEVED * state.scale)
    return label if abs(label - centre) <= reach else centre + side * reach


@part
def _tail_end(own: LabelStatistics, side: float) -> float:
    """How far the labels' tail may reach on one side, judged without the most extreme few."""
    kept, top = min(own.state.count, KEPT), own.extremes
    top[:] = -np.inf
    for place in range(kept):
        value = side * own.latest[place]
        for rank in range(len(top) if value > top[-1] else 0):
            top[rank], value = max(top[rank], value), min(top[rank], value)
    rank = 1 + (kept >= 32) + (kept >= 256)
    return float(top[rank] + (TAIL_REACH * (top[rank] - top[2 * rank + 1]) if kept >= 8 else 0.0))


@inlined
def follow(own: LabelStatistics, label: float, centre: float) -> None:
    """Update the scales, the level and the floor with a clipped label."""
    state, lessons, error = own.state, own.state.age, abs(label - centre)
    if error > SURPRISING * state.scale > 0:
        error, state.last_surprise = min(error, max(state.last_surprise, SURPRISING * state.scale)), error
    early_rate = 3 / max(lessons, 3)
    has_fallen = state.recent_scale < FALLEN_SHARE * state.scale and not has_floor(own)
    state.scale += (error - state.scale) * max(
        early_rate, 1 / (RECENT_HORIZON if has_fallen else SCALE_HORIZON)
    )
    state.recent_scale += (error - state.recent_scale) * max(early_rate, 1 / RECENT_HORIZON)
    state.first_scale = state.first_scale or state.scale
    state.level += (label - state.level) * max(early_rate, LEVEL_RATE)
    state.floor_share += ((label == state.floor) - state.floor_share) / min(lessons + RANKED, KEPT)
    if label < state.floor or lessons - state.floor_seen > KEPT:
        state.floor, state.floor_share = label, 0.0
    if label == state.floor:
        state.floor_seen = lessons


@inlined
def excess_error(own: LabelStatistics) -> float:
    """How far the latest errors exceed those that chance gives. The experts forget the faster for it."""
    return max(in_scales(own.state.recent_scale, own.state.scale) - 1.4, 0.0)


@inlined
def has_floor(own: LabelStatistics) -> bool:
    """Whether many labels have the very same lowest value, as zeros do in sales."""
    return bool(own.state.floor_share > FLOOR_SHARE)


@inlined
def least_answer(own: LabelStatistics) -> float:
    return float(own.state.floor if has_floor(own) else -np.inf if own.state.negatives else 0.0)
