"""The served topic, which whoever serves first may make: the workers take it up, and trim it after a tombstone."""

from concurrent.futures import Executor

import structlog
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicCollection, TopicPartition

from shoal.errors import ShoalError
from shoal.formats.served import ANY_START, is_served_by
from shoal.kafka.background import Job
from shoal.kafka.clients import TIMEOUT, Clients
from shoal.kafka.sample import newest_records, offset_ranges, without_errors
from shoal.kafka.storage.strays import StrayLog
from shoal.kafka.topics import check_configuration, partition_counts, trim
from shoal.telemetry.timer import Timer

log = structlog.get_logger()

_EVERY_SECONDS, _ASK_SECONDS = 1.0, 2.0
_REFUSED_SECONDS = 60.0
"""The brokers log each refusal."""


def take_up_served(clients: Clients) -> str | None:
    """If the topic is there, the settings become as with `serve.enabled`. Says what is left unread, and why."""
    settings, counts = clients.settings, partition_counts(clients)
    if not settings.serve.enabled and settings.topic("served") in counts:
        if obstacle := _obstacle(clients):
            return obstacle
        clients.settings = settings.with_served()
    beside = f"{settings.topic('events').removesuffix('.events')}.served"
    if beside in counts and beside != settings.topic("served") and not settings.topics.served:
        return f"The events that only `shoal serve` took are in {beside}. To read them, set topics.served."
    return None


def _obstacle(clients: Clients) -> str | None:
    """A topic that somebody else made must neither stop a worker nor be trimmed by it."""
    settings, counts = clients.settings, partition_counts(clients)
    topic, wanted = settings.topic("served"), counts.get(settings.topic("events"), 0)
    try:
        if counts.get(topic, 0) > wanted or (counts.get(topic, 0) < wanted and not settings.topics.manage):
            raise ShoalError(f"It needs {wanted} partitions, like the events.")
        newest = [each.value() or b"" for each in newest_records(clients, topic, 0, TIMEOUT)]
        if newest and not any(value.startswith(ANY_START) for value in newest):
            raise ShoalError("Its records are not those of `shoal serve`.")
        if settings.topics.manage:
            check_configuration(clients, "served")
    except ShoalError as error:
        return f"No worker takes what is in {topic}. {error}"
    return None


class ServedWatch:
    """Works in the background."""

    def __init__(self, clients: Clients, observer: Consumer, strays: StrayLog, pool: Executor) -> None:
        self._clients, self._observer, self._strays = clients, observer, strays
        self._topic, self._erased, self._backoff = clients.settings.topic("served"), 0, _EVERY_SECONDS
        self._ends: dict[int, int] = {}
        """By partition, where the records end that may hold what was erased."""
        self._job, self._timer = Job[bool](pool, KafkaException, ShoalError), Timer(_EVERY_SECONDS)

    def has_appeared(self, in_charge: bool) -> bool:
        """Call often. One replica erases for all."""
        settings = self._clients.settings
        if self._job.take():
            return True
        if self._job.idle and self._timer.fires():
            if not settings.serve.enabled:
                self._job.start(self._look)
            elif (
                in_charge and settings.topics.manage and (self._ends or self._strays.erasures > self._erased)
            ):
                self._job.start(self._erase, self._strays.erasures)
        return False

    def _look(self) -> bool:
        asked = TopicCollection([self._topic])
        (answer,) = self._clients.admin.describe_topics(asked, request_timeout=_ASK_SECONDS).values()
        if error := answer.exception():
            if error.args[0].code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                self._timer.postpone(_REFUSED_SECONDS)
        elif obstacle := _obstacle(self._clients):
            log.warning("left a topic alone", problem=obstacle)
            self._timer.postpone(self._backoff)  # The obstacle may be a passing one.
            self._backoff = min(2 * self._backoff, _REFUSED_SECONDS)
        return not (error or obstacle)

    def _erase(self, erasures: int) -> bool:
        """Only what the group has committed goes, so a partition that lags is trimmed again."""
        if erasures > self._erased:
            held = offset_ranges(self._clients, self._topic, _ASK_SECONDS) if self._is_own() else {}
            self._ends, self._erased = {at: it.end for at, it in held.items() if it.start < it.end}, erasures
        asked = [TopicPartition(self._topic, number) for number in self._ends]
        for commit in without_errors(self._observer.committed(asked, _ASK_SECONDS)) if asked else ():
            trim(self._clients, "served", commit.partition, min(commit.offset, self._ends[commit.partition]))
            if commit.offset >= self._ends[commit.partition]:
                del self._ends[commit.partition]
        self._timer.postpone(0 if self._ends else self._clients.settings.labels.erase_within / 2)
        return False

    def _is_own(self) -> bool:
        """A challenger must not trim what the deployment that serves has yet to take."""
        settings = self._clients.settings
        newest = newest_records(self._clients, self._topic, 0, TIMEOUT) if settings.topics.served else []
        if newest and not is_served_by(newest[-1].value() or b"", settings.name):
            log.info("left the erasure to the deployment that serves", topic=self._topic)
            return False
        return True
