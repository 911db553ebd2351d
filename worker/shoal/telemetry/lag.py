"""How far behind each input partition is."""

import time
from collections.abc import Mapping
from typing import NamedTuple

from shoal.telemetry.declare import Registry


class Lag(NamedTuple):
    records: int
    time: int
    """The timestamp of the latest record served, in milliseconds, or 0 if there is none."""
    held_seconds: float = 0


class LagMetrics:
    def __init__(self, registry: Registry) -> None:
        labels, gauge = ("topic", "partition"), registry.gauge
        self._records = gauge("lag_records", "Committed input records not yet served.", *labels)
        text = "While records wait, the age of the latest one served; else 0."
        self._seconds = gauge("lag_seconds", text, *labels, across="max")
        text = "How long one open transaction of a producer has kept later input from being read; else 0."
        self._held = gauge("held_back_seconds", text, *labels, across="max")
        self._caught_up: dict[tuple[str, int], float] = {}
        self._since: dict[tuple[str, int], float] = {}

    def describe(self, lags: Mapping[tuple[str, int], Lag]) -> None:
        """A partition that is not given loses its series."""
        now = time.time()
        for source in self._since.keys() - lags.keys():
            for gauge in (self._records, self._seconds, self._held):
                gauge.remove(*source)
            del self._since[source]
            self._caught_up.pop(source, None)
        for source, lag in lags.items():
            since = self._since.setdefault(source, now)
            if not lag.records:
                self._caught_up[source] = now
            # After an idle hour the latest record served is an hour old, but those that wait came just now.
            reached = max(lag.time / 1000, self._caught_up.get(source, 0)) or since
            self._records.labels(*source).set(lag.records)
            self._held.labels(*source).set(lag.held_seconds)
            self._seconds.labels(*source).set(max(0, now - reached))
