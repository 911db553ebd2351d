"""A linear model of an event's terms, fitted by AROW (Crammer, Kulesza and Dredze, 2009): each weight has a variance.

A term's weights, one for each class, lie side by side from its slot on, in one table that all terms share. So the
size is the same for any vocabulary and any number of classes. A lesson moves only the few classes that come too
close to the right one, which keeps the overlaps harmless. Each such lesson is followed by an earlier one, rehearsed.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Floats, Record, RecordArray
from shoal.kernels.compiled import inlined, part
from shoal.kernels.lanes import WIDTH, every, load, store, total, within
from shoal.learners.arithmetic import Places, likeliest, softmax
from shoal.learners.classifier.memory import CLASS_PLACE, Memory
from shoal.learners.classifier.text.vocabulary import MOST_TERMS, SLOTS
from shoal.learners.classifier.workspace import CLASS_ROOM
from shoal.learners.draws import mix64
from shoal.learners.experts.expert import Expert, Opinion, working
from shoal.learners.layout import COUNT, REAL, Array, Values
from shoal.learners.settings import MOST_CLASSES

VARIANCES = 1 << 19
LEAST_VARIANCE = 0.1
"""So that it never stops following drift."""
LABEL_NOISE = 0.08
MOST_RIVALS = 10
RIVAL_STEP = 0.75
"""The part of its due step that a wrong class takes."""
RIGHT_CERTAINTY, RIVAL_CERTAINTY = 7.0, 4.0
USUAL_TERMS = 120
"""How quickly the variances fall, in an event of that many terms. Fewer terms are each larger, but tell no more."""
MARGIN, REHEARSED_MARGIN = 1.0, 0.85
OUTDATED = 0.3
"""An earlier lesson whose class now trails by this much is taken for drift, and is not rehearsed."""
KEPT_LESSONS, KEPT_TERMS = 2048, 1 << 18
# From scores to chances. The evidence is the curvature of the lessons that the sharpness rests on.
FIRST_SHARPNESS, MOST_SHARPNESS = 5.0, 30.0
LEAST_EVIDENCE, MOST_EVIDENCE = 0.5, 20.0

_VARIANCE = np.uint64(VARIANCES - 1)
_STATE = {
    "lessons": COUNT,
    "terms": COUNT,
    "last_column": Values("i8", 0, MOST_CLASSES),
    "sharpness": Values("f4", 0, MOST_SHARPNESS),
    "evidence": Values("f4", 0, MOST_EVIDENCE),
}
_LESSON = {"label": CLASS_PLACE, "size": Values("i4", 0, MOST_TERMS), "start": COUNT}
_KEPT = ("vocabularies", KEPT_TERMS + MOST_TERMS)
_WORK = working(
    1,
    **dict.fromkeys(("sums", "scores"), ("f4", CLASS_ROOM)),
    **dict.fromkeys(("shortfalls", "variances"), ("f4", MOST_RIVALS)),
    rivals=("i8", MOST_RIVALS),
)


class Text(NamedTuple):
    state: Annotated[Record, Array((), _STATE)]
    columns: Annotated[NDArray[np.uint16], Array(("classes",), Values("u2", 0, MOST_CLASSES))]
    """How far after a slot each class's weight lies, or 0 as yet. It stays when the class's place changes."""
    weights: Annotated[Floats, Array(("vocabularies", SLOTS + CLASS_ROOM), REAL)]
    variances: Annotated[Floats, Array(("vocabularies", VARIANCES), Values("f4", 0, 1), fill=1)]
    lessons: Annotated[RecordArray, Array(("vocabularies", KEPT_LESSONS), _LESSON)]
    """The latest that moved the weights. Their terms are in the next two, which are rings too."""
    kept_slots: Annotated[Places, Array(_KEPT, Values("u4", 0, SLOTS - 1))]
    kept_values: Annotated[Floats, Array(_KEPT, Values("f4", -2, 2))]
    work: Annotated[Record, _WORK]


class Terms(NamedTuple):
    slots: Places
    values: Floats


def start(own: Text) -> None:
    own.state["sharpness"] = FIRST_SHARPNESS


@inlined
def consult(own: Text, memory: Memory, event: Record) -> None:
    """Before any text it says nothing, and of an event without text, only how common the classes are."""
    classes, chances = memory.core.classes, own.work.chances[0]
    if event.term_count:
        reading = memory.vocabulary.readings[0]
        _score(own, Terms(reading.slots[: event.term_count], reading.known_values[:]), classes)
    for at in range(0, classes if len(own.weights) else 0, WIDTH):
        store(
            chances,
            at,
            load(own.work.scores, at) * own.state.sharpness if event.term_count else load(memory.shares, at),
        )
    if event.term_count:
        softmax(chances, classes)


@part
def _score(own: Text, terms: Terms, classes: int) -> None:
    """Classes get their columns in turn, so those of a run share their lanes."""
    weights, work, at = own.weights[0], own.work, -WIDTH
    for label in range(classes):
        if not at <= own.columns[label] < at + WIDTH:
            sums, at = every(0.0), own.columns[label] & -WIDTH
            for term in range(len(terms.slots)):
                sums += load(weights, terms.slots[term] + at) * terms.values[term]
            store(work.sums, at, sums)
        work.scores[label] = work.sums[own.columns[label]]


@inlined
def teach(own: Text, memory: Memory, event: Record) -> None:
    if event.term_count:
        classes, reading = memory.core.classes, memory.vocabulary.readings[0]
        terms = Terms(reading.slots[: event.term_count], reading.values[:])
        _assign_columns(own.columns, own.state, classes)
        _teach_sharpness(own, classes, event.label)
        if _widen_margin(own, terms, classes, event.label, MARGIN, LABEL_NOISE / event.weight):
            _keep(own, terms, event.label)
            _rehearse(own, classes)


@inlined
def _assign_columns(columns: NDArray[np.uint16], state: Record, classes: int) -> None:
    """The next free one for each new class. A forgotten class's weights stay, so its column is reused last."""
    for label in range(classes if columns[classes - 1] == 0 else 0):
        while columns[label] == 0:
            state.last_column = state.last_column % MOST_CLASSES + 1
            if state.last_column not in columns[:classes]:
                columns[label] = state.last_column


