"""Decides what becomes of each fetched record: an event, a dead letter, or put back to be tried again."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
import structlog
from confluent_kafka import Message

from shoal.kafka import dead_letters
from shoal.kafka.clients import Clients, Source
from shoal.kafka.decoding import decoder_of
from shoal.kafka.loop.flood import FloodGuard
from shoal.kafka.loop.inputs import Fetched, Inputs, source_of
from shoal.kafka.registry import SchemaRegistry
from shoal.kafka.writer import Writer
from shoal.pipeline.batch import LABELS_TOPIC, TOMBSTONE, Batch
from shoal.records.changes.events import ignored_among
from shoal.records.events import REASONS, Refusal
from shoal.records.formats.framed import UNAVAILABLE
from shoal.records.types import Event
from shoal.telemetry.metrics import Metrics
from shoal.telemetry.timer import Timer

log = structlog.get_logger()

_RETRY_SECONDS = 2.0
_STALL_LOG_SECONDS = 60.0

_Decoded = tuple[list[Event], dict[int, Refusal], dict[int, str]]
"""The events, the refusals, and why some of the refused must wait instead."""


class Intake:
    def __init__(
        self, clients: Clients, inputs: Inputs, writer: Writer, registry: SchemaRegistry, metrics: Metrics
    ) -> None:
        self._inputs, self._writer, self._registry, self._metrics = inputs, writer, registry, metrics
        roles = clients.settings.source_roles
        self._decoders = {role: decoder_of(clients.settings, role, registry) for role in roles}
        self._guards = {role: FloodGuard(clients, role, self._decoders[role]) for role in roles}
        self._may_ignore = any(decoder.reads_changes for decoder in self._decoders.values())
        self._stalls: dict[Source, int] = {}
        """The offset at which each stalled partition waits."""
        self._log_timer = Timer(_STALL_LOG_SECONDS)

    def take(self, fetched: Fetched, counts: Counter[str]) -> Batch:
        """Adds the dead letters and the ignored changes to `counts`, by reason."""
        self._registry.begin_batch()
        messages = fetched.messages
        events, refusals, obstacles = self._decode(fetched)
        keys = list(map(Message.key, messages))
        ignored = ignored_among(events) if self._may_ignore else {}
        if not refusals and not ignored:
            return Batch(events, keys, fetched.partitions, fetched.timestamps)
        put_back = set(self._put_back(messages, obstacles)) if obstacles else set()
        for place in sorted(refusals.keys() - put_back):
            # One line a commit, so that a flood of bad records does not flood the log.
            dead_letters.forward(
                messages[place], refusals[place], self._writer, logged=counts.keys().isdisjoint(REASONS)
            )
            counts[refusals[place].reason] += 1
        counts.update(reason for place, reason in ignored.items() if place not in put_back)
        kept = np.delete(np.arange(len(events)), list(refusals.keys() | ignored.keys() | put_back))
        events, keys = [events[i] for i in kept], [keys[i] for i in kept]
        return Batch(events, keys, fetched.partitions[kept], fetched.timestamps[kept])

    def report_stalls(self) -> bool:
        """Whether any partition is stalled. One that has moved on, or to another replica, no longer is."""
        positions, before = self._inputs.positions, len(self._stalls)
        self._stalls = {
            source: offset
            for source, offset in self._stalls.items()
            if source in positions and positions[source].offset <= offset
        }
        if before and not self._stalls:
            log.info("taking input again")
            self._log_timer = Timer(_STALL_LOG_SECONDS)
        self._metrics.stalled.set(len(self._stalls))
        return bool(self._stalls)

    def _decode(self, fetched: Fetched) -> _Decoded:
        are_labels = fetched.partitions == LABELS_TOPIC
        if not are_labels.any() and fetched.served is None:
            return self._decode_topic("events", fetched.messages)
        served = np.zeros_like(are_labels) if fetched.served is None else fetched.served
        events = np.full(len(are_labels), TOMBSTONE, object)
        refusals: dict[int, Refusal] = {}
        obstacles: dict[int, str] = {}
        for role, chosen in (("events", ~are_labels & ~served), ("labels", are_labels), ("served", served)):
            if not (places := np.flatnonzero(chosen).tolist()):
                continue
            found, refused, waiting = self._decode_topic(role, [fetched.messages[at] for at in places])
            events[chosen] = np.fromiter(found, object, len(found))
            refusals |= {places[at]: refusal for at, refusal in refused.items()}
            obstacles |= {places[at]: why for at, why in waiting.items()}
        return events.tolist(), refusals, obstacles

    def _decode_topic(self, role: str, messages: list[Message]) -> _Decoded:
        events, refusals = self._decoders[role].decode(messages)
        if outages := {at: each.detail for at, each in refusals.items() if each.reason == UNAVAILABLE}:
            return events, refusals, outages
        flood = self._guards[role].verdict(events, refusals)
        return events, refusals, dict.fromkeys(refusals, flood) if flood else {}

    def _put_back(self, messages: list[Message], obstacles: dict[int, str]) -> Iterator[int]:
        """Each partition is served up to its first obstacle. Yields the places of the rest."""
        stalled: set[Source] = set()
        for place, message in enumerate(messages):
            source = source_of(message)
            if place in obstacles and source not in stalled:
                stalled.add(source)
                self._stall(message, obstacles[place])
            if source in stalled:
                yield place

    def _stall(self, message: Message, why: str) -> None:
        topic, partition = source = source_of(message)
        self._inputs.put_back(message, _RETRY_SECONDS)
        offset = self._stalls[source] = message.offset() or 0
        if self._log_timer.fires():
            log.error("stopped taking input", reason=why, topic=topic, partition=partition, offset=offset)
