"""Free text: accuracy beside the peers' recorded scores, and speed beside Vowpal Wabbit. Times are CPU time."""

import re
import time

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from vowpalwabbit import Workspace

from benchmarks.examples import print_table, recorded_table
from shoal import Classifier

_UNSCORED, _DELAY, _REPEATS = 500, 100, 3
_WORDS = re.compile(r"\w+|[?!#@$]")


def read_texts(data):
    paths = sorted((data / "texts").glob("*.csv.gz"))
    return {path.name.removesuffix(".csv.gz"): pd.read_csv(path).fillna("") for path in paths}


def _score(predicted, frame):
    return 100 * np.mean((np.asarray(predicted, object) == frame.label.to_numpy(object))[_UNSCORED:])


def compare_with_peers(data):
    peers, rows = recorded_table(data, "Texts").set_index("File").apply(pd.to_numeric), {}
    for name, frame in read_texts(data).items():
        counts, weighted = (kind().fit_transform(frame.text) for kind in (CountVectorizer, TfidfVectorizer))
        rows[name] = {
            "Shoal": _score(_in_one_batch(frame), frame),
            **peers.loc[name],
            "Shoal, labels late": _score(_in_one_batch(frame, _DELAY), frame),
            "Shoal, word counts": _score(Classifier().predict_then_learn_many(counts, frame.label), frame),
            "Shoal, TF-IDF": _score(Classifier().predict_then_learn_many(weighted, frame.label), frame),
        }
    print_table("Accuracy in percent", pd.DataFrame(rows))


def compare_with_the_wabbit(data):
    """Each starts from a new model and the raw texts, and predicts and then learns every row."""
    learners = {"Shoal": _in_one_batch, "Shoal, row by row": _row_by_row, "Vowpal Wabbit": _wabbit}
    rows = {}
    for name, frame in read_texts(data).items():
        seconds = [[_seconds(learn, frame) for learn in learners.values()] for _ in range(_REPEATS)]
        speeds = rows[name] = dict(zip(learners, len(frame) / np.min(seconds, axis=0), strict=True))
        speeds["ratio"] = speeds["Shoal"] / speeds["Vowpal Wabbit"]
        speeds["its accuracy"] = _score(_wabbit(frame), frame)
    print_table("Rows a second", pd.DataFrame(rows).T, 1)


def _seconds(learn, frame):
    started = time.process_time()
    learn(frame)
    return time.process_time() - started


def _in_one_batch(frame, delay=0):
    return Classifier().predict_then_learn_many(frame[["text"]], frame.label, delay)


def _row_by_row(frame):
    model = Classifier()
    for text, label in zip(frame.text.tolist(), frame.label.tolist(), strict=True):
        model.predict_one({"text": text})
        model.learn_one({"text": text}, label)


def _wabbit(frame):
    labels, classes = pd.factorize(frame.label)
    options = "-b 24 --quiet --loss_function logistic -l 2 --ngram 2 --affix +4w"
    model, predicted = Workspace(f"--oaa {len(classes)} {options}"), []
    for text, label in zip(frame.text.tolist(), labels.tolist(), strict=True):
        words = " ".join(_WORDS.findall(text.lower()))
        predicted.append(model.predict(f"|w {words}") - 1)
        model.learn(f"{label + 1} |w {words}")
    return classes[predicted]
