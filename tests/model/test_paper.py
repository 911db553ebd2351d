"""SCCFSH on small cases worked by hand, and the explanations that both presets give."""

import numpy as np
import pytest

from shoal.learners.batch import LEARN
from shoal.learners.classifier.classifier import Classifier
from shoal.learners.settings import ModelSettings
from tests.model.helpers import accuracy, chosen, numeric_table, predict, probability_of, run


def paper(rows, labels, **options):
    model = Classifier(ModelSettings("paper", **options))
    run(model, rows, labels, LEARN)
    return model


def on_a_line(points, **options):
    return paper([{"x": x} for x, _ in points], [label for _, label in points], **options)


def groups(model):
    return sorted(
        (round(group.features[0].typical, 2), group.label, group.size) for group in model.describe()
    )


def heterogeneous(size, seed=0):
    """In the north, x0 tells the classes apart and x1 is noise; in the south, the other way round."""
    random = np.random.default_rng(seed)
    labels, south = random.integers(2, size=(2, size))
    values = np.column_stack(
        [random.normal(0, 1.5, (size, 2)), random.normal(south[:, None] * 8, 1, (size, 3))]
    )
    values[np.arange(size), south] = random.normal(labels * 2 - 1, 0.1)
    return values, labels, south


def test_probability_is_the_other_distance_over_both():
    model = on_a_line([(0, "a"), (10, "b"), (2, "a"), (12, "b")])
    assert groups(model) == [(1, "a", 2), (11, "b", 2)]
    assert probability_of(predict(model, [{"x": 3}, {"x": 8.5}]), "b") == pytest.approx([0.2, 0.75], abs=1e-3)


def test_grouping_mends_what_the_grid_split_but_never_crosses_another_class():
    points = [(0, "a"), (30, "a"), (11, "b"), (1, "a"), (2, "a"), (12, "b"), (31, "a"), (3, "a")]
    model = on_a_line(points, grid_intervals=100)
    assert model.sizes()["clusters"] > 5
    assert groups(model) == [(1.5, "a", 4), (11.5, "b", 2), (30.5, "a", 2)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "a"),
        ({"outlier_size": 0}, "b"),
        ({"outlier_sizes": {"b": 0}}, "b"),
        ({"outlier_sizes": {"a": 0}}, "a"),
    ],
)
def test_outliers_are_dropped_by_the_threshold_of_their_class(options, expected):
    model = on_a_line([(0, "a"), (20, "b"), (1, "a"), (21, "b"), (-9, "b")], grid_intervals=100, **options)
    assert chosen(predict(model, [{"x": -9}])).tolist() == [expected]


def test_global_relevance_is_the_squared_correlation_with_the_class():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=600)
    values = random.normal(size=(600, 3)) + np.outer(labels, [3, 1, 0])
    flags = np.where(random.random(600) < 0.8, labels, 1 - labels)
    rows = [
        {"x0": a, "x1": b, "x2": c, "text": "ny"[flag]} for (a, b, c), flag in zip(values, flags, strict=True)
    ]
    squares = np.array([np.corrcoef(column, labels)[0, 1] ** 2 for column in (*values.T, flags)])
    relevance = paper(rows, labels, relevance="global").relevance()
    assert [relevance[name] for name in rows[0]] == pytest.approx(squares / squares.sum(), abs=0.02)


def test_relevance_in_each_cluster_beats_global_relevance_where_features_differ_by_region():
    values, labels, _ = heterogeneous(1500)
    scores = [
        accuracy(
            predict(
                paper(numeric_table(values[:1000]), labels[:1000], relevance=kind),
                numeric_table(values[1000:]),
            ),
            labels[1000:],
        )
        for kind in ("cluster", "global")
    ]
    assert scores[0] > max(scores[1], 0.95)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_clusters_and_explanations_name_the_feature_that_matters_in_each_region(preset):
    values, labels, south = heterogeneous(3000)
    model = Classifier(ModelSettings(preset))
    run(model, numeric_table(values), labels, LEARN)

    answers = predict(model, numeric_table(values[:500]), explain=2)
    assert (
        np.mean(
            [reasons[0][0] == f"x{region}" for reasons, region in zip(answers.reasons, south, strict=False)]
        )
        > 0.85
    )
    assert all(0 < sum(share for _, share in reasons) < 1.001 for reasons in answers.reasons)

    clusters = {cluster.number: cluster for cluster in model.describe()}
    assert np.mean([clusters[number].label for number in answers.clusters] == chosen(answers)) > 0.99
    leads = []
    for number in answers.clusters:
        relevance = {feature.name: feature.relevance for feature in clusters[number].features}
        leads.append(relevance["x1"] > relevance["x0"])
    assert np.mean(leads == south[:500]) > 0.9


def test_a_cluster_is_described_in_the_users_own_values():
    rows = [{"shop": "wéb", "amount": 1e9 + 1}, {"shop": "till", "amount": 1e9 + 5}] * 30
    clusters = paper(rows, ["a", "b"] * 30).describe()
    typical = [{feature.name: feature.typical for feature in cluster.features} for cluster in clusters]
    assert typical == [row | {"amount": pytest.approx(row["amount"], abs=0.01)} for row in rows[:2]]
