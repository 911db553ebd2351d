"""Answers from the deployment's current model, and records each answer for the workers."""

import time
from collections.abc import Sequence
from itertools import islice

import msgspec

from shoal.config import Settings
from shoal.kafka.clients import Clients
from shoal.kafka.live.follower import Follower
from shoal.kafka.live.recorder import Recorder
from shoal.records.events import Refusal, RefusedError
from shoal.records.requests import Request
from shoal.records.types import Event
from shoal.telemetry.serve import ServeMetrics

_encode = msgspec.json.Encoder().encode


class LiveCore:
    """Threads may share it, once `follower.restored` is done."""

    def __init__(self, settings: Settings) -> None:
        self.clients, self.metrics = Clients(settings), ServeMetrics()
        self._recorder = Recorder(self.clients, self.metrics)
        self.follower = Follower(self.clients, self._recorder.poll)
        self.metrics.stale.set_function(lambda: time.monotonic() - self.follower.current_at)

    def predict(self, requests: Sequence[Request]) -> list[bytes | Refusal]:
        """Each request's answer as JSON. Many cost little more than one."""
        answerer = self.follower.answerer
        read, events, keys = answerer.events.events(requests), list[Event](), list[bytes | None]()
        for request, own in zip(requests, read, strict=True):
            if isinstance(own, list):
                events += own
                keys += [request.key or _key(event) for event in own]
        now = time.time_ns() // 10**6
        records = answerer.answer(events, now) if events else []
        for cause in self._recorder.write(map(_encode, records), keys, now):
            self._recorder.lose(cause)
        self.metrics.predictions.inc(len(records))
        answers = (record.prediction for record in records)
        return [
            _encode([*islice(answers, len(own))] if it.is_list else next(answers))
            if isinstance(own, list)
            else own
            for it, own in zip(requests, read, strict=True)
        ]

    def label(self, request: Request) -> int:
        """Returns how many it took. Raises RefusedError; a label that is then sent again is still learned once."""
        (labels,) = self.follower.answerer.labels.events([request])
        if isinstance(labels, Refusal):
            raise RefusedError(*labels)
        if any(label.learn_only for label in labels):
            raise RefusedError("invalid", "A label has no features, so send `learn_only` to the events topic")
        values = map(_encode, self.follower.answerer.unanswered(labels))
        failures = self._recorder.write(values, [request.key or _key(it) for it in labels], 0)
        self.metrics.labels.inc(len(labels) - len(failures))
        if failures:
            raise RefusedError(
                "unavailable", "Kafka is away and the buffer is full. Send the labels again later"
            )
        return len(labels)

    def exposition(self) -> bytes:
        """The metrics, as Prometheus reads them."""
        if self.is_ready:
            model = self.follower.answerer.mirror.serving
            self.metrics.epoch.set(model.epoch)
            self.metrics.lessons.set(model.predictor.lessons)
        return self.metrics.text()

    @property
    def is_ready(self) -> bool:
        return hasattr(self.follower, "answerer")

    def close(self) -> None:
        self._recorder.close()
        self.follower.close()


def _key(event: Event) -> bytes | None:
    """An entity's events must share a partition."""
    name = event.id if event.entity is None else event.entity
    return None if name is None else str(name).encode()
