"""Scores matured forecasts with the plugins that the settings ask for."""

from collections.abc import Callable, Iterator
from difflib import get_close_matches
from typing import TypeVar

import numpy as np

from shoal.config.forecast import ForecastSettings
from shoal.contract import check_plugin
from shoal.errors import ShoalError
from shoal.hooks import Metric, PluginError, Scale, SequenceMapping, Sequences, load_plugins
from shoal.learners.forecaster.records import Matured
from shoal.monitor.forecast_scores import MODEL, NOTHING_CHANGES, ForecastScores

_Plugin = TypeVar("_Plugin", Metric, SequenceMapping)


class Scorer:
    """The plugins that the settings ask for. Raises ShoalError if one is missing or breaks its contract."""

    def __init__(self, settings: ForecastSettings) -> None:
        plugins, self._settings = load_plugins(settings.options), settings
        defaults = [name for name, metric in plugins.metrics.items() if metric.default]
        listed = defaults if settings.metrics is None else settings.metrics
        named = list(filter(None, [settings.objective, settings.beta_metric]))
        self._asked_for = {*(settings.metrics or ()), *named, settings.mapping}
        self.metrics = {name: _named(plugins.metrics, name) for name in ["matching", *listed, *named]}
        self._mapping = _named(plugins.mappings, settings.mapping)
        for name in settings.options:
            _named(plugins.mappings, name) if name in plugins.mappings else _named(plugins.metrics, name)
        scale = Scale.of(settings.order, settings) if settings.order else None
        self._plugins: list[Metric | SequenceMapping] = [*self.metrics.values(), self._mapping]
        for plugin in self._plugins:
            check_plugin(plugin, scale, [settings.horizon or 1])

    def score(self, matured: Matured, scores: ForecastScores) -> None:
        """Add to `scores`. A plugin that fails is noted there, and misses these forecasts."""
        scale, truth, beta = matured.scale, matured.truth, self._settings.beta - 1e-9
        scores.forecasts += len(truth)
        scores.failures += self._lacking_order(scale)
        unchanged = np.repeat(np.maximum(matured.current, 0)[:, None], truth.shape[1], axis=1)
        summed_up = _attempt(self._mapping, scale, scores, truth)
        for source, predicted in ((MODEL, matured.predicted), (NOTHING_CHANGES, unchanged)):
            for step, count in enumerate((truth == predicted).sum(axis=0).tolist(), 1):
                scores.correct[step, source] += count
            for name, metric in self.metrics.items():
                values = _attempt(metric, scale, scores, truth, predicted)
                if values is None:
                    continue
                scores.sums[name, source] += float(values.sum())
                scores.counts[name, source] += len(values)
                if name == self._settings.beta_metric and summed_up is not None:
                    accurate = (values if metric.higher_is_better else 1 - values) >= beta
                    for (place, good), count in _occurrences((len(scale.names), 2), summed_up, accurate):
                        scores.compact[scale.names[place], bool(good), source] += count
        shape = (truth.shape[1], len(scale.names), len(scale.names))
        for (step, true, said), count in _occurrences(shape, np.arange(shape[0]), truth, matured.predicted):
            scores.confusion[step + 1, scale.names[true], scale.names[said]] += count

    def _lacking_order(self, scale: Scale) -> list[tuple[str, str]]:
        """A plugin that is merely on by default is skipped in silence; one that was named is not."""
        return [
            (plugin.name, "It needs ordered classes. List them in forecast.order, from lowest to highest.")
            for plugin in self._plugins
            if plugin.needs_order and scale.values is None and plugin.name in self._asked_for
        ]


def _attempt(
    plugin: Metric | SequenceMapping, scale: Scale, scores: ForecastScores, *sequences: Sequences
) -> np.ndarray | None:
    call: Callable[..., np.ndarray] = plugin.scores if isinstance(plugin, Metric) else plugin.classes
    try:
        return None if plugin.needs_order and scale.values is None else call(*sequences, scale)
    except PluginError as error:
        scores.failures.append((plugin.name, str(error)))
        return None


def _occurrences(shape: tuple[int, ...], *places: np.ndarray) -> Iterator[tuple[list[int], int]]:
    counts = np.bincount(np.ravel_multi_index(places, shape).ravel())
    cells = np.flatnonzero(counts)
    return zip(np.transpose(np.unravel_index(cells, shape)).tolist(), counts[cells].tolist(), strict=True)


def _named(plugins: dict[str, _Plugin], name: str) -> _Plugin:
    if name not in plugins:
        hint = "".join(f" Did you mean {similar}?" for similar in get_close_matches(name, plugins, n=1))
        raise ShoalError(
            f"No installed plugin of that kind is called {name}.{hint} `shoal plugins` lists them."
        )
    return plugins[name]
