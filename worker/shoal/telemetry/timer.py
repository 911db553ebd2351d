"""Spaces out what would otherwise happen on every turn of a loop: a poll, or a line in the log."""

import math
import time


class Timer:
    def __init__(self, seconds: float, at_once: bool = True) -> None:
        self.seconds, self._last = seconds, -math.inf if at_once else time.monotonic()

    def fires(self) -> bool:
        """True at most once in `seconds`."""
        if due := (now := time.monotonic()) - self._last > self.seconds:
            self._last = now
        return due

    def postpone(self, seconds: float) -> None:
        self._last += seconds
