"""How much the worker takes on: the size of batches and transactions, lessons under overload, and early labels."""

import time
from collections.abc import Iterator

from shoal.config import Settings
from shoal.kafka.loop.inputs import Fetched, Inputs
from shoal.kafka.loop.progress import Survey

_LONGEST_FETCH = 0.02
_BACKLOG_STRETCH = 2
"""With a backlog, a transaction lasts up to this many commit intervals: the answers are late anyway."""
_LONGEST_STRETCH = 2.0
_LARGEST_BATCH = 4000
_BATCH_SECONDS = 0.05
_WINDOW_SECONDS = 3.0
# Shares of a replica's time that go to the lessons log.
_OVERLOADED, _COMFORTABLE = 0.75, 0.6
_SMALLEST_SHARE = 0.001


class Throttle:
    def __init__(self, settings: Settings, inputs: Inputs) -> None:
        self.lesson_share = 1.0
        self._settings, self._inputs, self._batch_size, self._backlogged = settings, inputs, 200, False
        self._window_start, self._following, self._piling_up = time.monotonic(), 0.0, True

    def batches(self) -> Iterator[Fetched]:
        """Those of one transaction."""
        left = interval = self._settings.commit_interval
        stretched = max(interval, min(_BACKLOG_STRETCH * interval, _LONGEST_STRETCH))
        started = time.monotonic()
        while left > 0:
            asked, fetched = time.monotonic(), self._inputs.fetch(self._batch_size, min(left, _LONGEST_FETCH))
            at_once = time.monotonic() - asked < _LONGEST_FETCH / 4
            self._backlogged = at_once and len(fetched.messages) > 0.9 * self._batch_size
            if fetched.messages:
                yield fetched
            left = started + (stretched if self._backlogged else interval) - time.monotonic()

    def hold_early_labels(self, strays: int, survey: Survey) -> None:
        """In a catch-up, the labels topic could run so far ahead of the events that the strays overflow.

        It also waits for the first survey, since a stray's wait counts from the group's time.
        """
        crowded = strays > self._settings.labels.max_early // 2
        for source, position in self._inputs.positions.items():
            if source[0] == self._settings.topics.labels:
                ahead = crowded and position.time > survey.events_until
                self._inputs.hold(source, ahead or not survey.is_known)

    def served(self, records: int, seconds: float) -> None:
        """Wide events get small batches, so that a transaction stays short."""
        if records * 2 >= self._batch_size:
            affordable = int(records * _BATCH_SECONDS / max(seconds, 1e-6))
            self._batch_size = max(10, min(affordable, 2 * self._batch_size, _LARGEST_BATCH))

    def followed(self, seconds: float) -> None:
        """Overload is input piling up all through a window, while the log takes most of the time."""
        self._following += seconds
        self._piling_up &= self._backlogged
        elapsed = time.monotonic() - self._window_start
        if elapsed < _WINDOW_SECONDS:
            return
        load = self._following / elapsed
        if self._settings.labels.sample_overload and self._piling_up and load > _OVERLOADED:
            self.lesson_share = max(_SMALLEST_SHARE, self.lesson_share / 2)
        elif load < _COMFORTABLE or not self._piling_up:
            self.lesson_share = min(1.0, self.lesson_share * (1.25 if self._piling_up else 2))
        self._window_start, self._following, self._piling_up = time.monotonic(), 0.0, True
