"""Finds how far the whole group has read, from the stream times that replicas commit with their offsets."""

import time
from collections.abc import Mapping
from concurrent.futures import Executor
from typing import NamedTuple

from confluent_kafka import Consumer, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec

from shoal.kafka.background import Job
from shoal.kafka.clients import Clients, Source
from shoal.kafka.reader import Heartbeat, bounds
from shoal.kafka.sample import without_errors
from shoal.kafka.storage.marks import Mark, mark_of
from shoal.pipeline.clock import END_OF_TIME
from shoal.telemetry.timer import Timer

_SURVEY_SECONDS, _HURRIED_SECONDS = 1.0, 0.2
_ASK_SECONDS = 2.0


class Survey(NamedTuple):
    marks: Mapping[Source, Mark] = {}
    """Empty until the first survey."""
    behind: frozenset[Source] = frozenset()
    newest: int = 0
    """The latest clock of any events partition."""
    strays_end: int = 0
    """The survey holds only for a replica that has read the strays this far."""
    asked_at: float = 0.0

    def unread_from(self, source: Source) -> int:
        if not self.marks:
            return 0
        return self.marks[source].unread_from if source in self.behind else END_OF_TIME

    def reach(self, source: Source) -> int:
        return self.marks[source].reach if source in self.behind else self.unread_from(source)


class ProgressWatch:
    """Surveys in the background, and only where labels can come from more than one partition."""

    def __init__(
        self, clients: Clients, observer: Consumer, sources: list[Source], pool: Executor, beat: Heartbeat
    ) -> None:
        self._clients, self._observer, self._sources, self._heartbeat = clients, observer, sources, beat
        self._job, self._timer = Job[Survey](pool, KafkaException), Timer(_SURVEY_SECONDS)
        self._latest = Survey()
        self._pending: Survey | None = None

    def update(self, strays_offset: int, hurried: bool) -> Survey:
        self._timer.seconds = _HURRIED_SECONDS if hurried else _SURVEY_SECONDS
        if pending := self._pending or self._job.take():
            holds = pending.strays_end <= strays_offset
            self._latest, self._pending = (pending, None) if holds else (self._latest, pending)
        elif len(self._sources) > 1 and self._job.idle and self._timer.fires():
            self._job.start(self._survey)
        return self._latest

    def _survey(self) -> Survey:
        clients, observer, sources = self._clients, self._observer, self._sources
        observer.poll(0)  # Or its notices of lost connections would pile up.
        asked_at = time.monotonic()
        found = without_errors(
            observer.committed([TopicPartition(*source) for source in sources], timeout=_ASK_SECONDS)
        )
        commits = {(each.topic, each.partition): each for each in found}
        firsts, ends = (
            dict(zip(sources, clients.offsets(sources, spec, committed=True), strict=True))
            for spec in (OffsetSpec.earliest(), OffsetSpec.latest())
        )
        marks = {source: mark_of(commit) or Mark() for source, commit in commits.items()}
        events, strays = map(clients.settings.topic, ("events", "strays"))
        return Survey(
            marks,
            behind=frozenset(it for it in sources if max(commits[it].offset, firsts[it]) < ends[it]),
            newest=max(mark.time for (topic, _), mark in marks.items() if topic == events),
            strays_end=bounds(clients, strays, 0, self._heartbeat)[1],
            asked_at=asked_at,
        )
