"""Forecasts that stop while events go on, or that lose to the forecast that nothing changes."""

from collections.abc import Iterator

from shoal.config.forecast import ForecastSettings
from shoal.hooks import load_plugins
from shoal.monitor.faults import Fault
from shoal.monitor.forecast_scores import MODEL, NOTHING_CHANGES, ForecastScores
from shoal.records.calendar import Calendar

_EVENTS, _FORECASTS = 200, 1000
"""How many are judged at a time."""
_MARGIN = 0.03
"""Where classes hardly ever change, the two are level, and chance must not decide."""


class ForecastFaults:
    def __init__(self, settings: ForecastSettings) -> None:
        period_ms = Calendar(settings.period, settings.timezone).length_ms if settings.period else 0
        self._patience_ms = 2 * period_ms + round(1000 * settings.grace)
        self._events = self._silent_since = 0
        self._metric = settings.objective or "matching"
        metric = load_plugins(settings.options).metrics.get(self._metric) if settings.objective else None
        self._sign = -1 if metric and not metric.higher_is_better else 1
        self._scores, self._losses = ForecastScores(), 0

    def silence(self, events: int, forecasts: int, now: int) -> Iterator[Fault]:
        """`now` is in milliseconds."""
        if forecasts or not self._events:
            self._silent_since = now
        self._events = 0 if forecasts else self._events + events
        if events and self._events >= _EVENTS and now - self._silent_since >= self._patience_ms:
            yield Fault(
                "no_forecasts",
                f"The last {self._events:,} events got no forecast. Each needs an `entity`, and a `period` or "
                "forecast.period with a `time`; and the replica needs forecast.horizon.",
            )

    def losses(self, scores: ForecastScores) -> Iterator[Fault]:
        """It takes two losses running, as a young forecaster may well lose once."""
        keys = [(self._metric, source) for source in (MODEL, NOTHING_CHANGES)]
        for key in keys:
            self._scores.sums[key] += scores.sums.get(key, 0.0)
            self._scores.counts[key] += scores.counts[key]
        if min(self._scores.counts[key] for key in keys) < _FORECASTS:
            return
        model, baseline = (self._scores.sums[key] / self._scores.counts[key] for key in keys)
        loses = self._sign * (baseline - model) > _MARGIN * abs(baseline)
        self._scores, self._losses = ForecastScores(), (self._losses + 1) * loses
        if self._losses >= 2:
            scored = f"{self._metric} is {model:.3f} against {baseline:.3f}"
            yield Fault("poor_forecasts", f'The forecasts lose to "nothing changes": {scored}.')
