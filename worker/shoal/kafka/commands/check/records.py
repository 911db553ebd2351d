"""How the newest records of an input topic are read."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec
from confluent_kafka import Message

from shoal.kafka.clients import Clients
from shoal.kafka.commands.check.clock import check_clock
from shoal.kafka.commands.check.compaction import check_compaction
from shoal.kafka.commands.check.mapping import check_mapping, guess_format
from shoal.kafka.commands.check.verdicts import (
    SECONDS,
    Finding,
    Sample,
    Verdicts,
    failure,
    note,
    passed,
    warning,
)
from shoal.kafka.decoding import TopicDecoder
from shoal.kafka.registry import SchemaRegistry
from shoal.kafka.sample import newest_records
from shoal.kafka.topics import partition_counts
from shoal.records.changes.advice import advice_on
from shoal.records.events import Refusal
from shoal.records.formats import refusals_among
from shoal.records.formats.framed import UNAVAILABLE
from shoal.records.preview import preview
from shoal.records.scanning.features import features_of
from shoal.records.types import Event

_SAMPLE = 5000
_SHOWN, _SHOWN_FEATURES = 3, 12


def check_records(clients: Clients, role: str) -> Finding[list[Event]]:
    """Gives the events that a worker would serve."""
    settings, topic = clients.settings, clients.settings.topic(role)
    if topic not in partition_counts(clients):
        return []  # The check of the topics has said so.
    if not (messages := newest_records(clients, topic, _SAMPLE, SECONDS)):
        yield note(role, f"{topic} holds no records yet, so its format and mapping are unchecked.")
        yield from check_compaction(clients, role, [])
        return []
    registry = SchemaRegistry(settings, batch_seconds=SECONDS)
    decoder = TopicDecoder(settings, role, registry)
    events, refusals = decoder.decode(messages)
    records, extras = decoder.parsed(messages)
    # Refusals, and a change log's deletes and ignored records, leave an empty event.
    served = [
        (messages[at], e)
        for at, e in enumerate(events)
        if at not in refusals and (e.features, e.id, e.entity) != (None, None, None)
    ]
    yield from _report_refusals(role, messages, refusals)
    if 2 * len(refusals_among(records)) > len(records):
        yield from guess_format(role, decoder.format, decoder.contents(messages)[0], registry)
    read = [event for _, event in served]
    for is_fault, text in advice_on(role, getattr(settings.input, role), records, read):
        yield (failure if is_fault else warning)(role, text)
    yield from check_mapping(settings, role, decoder.rows(records), extras, read)
    if served:
        yield passed(role, f"{len(served):,} of the newest {len(messages):,} records of {topic} are read:")
    for message, event in served[-_SHOWN:]:
        yield note(role, f"{_origin(message)} {_shown(event)}")
    if role == "events":
        yield from _check_entities(served)
        yield from check_clock(clients, decoder, messages)
    yield from check_compaction(clients, role, served)
    return read


def _report_refusals(role: str, messages: Sequence[Message], refusals: dict[int, Refusal]) -> Verdicts:
    """A few bad records are a producer's fault. Most of them being bad is the settings'."""
    report = failure if 2 * len(refusals) > len(messages) else warning
    examples = {refusal.reason: place for place, refusal in refusals.items()}
    for reason, count in Counter(refusal.reason for refusal in refusals.values()).most_common():
        message, detail = messages[examples[reason]], refusals[examples[reason]].detail
        fate = "would have to wait" if reason == UNAVAILABLE else f"would be refused as {reason}"
        report = failure if reason == UNAVAILABLE else report
        yield report(role, f"{count:,} of the newest {len(messages):,} records {fate}. {detail}.")
        yield note(role, f"{_origin(message)} {preview(message.value() or b'')}")
        report = warning


def _check_entities(served: Sample) -> Verdicts:
    partitions: dict[str, set[int]] = defaultdict(set)
    for message, event in served:
        if event.entity is not None and event.features is not None:
            partitions[str(event.entity)].add(message.partition() or 0)
    if split := [entity for entity, found in partitions.items() if len(found) > 1]:
        yield failure(
            "events",
            f"{len(split):,} of {len(partitions):,} entities have events on several partitions, such as "
            f"{preview(split[0], 60)} on {sorted(partitions[split[0]])}, which splits their histories. "
            "Key the events by entity, with one partitioner in all producers.",
        )


def _origin(message: Message) -> str:
    return f"{message.topic()}/{message.partition()}@{message.offset()}"


def _shown(event: Event) -> str:
    features = list(features_of(event).items())
    short = msgspec.structs.replace(event, features=event.features and dict(features[:_SHOWN_FEATURES]))
    more = f" and {len(features) - _SHOWN_FEATURES} more features" * (len(features) > _SHOWN_FEATURES)
    return preview(msgspec.json.encode(short), 600) + more
