"""What was done to the topics or the group that makes records count twice, or not at all."""

from collections import defaultdict
from typing import NamedTuple

import structlog

from shoal.telemetry.declare import Registry
from shoal.telemetry.timer import Timer

log = structlog.get_logger()

_CAUSES = {
    "topic_replaced": "a topic was deleted while the worker ran, and all that it held is gone",
    "input_replaced": "the input topic is a new one, so the old one's offset does not count",
    "state_lost": "the state topic has lost this partition's waiting events, remembered ids and histories",
    "strays_lost": "the strays topic is a new one, so the labels that waited for their events are gone",
    "aggregates_lost": "the aggregates topic is a new one, so all keys start empty",
    "skipped": "the group's offset was moved forward, so records are skipped",
    "rewound": "the group's offset was moved back, so records are served again",
    "labels_moved": "the group's offset was set by hand, so labels may be skipped",
    "compacted": "the input topic is compacted, and records were gone before they were served",
}
_QUIET_SECONDS = 60.0


class Discontinuity(NamedTuple):
    cause: str
    records: int = 0
    """As far as that can be known."""


class Discontinuities:
    def __init__(self, registry: Registry) -> None:
        text = "Times that a topic was replaced or compacted, or that offsets were moved by hand."
        self._times = registry.counter("discontinuities", text, cause=[*_CAUSES])
        text = "The records that those skipped, repeated or removed; for lost state or strays, those that waited."
        self._records = registry.counter("discontinuity_records", text, cause=[*_CAUSES])
        self._log_timers = defaultdict[tuple[str, str, int | None], Timer](lambda: Timer(_QUIET_SECONDS))

    def report(self, found: Discontinuity, topic: str, partition: int | None = None) -> None:
        """Compaction is found at every commit, so a repeat is logged only once a minute."""
        self._times.labels(found.cause).inc()
        self._records.labels(found.cause).inc(found.records)
        if self._log_timers[found.cause, topic, partition].fires():
            log.warning(_CAUSES[found.cause], topic=topic, partition=partition, **found._asdict())
