"""One input topic's bytes to events: its format, then its mapping."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from shoal.config import Settings
from shoal.config.records import KEY_PATH, FeatureLists, TopicMapping
from shoal.records.events import Refusal, decode_event, plain_events
from shoal.records.formats import Parser, each_or_refusal, refusals_among
from shoal.records.formats.framed import FramedParser, SchemaId, WriterSchema
from shoal.records.formats.schemaless import PARSERS
from shoal.records.mapping import Mapper
from shoal.records.types import Event


def own_json(values: Sequence[bytes]) -> list[Event | Refusal]:
    """Shoal's own events as JSON, which need no mapping."""
    return [*(plain_events(values) or each_or_refusal(decode_event, values))]


class Decoder:
    """`role` is `events` or `labels`. `look_up` asks the schema registry."""

    def __init__(self, settings: Settings, role: str, look_up: Callable[[SchemaId], WriterSchema]) -> None:
        def parser(name: str) -> Parser:
            return PARSERS.get(name) or FramedParser(name, look_up)

        mapping: TopicMapping = getattr(settings.input, role)
        self.format = settings.input.format_of(role)
        self.key_format = _key_format(mapping, self.format)
        self.parse_values = parser(self.format)
        self._parse_keys = parser(self.key_format) if self.key_format else None
        self._mapper = Mapper(role, mapping, settings.features)
        untouched = not mapping.is_mapped and settings.features == FeatureLists()
        self._role, self._is_own_json = role, untouched and self.format == "json"
        # Compile the kernels now, since a first batch has no time for it.
        if self.format == "json" and not untouched:
            self.events([b"{}"], [None])

    def events(self, values: Sequence[bytes], keys: Sequence[bytes | None]) -> list[Event | Refusal]:
        if self._is_own_json:
            events = own_json(values)
            if self._role == "events" or all(map(_is_bare_label, events)):
                return events
        parsed_keys = self.parse_keys(keys)
        if self.format == "json" and not self._is_own_json:
            with suppress(ValueError, RecursionError):
                return self._mapper.events_of_json(values, parsed_keys)
        return self._mapper.events(self.parse_values(values), parsed_keys)

    def parse_keys(self, keys: Sequence[bytes | None]) -> list[Any]:
        """None for a record without a key, and for all where the mapping does not look at keys."""
        if not self._parse_keys:
            return [None] * len(keys)
        found = iter(self._parse_keys(list(filter(None, keys))))
        parsed = [next(found) if key else None for key in keys]
        for place, (reason, detail) in refusals_among(parsed).items():
            parsed[place] = Refusal(reason, f"The key is refused. {detail}")
        return parsed


def _is_bare_label(event: Event | Refusal) -> bool:
    """An event without features was already refused unless it has an id and a label."""
    return isinstance(event, Event) and event.features is None


def _key_format(mapping: TopicMapping, value_format: str) -> str | None:
    paths = mapping.paths.values()
    if any(path.startswith(f"{KEY_PATH}.") for path in paths):
        return mapping.key_format or value_format
    return (mapping.key_format or "text") if KEY_PATH in paths else None
