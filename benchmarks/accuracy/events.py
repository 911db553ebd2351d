"""Events with keys and late labels, beside refitted LightGBM. Both learn from the same aggregates."""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.metrics import average_precision_score

from benchmarks.examples import print_table
from shoal import Aggregates
from shoal.api.frames import GivenRows
from shoal.learners.batch import LEARN_LATE, PREDICT, VIEW_BYTES, Steps
from shoal.learners.classifier.classifier import Classifier

# The positive class, and the keys.
FILES = {
    "card-fraud": ("fraud", ["card", "terminal"]),
    "flights": ("late", ["origin", "carrier", "dest", "tailnum"]),
}
_WEEK = 7 * 86400
_REFITS, _TRAINING_ROWS, _MOST_CATEGORIES = 14, 150_000, 200


def compare_with_lightgbm(data):
    rows = {}
    for name, (positive, keys) in FILES.items():
        events = pd.read_csv(data / "events" / f"{name}.csv.gz")
        times, labels = events.pop("time").to_numpy(), events.pop("label")
        known = events.pop("label_time").to_numpy() if "label_time" in events else times + _WEEK
        widened = Aggregates(by=keys).observe_many(events, times, labels, known)
        truth, scored = (labels == positive).to_numpy(np.int32), slice(3 * len(times) // 4, None)
        for given, features in ("raw fields", events), ("aggregates", widened):
            rows[name, given] = {
                learner: average_precision_score(truth[scored], run(features, truth, times, known)[scored])
                for learner, run in (("Shoal", _online), ("LightGBM", _refitted))
            }
    print_table("Average precision over the last quarter", pd.DataFrame(rows).T, 3)


def in_order_of_time(truth, times, known):
    """The steps that predict each event, and learn it when its label is known."""
    order = np.argsort(np.append(times, known), kind="stable")
    rows, actions = (order % len(times)).astype(np.int32), np.where(order < len(times), PREDICT, LEARN_LATE)
    return Steps([0, 1], rows, actions.astype(np.uint8), truth[rows], np.ones(len(rows), np.float32))


def _online(features, truth, times, known):
    views = np.zeros((len(truth), VIEW_BYTES), np.uint8)
    answers = Classifier().run(GivenRows(features).table, in_order_of_time(truth, times, known), views)
    return answers.probabilities[:, answers.classes.index(1)]


def _refitted(features, truth, times, known):
    """It would overfit a key of many values, so it is not given those."""
    texts = features.select_dtypes(exclude="number").nunique()
    few = texts.index[texts < _MOST_CATEGORIES]
    features = features.drop(columns=texts.index.difference(few)).astype(dict.fromkeys(few, "category"))
    scores = np.zeros(len(truth))
    for part in np.array_split(np.arange(3 * len(truth) // 4, len(truth)), _REFITS):
        taught = np.flatnonzero(known < times[part[0]])[-_TRAINING_ROWS:]
        model = LGBMClassifier(learning_rate=0.05, reg_lambda=5, n_jobs=1, verbose=-1)
        scores[part] = model.fit(features.iloc[taught], truth[taught]).predict_proba(features.iloc[part])[
            :, 1
        ]
    return scores