@inlined
def _teach_sharpness(own: Text, classes: int, label: int) -> None:
    """A Newton step on the log loss."""
    state, means, squares = own.state, every(0.0), every(0.0)
    for at in range(0, classes, WIDTH):
        gaps = (load(own.work.scores, at) - own.work.scores[label]) * within(at, classes)
        means += load(own.work.chances, (0, at)) * gaps
        squares += load(own.work.chances, (0, at)) * gaps * gaps
    state.evidence = min(state.evidence + max(total(squares) - total(means) ** 2, 0), MOST_EVIDENCE)
    step = -total(means) / (state.evidence + LEAST_EVIDENCE)
    state.sharpness = min(max(state.sharpness + step, 1), MOST_SHARPNESS)


@part
def _widen_margin(own: Text, terms: Terms, classes: int, label: int, margin: float, noise: float) -> bool:
    """The least change that puts the class a margin ahead of its rivals, if it is not. Uses up the scores.

    Its own score rises by `lift`, and each rival's falls by the rest of its shortfall.
    """
    work, count, lift = own.work, 0, 0.0
    bar, work.scores[label] = work.scores[label] - margin, -1e30
    own_variance = pull = give = 0.0
    while count < min(MOST_RIVALS, classes - 1):
        rival = likeliest(work.scores, classes)
        shortfall, work.scores[rival] = work.scores[rival] - bar, -1e30
        if shortfall <= lift:
            break
        if count == 0:
            own_variance = _variance(own, terms, label) + noise
        variance = _variance(own, terms, rival) + noise
        work.rivals[count], work.shortfalls[count], work.variances[count] = rival, shortfall, variance
        pull, give, count = pull + shortfall / variance, give + 1 / variance, count + 1
        lift = pull / (give + 1 / own_variance)
    for turn in range(count):
        step = RIVAL_STEP * (lift - work.shortfalls[turn]) / work.variances[turn]
        _move(own, terms, work.rivals[turn], step, RIVAL_CERTAINTY)
    if count:
        _move(own, terms, label, lift / own_variance, RIGHT_CERTAINTY)
    return count > 0


@inlined
def _variance(own: Text, terms: Terms, label: int) -> float:
    """Of a class's score."""
    variances, column, variance = own.variances[0], np.uint64(own.columns[label]), np.float32(0)
    for term in range(len(terms.slots)):
        variance += variances[(terms.slots[term] + column) & _VARIANCE] * (
            terms.values[term] * terms.values[term]
        )
    return float(variance)


@inlined
def _move(own: Text, terms: Terms, label: int, step: float, certainty: float) -> None:
    weights, variances, column = own.weights[0], own.variances[0], np.uint64(own.columns[label])
    certainty *= math.sqrt(len(terms.slots) / USUAL_TERMS)
    for term in range(len(terms.slots)):
        place, value = terms.slots[term] + column, terms.values[term]
        variance = variances[place & _VARIANCE]
        weights[place] += np.float32(step) * variance * value
        lessened = variance / (np.float32(1) + np.float32(certainty) * variance * value * value)
        variances[place & _VARIANCE] = max(lessened, np.float32(LEAST_VARIANCE))


@inlined
def _keep(own: Text, terms: Terms, label: int) -> None:
    state, size = own.state, len(terms.slots)
    lesson, at = own.lessons[0, state.lessons % KEPT_LESSONS], state.terms % KEPT_TERMS
    lesson.label, lesson.size, lesson.start = label, size, state.terms
    slots, values = own.kept_slots[0, at:], own.kept_values[0, at:]
    for term in range(size):
        slots[term], values[term] = terms.slots[term], terms.values[term]
    state.lessons += 1
    state.terms += size


@inlined
def _rehearse(own: Text, classes: int) -> None:
    """One of the kept lessons, unless its terms have made way for others."""
    state, scores = own.state, own.work.scores
    lesson = own.lessons[0, mix64(np.uint64(state.lessons)) % np.uint64(min(state.lessons, KEPT_LESSONS))]
    if lesson.size and state.terms <= lesson.start + KEPT_TERMS:
        at = lesson.start % KEPT_TERMS
        terms = Terms(own.kept_slots[0, at : at + lesson.size], own.kept_values[0, at:])
        _score(own, terms, classes)
        if scores[likeliest(scores, classes)] - scores[lesson.label] < OUTDATED:
            _widen_margin(own, terms, classes, lesson.label, REHEARSED_MARGIN, LABEL_NOISE)


def term_leads(own: Text, label: int, rival: int, slots: Places) -> Floats:
    """Each term's weight in the lead of a class over its rival."""
    leads: Floats = own.weights[0, slots + own.columns[label]] - own.weights[0, slots + own.columns[rival]]
    return leads


EXPERT = Expert(Text, (Opinion("text", 1.0, may_abstain=True),), consult, teach, start=start)
