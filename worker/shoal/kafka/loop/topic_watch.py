"""Notices that a topic was deleted or made again, or that an input has gained partitions.

Kafka's clients know a topic by its name, and would go on at the old offset in a new topic.
"""

import time
from collections import Counter
from collections.abc import Iterable
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection

from shoal.config import OUTPUTS
from shoal.errors import ShoalError
from shoal.kafka.clients import Clients, Source
from shoal.kafka.reader import Heartbeat, raise_if_denied, with_retries
from shoal.kafka.topics import configuration
from shoal.telemetry.timer import Timer

_EVERY_SECONDS, _ASK_SECONDS = 1.0, 2.0
_CONFIRM_SECONDS = 0.5
_TRUST_SECONDS_A_PARTITION = 0.005
"""An answer's cost grows with the partitions, as does the time that it takes to make a topic again and fill it."""


class TopicsChangedError(Exception):
    """The topics must be prepared again."""


class Question(NamedTuple):
    answers: dict[str, Future[Any]]
    time: float


class TopicWatch:
    """It raises TopicsChangedError once, and is then quiet until it learns the topics anew."""

    def __init__(self, clients: Clients, enabled: bool) -> None:
        self._clients, self.enabled = clients, enabled
        self.ids = dict.fromkeys(self._topics, "")
        self.compacted: set[str] = set()
        """The inputs from which compaction may take records."""
        self._counts: Counter[str] = Counter()
        self._watching, self._answering = False, True
        self._routine: Question | None = None
        self._timer, self._answered_at = Timer(_EVERY_SECONDS, at_once=False), time.monotonic()

    @property
    def _topics(self) -> list[str]:
        settings = self._clients.settings
        return [*settings.input_topics, *map(settings.topic, (*OUTPUTS, *settings.internal_roles))]

    @property
    def silent_seconds(self) -> float:
        return time.monotonic() - self._answered_at if self.enabled else 0

    def learn(self, sources: list[Source], heartbeat: Heartbeat) -> list[str]:
        """Take the topics as they are now. Returns those that have been replaced."""
        if not self.enabled:
            return []
        self._watching, before = False, dict.fromkeys(self._topics, "") | self.ids
        ids = with_retries(lambda: _ids(self._ask(self._topics)), heartbeat)
        self.ids = {topic: ids.get(topic, before[topic]) for topic in self._topics}
        self._counts = Counter(topic for topic, _ in sources)
        self.compacted = set(filter(self._is_compacted, self._counts))
        self._watching, self._routine, self._answered_at = True, None, time.monotonic()
        return [topic for topic in self._topics if before[topic] not in ("", self.ids[topic])]

    def tick(self) -> None:
        """Call often. It never waits."""
        if not self._watching:
            return
        if routine := self._routine:
            if all(answer.done() for answer in routine.answers.values()):
                self._routine = None
                self._judge(routine)
        elif self._timer.fires():
            self._routine = self._ask(self._topics)

    def before_commit(self) -> Question | None:
        """Call after a transaction's last fetch. The answer comes while its records are written."""
        due = self.silent_seconds > _TRUST_SECONDS_A_PARTITION * self._counts.total()
        positioned = [*self._counts, self._clients.settings.topic("state")]
        return self._ask(positioned) if due and self._watching and self._answering else None

    def confirm(self, question: Question | None) -> None:
        """Call last before the commit, so that no offset or delta of a deleted topic counts in its successor."""
        if question and time.monotonic() - question.time > _CONFIRM_SECONDS:
            question = self.before_commit()
        if question:
            self._answering = False  # One broker that is away must not hold up every commit.
            if not wait(question.answers.values(), _CONFIRM_SECONDS).not_done:
                self._judge(question)

    def _ask(self, topics: Iterable[str]) -> Question:
        describe = self._clients.admin.describe_topics
        return Question(
            describe(TopicCollection(list(topics)), request_timeout=_ASK_SECONDS), time.monotonic()
        )

    def _judge(self, question: Question) -> None:
        try:
            ids = _ids(question)
        except KafkaException:
            return
        self._answering, self._answered_at = True, time.monotonic()
        if gone := [topic for topic in question.answers if ids.get(topic) != self.ids[topic]]:
            self._watching = False
            raise TopicsChangedError(f"deleted: {', '.join(gone)}")
        for topic, count in self._counts.items():
            if len(question.answers[topic].result().partitions) > count:
                self._watching = False
                raise TopicsChangedError(f"{topic} has new partitions")

    def _is_compacted(self, topic: str) -> bool:
        with suppress(ShoalError):  # The worker needs no right to read an input's configuration.
            return "compact" in configuration(self._clients, topic).get("cleanup.policy", "")
        return False


def _ids(question: Question) -> dict[str, str]:
    """Of the topics that exist. Raises KafkaException if the brokers did not say."""
    ids = {}
    for topic, answer in question.answers.items():
        try:
            ids[topic] = str(answer.result().topic_id)
        except KafkaException as error:
            raise_if_denied(error.args[0], topic)
            if error.args[0].code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
                raise
    return ids
