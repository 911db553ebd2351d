"""One input topic's bytes to events: its format, then its mapping."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from shoal.config import Settings
from shoal.config.records import FeatureLists, TopicMapping
from shoal.learners.targets import Target
from shoal.records.changes.debezium import RowChange, change_of, primary_key
from shoal.records.changes.events import ChangeMapper, without_rows
from shoal.records.events import Refusal, decode_event, plain_events
from shoal.records.formats import Parser, each_or_refusal, refusals_among
from shoal.records.formats.framed import FramedParser, SchemaId, WriterSchema
from shoal.records.formats.schemaless import PARSERS
from shoal.records.keys import KeyReader
from shoal.records.mapping import Mapper
from shoal.records.paths import Headers, KeysAndHeaders
from shoal.records.types import Event


def own_json(values: Sequence[bytes], target: Target = "class") -> list[Event | Refusal]:
    """Shoal's own events as JSON, which need no mapping."""
    return [*(plain_events(values, target) or each_or_refusal(partial(decode_event, target=target), values))]


class Decoder:
    """`role` is `events` or `labels`. `look_up` asks the schema registry for an id under a subject."""

    def __init__(
        self,
        settings: Settings,
        role: str,
        look_up: Callable[[SchemaId, str], WriterSchema],
        key_mapping: TopicMapping | None = None,
    ) -> None:
        """`key_mapping` is for rows that come without their change log's envelope, but with its keys."""

        def parser(part: str, name: str) -> Parser:
            subject = f"{settings.topic(role)}-{part}"
            return PARSERS.get(name) or FramedParser(name, lambda number: look_up(number, subject))

        mapping: TopicMapping = getattr(settings.input, role)
        self.format = settings.input.format_of(role)
        self.parse_values = parser("value", self.format)
        key_mapping = key_mapping or mapping
        self._read_keys = KeyReader(key_mapping, self.format, partial(parser, "key"))
        self._whole_key = primary_key if key_mapping.envelope else None
        self.mapping, self.key_format = mapping, self._read_keys.format
        self._role, self._target = role, settings.target
        self._mapper = Mapper(role, mapping, settings.features, self._target)
        self._changes = (
            ChangeMapper(role, mapping, settings.features, self._target) if mapping.envelope else None
        )
        self.reads_changes = bool(mapping.envelope) or mapping.reaches_into_after
        """Whether an event may be a change log's `Deletion`, or `Ignored`."""
        is_read_anew = mapping.is_mapped or mapping.no_label or mapping.time_format
        untouched = not is_read_anew and settings.features == FeatureLists()
        self._is_own_json = untouched and self.format == "json"
        # Compile the kernels now, since a first batch has no time for it.
        if self.format == "json" and not untouched:
            self.events([b"{}"], [None])

    def events(
        self, values: Sequence[bytes], keys: Sequence[bytes | None], headers: Sequence[Headers] = ()
    ) -> list[Event | Refusal]:
        if self._is_own_json:
            events = own_json(values, self._target)
            if self._role == "events" or all(map(_is_bare_label, events)):
                return events
        extras = self.extras(keys, headers)
        if self._changes:
            return self._changes.events(self.parse_values(values), extras)
        events = self._mapped(values, extras)
        if self.reads_changes and (places := list(refusals_among(events))):
            records = self.parse_values([values[place] for place in places])
            for place, event in zip(places, without_rows(records, self._role), strict=True):
                events[place] = event or events[place]
        return events

    def rows(self, records: list[Any]) -> list[Any]:
        """Where the mapping's paths start in each parsed value: a change's row, or the value itself."""
        if not self._changes:
            return records
        changes = each_or_refusal(change_of, records)
        return [each.row if isinstance(each, RowChange) and each.row else None for each in changes]

    def extras(self, keys: Sequence[bytes | None], headers: Sequence[Headers] = ()) -> KeysAndHeaders:
        return KeysAndHeaders(self._read_keys(keys), headers, self._whole_key)

    def _mapped(self, values: Sequence[bytes], extras: KeysAndHeaders) -> list[Event | Refusal]:
        if self.format == "json" and not self._is_own_json:
            with suppress(ValueError, RecursionError):
                return self._mapper.events_of_json(values, extras)
        return self._mapper.events(self.parse_values(values), extras)


def _is_bare_label(event: Event | Refusal) -> bool:
    """Whether it has only an id and a label. One with neither features nor a label has been refused already."""
    return isinstance(event, Event) and event.features is None and event.id is not None
