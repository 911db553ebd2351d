"""Starts the detectors that plugins provide, and keeps a faulty one from doing harm."""

from collections.abc import Iterable
from difflib import get_close_matches

import numpy as np
import structlog
from numpy.typing import NDArray

from shoal.config import DriftSettings
from shoal.contract import check_detector
from shoal.errors import ShoalError
from shoal.hooks import PluginError, load_plugins

log = structlog.get_logger()


class Detectors:
    """Raises ShoalError for a name that no plugin provides, or for a detector that breaks its contract."""

    def __init__(self, settings: DriftSettings) -> None:
        found = load_plugins(settings.options).detectors if settings.enabled else {}
        names = settings.detectors if settings.enabled and settings.detectors is not None else found
        chosen = [found[_known(name, found)] for name in names]
        for detector in chosen:
            check_detector(detector)
        self._running = {detector.name: detector.started() for detector in chosen}
        self.failures = dict.fromkeys(self._running, 0)

    def alarms(self, errors: NDArray[np.bool_]) -> dict[int, str]:
        """Each alarm's place, and who raised it."""
        alarms: dict[int, str] = {}
        for name, update in self._running.items():
            try:
                alarms |= dict.fromkeys(update(errors), name)
            except PluginError as error:
                self.failures[name] += 1
                if self.failures[name].bit_count() == 1:  # The 1st, 2nd, 4th, 8th, ... time.
                    log.warning("a detector failed; serving goes on", plugin=name, problem=str(error)[:500])
        return alarms


def _known(name: str, names: Iterable[str]) -> str:
    if name not in names:
        hint = "".join(f" (did you mean {other}?)" for other in get_close_matches(name, list(names), n=1))
        raise ShoalError(f"Invalid setting drift.detectors: no plugin provides {name}{hint}")
    return name
