"""Drift in the errors. Detectors say when the rate has risen; this says from what, and when it is over."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from shoal.monitor.detectors import Detectors
from shoal.monitor.findings import Finding

_HISTORY_WINDOWS = 10
_LEAST_STRETCH = 10


class ErrorWatch:
    """A drift ends with a window whose rate is half-way back, or after ten windows without an alarm."""

    def __init__(self, detectors: Detectors, window: int) -> None:
        self.drifting = False
        self.effect = 0.0
        """The rise in the error rate, while it drifts."""
        self._detectors, self._window = detectors, window
        self._history = np.zeros(0, np.bool_)
        self._recovered = 0.0
        self._since_alarm = 0

    def observe(self, errors: NDArray[np.bool_]) -> Iterator[Finding]:
        alarms = self._detectors.alarms(errors)
        history, first, done = np.concatenate([self._history, errors]), len(self._history), 0
        for place in sorted(alarms):
            self._follow(history, first + done, first + place + 1)
            done, self._since_alarm = place + 1, 0
            if not self.drifting:
                before, after = _rates(history[: first + done][-_HISTORY_WINDOWS * self._window :])
                self.drifting, self.effect, self._recovered = True, after - before, (before + after) / 2
                message = f"The error rate has risen from {before:.1%} to {after:.1%} ({alarms[place]})."
                yield Finding(place, message, {})
        self._follow(history, first + done, len(history))
        self._history = history[-_HISTORY_WINDOWS * self._window :]

    def _follow(self, history: NDArray[np.bool_], start: int, stop: int) -> None:
        """Judge each window since the latest alarm that ends in this stretch."""
        alarm, window = start - self._since_alarm, self._window
        self._since_alarm += stop - start
        for end in range(start + window - (start - alarm) % window, stop + 1, window):
            if not self.drifting:
                return
            recovered = history[end - window : end].mean() < self._recovered
            if recovered or end - alarm >= _HISTORY_WINDOWS * window:
                self.drifting, self.effect = False, 0.0


def _rates(errors: NDArray[np.bool_]) -> tuple[float, float]:
    """The error rates before and after the likeliest moment of a rise."""
    size, wrong = len(errors), np.cumsum(errors)
    if size < 2 * _LEAST_STRETCH:
        return float(errors.mean()), float(errors.mean())
    old = np.arange(_LEAST_STRETCH, size - _LEAST_STRETCH + 1)
    before, after = wrong[old - 1] / old, (wrong[-1] - wrong[old - 1]) / (size - old)
    cut = np.argmax((after - before) * np.sqrt(old * (size - old)))
    return float(before[cut]), float(after[cut])
