"""What a lesson teaches of the features themselves: their kinds, scales and categories."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from shoal.kernels.arrays import Record
from shoal.kernels.compiled import inlined
from shoal.learners.batch import NO_TEXT
from shoal.learners.classifier.categories import admit_category
from shoal.learners.classifier.clustering.clusters import convert_feature
from shoal.learners.classifier.codes import watch_for_code
from shoal.learners.classifier.job import LOST_CATEGORIES, Job, Results
from shoal.learners.classifier.memory import (
    ABSENT,
    CATEGORICAL,
    FREE_TEXT,
    LARGEST_VALUE,
    NUMERIC,
    TEXT_BYTES,
    YOUTH,
    Memory,
)
from shoal.learners.classifier.names import HASH_BYTES
from shoal.learners.classifier.reading import category_key, set_category
from shoal.learners.classifier.scaling import HORIZON, catch_up, has_moved, observe
from shoal.learners.classifier.text.recognition import has_come_before, watch_for_text
from shoal.learners.classifier.workspace import NO_CELL
from shoal.learners.draws import mix64
from shoal.learners.layout import LARGE

CODE_YOUTH = 4096
"""After this many lessons, codes are watched for in one of four. The watch needs values to repeat."""
MOST_STRANGERS = 32
"""After this many followed values in a row of the other kind, a feature changes its kind at once."""

Convert = Callable[[Any, Memory, tuple[int, float, float]], None]
"""Tells the experts that a feature's standardised values change by a factor and an offset. By 0, it starts anew."""
Clear = Callable[[Any, Memory, int], None]


@inlined
def learn_features(memory: Memory, panel: Any, job: Job, event: Record, label: int, convert: Convert) -> bool:
    """Follow each feature's kind and scale. Returns whether that has outdated the event's values."""
    outdated, lessons = False, memory.core.lessons
    is_sampled = mix64(np.uint64(lessons)) & np.uint64(3) == 0
    for place in range(memory.core.features if is_sampled or lessons < CODE_YOUTH else 0):
        number = event.raw[place]
        if number != ABSENT and number == np.floor(number) and _may_be_code(memory.features[place]):
            outdated |= watch_for_code(memory, place, number, event.bins[place], label)
    for place in range(memory.core.features):
        feature, cell = memory.features[place], event.cells[place]
        if (is_sampled or feature.cells < YOUTH or feature.variance == 0) and cell != NO_CELL:
            outdated |= _follow(memory, panel, place, job.numbers[cell], convert)
    return outdated


@inlined
def _may_be_code(feature: Record) -> bool:
    return bool(feature.kind == NUMERIC and not feature.declared)


@inlined
def _follow(memory: Memory, panel: Any, place: int, number: float, convert: Convert) -> bool:
    feature, is_number = memory.features[place], math.isfinite(number)
    feature.seen = memory.core.lessons
    feature.cells += 1
    kind = feature.declared or _recognised_kind(feature, is_number)
    has_changed: bool = kind != feature.kind
    if has_changed:
        _reset(memory, place, kind)
        _rescale(memory, panel, (place, 0.0, 0.0), convert)
    if is_number and kind == NUMERIC:
        observe(feature, number)
        if has_moved(feature):
            factor, offset = catch_up(feature)
            _rescale(memory, panel, (place, factor, offset), convert)
            return True
    return has_changed


@inlined
def _recognised_kind(feature: Record, is_number: bool) -> int:
    """A feature is numeric while a fair share of its values are numbers, whatever the first ones were."""
    feature.strangers = 0 if is_number == (feature.kind == NUMERIC) else feature.strangers + 1
    if feature.strangers >= MOST_STRANGERS:
        feature.number_share, feature.strangers = is_number, 0
    elif feature.number_share != is_number:
        feature.number_share += (is_number - feature.number_share) / min(feature.cells, HORIZON)
    is_settled = feature.kind == NUMERIC and feature.cells > YOUTH
    return NUMERIC if feature.number_share > (0.1 if is_settled else 0.4) else max(feature.kind, CATEGORICAL)


@inlined
def _reset(memory: Memory, place: int, kind: int) -> None:
    feature = memory.features[place]
    feature.kind, feature.count, feature.misfits = kind, 0, 0
    feature.origin, feature.unit, feature.variance = 0.0, LARGEST_VALUE, 0.0
    feature.is_code = feature.wins = feature.losses = 0
    memory.relevance[place], memory.wordiness[place] = 1, 0


@inlined
def _rescale(memory: Memory, panel: Any, change: tuple[int, float, float], convert: Convert) -> None:
    convert_feature(memory, change)
    convert(panel, memory, change)


@inlined
def learn_categories(
    memory: Memory, panel: Any, job: Job, event: Record, results: Results, clear: Clear
) -> None:
    """Admit the event's new texts, so that this very lesson teaches them. Free text is admitted when it comes again."""
    for turn in range(event.category_count):
        known = memory.categories[event.categories[turn]]
        known.uses = min(known.uses + 1, LARGE)
    for turn in range(event.unknown_count):
        place = int(event.unknown_texts[turn])
        cell, feature = event.cells[place], memory.features[place]
        key = category_key(job, cell, feature)
        if feature.kind == FREE_TEXT and memory.core.vocabularies and not has_come_before(memory, key):
            continue
        category, evicts = admit_category(memory, place, key)
        results.tally[LOST_CATEGORIES] += evicts
        text, word = memory.categories[category].text, job.words[cell]
        for byte in range(TEXT_BYTES):
            text[byte] = 0 if word == NO_TEXT else job.texts[word, HASH_BYTES + byte]
        watch_for_text(memory, place, text)
        clear(panel, memory, category)
        set_category(event, place, category)
