"""The loop over a batch's steps, and the parts of a step that are the same for both presets and for numbers."""

from collections.abc import Callable
from typing import Any

from shoal.kernels.arrays import Record
from shoal.kernels.compiled import inlined
from shoal.kernels.lanes import WIDTH, every, load, total
from shoal.learners.batch import LEARN, LEARN_LATE, NO_LABEL, PREDICT
from shoal.learners.classifier import job as jobs
from shoal.learners.classifier.features import Clear, Convert, learn_categories, learn_features
from shoal.learners.classifier.job import ANSWERED, ANSWERS, STEP, Job, Results
from shoal.learners.classifier.memory import Memory
from shoal.learners.classifier.reading import read_row
from shoal.learners.classifier.routine import lessons_meant
from shoal.learners.classifier.text.counts import ENOUGH_SIGNS
from shoal.learners.labels import UNKNOWN

LEAST_PROBABILITY = 1e-9


@inlined
def take_steps(
    memory: Memory,
    panel: Any,
    job: Job,
    event: Record,
    results: Results,
    consult: Callable[[Memory, Any, Job, int, Record], None],
    answer: Callable[[Memory, Any, Job, int, Record, Results], None],
    learn: Callable[[Memory, Any, Job, int, Record], None],
    convert: Convert,
    clear_category: Clear,
) -> int:
    """Go on from where the tally stands, with a model's own parts. Returns why it stopped."""
    if memory.limits.leaving:  # A kernel of its own would take seconds more to compile.
        convert(panel, memory, (memory.limits.leaving - 1, 0.0, 0.0))
        return jobs.DONE
    if results.tally[STEP] == 0 and not jobs.is_sound(job):
        return jobs.MALFORMED
    for step in range(results.tally[STEP], len(job.rows)):
        if memory.limits.samples_routine and not lessons_meant(memory, job, step):
            memory.core.last_label = job.class_places[job.labels[step]]
            _count_lesson(memory, memory.core.last_label)
            results.tally[STEP] = step + 1
            continue
        read_row(memory, job, job.rows[step], event)
        consult(memory, panel, job, step, event)
        if job.actions[step] & PREDICT and not results.tally[ANSWERED]:
            answer(memory, panel, job, step, event, results)
            if results.pauses:
                return jobs.PAUSED
        if _is_lesson(memory, job, step, results):
            if _needs_room(memory, job, step, event):
                return jobs.NEEDS_ROOM
            label = job.class_places[job.labels[step]]
            results.tally[jobs.LOST_FEATURES] += event.unknown_features
            if learn_features(memory, panel, job, event, label, convert):
                read_row(memory, job, job.rows[step], event)
            learn_categories(memory, panel, job, event, results, clear_category)
            learn(memory, panel, job, step, event)
            _count_lesson(memory, label)
        results.tally[STEP], results.tally[ANSWERED] = step + 1, 0
    return jobs.DONE


@inlined
def record_answer(memory: Memory, event: Record, results: Results, cluster: int) -> None:
    answer = results.tally[ANSWERS]
    for label in range(memory.core.classes):
        results.probabilities[answer, label] = max(event.probabilities[label], LEAST_PROBABILITY)
    results.clusters[answer], results.lessons[answer] = cluster, memory.core.lessons
    present = every(0.0)
    for at in range(0, memory.core.features, WIDTH):
        present += load(event.present, at)
    if total(present) < memory.core.features:
        results.tally[jobs.ANY_MISSING] = 1
        for place in range(memory.core.features):
            results.missing[place] += event.present[place] == 0
    results.tally[ANSWERS] += 1
    results.tally[ANSWERED] = 1


@inlined
def _is_lesson(memory: Memory, job: Job, step: int, results: Results) -> bool:
    """Whether the step teaches. A class beyond the limit does not, and is counted."""
    if not job.actions[step] & (LEARN | LEARN_LATE) or job.labels[step] == NO_LABEL:
        return False
    core = memory.core
    is_full = core.classes >= memory.limits.max_classes and core.labels < core.next_class_sweep
    if is_full and job.class_places[job.labels[step]] == UNKNOWN:
        core.labels += 1
        results.tally[jobs.LOST_CLASSES] += 1
        return False
    return True


@inlined
def _count_lesson(memory: Memory, label: int) -> None:
    memory.classes[label].lessons += 1
    memory.classes[label].seen = memory.core.labels
    memory.core.lessons += 1
    memory.core.labels += 1


@inlined
def _needs_room(memory: Memory, job: Job, step: int, event: Record) -> bool:
    """Whether the lesson brings a name to add, or would outgrow an array."""
    core = memory.core
    return bool(
        job.class_places[job.labels[step]] == UNKNOWN
        or (event.unknown_features > 0 and _has_a_use_for_names(memory))
        or memory.limits.wants_vocabulary > core.vocabularies
        or 0 < core.flood_ends <= core.lessons
        or len(memory.clusters) == core.clusters < memory.limits.max_clusters
        or core.categories + core.features > len(memory.categories)
        or (memory.limits.is_paper and len(memory.groups) < len(memory.clusters))
    )


@inlined
def _has_a_use_for_names(memory: Memory) -> bool:
    """There may be room for them, or they may be one more sign of sparse counts."""
    core, taught = memory.core, memory.vocabulary.taught
    is_watching = 0 < taught.sparse_signs < ENOUGH_SIGNS and core.lessons >= taught.next_watch
    return bool(memory.limits.vacancies > 0 or core.lessons >= core.next_sweep or is_watching)
