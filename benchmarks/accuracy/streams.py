"""The real streams: accuracy beside the peers' recorded scores, calibration, and what each expert adds."""

import numpy as np
import pandas as pd

from benchmarks.accuracy.other_data import generated, tables
from benchmarks.examples import Examples, accuracy, chances, print_table, recorded_table
from shoal.learners.classifier.classifier import Classifier
from shoal.learners.experts import OPINION_NAMES

DELAYS = 0, 100
_CALIBRATION_BINS = 10


def read_streams(data):
    names = sorted(path.name.removesuffix(".csv.gz") for path in (data / "streams").glob("*.csv.gz"))
    return {name: Examples.read(data / "streams", name) for name in names}


def recorded_peers(data):
    """By stream and delay. The 100-tree ensembles take hours to run again."""
    table = recorded_table(data, "Streams").astype({"Delay": int}).set_index(["Stream", "Delay"])
    return table.drop(columns="Sketch", errors="ignore").apply(pd.to_numeric)


def calibration_error(probabilities, labels):
    """For two classes: the mean gap between the second's probability and its frequency, in ten equal bins."""
    bins = np.minimum(probabilities[:, 1] * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return np.abs(np.bincount(bins, probabilities[:, 1] - labels)).sum() / len(labels)


def compare_with_peers(data):
    peers, rows = recorded_peers(data), {}
    for name, stream in read_streams(data).items():
        for delay in DELAYS:
            given, others = chances(stream, delay=delay), peers.loc[name, delay]
            rows[name, delay] = {
                "Shoal": (score := accuracy(given, stream.labels)),
                "best peer": others.idxmax(),
                "its score": others.max(),
                "lead": score - others.max(),
                "calibration error": calibration_error(given, stream.labels)
                if given.shape[1] == 2
                else np.nan,
            }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["stream", "delay"])
    print_table("Accuracy in percent", table, dict.fromkeys(table, 2) | {"calibration error": 3})
    leads = table.lead.groupby("delay").agg(["median", "min"])
    leads.loc["both"] = table.lead.agg(["median", "min"])
    print_table("Lead over the best peer", leads)


def without(expert):
    """A model whose mixer gives an expert no weight, and is sure of it."""
    state = Classifier().to_state()
    mixer = state["arrays"]["common.mixer"]
    mixer[:, expert] = mixer[1 + expert] = 0
    return Classifier.from_state(state)


def weigh_experts(data):
    runs = {(name, delay): stream for name, stream in read_streams(data).items() for delay in DELAYS} | {
        (name, 0): examples for name, examples in (tables(data) | generated()).items()
    }

    def scores(new_model):
        return pd.DataFrame(
            {
                f"{name}, {delay} late" if delay else name: _scores(examples, new_model(), delay)
                for (name, delay), examples in runs.items()
            }
        )

    whole, rows = scores(Classifier), {}
    for expert, name in enumerate(OPINION_NAMES):
        lost = whole - scores(lambda expert=expert: without(expert))
        rows[name] = {
            "points, mean": lost.loc["accuracy"].mean(),
            "log loss x 100, mean": -100 * lost.loc["log loss"].mean(),
            "points, most": lost.loc["accuracy"].max(),
            "on": lost.loc["accuracy"].idxmax(),
        }
    print_table(
        f"What is lost without each expert, over {len(runs)} runs", pd.DataFrame.from_dict(rows, "index")
    )


def _scores(examples, model, delay):
    given = chances(examples, model, delay=delay)
    of_truth = given[np.arange(len(given)), examples.labels]
    return {"accuracy": accuracy(given, examples.labels), "log loss": -np.log(of_truth[of_truth > 0]).mean()}
