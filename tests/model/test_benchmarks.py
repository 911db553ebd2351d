"""The benchmarks' own arithmetic: a wrong baseline or score would flatter the model unseen."""

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.accuracy.streams import calibration_error, without
from benchmarks.examples import Examples, accuracy, chances
from benchmarks.paper.cpw import CPW
from shoal import Classifier
from shoal.learners.experts import OPINION_COUNT, OPINION_NAMES


def test_cpw_learns_to_beat_the_plain_nearest_neighbour_among_noise():
    random = np.random.default_rng(0)
    labels, values = random.integers(2, size=900), random.normal(size=(900, 12))
    values[:, 0] += 3 * labels
    model = CPW(values[:400], labels[:400])
    plain = KNeighborsClassifier(1).fit(values[:400], labels[:400]).score(values[400:], labels[400:])
    assert model.errors[-1] < model.errors[0] / 2
    assert np.mean(model.predict(values[400:]) == labels[400:]) > plain + 0.02


def test_the_calibration_error_is_the_mean_gap_in_each_bin():
    second = np.array([0.25] * 4 + [1.0] * 2)
    error = calibration_error(np.column_stack([1 - second, second]), np.array([1, 0, 0, 0, 1, 0]))
    assert error == pytest.approx((0 * 4 + 0.5 * 2) / 6)


@pytest.mark.parametrize("delay", [0, 30])
def test_a_benchmark_scores_what_users_get(delay):
    examples = Examples.of(
        pd.DataFrame({"x": np.random.default_rng(0).normal(size=2000), "label": [0, 1, 2, 3] * 500})
    )
    predicted = Classifier().predict_then_learn_many(*examples, delay=delay)
    score = accuracy(chances(examples, delay=delay), examples.labels)
    assert score == pytest.approx(100 * np.mean(predicted == examples.labels))


def test_an_expert_that_is_left_out_gains_no_weight():
    sequel = OPINION_NAMES.index("after the last label")
    model = without(sequel)
    chances(Examples.of(pd.DataFrame({"x": 1.0, "label": [0, 1, 2] * 100})), model)
    weights = model.to_state()["arrays"]["common.mixer"][0, :OPINION_COUNT]
    assert np.flatnonzero(weights == 0).tolist() == [sequel]
