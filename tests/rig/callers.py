"""A caller that is answered outside the worker, and a worker that takes those answers, without Kafka."""

import json

import msgspec

from shoal.formats.served import unpack_served
from shoal.pipeline.aggregates.live import LiveAggregates
from shoal.pipeline.answering import Answerer
from shoal.records.requests import RequestReader
from shoal.replica.mirror import Mirror
from tests.rig.offline import Offline, batch_of

NOW = 1_800_000_000_000


class Caller:
    """Answers from a copy of the worker's model as it is now."""

    def __init__(self, worker):
        self.settings = settings = worker.settings
        self.aggregates = LiveAggregates(settings) if settings.aggregates.by else None
        self._answerer = Answerer(settings, Mirror(worker.model.copy()), self.aggregates)

    def ask(self, events, now=NOW):
        """The served records."""
        reader = RequestReader(self.settings, "events")
        (read,) = reader.events([reader.request(json.dumps(events).encode(), None, {})])
        return [msgspec.json.encode(record) for record in self._answerer.answer(read, now)]


def worker_with(**settings):
    return Offline(serve={"enabled": True}, **settings)


def mixed(worker, records, partition=0):
    """Bytes are of the served topic, and the rest of the events topic."""
    plain = [
        ({"id": 0} if isinstance(it, bytes) else it) | {"at": NOW // 1000, "partition": partition}
        for it in records
    ]
    batch = batch_of(plain)
    for place, record in enumerate(records):
        if isinstance(record, bytes):
            (batch.events[place],) = unpack_served([record], worker.settings)
    return batch


def take(worker, records, partition=0):
    return worker.serve_batch(mixed(worker, records, partition))


def said(records):
    return [json.loads(record)["prediction"] for record in records]


def red(*ids):
    return [{"id": it, "features": {"colour": "red"}} for it in ids]
