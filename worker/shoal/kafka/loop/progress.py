"""Finds how far the whole group has read, from the stream times that replicas commit with their offsets."""

import time
from concurrent.futures import Executor, Future
from functools import partial
from typing import NamedTuple

import structlog
from confluent_kafka import Consumer, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec

from shoal.kafka.clients import Clients
from shoal.kafka.loop.inputs import Source
from shoal.kafka.reader import Heartbeat, bounds
from shoal.kafka.sample import sound
from shoal.kafka.storage.marks import Mark, mark_of
from shoal.pipeline.clock import END_OF_TIME

log = structlog.get_logger()

_SURVEY_SECONDS = 1.0
_ASK_SECONDS = 2.0


class Survey(NamedTuple):
    read_until: int
    newest: int = 0
    events_until: int = END_OF_TIME
    """The stream time of the events partition that is furthest behind, if any is behind."""
    strays_end: int = 0
    """The survey holds only for a replica that has read the strays this far."""
    is_known: bool = True


def survey(clients: Clients, observer: Consumer, sources: list[Source], heartbeat: Heartbeat) -> Survey:
    """Raises KafkaException while the brokers are away."""
    observer.poll(0)  # Or its notices of lost connections would pile up.
    found = sound(observer.committed([TopicPartition(*source) for source in sources], timeout=_ASK_SECONDS))
    commits = {(each.topic, each.partition): each for each in found}
    firsts, ends = (
        dict(zip(sources, clients.offsets(sources, spec, committed=True), strict=True))
        for spec in (OffsetSpec.earliest(), OffsetSpec.latest())
    )
    times = {source: _time(commit) for source, commit in commits.items()}
    behind = [source for source in sources if max(commits[source].offset, firsts[source]) < ends[source]]
    events = clients.settings.topic("events")
    newest = max(times[source] for source in sources if source[0] == events)
    return Survey(
        read_until=min([newest, *(times[source] for source in behind)]),
        newest=newest,
        events_until=min((times[source] for source in behind if source[0] == events), default=END_OF_TIME),
        strays_end=bounds(clients, clients.settings.topic("strays"), 0, heartbeat)[1],
    )


def _time(commit: TopicPartition) -> int:
    return (mark_of(commit) or Mark()).time


class ProgressWatch:
    """Surveys in the background, and only where labels can come from more than one partition."""

    def __init__(
        self, clients: Clients, observer: Consumer, sources: list[Source], pool: Executor, beat: Heartbeat
    ) -> None:
        self._pool, self._survey = pool, partial(survey, clients, observer, sources, beat)
        self._needed = len(sources) > 1
        self._latest = Survey(0, is_known=False) if self._needed else Survey(END_OF_TIME)
        self._running: Future[Survey] | None = None
        self._time = 0.0

    def update(self, strays_offset: int) -> Survey:
        running = self._running
        if running is None:
            if self._needed and time.monotonic() - self._time > _SURVEY_SECONDS:
                self._running, self._time = self._pool.submit(self._survey), time.monotonic()
        elif running.done() and isinstance(running.exception(), KafkaException):
            log.debug("could not survey the group", error=str(running.exception()))
            self._running = None
        elif running.done() and running.result().strays_end <= strays_offset:
            self._latest, self._running = running.result(), None
        return self._latest
