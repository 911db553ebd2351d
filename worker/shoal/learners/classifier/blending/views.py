"""What the experts said of an event, kept in a few bytes until its label comes.

Judged on a late lesson as the model then stands, the experts that trust recent labels look far better than
they were when it mattered. So the mixer learns from the view instead. A view holds the likeliest few classes,
each as a hash of its name and a byte for every expert. Which of those few is right is a fair question to
train on, since they were chosen without the label. Its last two bytes say which class had been learned last.
"""

import numpy as np

from shoal.kernels.arrays import Bytes, Record
from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH
from shoal.kernels.spans import read_integer, write_integer
from shoal.learners.arithmetic import likeliest
from shoal.learners.batch import VIEW_BYTES
from shoal.learners.classifier.memory import Memory
from shoal.learners.experts import SERVED

KEY_BYTES, TRAILER_BYTES = 4, 2
VIEWED = SERVED + 1
ENTRY_BYTES = KEY_BYTES + VIEWED
ENTRIES = (VIEW_BYTES - TRAILER_BYTES) // ENTRY_BYTES
STEPS_PER_NAT = 24.0


@inlined
def write_view(memory: Memory, event: Record, view: Bytes) -> None:
    """Uses up the event's probabilities."""
    for byte in range(VIEW_BYTES):
        view[byte] = 0
    view[-2], view[-1] = (memory.core.last_label + 1) >> 8, (memory.core.last_label + 1) & 255
    for start in range(0, min(memory.core.classes, ENTRIES) * ENTRY_BYTES, ENTRY_BYTES):
        label = likeliest(event.probabilities, memory.core.classes)
        event.probabilities[label] = -1
        write_integer(view, start, KEY_BYTES, int(memory.classes[label].key))
        for expert in range(VIEWED):
            surprise = 0.5 - event.opinions[label, expert] * STEPS_PER_NAT
            view[start + KEY_BYTES + expert] = min(max(int(surprise), 0), 255)


@inlined
def last_label_in(view: Bytes) -> int:
    """The place of the class that had been learned last, or -1. It is stale if a class was forgotten meanwhile."""
    return int(np.int64(view[-2]) * 256 + np.int64(view[-1]) - 1)


@inlined
def read_view(view: Bytes, key: int, event: Record) -> tuple[int, int]:
    """Set the event's opinions. Returns how many classes they cover, and the place of `key`'s, or -1."""
    count, right = 0, -1
    for start in range(0, ENTRIES * ENTRY_BYTES, ENTRY_BYTES):
        stored = read_integer(view, start, KEY_BYTES)
        if stored == 0:
            break
        if stored == key:
            right = count
        for expert in range(WIDTH):
            surprise = view[start + KEY_BYTES + expert] if expert < VIEWED else 0
            event.opinions[count, expert] = surprise * (-1 / STEPS_PER_NAT)
        count += 1
    return count, right


@inlined
def was_foreseen(view: Bytes, key: int, log_odds: float) -> bool:
    """Whether the answer was this class, by such a lead over the next."""
    lead = view[ENTRY_BYTES + KEY_BYTES + SERVED] / STEPS_PER_NAT
    return bool(read_integer(view, 0, KEY_BYTES) == key and lead > log_odds)
