"""From an event's texts and counts to weighted terms. A rare term weighs more, and every field weighs the same."""

import math

import numpy as np

from shoal.kernels.arrays import Record
from shoal.kernels.compiled import inlined, part
from shoal.kernels.lanes import WIDTH, below, every, load, log, maximum, store, total, within
from shoal.learners.batch import NO_TEXT
from shoal.learners.classifier.job import Job
from shoal.learners.classifier.memory import FREE_TEXT, Memory
from shoal.learners.classifier.text.counts import LARGEST_COUNT, is_count
from shoal.learners.classifier.text.tokenizer import add_term, add_text, add_word
from shoal.learners.classifier.text.vocabulary import FREQUENCIES, HORIZON, MOST_TERMS, NO_WORD, Vocabulary
from shoal.learners.classifier.text.wording import NEVER_A_COUNT
from shoal.learners.classifier.workspace import NO_CELL
from shoal.learners.draws import mix64
from shoal.learners.labels import UNKNOWN

_FREQUENCY = np.uint32(FREQUENCIES - 1)


@inlined
def read_terms(memory: Memory, job: Job, row: int, event: Record) -> None:
    """After the rest of the row."""
    reading, wording = memory.vocabulary.readings[0], job.wording
    reading.term_count = reading.word_count = 0
    fields = int(len(wording.order) > 0)
    for place in range(memory.core.features):
        fields += _has_text(memory, job, event, place)
    for place in range(memory.core.features):
        if _has_text(memory, job, event, place):
            cell, first = event.cells[place], _begin_field(reading, place, fields)
            start, end = wording.text_starts[job.words[cell]], wording.text_starts[job.words[cell] + 1]
            add_text(reading, wording.characters, start, end, job.columns[cell])
            _end_field(memory.vocabulary, reading, first)
    if len(wording.order):
        first = _begin_field(reading, UNKNOWN, fields)
        event.unknown_features -= _add_counts(reading, job, row)
        _end_field(memory.vocabulary, reading, first)
    event.term_count = reading.term_count


@inlined
def _has_text(memory: Memory, job: Job, event: Record, place: int) -> bool:
    feature, cell = memory.features[place], event.cells[place]
    return bool(
        (feature.declared or feature.kind) == FREE_TEXT and cell != NO_CELL and job.words[cell] != NO_TEXT
    )


@inlined
def _begin_field(reading: Record, place: int, fields: int) -> int:
    reading.salt = mix64(np.uint64(place + 2))
    reading.most_terms = reading.term_count + MOST_TERMS // fields
    reading.most_words = reading.word_count + MOST_TERMS // fields
    return int(reading.term_count)


@part
def _end_field(vocabulary: Vocabulary, reading: Record, first: int) -> None:
    """Its rough length is a term too, as the weighing hides it."""
    if reading.term_count > first:
        add_term(
            reading, np.uint64(2 * int(math.log2(reading.term_count - first + 0.5))), 1.0, NO_WORD, NO_WORD
        )
        _weigh(vocabulary, reading, first)


@inlined
def _add_counts(reading: Record, job: Job, row: int) -> int:
    """Every number but 0 is a term, which grows slowly with its size. Returns how many new names need no place."""
    placeless = 0
    for turn in range(job.starts[row], job.starts[row + 1]):
        cell = job.wording.order[turn]
        column, number = job.columns[cell], job.numbers[cell]
        key = job.wording.name_keys[column]
        if key != NEVER_A_COUNT and 0 < abs(number) < math.inf:
            placeless += job.feature_places[column] == UNKNOWN and is_count(number)
            if reading.word_count < reading.most_words:
                word, size = (
                    add_word(reading, column, 0, 0),
                    math.sqrt(math.sqrt(min(abs(number), LARGEST_COUNT))),
                )
                add_term(reading, np.uint64(key), math.copysign(size, number), word, word)
    return placeless


@inlined
def _weigh(vocabulary: Vocabulary, reading: Record, first: int) -> None:
    """Multiply the terms from `first` on by their inverse document frequency, and scale them to a length of 1."""
    count, squares = reading.term_count, every(0.0)
    for term in range(first, count):
        reading.known_values[term] = vocabulary.frequencies[0, reading.slots[term] & _FREQUENCY]
    for at in range(first, count, WIDTH):
        frequencies = load(reading.known_values, at) * within(at, count)
        rarity = 1.0 + log(maximum((vocabulary.taught.texts + 1.0) / (frequencies + 1.0), 1.0))
        values = load(reading.values, at) * rarity * within(at, count)
        store(reading.values, at, values)
        squares += values * values
    scale = 1 / math.sqrt(total(squares) + 1e-12)
    for at in range(first, count, WIDTH):
        values = load(reading.values, at) * scale
        store(reading.values, at, values)
        store(reading.known_values, at, values * below(0.0, load(reading.known_values, at)))


@part
def count_terms(vocabulary: Vocabulary) -> None:
    """Note which terms a lesson has."""
    reading, frequencies = vocabulary.readings[0], vocabulary.frequencies[0]
    for term in range(reading.term_count):
        place = reading.slots[term] & _FREQUENCY
        frequencies[place] += frequencies[place] < HORIZON
    vocabulary.taught.texts += 1
    if vocabulary.taught.texts >= HORIZON:
        vocabulary.taught.texts //= 2
        for place in range(FREQUENCIES):
            frequencies[place] -= frequencies[place] >> 1  # Rounds up: a term once taught stays known.
