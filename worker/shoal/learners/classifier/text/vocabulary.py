"""The arrays for terms: words, pairs of words, runs of characters and counted names, each known only by its hash.

They all begin with the axis `vocabularies`. That is 0 long until the model meets text and 1 after, so a model
without text holds, copies and stores nothing of them.
"""

from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Record, RecordArray
from shoal.kernels.lanes import WIDTH
from shoal.learners.layout import COUNT, Array, Values

SLOT_BITS = 21
SLOTS = 1 << SLOT_BITS
"""A term's hash is its slot, among this many."""
FREQUENCIES = 1 << 19
MOST_TERMS = 16384
"""Of one event, divided evenly among its texts and its counts."""
TERM_ROOM = MOST_TERMS + WIDTH
NO_WORD = MOST_TERMS
MARKS = 1 << 15
RECENT_TEXTS = 1 << 14
HORIZON = 1 << 15
"""At this many lessons, all frequencies are halved."""

_TAUGHT = {
    "texts": Values("i8", 0, HORIZON),  # The lessons that the frequencies count.
    "sparse_signs": COUNT,  # The evidence that the stream's numbers are sparse counts.
    "next_watch": COUNT,  # The first lesson that has not been looked at for that.
    "last_new_names": COUNT,  # A hash of those that the last one brought. Refused names come again.
}
_READING = {
    # By term. A term stems from its first and its last word, which may be the same.
    **dict.fromkeys(
        ("values", "known_values"), ("f4", TERM_ROOM)
    ),  # The second is 0 for a term never taught.
    "slots": ("u4", TERM_ROOM),
    **dict.fromkeys(("first_words", "last_words"), ("u2", TERM_ROOM)),
    # By word: its name's place in the table, and its span of the job's characters, which is empty for a count.
    **dict.fromkeys(("columns", "starts", "ends"), ("u4", MOST_TERMS)),
    **dict.fromkeys(("keys", "stems"), ("u8", MOST_TERMS)),
    "marks": ("u2", MARKS),  # By the low bits of a slot: where among the terms it was put last.
    # Then what bounds the field that is being read.
    **dict.fromkeys(("term_count", "word_count", "most_terms", "most_words"), "i8"),
    "salt": "u8",
}


class Vocabulary(NamedTuple):
    taught: Annotated[Record, Array((), _TAUGHT)]
    frequencies: Annotated[NDArray[np.uint16], Array(("vocabularies", FREQUENCIES), Values("u2", 0, 2**16))]
    """By the low bits of a slot: how many lessons had the term."""
    recent_texts: Annotated[NDArray[np.uint32], Array(("vocabularies", RECENT_TEXTS), Values("u4", 0, 2**32))]
    """Hashes of whole texts, to tell those that come again."""
    readings: Annotated[
        RecordArray,
        Array(("vocabularies",), {name: Values(kind) for name, kind in _READING.items()}, stored=False),
    ]
    """The terms of the event at hand."""
