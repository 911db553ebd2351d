"""Kafka's records to events, for the worker and for `shoal check` alike."""

import time
from collections.abc import Sequence
from operator import itemgetter
from typing import Any, cast

import numpy as np
from confluent_kafka import Message

from shoal.config import Settings
from shoal.config.records import REGISTRY_FORMATS, Input
from shoal.kafka.registry import SchemaRegistry
from shoal.kafka.topics import RECORD_BYTES
from shoal.kernels.arrays import Integers
from shoal.pipeline.batch import TOMBSTONE
from shoal.pipeline.timestamps import FURTHEST_AHEAD_MS, stream_times
from shoal.records.admission import inadmissible
from shoal.records.changes.events import Deletion
from shoal.records.decoding import Decoder
from shoal.records.events import Refusal
from shoal.records.formats import refusals_among
from shoal.records.paths import KeysAndHeaders
from shoal.records.types import Event

Headers = list[tuple[str, bytes | None]]


def timestamps_of(messages: Sequence[Message]) -> Integers:
    """No further ahead than Kafka 4 allows; older brokers accept any."""
    latest = time.time_ns() // 10**6 + FURTHEST_AHEAD_MS
    return np.fromiter(map(itemgetter(1), map(Message.timestamp, messages)), np.int64).clip(0, latest)


def headers_of(message: Message) -> Headers:
    """Empty if a name is not UTF-8: the broker takes such a header, but the client cannot read it."""
    try:
        return cast(Headers, message.headers() or [])
    except SystemError:
        message.set_headers([])  # The client has kept a half-built list, which is unsafe to touch.
        return []


class TopicDecoder(Decoder):
    """`role` is `events` or `labels`."""

    def __init__(self, settings: Settings, role: str, registry: SchemaRegistry) -> None:
        self._settings = settings
        super().__init__(settings, role, registry.look_up)

    def decode(self, messages: Sequence[Message]) -> tuple[list[Event], dict[int, Refusal]]:
        """The events, and the refusals by place. A refused record's event is only a filler.

        Where `reads_changes`, some events are `Ignored`.
        """
        values, keys = self.contents(messages)
        events = self._within_limit(values, keys, self._headers(messages))
        if self.reads_changes:
            if self.mapping.envelope and not all(keys):
                _key_by_id(messages, events)
            events = [TOMBSTONE if isinstance(event, Deletion) else event for event in events]
        refusals = refusals_among(events)
        for place in refusals:
            events[place] = TOMBSTONE
        return events, dict(inadmissible(events, self._settings.forecast)) | refusals

    def stream_times(self, messages: Sequence[Message]) -> Integers:
        events = self.decode(messages)[0] if self._settings.labels.clock == "time" else []
        return stream_times(events, timestamps_of(messages), self._settings.labels)

    def parsed(self, messages: Sequence[Message]) -> tuple[list[Any], KeysAndHeaders]:
        """The parsed values, keys and headers, before any mapping. The messages must not include tombstones."""
        values, keys = self.contents(messages)
        return self.parse_values(values), self.extras(keys, self._headers(messages))

    def contents(self, messages: Sequence[Message]) -> tuple[list[Any], list[Any]]:
        """The values and the keys. A schema's id that came in a header is put before its payload."""
        values, keys = list(map(Message.value, messages)), list(map(Message.key, messages))
        if self.format in REGISTRY_FORMATS:
            _add_frames(values, messages, "__value_schema_id")
        if self.key_format in REGISTRY_FORMATS:
            _add_frames(keys, messages, "__key_schema_id")
        return values, keys

    def _headers(self, messages: Sequence[Message]) -> list[Any]:
        return list(map(dict, map(headers_of, messages))) if self.mapping.reads_headers else []

    def _within_limit(self, values: list[Any], keys: list[Any], headers: list[Any]) -> list[Any]:
        limit = self._settings.max_record_bytes
        if all(values) and _longest(values) + _longest(keys) <= limit:  # The usual batch.
            return self.events(values, keys, headers)
        too_large = Refusal("too_large", f"The record is larger than max_record_bytes, {limit}")
        results: list[Any] = [
            TOMBSTONE if value is None else too_large if len(value) + len(key or b"") > limit else None
            for value, key in zip(values, keys, strict=True)
        ]
        places = [place for place, result in enumerate(results) if result is None]
        events = self.events(
            *([part[at] for at in places] if part else [] for part in (values, keys, headers))
        )
        for place, event in zip(places, events, strict=True):
            results[place] = event
        return results


class _ServedDecoder(TopicDecoder):
    def events(self, values: Sequence[bytes], keys: object, headers: object = ()) -> list[Event | Refusal]:
        from shoal.formats.served import unpack_served

        return unpack_served(values, self._settings)


def decoder_of(settings: Settings, role: str, registry: SchemaRegistry) -> TopicDecoder:
    if role != "served":
        return TopicDecoder(settings, role, registry)
    unmapped = settings.model_copy(update={"input": Input(), "max_record_bytes": 2 * RECORD_BYTES})
    return _ServedDecoder(unmapped, "events", registry)


def decoders_by_topic(settings: Settings, registry: SchemaRegistry) -> dict[str, TopicDecoder]:
    return {settings.topic(role): decoder_of(settings, role, registry) for role in settings.source_roles}


def _key_by_id(messages: Sequence[Message], events: Sequence[Any]) -> None:
    """A table without a primary key has records without keys, and a delete erases by its key."""
    for message, event in zip(messages, events, strict=True):
        if not message.key() and isinstance(event, Event) and event.id is not None:
            message.set_key(str(event.id).encode())


def _longest(parts: list[bytes | None]) -> int:
    return max(map(len, filter(None, parts)), default=0)


def _add_frames(parts: list[bytes | None], messages: Sequence[Message], header: str) -> None:
    if any(map(headers_of, messages)):
        for place, (part, message) in enumerate(zip(parts, messages, strict=True)):
            if part is not None and (frame := dict(headers_of(message)).get(header)):
                parts[place] = frame + part
