"""The default model's steps: the clusters and the other experts, blended by the mixer."""

from shoal.kernels.compiled import inlined, leaf_kernel
from shoal.kernels.lanes import equal, load, place_of_least
from shoal.learners.arithmetic import likeliest
from shoal.learners.batch import LEARN_LATE, PREDICT
from shoal.learners.classifier.blending.calibration import calibrate, fade_calibration, teach_calibration
from shoal.learners.classifier.blending.mixer import blend, start_mixer, teach_mixer
from shoal.learners.classifier.blending.opinions import gather_opinions
from shoal.learners.classifier.blending.views import View, last_label_in, read_view, write_view
from shoal.learners.classifier.clustering.clusters import join_cluster, renew_relevance, start_cluster
from shoal.learners.classifier.clustering.neighbours import TINY, find_neighbours, learn_from_neighbours
from shoal.learners.classifier.clustering.reasons import record_shares
from shoal.learners.classifier.handle import Addresses, opened
from shoal.learners.classifier.job import ANSWERS, Job, Results
from shoal.learners.classifier.memory import BIAS, Memory, Record
from shoal.learners.classifier.steps import record_answer, take_steps
from shoal.learners.experts.additive import consult_additive, teach_additive
from shoal.learners.experts.forest import consult_forest, teach_forest
from shoal.learners.experts.linear import consult_linear, teach_linear
from shoal.learners.experts.network import consult_network, teach_network
from shoal.learners.experts.priors import teach_priors
from shoal.learners.experts.profiles import consult_profiles, honour_claim, teach_profiles

HEAVIEST = 1000.0
BIAS_DOUBT = 0.3
LARGEST_CLUSTER = 12.0
RELEVANCE_DOUBT = 3.2
FEWEST_CLUSTERS = 40
"""Until there are this many, every lesson starts a cluster."""


def start_ensemble(memory: Memory) -> None:
    memory.core["categories"] = 1
    memory.categories["feature"][BIAS] = -1
    memory.offset_doubts[BIAS] = memory.category_doubts[BIAS] = BIAS_DOUBT
    memory.category_inputs[BIAS, 0] = 1  # One unit starts always on, and serves as the outputs' bias.
    start_mixer(memory.mixer)


@leaf_kernel
def run_ensemble(handle: Addresses, job: Job, results: Results) -> int:
    memory, event = opened(handle)
    return take_steps(memory, job, event, results, _consult, _answer, _learn)


@inlined
def _consult(memory: Memory, event: Record, action: int) -> None:
    consult_linear(memory, event)
    consult_additive(memory, event)
    consult_network(memory, event)
    consult_forest(memory, event)
    consult_profiles(memory, event)
    event.found = 0
    if memory.core.clusters:
        find_neighbours(memory, event)
        if action != LEARN_LATE:
            gather_opinions(memory, event)


@inlined
def _answer(memory: Memory, job: Job, step: int, event: Record, results: Results) -> None:
    core, number = memory.core, -1
    if event.found:
        blend(memory.mixer, event, core.classes)
        calibrate(memory.calibration, event, core.classes)
        honour_claim(memory, event)
        own = _nearest_of(event, likeliest(event.probabilities, core.classes))
        number = memory.clusters[own].number
        if len(results.shares):
            clusters, shares = memory.clusters[: core.clusters], results.shares[results.tally[ANSWERS]]
            record_shares(clusters, memory.shapes, own, event, core.features, shares)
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
def _learn(memory: Memory, job: Job, step: int, event: Record) -> None:
    label, weight = int(job.class_places[job.labels[step]]), float(job.weights[step])
    weight = min(weight, HEAVIEST) if weight > 1 else 1.0
    is_late, view = job.actions[step] == LEARN_LATE, job.views[job.rows[step]]
    if event.found:
        _judge_experts(memory, event, view, is_late, label, weight)
        learn_from_neighbours(memory, event, label)
    teach_linear(memory, event, label, weight)
    teach_additive(memory, event, label, weight)
    teach_network(memory, event, label, weight)
    teach_forest(memory, event, label, weight)
    teach_profiles(memory, event, label)
    teach_priors(memory, label, last_label_in(view) if is_late else memory.core.last_label, weight)
    _place(memory, event, label)


@inlined
def _judge_experts(
    memory: Memory, event: Record, view: View, is_late: bool, label: int, weight: float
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
    if core.clusters >= min(FEWEST_CLUSTERS, core.max_clusters) and event.labels[event.nearest] == label:
        place = int(event.near[event.nearest])
        join_cluster(memory, place, event, LARGEST_CLUSTER)
        renew_relevance(memory.shapes, place, core.features, memory.clusters[place].size, RELEVANCE_DOUBT)
    else:
        start_cluster(memory, event, label)
