"""The default model's steps: the clusters, and the experts' opinions, blended by the mixer."""

from shoal.kernels.arrays import Bytes, Record
from shoal.kernels.compiled import inlined, leaf_kernel
from shoal.kernels.lanes import equal, load, place_of_least
from shoal.learners.arithmetic import likeliest, shift_shares
from shoal.learners.batch import LEARN_LATE, PREDICT
from shoal.learners.classifier import panel as experts
from shoal.learners.classifier.blending.calibration import calibrate, fade_calibration, teach_calibration
from shoal.learners.classifier.blending.mixer import blend, gather_opinions, teach_mixer
from shoal.learners.classifier.blending.views import last_label_in, read_view, write_view
from shoal.learners.classifier.clustering.clusters import join_cluster, renew_relevance, start_cluster
from shoal.learners.classifier.clustering.neighbours import TINY, find_neighbours, learn_from_neighbours
from shoal.learners.classifier.handle import Addresses
from shoal.learners.classifier.job import Job, Results
from shoal.learners.classifier.memory import BIAS, Memory
from shoal.learners.classifier.panel import Panel, opened
from shoal.learners.classifier.routine import lessons_meant
from shoal.learners.classifier.steps import record_answer, take_steps
from shoal.learners.classifier.text.terms import count_terms, read_terms
from shoal.learners.settings import MOST_WEIGHT

LONG_RUN_ODDS = 0.0002
"""What a lesson weighs in the classes' shares, against all those before it."""
LARGEST_CLUSTER = 12.0
RELEVANCE_PRIOR = 3.2
FEWEST_CLUSTERS = 40
"""Until there are this many, every lesson starts a cluster."""


@leaf_kernel
def introduce_features(handle: Addresses) -> None:
    """Tell the experts of every feature and category, as if it were new. For an expert that joins a trained model."""
    memory, panel, _ = opened(handle)
    for feature in range(memory.core.features):
        experts.clear_feature(panel, memory, feature)
    for category in range(BIAS + 1, memory.core.categories):
        experts.clear_category(panel, memory, category)


@leaf_kernel
def run_ensemble(handle: Addresses, job: Job, results: Results) -> int:
    memory, panel, event = opened(handle)
    return take_steps(
        memory, panel, job, event, results, _consult, _answer, _learn, experts.convert, experts.new_category
    )


@inlined
def _consult(memory: Memory, panel: Panel, job: Job, step: int, event: Record) -> None:
    if memory.core.vocabularies:
        read_terms(memory, job, job.rows[step], event)
    event.found = 0
    if memory.core.clusters:
        find_neighbours(memory, event)
    experts.consult_learners(panel, memory, event)
    if event.found and job.actions[step] != LEARN_LATE:  # A late lesson has its opinions in its view.
        experts.consult_others(panel, memory, event)
        gather_opinions(memory, panel, event)


@inlined
def _answer(memory: Memory, panel: Panel, job: Job, step: int, event: Record, results: Results) -> None:
    core, number = memory.core, -1
    if event.found:
        blend(memory.mixer, event, core.classes)
        calibrate(memory.calibration, event, core.classes)
        experts.amend(panel, memory, event)
        own = _nearest_of(event, likeliest(event.probabilities, core.classes))
        number = memory.clusters[own].number
    record_answer(memory, event, results, number)
    if job.actions[step] == PREDICT:
        write_view(memory, event, job.views[job.rows[step]])


@inlined
def _nearest_of(event: Record, label: int) -> int:
    """The nearest neighbour that has the label; failing that, the nearest of all."""
    unwanted = 1.0 - equal(load(event.labels, 0), label)
    rank = place_of_least((load(event.distances, 0) + TINY) * (1.0 + unwanted * 1e20))
    return int(event.near[rank])


@inlined
def _learn(memory: Memory, panel: Panel, job: Job, step: int, event: Record) -> None:
    label, weight = int(job.class_places[job.labels[step]]), float(job.weights[step])
    weight = min(weight, MOST_WEIGHT) if weight > 1 else float(lessons_meant(memory, job, step))
    is_late, view = job.actions[step] == LEARN_LATE, job.views[job.rows[step]]
    if event.found:
        _judge_experts(memory, event, view, is_late, label, weight)
        learn_from_neighbours(memory, event, label)
    core = memory.core
    event.label, event.weight = label, weight
    event.last_label = last_label_in(view) if is_late else core.last_label
    experts.teach(panel, memory, event)
    if event.term_count:
        count_terms(memory.vocabulary)
    shift_shares(memory.shares, core.classes, label, weight * max(LONG_RUN_ODDS, 1 / (core.lessons + 1)))
    core.last_label = label
    _place(memory, event, label)


@inlined
def _judge_experts(
    memory: Memory, event: Record, view: Bytes, is_late: bool, label: int, weight: float
) -> None:
    """By what they said at the prediction, blended under today's weights."""
    classes, right = memory.core.classes, label
    if is_late:
        classes, right = read_view(view, memory.classes[label].key, event)
        if right >= 0:
            teach_calibration(memory.calibration, event, classes, right, weight)
    else:
        fade_calibration(memory.calibration)
    if right >= 0:
        teach_mixer(memory.mixer, event, classes, right, weight, is_late)


@inlined
def _place(memory: Memory, event: Record, label: int) -> None:
    """Join the nearest cluster if it has the lesson's class."""
    core = memory.core
    if (
        core.clusters >= min(FEWEST_CLUSTERS, memory.limits.max_clusters)
        and event.labels[event.nearest] == label
    ):
        place = int(event.near[event.nearest])
        join_cluster(memory, place, event, LARGEST_CLUSTER)
        renew_relevance(memory.shapes, place, core.features, memory.clusters[place].size, RELEVANCE_PRIOR)
    else:
        start_cluster(memory, event, label)
