"""Labelled rows for the classifier's benchmarks, and the ways that a model is run on them."""

from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from shoal.api.frames import GivenRows
from shoal.learners.batch import LEARN, LEARN_LATE, PREDICT, VIEW_BYTES, Steps
from shoal.learners.classifier.classifier import Classifier


class Examples(NamedTuple):
    features: pd.DataFrame
    labels: np.ndarray
    """0, 1, 2 and so on, in the sorted order of the classes."""

    @classmethod
    def of(cls, frame):
        return cls(frame.drop(columns="label").rename(columns=str), pd.factorize(frame.label, sort=True)[0])

    @classmethod
    def read(cls, data: Path, name):
        return cls.of(pd.read_csv(data / f"{name}.csv.gz"))

    @classmethod
    def from_river(cls, pairs, size):
        return cls.of(pd.DataFrame([features | {"label": label} for features, label in islice(pairs, size)]))

    def take(self, rows):
        return Examples(self.features.iloc[rows], self.labels[rows])

    def shuffled(self, seed=0):
        return self.take(np.random.default_rng(seed).permutation(len(self.labels)))

    def pairs(self):
        """As River takes them: without missing values."""
        rows = self.features.to_dict("records")
        present = [{name: value for name, value in row.items() if not pd.isna(value)} for row in rows]
        return list(zip(present, self.labels.tolist(), strict=True))

    @property
    def texts(self):
        return list(self.features.select_dtypes(exclude=["number", "bool"]))


def noisy_classes(random, rows, features, classes):
    """Normal values, and labels that follow from the first eight features but for some noise."""
    values = random.normal(size=(rows, features))
    merits = values[:, :8] @ random.normal(size=(8, classes)) + random.normal(size=(rows, classes)) / 2
    return values, merits.argmax(axis=1)


def job(examples, action=PREDICT | LEARN, delay=0):
    """The arguments of `Classifier.run`. With a delay, row i is learned just after row i + delay is predicted."""
    size = len(examples.labels)
    rows, actions = np.arange(size, dtype=np.int32), np.full(size, action, np.uint8)
    if delay:
        rows = np.column_stack([rows, rows - delay]).ravel()
        rows, actions = rows[rows >= 0], np.tile(np.uint8([PREDICT, LEARN_LATE]), size)[rows >= 0]
    classes, labels = list(range(examples.labels.max() + 1)), examples.labels[rows].astype(np.int32)
    steps = Steps(classes, rows, actions, labels, np.ones(len(rows), np.float32))
    return GivenRows(examples.features).table, steps, np.zeros((size, VIEW_BYTES), np.uint8)


def chances(examples, model=None, action=PREDICT | LEARN, delay=0):
    """Each row's probabilities, by label."""
    answers = (model or Classifier()).run(*job(examples, action, delay))
    by_label = np.zeros((len(examples.labels), max(examples.labels.max(), *answers.classes) + 1))
    by_label[:, answers.classes] = answers.probabilities
    return by_label


def chances_after_training(training, test, settings=None):
    """One pass over the training rows; the test rows are only predicted."""
    model = Classifier(settings)
    model.run(*job(training, LEARN))
    return chances(test, model, PREDICT)


def accuracy(probabilities, labels):
    """In percent. No answer is a wrong answer."""
    return 100 * np.mean((probabilities.argmax(axis=1) == labels) & probabilities.any(axis=1))


def recorded_table(data: Path, heading):
    """The peers' scores, from that section of PEERS.md."""
    section = (data / "PEERS.md").read_text().split(f"\n## {heading}")[1].split("\n## ")[0].replace("*", "")
    lines = [line.strip("|").split("|") for line in section.splitlines() if line.startswith("|")]
    heads, _, *rows = [[cell.strip() for cell in line] for line in lines]
    return pd.DataFrame(rows, columns=heads)


def print_table(title, table, decimals=2):
    print(f"\n{title}\n{table.round(decimals).to_string(na_rep='-')}", flush=True)
