"""The default model on streams whose truth is known."""

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

from shoal.learners.batch import LEARN, Answers
from shoal.learners.classifier.classifier import Classifier
from shoal.learners.decision import decide
from shoal.learners.settings import Decision
from tests.model.helpers import accuracy, chosen, numeric_table, predict, probability_of, ring, run, run_late


def logistic_stream(size, bias):
    random = np.random.default_rng(0)
    values = random.normal(size=(size, 4))
    chances = 1 / (1 + np.exp(-(values @ [1.5, -1, 0.5, 0] + bias)))
    return values, (random.random(size) < chances).astype(int), chances


def test_nothing_is_predicted_before_the_first_lesson():
    answers = run(Classifier(), [{"x": 1}, {"x": 1}], ["a", "a"])
    assert decide(answers, Decision()).tolist() == [-1, 0]
    assert answers.clusters.tolist() == [-1, 0]
    assert answers.lessons.tolist() == [0, 1]


@pytest.mark.parametrize("values", [(0.0, 10.0), ("web", "shop")])
def test_one_lesson_of_each_class_is_enough(values):
    model, rows = Classifier(), [{"x": value} for value in values]
    run(model, rows, ["a", "b"])
    assert chosen(predict(model, rows)).tolist() == ["a", "b"]


def test_features_that_only_matter_together_are_learned():
    values = np.random.default_rng(0).uniform(-1, 1, (6000, 8))
    labels = (values[:, 0] * values[:, 1] > 0).astype(int)
    model = Classifier()
    assert accuracy(run(model, numeric_table(values), labels), labels, last=2000) > 0.95
    assert model.relevance()["x0"] + model.relevance()["x1"] > 0.8
    assert sum(model.relevance().values()) == pytest.approx(1)


def test_a_sharp_rule_over_texts_and_skewed_numbers_is_learned():
    random = np.random.default_rng(0)
    amounts, hours, shops = (
        random.lognormal(0, 2, 6000),
        random.uniform(0, 24, 6000),
        random.choice(list("abcd"), 6000),
    )
    labels = np.where(shops == "b", amounts < 0.5, (amounts > 0.3) & (hours > 9))
    rows = [{"amount": a, "hour": h, "shop": str(s)} for a, h, s in zip(amounts, hours, shops, strict=True)]
    assert accuracy(run(Classifier(), rows, labels.tolist()), labels, last=2000) > 0.98


@pytest.mark.parametrize("delay", [0, 100])
def test_classes_that_come_in_a_fixed_order_are_foreseen(delay):
    labels = np.arange(4000) % 7
    noise = numeric_table(np.random.default_rng(0).normal(size=(4000, 3)))
    assert accuracy(run_late(Classifier(), noise, labels, delay), labels, last=2000) > 0.99


def test_a_rare_class_is_ranked_nearly_as_well_as_the_truth_allows():
    random = np.random.default_rng(0)
    labels, values = (random.random(60_000) < 0.002).astype(int), random.normal(size=(60_000, 6))
    values[labels == 1, :2] += 2.5 * random.choice([-1, 1], (labels.sum(), 1))
    given = probability_of(run(Classifier(), numeric_table(values), labels), 1)
    best = average_precision_score(labels[20_000:], np.abs(values[20_000:, :2].sum(axis=1)))
    assert average_precision_score(labels[20_000:], given[20_000:]) > 0.75 * best
    assert given[20_000:].mean() == pytest.approx(labels[20_000:].mean(), rel=0.25)


def test_it_recovers_from_a_reversal():
    values, labels = ring(12_000)
    labels[10_000:] ^= 1
    assert accuracy(run(Classifier(), numeric_table(values), labels), labels, last=1000) > 0.92


def test_views_keep_late_labels_from_flattering_the_recent_ones():
    random = np.random.default_rng(0)
    labels = np.repeat(random.integers(8, size=600), 20)
    table = numeric_table(random.normal(size=(8, 5))[labels] + random.normal(size=(len(labels), 5)))
    with_views, without = (
        accuracy(run_late(Classifier(), table, labels, 100, keep), labels) for keep in (True, False)
    )
    assert with_views > without + 0.05


def test_late_labels_leave_the_probabilities_honest_where_the_truth_keeps_changing():
    random = np.random.default_rng(0)
    values, moods = random.normal(size=(40_000, 3)), np.repeat(random.normal(0, 2, 200), 200)
    labels = (2 * values[:, 0] + moods + random.logistic(size=40_000) > 0).astype(int)
    given = probability_of(run_late(Classifier(), numeric_table(values), labels, 150), 1)
    assert np.maximum(given, 1 - given).mean() == pytest.approx(np.mean((given > 0.5) == labels), abs=0.015)


def test_probabilities_approach_the_true_ones():
    values, labels, chances = logistic_stream(20_000, bias=-1)
    given = probability_of(run(Classifier(), numeric_table(values), labels), 1)
    assert np.abs(given - chances)[10_000:].mean() < 0.04


def test_weights_undo_the_sampling_of_the_common_class():
    values, labels, chances = logistic_stream(100_000, bias=-4)
    kept = (labels == 1) | (np.random.default_rng(1).random(len(labels)) < 0.1)
    model, means = Classifier(), []
    for part in np.array_split(np.flatnonzero(kept), 20):
        run(model, numeric_table(values[part]), labels[part], LEARN, weights=np.where(labels[part], 1, 10))
        means.append(probability_of(predict(model, numeric_table(values[:5000])), 1).mean())
    assert np.mean(means[5:]) == pytest.approx(chances[:5000].mean(), rel=0.12)


def test_a_rare_fault_is_recognised_after_a_million_ordinary_events():
    random, model = np.random.default_rng(0), Classifier()

    def faults(count):
        return random.normal([4, -4, 0, 0], 0.5, (count, 4))

    def ordinary(count):  # Two classes that overlap, so that clusters keep coming and going.
        values = random.normal(size=(count, 4))
        return values, (values[:, 2] + random.normal(size=count) > 0).astype(int)

    values, labels = ordinary(5000)
    values[::250], labels[::250] = faults(20), 2
    run(model, numeric_table(values), labels, LEARN)
    for _ in range(10):
        values, labels = ordinary(100_000)
        run(model, numeric_table(values), labels, LEARN)
    assert np.mean(chosen(predict(model, numeric_table(faults(200)))) == 2) > 0.9
    assert np.mean(chosen(run(model.copy(), numeric_table(faults(20)), [2] * 20)) == 2) >= 0.85
    assert np.mean(chosen(predict(model, numeric_table(values[:5000]))) == 2) < 0.002


@pytest.mark.parametrize(
    ("decision", "expected"),
    [
        (Decision(), [-1, 0, 0, 1, 2]),
        (Decision(positive="1", threshold=0.2), [-1, 0, 1, 1, 2]),
        (Decision(positive="1", threshold=0.9), [-1, 0, 0, 0, 2]),
        (Decision(positive="unseen", threshold=0.1), [-1, 0, 0, 1, 2]),
        (Decision(costs={"true": 8}), [-1, 0, 2, 2, 2]),
    ],
)
def test_a_threshold_or_costs_decide(decision, expected):
    probabilities = np.array([[0, 0, 0], [1, 0, 0], [0.6, 0.3, 0.1], [0.3, 0.6, 0.1], [0.1, 0.1, 0.8]], "f4")
    answers = Answers(["ok", 1, True], probabilities, np.zeros(5, int), np.zeros(5, int), {}, {})
    assert decide(answers, decision).tolist() == expected
