"""A model's features and clusters, in a user's terms."""

from dataclasses import dataclass

import numpy as np

from shoal.kernels.arrays import Floats, Integers, RecordArray
from shoal.learners.classifier.categories import category_of
from shoal.learners.classifier.clustering.contrast import shares_at_centres
from shoal.learners.classifier.memory import CATEGORICAL, CENTRE, FREE_TEXT, NUMERIC, OWN_RELEVANCE, Memory
from shoal.learners.classifier.names import FeatureNames
from shoal.learners.classifier.workspace import new_workspace
from shoal.learners.labels import Label


@dataclass(frozen=True)
class FeatureInCluster:
    name: str
    relevance: float
    """Its share in setting the cluster apart from other classes; under `paper`, of the cluster's distance weights."""
    typical: float | str | None
    """The cluster's centre, or its usual text (cut to 40 bytes); None if that is not known."""


@dataclass(frozen=True)
class ClusterDescription:
    number: int
    label: Label
    size: float
    """The samples that it stands for. The default model caps the count, so that clusters follow drift."""
    features: list[FeatureInCluster]
    """The most relevant first."""


def shares_by_name(names: FeatureNames, weights: Floats) -> dict[str, float]:
    """Weights by feature, scaled to sum to 1."""
    named = {
        name: weight for name, weight in zip(names.names, weights.tolist(), strict=False) if name is not None
    }
    whole = sum(named.values()) or 1.0
    return {name: weight / whole for name, weight in named.items()}


def feature_kinds(memory: Memory, names: FeatureNames) -> dict[str, str]:
    kinds = {NUMERIC: "number", CATEGORICAL: "category", FREE_TEXT: "text"}
    return {
        name: "number and category" if feature["is_code"] else kinds[feature["kind"]]
        for name, feature in zip(names.names, memory.features, strict=False)
        if name is not None and feature["kind"] in kinds
    }


def describe(
    memory: Memory, names: FeatureNames, classes: list[Label], groups: Integers | None = None
) -> list[ClusterDescription]:
    """The clusters, or else these groups: by class, the largest first."""
    clusters, centres, weights = _clusters(memory) if groups is None else _groups(memory, groups)
    return [
        ClusterDescription(
            int(clusters["number"][place]),
            classes[clusters["label"][place]],
            float(clusters["size"][place]),
            _describe_features(memory, names, centres[place], weights[place]),
        )
        for place in np.lexsort((clusters["number"], -clusters["size"], clusters["label"]))
    ]


def _clusters(memory: Memory) -> tuple[RecordArray, Floats, Floats]:
    """The default model's clusters are small, and tight in every feature: what sets one apart says more."""
    clusters = memory.clusters[: memory.core["clusters"]]
    weights = np.zeros((len(clusters), len(memory.features)), np.float32)
    shares_at_centres(memory, new_workspace(), weights)
    return clusters, memory.shapes[:, CENTRE], weights


def _groups(memory: Memory, places: Integers) -> tuple[RecordArray, Floats, Floats]:
    shapes = memory.group_shapes[places]
    weights = memory.relevance * np.maximum(shapes[:, OWN_RELEVANCE] + 1, 0)
    return memory.groups[places], shapes[:, CENTRE], weights


def _describe_features(
    memory: Memory, names: FeatureNames, centre: Floats, weights: Floats
) -> list[FeatureInCluster]:
    shares = shares_by_name(names, weights)
    numbers = (memory.features["origin"] + memory.features["unit"] * centre).tolist()
    kinds = memory.features["kind"].tolist()
    features = [
        FeatureInCluster(
            name,
            shares[name],
            numbers[place] if kinds[place] == NUMERIC else _text(memory, place, float(centre[place])),
        )
        for place, name in enumerate(names.names)
        if name is not None
    ]
    return sorted(features, key=lambda feature: -feature.relevance)


def _text(memory: Memory, feature: int, code: float) -> str | None:
    place = category_of(code)
    if not 0 <= place < memory.core["categories"] or memory.categories["feature"][place] != feature:
        return None
    return bytes(memory.categories["text"][place]).rstrip(b"\0").decode(errors="ignore") or None
