"""The time that each record has for the waits, and whether that time can be right."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from shoal.config import LabelSettings
from shoal.kernels.arrays import Integers
from shoal.records.types import Event

CLOCK_FAULTS = ("missing", "too_small", "not_the_events")
_EARLIEST_MS = 10**11  # 1973. Any date in seconds is smaller.
_TOLERATED_SHARE = 0.1
_USE_TIME = "Correct the producer, or set labels.clock=time to run the waits on each record's own `time`."
_COMPLAINTS = {
    "missing": "have no timestamp, so their wait for a label cannot end.",
    "too_small": "are dated before 1973, as if in seconds and not milliseconds, so their wait cannot end in time.",
    "not_the_events": "were sent over labels.wait after their `time`, so their default label would come far too late.",
}


def stream_times(events: Sequence[Event], timestamps: Integers, settings: LabelSettings) -> Integers:
    """In milliseconds, and 0 where there is none."""
    return np.maximum(timestamps if settings.clock == "kafka" else _own_times(events, timestamps), 0)


def misdated(events: Sequence[Event], timestamps: Integers, settings: LabelSettings) -> Counter[str]:
    """How many of these events have each of the CLOCK_FAULTS."""
    times = stream_times(events, timestamps, settings)
    faults = [times == 0, (times > 0) & (times < _EARLIEST_MS)]
    if settings.default is not None and settings.clock == "kafka":
        faults.append((times >= _EARLIEST_MS) & (times - _own_times(events, times) > settings.wait * 1000))
    return Counter({name: int(found.sum()) for name, found in zip(CLOCK_FAULTS, faults, strict=False)})


def clock_fault(events: Sequence[Event], timestamps: Sequence[int], settings: LabelSettings) -> str | None:
    """Why the waits could not run on a sample of the events topic, if so. The timestamps are Kafka's.

    Give it a topic's oldest records too: history that was sent today shows only there.
    """
    waits = [
        place
        for place, event in enumerate(events)
        if event.features is not None and event.id is not None and event.label is None
    ]
    faults = misdated([events[place] for place in waits], np.array(timestamps, np.int64)[waits], settings)
    if faults.total() <= _TOLERATED_SHARE * len(waits):
        return None
    ((fault, count),) = faults.most_common(1)
    advice = _USE_TIME if settings.clock == "kafka" else "See to their `time`, and to its `time_unit`."
    return f"{count:,} of {len(waits):,} events that would wait {_COMPLAINTS[fault]} {advice}"


def _own_times(events: Sequence[Event], timestamps: Integers) -> Integers:
    own = np.array([event.time or 0 for event in events], np.int64)
    return np.where(own != 0, own, timestamps)
