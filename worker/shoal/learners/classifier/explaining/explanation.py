"""The reasons for the answer that a model has just given, with their names and values."""

import math
from typing import NamedTuple

import numpy as np

from shoal.kernels.arrays import Doubles, Integers
from shoal.learners.batch import NO_TEXT, Push, Table
from shoal.learners.classifier.explaining.hybrids import Hybrids, Score
from shoal.learners.classifier.explaining.shapley import effects_of
from shoal.learners.classifier.explaining.words import Weigh, Words
from shoal.learners.classifier.handle import Handle
from shoal.learners.classifier.job import Job
from shoal.learners.classifier.memory import NUMERIC
from shoal.learners.classifier.names import FeatureNames
from shoal.learners.classifier.workspace import NO_CELL
from shoal.learners.labels import UNKNOWN

MOST_NAMED = 32
LEAST_EFFECT = 0.1
"""As a part of the largest. A few walks cannot tell less from chance."""


class Explanation(NamedTuple):
    reasons: list[tuple[str, float]]
    pushes: list[Push]


class Explained(NamedTuple):
    """A row that the kernel has paused after. It is still in the handle's workspace."""

    table: Table
    job: Job
    row: int
    baselines: Doubles
    """What it is compared with."""
    score: Score
    weigh: Weigh


def explained(handle: Handle, names: FeatureNames, answered: Explained, most: int) -> Explanation:
    learned, most, baselines = handle.learned, min(most, MOST_NAMED), answered.baselines
    cells = np.append(handle.event["cells"][: len(names.names)], _counts_without_places(answered))
    if not len(cells) or not len(baselines):
        return Explanation([], [])
    baselines[:, [name is None for name in names.names]] = np.nan
    event, words = _dense_row(answered.table, names, cells), None
    if learned.common.core["vocabularies"]:  # Before the hybrids take the workspace.
        words = Words.last_read(learned.common.vocabulary.readings[0], answered.weigh)
    effects = effects_of(Hybrids(learned.common, event, baselines, answered.score), most)
    pushes = []
    for part in np.flatnonzero(effects).tolist():
        is_feature = part < len(names.names)
        own_cells = cells[part : part + 1] if is_feature else cells[part:]
        named = _word_pushes(answered, words, own_cells, effects[part], is_feature) if words else []
        if is_feature and not named:
            is_number = learned.common.features[part]["kind"] == NUMERIC
            named = [Push(event.names[part], _value(event, part, is_number), float(effects[part]))]
        pushes += named
    return _strongest(pushes, most)


def _counts_without_places(answered: Explained) -> Integers:
    job, row = answered.job, answered.row
    cells = job.wording.order[job.starts[row] : job.starts[row + 1]]
    return np.extract(job.feature_places[job.columns[cells]] == UNKNOWN, cells)


def _dense_row(table: Table, names: FeatureNames, cells: Integers) -> Table:
    """A vacant place gets a name too, under which no cell has a value."""
    is_present, counts = cells != NO_CELL, table.columns[cells[len(names.names) :]].tolist()
    numbers, words = np.full(len(cells), np.nan), np.full(len(cells), NO_TEXT, np.int32)
    numbers[is_present], words[is_present] = table.numbers[cells[is_present]], table.words[cells[is_present]]
    texts = [table.texts[word] for word in words[words != NO_TEXT].tolist()]
    words[words != NO_TEXT] = range(len(texts))
    spelled = [name or "" for name in names.names] + [table.names[column] for column in counts]
    return Table(
        spelled, texts, np.array([0, len(cells)]), np.arange(len(cells), dtype=np.int32), numbers, words
    )


def _value(event: Table, column: int, is_number: bool) -> float | str | None:
    number, word = float(event.numbers[column]), event.words[column]
    if math.isfinite(number) and (is_number or word == NO_TEXT):
        return number
    return None if word == NO_TEXT else event.texts[word]


def _word_pushes(
    answered: Explained, words: Words, cells: Integers, effect: float, is_text: bool
) -> list[Push]:
    """A word is named as `subject: refund`, and a count by its own name."""
    table, cells = answered.table, cells[cells != NO_CELL]
    among = np.isin(words.columns, table.columns[cells]) & ((words.ends > 0) == is_text)
    pushes = []
    for place, part in words.divide(effect, among, MOST_NAMED) if among.any() else []:
        column = int(words.columns[place])
        if is_text:
            word = answered.job.wording.word(int(words.starts[place]), int(words.ends[place]))
            pushes.append(Push(f"{table.names[column]}: {word}", word, part))
        else:
            count = table.numbers[cells[table.columns[cells] == column][0]]
            pushes.append(Push(table.names[column], float(count), part))
    return pushes


def _strongest(pushes: list[Push], most: int) -> Explanation:
    pushes.sort(key=lambda push: -abs(push.effect))
    pushes = [push for push in pushes if abs(push.effect) > LEAST_EFFECT * abs(pushes[0].effect)]
    in_favour = [push for push in pushes if push.effect > 0]
    whole = sum(push.effect for push in in_favour)
    return Explanation([(push.feature, push.effect / whole) for push in in_favour[:most]], pushes[:most])
