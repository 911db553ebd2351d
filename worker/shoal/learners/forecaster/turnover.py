"""At the limit of classes, those long unseen give their slots to new ones."""

import numpy as np

from shoal.kernels.arrays import Integers
from shoal.learners.forecaster.memory import FIRST_CLASS, TRENDS, Clusters, ForecastMemory
from shoal.learners.layout import Lengths, contents_of, declarations

_ABSENCE, _MOST_LESSONS = 250, 200
"""A class is stale once unseen for _ABSENCE labels times its sightings, of which _MOST_LESSONS count."""


def labels_until_stale(memory: ForecastMemory, classes: int) -> Integers:
    own = memory.sightings[FIRST_CLASS : FIRST_CLASS + classes]
    return np.asarray(own["latest"] + _ABSENCE * own["count"].clip(1, _MOST_LESSONS) - memory.labels[0])


def stalest(memory: ForecastMemory, classes: int, wanted: list[int], count: int) -> list[int]:
    """The places of stale classes that are not wanted. The rarest go first, so that stray labels spare real classes."""
    stale = np.setdiff1d(np.flatnonzero(labels_until_stale(memory, classes) <= 0), wanted)
    rarest = stale[memory.sightings["count"][FIRST_CLASS + stale].argsort(kind="stable")]
    return sorted(rarest[:count].tolist())


def renew_slots(memory: ForecastMemory, lengths: Lengths, places: list[int]) -> None:
    """Forget what was learned of these classes. Histories know classes by name, and lose them by themselves."""
    slots, contents = FIRST_CLASS + np.array(places, np.int64), contents_of(memory, lengths)
    about = contents["cells.classes"][:, None] // 128 ** np.arange(3) % 128
    rows = np.flatnonzero(np.isin(about, slots).any(axis=1))
    for name, declared, _ in declarations(ForecastMemory):
        if declared.axes[:1] == ("rows",) and not name.startswith("cells."):
            contents[name][rows] = 0 if declared.fill is None else declared.fill[rows]
        for axis, kind in enumerate(declared.axes):
            if kind == "lanes":
                contents[name].swapaxes(0, axis)[slots] = 0
    for slot in slots:
        memory.counts.by_trend[:, slot * TRENDS : (slot + 1) * TRENDS] = 0
    _empty_clusters(memory.clusters, slots)
    memory.sightings["latest"][slots] = memory.labels[0]
    distances = memory.classes.distances[FIRST_CLASS : lengths["slots"], FIRST_CLASS : lengths["slots"]]
    distances[places], distances[:, places] = 1, 1
    distances[places, places] = 0


def _empty_clusters(clusters: Clusters, slots: Integers) -> None:
    """Those whose sequences hold one of these classes."""
    holds = np.isin(clusters.representatives, slots) | np.isin(clusters.exemplars, slots)
    for cluster, step in np.argwhere(holds):
        segment = ((step + 1) * len(clusters.sizes) - 1) // holds.shape[1]
        clusters.sizes[segment, cluster] = clusters.usage[segment, cluster] = 0
        clusters.weights[:, segment, cluster] = clusters.follows[segment, :, cluster] = 0
    clusters.representatives[holds] = clusters.exemplars[holds] = 0
