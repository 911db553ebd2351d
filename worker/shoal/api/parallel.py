"""Predictions for many rows on several threads. Predicting changes nothing, so each takes a copy of the model."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from shoal.kernels.arrays import Bytes
from shoal.learners.batch import Steps, Table
from shoal.learners.predictors import Predictor

_ROWS_WORTH_A_COPY, _MOST_THREADS = 10_000, 8
_ROWS_FOR_EACH_TEXT = 16
"""Each thread lays out all the table's texts, with the GIL. So many of them would cost more than the threads save."""


def predict_in_parts(model: Predictor, table: Table, steps: Steps, views: Bytes, asked: Any) -> Any:
    """Of its answers only the arrays are whole."""
    threads = min(table.size // _ROWS_WORTH_A_COPY, os.cpu_count() or 1, _MOST_THREADS)
    if threads < 2 or len(table.texts) * _ROWS_FOR_EACH_TEXT > table.size:
        return model.run(table, steps, views, 0, asked)
    columns = (np.array_split(column, threads) for column in steps[1:])
    parts = [Steps(steps.classes, *part) for part in zip(*columns, strict=True)]
    with ThreadPoolExecutor(threads) as pool:
        answers = list(pool.map(lambda part: model.copy().run(table, part, views, 0, asked), parts))
    return type(answers[0])._make(
        np.concatenate(field) if isinstance(field[0], np.ndarray) else field[0]
        for field in zip(*answers, strict=True)
    )
