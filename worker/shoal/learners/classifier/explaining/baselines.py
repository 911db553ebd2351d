"""What an event is compared with: a few lessons of the other classes."""

import numpy as np

from shoal.kernels.arrays import Doubles
from shoal.learners.classifier.explaining.shapley import spread_over
from shoal.learners.classifier.memory import ABSENT, CENTRE, NUMERIC
from shoal.learners.classifier.panel import Learned


def baselines_of(learned: Learned, label: int) -> Doubles:
    """A row of numbers and categories' codes for each, with NaN where one is missing. No rows if there is one class."""
    forest, features = learned.of_expert("forest"), learned.common.core["features"]
    examples = forest.examples[: forest.counts["examples"]]
    if len(places := np.flatnonzero((examples["label"] != label) & (examples["weight"] > 0))):
        values = forest.example_values[spread_over(places), :features]
        return np.where(values < ABSENT, values, np.nan)
    return _centres(learned, label)


def _centres(learned: Learned, label: int) -> Doubles:
    """Clusters outlast the lessons of a rare class, and are all that the paper's model keeps."""
    memory = learned.common
    features, clusters = (
        memory.features[: memory.core["features"]],
        memory.clusters[: memory.core["clusters"]],
    )
    centres = memory.shapes[spread_over(np.flatnonzero(clusters["label"] != label)), CENTRE, : len(features)]
    numbers = features["origin"] + features["unit"] * centres
    return np.where(features["kind"] == NUMERIC, numbers, np.where(centres > 0, centres, np.nan))
