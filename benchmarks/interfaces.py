"""Times `backtest` and the Python API beside River's 10-tree forest: python -m benchmarks.interfaces DATA_FOLDER

Every row is predicted and then learned. Times are CPU seconds, with the kernels already compiled. The forest and
`_one` get rows that are already dictionaries, and stop after a few seconds; the forest slows as it grows, so that
flatters it. `backtest` reads and checks the file itself; `command` is the same in a new process, start-up included.
"""

import argparse
import gc
import io
import os
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
import river
from river.forest import ARFClassifier

from benchmarks.examples import noisy_classes
from shoal import Classifier
from shoal.cli import app

_MOST_SINGLE_ROWS = 10_000


class Load(NamedTuple):
    name: str
    path: Path
    delay: int = 0


class Shape(NamedTuple):
    rows: int
    features: int
    classes: int = 2
    texts: int = 0
    delay: int = 0


GENERATED = {
    "8 features": Shape(30_000, 8),
    "8 features, small": Shape(3000, 8),
    "8 features, large": Shape(300_000, 8),
    "8 features, late": Shape(30_000, 8, delay=1000),
    "8 features, 6 text": Shape(30_000, 8, texts=6),
    "8 features, 50 classes": Shape(30_000, 8, classes=50),
    "50 features": Shape(30_000, 50),
    "50 features, late": Shape(30_000, 50, delay=1000),
    "500 features": Shape(6000, 500),
}


def generate(shape, path):
    """The rows are fresh at each run."""
    values, labels = noisy_classes(np.random.default_rng(), shape.rows, shape.features, shape.classes)
    frame = pd.DataFrame(values.round(4)).add_prefix("f")
    for name in frame.columns[: shape.texts]:
        frame[name] = "w" + (frame[name] * 8).round().astype(int).astype(str)
    frame.assign(label=labels).to_csv(path, index=False)
    return path


def cpu_seconds():
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def rate_of(work, rows):
    started = cpu_seconds()
    work()
    return rows / (cpu_seconds() - started)


def rate_by_rows(model, examples, delay, seconds):
    """Counts from the first lesson on, since a model that knows nothing has nothing to do."""
    named = isinstance(model, Classifier) and delay
    for row, (x, _) in enumerate(examples):
        if row == delay:
            started = cpu_seconds()
        model.predict_one(x, id=row) if named else model.predict_one(x)
        if row >= delay:
            model.learn_one(*examples[row - delay], **{"id": row - delay} if named else {})
            if row % 100 == 0 and cpu_seconds() - started > seconds:
                break
    return (row + 1 - delay) / (cpu_seconds() - started)


def backtest(arguments):
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        app(arguments, standalone_mode=False)


def measure(load, seconds):
    """Rows a second."""
    frame = pd.read_csv(load.path)
    labels, rows = frame.pop("label"), len(frame)
    singles = frame[:_MOST_SINGLE_ROWS].to_dict("records")
    present = [{name: value for name, value in x.items() if not pd.isna(value)} for x in singles]
    examples = list(zip(present, labels.tolist(), strict=False))
    texts = list(frame.select_dtypes(exclude="number"))
    forest = ARFClassifier(n_models=10, seed=1, nominal_attributes=texts or None)
    arguments = ["backtest", str(load.path), "--delay", str(load.delay), "--json"]
    command = [sys.executable, "-m", "shoal", *arguments]
    return {
        "forest": rate_by_rows(forest, examples, load.delay, seconds),
        "backtest": rate_of(lambda: backtest(arguments), rows),
        "command": rate_of(lambda: subprocess.run(command, check=True, capture_output=True), rows),
        "batch": rate_of(lambda: Classifier().predict_then_learn_many(frame, labels, load.delay), rows),
        "_one": rate_by_rows(Classifier(), examples, load.delay, seconds / 3),
    }


def loads(folder, scratch, only):
    for path in sorted((folder / "streams").glob("*.csv*")):
        if only in (name := path.name.partition(".")[0]):
            yield Load(name, path)
    for name, shape in GENERATED.items():
        if only in name:
            yield Load(name, generate(shape, scratch / "generated.csv"), shape.delay)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds streams/*.csv.gz, each with a column `label`")
    parser.add_argument("--only", default="", help="the inputs whose names contain this")
    parser.add_argument("--seconds", type=float, default=2, help="for the forest, on each input")
    options = parser.parse_args()
    gc.freeze()  # Or the collector would scan pandas and River on each side's time.
    with TemporaryDirectory() as scratch:
        measure(Load("warm-up", generate(Shape(300, 8, texts=1), Path(scratch, "warm-up.csv")), 10), 0.1)
        print(f"Times the speed of the forest of River {river.__version__}:\n")
        print(
            "| Input | Forest, rows/s | `backtest` | As a command | Batch API | `_one` |\n|---|--:|--:|--:|--:|--:|"
        )
        for load in loads(options.folder, Path(scratch), options.only):
            rates = measure(load, options.seconds)
            forest = rates.pop("forest")
            cells = " | ".join(f"{rate / forest:.1f}x" for rate in rates.values())
            print(f"| {load.name} | {forest:,.0f} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
