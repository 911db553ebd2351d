"""Tells free text from categories: it keeps bringing new values of several words.

A text that comes again is a category as well, so a feature that is mistaken for free text loses next to nothing.
"""

import numpy as np

from shoal.kernels.arrays import Bytes
from shoal.kernels.compiled import inlined
from shoal.learners.classifier.memory import CATEGORICAL, FREE_TEXT, TEXT_BYTES, Memory
from shoal.learners.classifier.text.vocabulary import RECENT_TEXTS
from shoal.learners.draws import mix64

FEWEST_WORDS, MOST_WORDS = 2, 6
"""A new value is evidence by its words beyond the first figure, up to the second."""
ENOUGH_EVIDENCE = 46.0
"""Twelve new values of six words, or about fifty of three."""
EVIDENCE_KEPT = 0.995
_SPACE, _A, _Z = b" az"
_LOWER_CASE, _NOT_ASCII = 0x20, 0x80
_FIRST_ASIAN, _LAST_ASIAN = 0xE0, 0xE9
"""How UTF-8 begins a character of the scripts from India to Japan. Some have no spaces, so two count as a word."""


@inlined
def watch_for_text(memory: Memory, place: int, beginning: Bytes) -> None:
    """Takes the first bytes of a new category."""
    feature = memory.features[place]
    if feature.kind == CATEGORICAL and not feature.declared and not memory.limits.is_paper:
        words = min(max(_words_in(beginning), FEWEST_WORDS), MOST_WORDS) - FEWEST_WORDS
        evidence = memory.wordiness[place] * EVIDENCE_KEPT + words
        memory.wordiness[place] = evidence if 0.01 < evidence < ENOUGH_EVIDENCE else 0  # No denormals.
        if evidence >= ENOUGH_EVIDENCE:
            feature.kind, memory.limits.wants_vocabulary = FREE_TEXT, 1


@inlined
def _words_in(beginning: Bytes) -> int:
    """Runs between spaces that hold a letter, so that a date or an id has one at most."""
    words = asian = 0
    is_counted = False
    for place in range(TEXT_BYTES):
        byte = beginning[place]
        is_letter = _A <= byte | _LOWER_CASE <= _Z or byte >= _NOT_ASCII
        words += is_letter and not is_counted
        is_counted = (is_counted or is_letter) and byte > _SPACE
        asian += _FIRST_ASIAN <= byte <= _LAST_ASIAN
    words = max(words, asian // 2)
    return 2 * words if words > 1 and beginning[TEXT_BYTES - 1] else words  # There is more to come.


@inlined
def has_come_before(memory: Memory, key: np.uint64) -> bool:
    """Of a whole text, as far as is remembered. Notes that it has come now."""
    bits = mix64(key)
    recent, place = memory.vocabulary.recent_texts[0], bits % np.uint64(RECENT_TEXTS)
    earlier, recent[place] = recent[place], bits >> np.uint64(32)
    return bool(earlier == recent[place])
