"""Twelve mixtures of two-class sets, in each part of which other features matter."""

import time

import numpy as np
import pandas as pd
from scipy.stats import ttest_rel
from sklearn.model_selection import StratifiedKFold

from benchmarks.examples import Examples, chances_after_training, print_table
from benchmarks.paper.cpw import CPW
from shoal.learners.settings import ModelSettings

# The classes, in sorted order, that count as positive. The paper does not say which sets it mixed.
POSITIVES = {
    "breast-cancer-wisconsin": [1],
    "glass": [0, 2],  # Float glass.
    "ionosphere": [1],
    "iris": [1],
    "pima": [1],
    "sonar": [1],
    "vehicle": [1, 2],  # Cars.
    "wine": [1],
}
MIXTURES = [
    ("iris", "wine"),
    ("iris", "glass"),
    ("wine", "sonar"),
    ("glass", "ionosphere"),
    ("ionosphere", "sonar"),
    ("breast-cancer-wisconsin", "pima"),
    ("pima", "vehicle"),
    ("breast-cancer-wisconsin", "vehicle"),
    ("iris", "wine", "glass"),
    ("wine", "ionosphere", "pima"),
    ("glass", "sonar", "breast-cancer-wisconsin"),
    ("iris", "ionosphere", "vehicle"),
]
MODELS = {
    "SCCFSH": ModelSettings("paper"),
    "ECCAS": ModelSettings("paper", relevance="global"),
    "default": ModelSettings(),
    "SCCFSH, one cell": ModelSettings("paper", grid_intervals=1),
    "ECCAS, one cell": ModelSettings("paper", grid_intervals=1, relevance="global"),
}
METHODS = "SCCFSH", "ECCAS", "CPW", "default", "SCCFSH, one cell", "ECCAS, one cell"
PAIRS = ("SCCFSH", "ECCAS"), ("SCCFSH", "CPW"), ("SCCFSH, one cell", "ECCAS, one cell"), ("default", "CPW")
MOST_ROWS, FOLDS = 1000, 5


def mixture(data, names, random):
    """Each set is standardised, and padded with noise to the width of the widest."""
    parts = [Examples.read(data / "static", name) for name in names]
    labels = np.concatenate(
        [np.isin(part.labels, POSITIVES[name]) for name, part in zip(names, parts, strict=True)]
    )
    tables = [((part.features - part.features.mean()) / part.features.std()).fillna(0) for part in parts]
    values = pd.DataFrame(
        np.vstack([_padded(table, max(t.shape[1] for t in tables), random) for table in tables])
    )
    return Examples.of(values.assign(label=labels)).take(random.permutation(len(labels))[:MOST_ROWS])


def _padded(table, width, random):
    return np.hstack([table, random.normal(size=(len(table), width - table.shape[1]))])


def _predictions(method, training, test):
    if method == "CPW":
        return CPW(training.features.to_numpy(), training.labels).predict(test.features.to_numpy())
    return chances_after_training(training, test, MODELS[method]).argmax(axis=1)


def cross_validate(examples, seed):
    """Each method's error in percent, and its CPU milliseconds for a fold."""
    examples = examples.shuffled(seed)
    folds = [tuple(map(examples.take, rows)) for rows in StratifiedKFold(FOLDS).split(*examples)]
    for method in METHODS:
        started = time.process_time()
        wrong = sum((_predictions(method, training, test) != test.labels).sum() for training, test in folds)
        milliseconds = (time.process_time() - started) * 1000 / FOLDS
        yield {"method": method, "error": 100 * wrong / len(examples.labels), "time": milliseconds}


def compare_on_mixtures(data, repeats):
    random, records = np.random.default_rng(0), []
    for names in MIXTURES:
        examples, title = mixture(data, names, random), " + ".join(name.split("-")[0] for name in names)
        for repeat in range(repeats):
            records += [
                each | {"mixture": title, "repeat": repeat} for each in cross_validate(examples, repeat)
            ]
    results = pd.DataFrame(records).pivot(index=["mixture", "repeat"], columns="method")
    errors, times = (results[measure][list(METHODS)].groupby("mixture") for measure in ("error", "time"))
    means = errors.mean()
    means.loc["mean"] = means.mean()
    print_table(f"Error in percent: {FOLDS}-fold cross-validation, {repeats} times", means)
    verdicts = {f"{own} against {other}": errors.apply(_verdict, own, other) for own, other in PAIRS}
    print_table("Paired t-tests over the repeats, at 5%", pd.DataFrame(verdicts))
    print_table("CPU milliseconds to train and test on one fold", times.median(), 1)


def _verdict(errors, own, other):
    test = ttest_rel(errors[own], errors[other])
    outcome = "level" if not test.pvalue < 0.05 else "better" if test.statistic < 0 else "worse"
    return f"{outcome} (p={test.pvalue:.3f})"
