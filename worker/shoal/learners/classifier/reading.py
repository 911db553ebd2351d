"""From a table's row to an event's values."""

import math

import numpy as np

from shoal.kernels.arrays import Record
from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH, absolute, clip, count_from, load, sqrt, store
from shoal.learners.batch import NO_TEXT
from shoal.learners.classifier.categories import code_of, find_category
from shoal.learners.classifier.job import Job
from shoal.learners.classifier.memory import ABSENT, BIAS, BINS, CATEGORICAL, NUMERIC, UNSEEN, Memory
from shoal.learners.classifier.names import HASH_BYTES
from shoal.learners.classifier.scaling import standardised
from shoal.learners.classifier.workspace import NO_CELL
from shoal.learners.labels import UNKNOWN

NUMERIC_CAP = 36.0
CATEGORY_CAP = 2.0
"""Two random values of a standardised number also differ by 2 in the square, on average."""
SQUASH = 0.19
# Bins are narrow near the mean and widen outwards.
BIN_GAIN = 1.5
BIN_KNEE = 2.0
_MINUS, _POINT, _ZERO, _NINE = b"-.09"


@inlined
def read_row(memory: Memory, job: Job, row: int, event: Record) -> None:
    _find_cells(job, row, event, memory.core.features)
    event.categories[0], event.category_count, event.unknown_count = BIAS, 1, 0
    for place in range(memory.core.features):
        feature, cell = memory.features[place], event.cells[place]
        event.is_categorical[place] = feature.kind >= CATEGORICAL
        if cell != NO_CELL and feature.kind == NUMERIC and math.isfinite(job.numbers[cell]):
            event.values[place], event.present[place] = standardised(feature, job.numbers[cell]), 1
            event.raw[place], is_category = job.numbers[cell], feature.is_code != 0
        else:
            event.values[place] = event.present[place] = 0
            event.raw[place] = ABSENT
            # A word among numbers, such as a lettered code, has no place on their scale, but is a category.
            is_category = cell != NO_CELL and feature.kind != UNSEEN and feature.declared != NUMERIC
        if is_category:
            set_category(event, place, find_category(memory, place, category_key(job, cell, feature)))
    for at in range(0, memory.core.features, WIDTH):
        _derive_inputs(memory, event, at)


@inlined
def _find_cells(job: Job, row: int, event: Record, features: int) -> None:
    for place in range(features):
        event.cells[place] = NO_CELL
    unknown = 0
    for signed in range(job.starts[row], job.starts[row + 1]):
        cell = np.uint64(signed)  # Spares every look-up the test for a negative index.
        if math.isfinite(job.numbers[cell]) or job.words[cell] != NO_TEXT:
            place = job.feature_places[np.uint32(job.columns[cell])]
            if place == UNKNOWN:
                unknown += 1
            else:
                event.cells[np.uint32(place)] = signed
    event.unknown_features = unknown


@inlined
def _derive_inputs(memory: Memory, event: Record, at: int) -> None:
    """What the experts read. A feature's first bin is for missing values."""
    present, is_categorical = load(event.present, at), load(event.is_categorical, at)
    numbers = load(event.values, at) * (1.0 - is_categorical)
    store(event.weights, at, present * load(memory.relevance, at))
    store(event.caps, at, NUMERIC_CAP + is_categorical * (CATEGORY_CAP - NUMERIC_CAP))
    store(event.inputs, at, numbers / sqrt(1.0 + SQUASH * numbers * numbers))
    bins = (BINS + 1) / 2 + BINS / 2 * BIN_GAIN * numbers / (absolute(numbers) + BIN_KNEE)
    store(event.bins, at, count_from(at) * BINS + present * clip(bins, 1, BINS - 1))


@inlined
def set_category(event: Record, place: int, category: int) -> None:
    if event.is_categorical[place]:
        event.values[place], event.present[place] = code_of(category), 1
        event.raw[place] = code_of(category)
    if category == UNKNOWN:
        event.unknown_texts[event.unknown_count] = place
        event.unknown_count += 1
    else:
        event.categories[event.category_count] = category
        event.category_count += 1


@inlined
def category_key(job: Job, cell: int, feature: Record) -> np.uint64:
    """A category's identity. 3 and "3" are one category."""
    if math.isfinite(job.numbers[cell]) and not _is_more_than_its_number(job, cell, feature):
        return np.float64(job.numbers[cell] + 0.0).view(np.uint64)
    key = np.uint64(0)
    for byte in range(HASH_BYTES):
        key = (key << np.uint64(8)) | np.uint64(job.texts[job.words[cell], byte])
    return key


@inlined
def _is_more_than_its_number(job: Job, cell: int, feature: Record) -> bool:
    """Whether a code's text has leading zeros or more digits than a float holds, or a declared one is oddly spelled."""
    if job.words[cell] == NO_TEXT or not (feature.is_code or feature.declared):
        return False
    first, second = job.texts[job.words[cell], HASH_BYTES], job.texts[job.words[cell], HASH_BYTES + 1]
    if abs(job.numbers[cell]) >= 2**53 or first == _ZERO <= second <= _NINE:
        return True
    return bool(feature.declared and _is_oddly_spelled(job, job.words[cell]))


@inlined
def _is_oddly_spelled(job: Job, word: int) -> bool:
    """As "1.10", "+44" and "12E3" are. "7.0" is not, since pandas writes integers so if they have a gap."""
    end, point = HASH_BYTES, job.texts.shape[1]
    while end < job.texts.shape[1] and _MINUS <= job.texts[word, end] <= _NINE:
        end, point = end + 1, end if job.texts[word, end] == _POINT else point
    if end == job.texts.shape[1] or job.texts[word, end]:
        return True
    return bool(end - point > 2 and job.texts[word, end - 1] == _ZERO)
