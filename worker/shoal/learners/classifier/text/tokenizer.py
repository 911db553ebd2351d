"""From a text to its terms, in any script and with no dictionary.

A word is a run of letters and digits. A sign, an emoji or a Chinese or Japanese character is a word by itself, so
there the pairs of words are pairs of characters. In other unspaced scripts, such as Thai, a whole phrase is one word,
and its runs of characters carry the meaning.
"""

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Record
from shoal.kernels.compiled import inlined
from shoal.learners.classifier.text.vocabulary import MARKS, SLOT_BITS
from shoal.learners.draws import mix64

Characters = NDArray[np.uint32]

SPACE, LETTER, DIGIT, ALONE = range(4)
# By ranges rather than by Unicode's tables, which differ between versions of Python. A later line overrules.
_RANGES = (
    (ALONE, 0x21, 0xBF),
    (ALONE, 0x2010, 0x2BFF),  # Punctuation and symbols.
    (ALONE, 0x2E80, 0x9FFF),  # Chinese and Japanese.
    (ALONE, 0xF900, 0xFAFF),
    (ALONE, 0x60C, 0x61F),  # Arabic and Indic punctuation.
    (ALONE, 0x964, 0x965),
    (ALONE, 0xFFFF, 0xFFFF),  # Stands for all beyond: mostly emoji and rare ideographs.
    (SPACE, 0x00, 0x20),
    (SPACE, 0x7F, 0xA0),
    (SPACE, 0x200B, 0x200B),
    (SPACE, 0x2028, 0x2029),
    (SPACE, 0xF0B, 0xF0B),  # Between Tibetan syllables.
    (SPACE, 0xFE00, 0xFE0F),  # Choose a character's style.
    (DIGIT, *b"09"),
    (LETTER, *b"az"),
)
_KINDS = np.full(0x10000, LETTER, np.uint8)
for _kind, _first, _last in _RANGES:
    _KINDS[_first : _last + 1] = _kind

# The kinds of term, and what each weighs.
WORD, STEM, RUN, PAIR, NEIGHBOURS, FIRST, LAST = range(7)
_WEIGHTS = (1.0, 0.5, 0.5, 0.7, 0.55, 0.5, 0.5)
STEM_LENGTH = 4
REACH = 3
"""Two stems are neighbours, in either order, up to this many words apart."""
_BLANK, _CHARACTER_BITS, _THREE = np.uint64(ord(" ")), np.uint64(16), np.uint64(2**48 - 1)
_ODD = np.uint64(0x9E3779B97F4A7C15)


@inlined
def add_text(reading: Record, characters: Characters, start: int, end: int, column: int) -> None:
    first = reading.word_count
    while start < end and reading.word_count < reading.most_words:
        kind, stop = _kind_of(characters[start]), start + 1
        while LETTER <= kind <= DIGIT and stop < end and LETTER <= _kind_of(characters[stop]) <= DIGIT:
            stop += 1
        if kind != SPACE:
            word = add_word(reading, column, start, stop)
            _add_spelling(reading, characters, word)
            _add_pairs(reading, first, word)
        start = stop
    last = reading.word_count - 1
    if last >= first:
        _add(reading, FIRST, reading.keys[first], first, first)
        _add(reading, LAST, reading.keys[last], last, last)


@inlined
def _kind_of(character: int | np.int64) -> int:
    return int(_KINDS[min(character, 0xFFFF)])


@inlined
def add_word(reading: Record, column: int, start: int, end: int) -> int:
    word: int = reading.word_count
    reading.columns[word], reading.starts[word], reading.ends[word] = column, start, end
    reading.keys[word] = 0
    reading.word_count += 1
    return word


@inlined
def _add_spelling(reading: Record, characters: Characters, word: int) -> None:
    """The word, its stem, and its runs of three and four characters. The stem of a number is its length."""
    start, size = np.int64(reading.starts[word]), np.int64(reading.ends[word] - reading.starts[word])
    key, stem, run, digits = np.uint64(0), np.uint64(0), _BLANK, 0
    for place in range(size + 1):
        character = np.uint64(characters[start + place]) if place < size else _BLANK
        key, run = (key + character) * _ODD, run << _CHARACTER_BITS ^ character
        stem = key if place < STEM_LENGTH else stem
        digits += _kind_of(np.int64(character)) == DIGIT
        if place >= 1 and size > 1:
            _add(reading, RUN, run & _THREE, word, word)
        if place >= 2:
            _add(reading, RUN, run, word, word)
    reading.keys[word], reading.stems[word] = key, mix64(np.uint64(size) if digits == size else stem)
    _add(reading, WORD, key, word, word)
    _add(reading, STEM, reading.stems[word], word, word)


@inlined
def _add_pairs(reading: Record, first: int, word: int) -> None:
    if word > first:
        _add(reading, PAIR, mix64(reading.keys[word - 1]) + reading.keys[word], word - 1, word)
    for other in range(max(first, word - REACH), word):
        _add(reading, NEIGHBOURS, reading.stems[other] + reading.stems[word], other, word)


@inlined
def _add(reading: Record, kind: int, key: np.uint64, first: int, last: int) -> None:
    add_term(reading, key + np.uint64(kind) * _ODD, _WEIGHTS[kind], first, last)


@inlined
def add_term(reading: Record, key: np.uint64, value: float, first: int, last: int) -> None:
    """Once, however often the field has it. An earlier event's mark never passes both tests, so none is cleared."""
    slot = mix64(key ^ reading.salt) >> np.uint64(64 - SLOT_BITS)
    mark, term = slot & np.uint64(MARKS - 1), np.uint64(reading.term_count)
    earlier = np.uint64(reading.marks[mark])
    is_new = (earlier >= term) | (reading.slots[earlier] != slot)
    reading.slots[term], reading.values[term] = slot, value
    reading.first_words[term], reading.last_words[term] = first, last
    if is_new & (reading.term_count < reading.most_terms):
        reading.marks[mark] = term
        reading.term_count += 1
