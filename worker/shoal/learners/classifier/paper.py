"""A reconstruction of SCCFSH (Wang, 2014), made incremental. docs/papers.md says which choices are ours.

Lessons form clusters within the cells of a grid. From time to time the clusters are merged into groups, and
in between, a lesson moves its cluster's group too. The groups that are not outliers give the answers.
"""

import math

import numpy as np
from numpy.typing import NDArray

from shoal.kernels.arrays import Record
from shoal.kernels.compiled import inlined, leaf_kernel
from shoal.kernels.lanes import WIDTH, Lanes, absolute, clip, every, floor, load, total
from shoal.learners.arithmetic import likeliest
from shoal.learners.batch import LEARN, LEARN_LATE, PREDICT, VIEW_BYTES
from shoal.learners.classifier.clustering import clusters as clustering
from shoal.learners.classifier.clustering.grouping import regroup, start_group, weigh_group
from shoal.learners.classifier.clustering.neighbours import FAR, TINY
from shoal.learners.classifier.handle import Addresses
from shoal.learners.classifier.job import Job, Results
from shoal.learners.classifier.memory import CENTRE, Memory
from shoal.learners.classifier.panel import Panel, convert, new_category, opened
from shoal.learners.classifier.steps import record_answer, take_steps

GRID_REACH = 3.0
"""The grid spans this many standard deviations each way. Its outer cells are open."""
UNCAPPED_SIZE = 1e6
LONGEST_WAIT = 2048
"""Grouping is repeated whenever the lessons have grown by a sixteenth, or by this many."""


@leaf_kernel
def run_paper(handle: Addresses, job: Job, results: Results) -> int:
    memory, panel, event = opened(handle)
    return take_steps(memory, panel, job, event, results, _consult, _answer, _learn, convert, new_category)


def answering_groups(memory: Memory) -> NDArray[np.intp]:
    groups = memory.groups[: memory.core["groups"]]
    kept = groups["size"] > memory.classes["outlier_size"][groups["label"]]
    return np.flatnonzero(kept if kept.any() else ~kept)


@inlined
def _consult(memory: Memory, panel: Panel, job: Job, step: int, event: Record) -> None:
    """Find each class's nearest group. Outliers count only while there is nothing else."""
    if job.actions[step] & PREDICT:
        for with_outliers in range(2):
            if _find_nearest_groups(memory, event, with_outliers):
                break


@inlined
def _find_nearest_groups(memory: Memory, event: Record, with_outliers: int) -> bool:
    for label in range(memory.core.classes):
        event.class_distances[label], event.nearest_groups[label] = FAR, 0
    found = False
    for place in range(memory.core.groups):
        group = memory.groups[place]
        if with_outliers or group.size > memory.classes[group.label].outlier_size:
            found = True
            square = clustering.distance(memory.group_shapes, place, event, memory.core.features)
            if square < event.class_distances[group.label]:
                event.class_distances[group.label], event.nearest_groups[group.label] = square, place
    return found


@inlined
def _answer(memory: Memory, panel: Panel, job: Job, step: int, event: Record, results: Results) -> None:
    """Probabilities go by inverse distance: for two classes, P(one) = d(other) / (d(one) + d(other))."""
    classes, whole, number = memory.core.classes, 0.0, -1
    for label in range(classes):
        event.probabilities[label] = 1 / (math.sqrt(event.class_distances[label]) + TINY)
        whole += event.probabilities[label]
    for label in range(classes):
        event.probabilities[label] /= whole
    if memory.core.groups:
        own = int(event.nearest_groups[likeliest(event.probabilities, classes)])
        number = memory.groups[own].number
    record_answer(memory, event, results, number)
    if not job.actions[step] & (LEARN | LEARN_LATE):
        for byte in range(VIEW_BYTES):
            job.views[job.rows[step], byte] = 0


@inlined
def _learn(memory: Memory, panel: Panel, job: Job, step: int, event: Record) -> None:
    core, label = memory.core, int(job.class_places[job.labels[step]])
    place = _nearest_in_cell(memory, event)
    if place >= 0 and memory.clusters[place].label == label:
        _join(memory, place, event)
    else:
        start_group(memory, clustering.start_cluster(memory, event, label))
    if core.lessons >= core.next_grouping:
        regroup(memory, event)
        core.next_grouping = core.lessons + 1 + min(core.lessons // 16, LONGEST_WAIT)


@inlined
def _join(memory: Memory, place: int, event: Record) -> None:
    clustering.join_cluster(memory, place, event, UNCAPPED_SIZE)
    cluster = memory.clusters[place]
    cluster.hits = cluster.size  # So that outliers are the first to make room.
    if cluster.group >= 0:
        group = memory.groups[cluster.group]
        group.size = min(group.size + 1, UNCAPPED_SIZE)
        clustering.absorb(
            memory.group_shapes, int(cluster.group), event, memory.core.features, 1 / group.size
        )
        weigh_group(memory, int(cluster.group))


@inlined
def _nearest_in_cell(memory: Memory, event: Record) -> int:
    nearest, shortest = -1, FAR
    for place in range(memory.core.clusters):
        if _shares_cell(memory, place, event):
            square = clustering.plain_distance(memory.shapes, place, event, memory.core.features)
            if square < shortest:
                nearest, shortest = place, square
    return nearest


@inlined
def _shares_cell(memory: Memory, place: int, event: Record) -> bool:
    """Each category of a text feature is an interval of its own. A missing value lies in every interval."""
    intervals, apart = memory.limits.grid_intervals, every(0.0)
    for at in range(0, memory.core.features, WIDTH):
        values, centre = load(event.values, at), load(memory.shapes, (place, CENTRE, at))
        cells_apart = absolute(_interval(values, intervals) - _interval(centre, intervals))
        is_categorical = load(event.is_categorical, at)
        differences = is_categorical * absolute(values - centre) + (1.0 - is_categorical) * cells_apart
        apart += load(event.present, at) * differences
    return total(apart) == 0


@inlined
def _interval(values: Lanes, intervals: int) -> Lanes:
    return clip(floor((values + GRID_REACH) * (intervals / (2 * GRID_REACH))), 0, intervals - 1)
