"""Short ways to feed a classifier, and seeded streams to feed it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shoal.learners.batch import LEARN, LEARN_LATE, PREDICT, VIEW_BYTES, Answers, Steps, Table
from shoal.learners.classifier.classifier import Classifier
from shoal.learners.labels import class_name
from shoal.records.features import table_of

Row = dict[str, Any]


def run(
    model: Classifier, rows: Sequence[Row] | Table, labels=None, action=PREDICT | LEARN, **options
) -> Answers:
    """One step a row. The options are `weights`, `views` and `explain`."""
    table = rows if isinstance(rows, Table) else table_of(rows)
    labels = [0] * table.size if labels is None else list(np.asarray(labels, object))
    classes = list({(type(label), label): label for label in labels}.values())
    places = {(type(label), label): place for place, label in enumerate(classes)}
    steps = Steps(
        classes,
        np.arange(table.size, dtype=np.int32),
        np.broadcast_to(action, table.size).astype(np.uint8),
        np.array([places[type(label), label] for label in labels], np.int32),
        np.broadcast_to(options.get("weights", 1), table.size).astype(np.float32),
    )
    views = options.get("views", np.zeros((table.size, VIEW_BYTES), np.uint8))
    return model.run(table, steps, views, options.get("explain", 0))


def predict(model: Classifier, rows: Sequence[Row] | Table, **options) -> Answers:
    return run(model, rows, action=PREDICT, **options)


def run_late(
    model: Classifier, table: Table, labels: np.ndarray, delay: int, keep_views: bool = True
) -> Answers:
    """Each row is learned `delay` rows after its prediction. Labels are 0, 1, 2..."""
    now = np.arange(table.size, dtype=np.int32)
    rows = np.stack([now, now - delay], axis=1).ravel()
    actions = np.tile(np.array([PREDICT, LEARN_LATE if keep_views else LEARN], np.uint8), table.size)
    rows, actions = rows[rows >= 0], actions[rows >= 0]
    steps = Steps(
        list(range(labels.max() + 1)), rows, actions, labels[rows].astype(np.int32), np.ones(len(rows), "f4")
    )
    return model.run(table, steps, np.zeros((table.size, VIEW_BYTES), np.uint8))


def numeric_table(values: np.ndarray) -> Table:
    """Features named x0, x1..."""
    rows, width = values.shape
    return Table(
        [f"x{column}" for column in range(width)],
        [],
        np.arange(rows + 1) * width,
        np.tile(np.arange(width, dtype=np.int32), rows),
        values.astype(np.float64).ravel(),
        np.full(values.size, -1, np.int32),
    )


def ring(size: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Three features near 1. The class is whether the first two lie in a circle, which half of them do."""
    values = np.random.default_rng(seed).normal(size=(size, 3))
    return 1 + values / 10, (np.hypot(values[:, 0], values[:, 1]) < 1.177).astype(int)


def rows_of(values: np.ndarray) -> list[Row]:
    return [{f"x{column}": value for column, value in enumerate(row)} for row in values.tolist()]


def chosen(answers: Answers) -> np.ndarray:
    return np.array(answers.classes, object)[answers.probabilities.argmax(axis=1)]


def accuracy(answers: Answers, labels, last: int = 0) -> float:
    return float(np.mean((chosen(answers) == np.asarray(labels, object))[-last:]))


def probability_of(answers: Answers, label) -> np.ndarray:
    return answers.probabilities[:, [class_name(known) for known in answers.classes].index(class_name(label))]


def frozen(value: Any) -> Any:
    """A state in a form that compares byte for byte."""
    if isinstance(value, dict):
        return [(key, frozen(item)) for key, item in value.items()]
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    return repr(value)
