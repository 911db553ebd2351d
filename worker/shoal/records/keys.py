"""Parses records' keys, where a mapping looks at them."""

from collections.abc import Callable, Sequence
from typing import Any

from shoal.config.records import KEY_PATH, TopicMapping
from shoal.records.events import Refusal
from shoal.records.formats import Parser, refusals_among
from shoal.records.formats.connect import payload_of


class KeyReader:
    def __init__(self, mapping: TopicMapping, value_format: str, parser: Callable[[str], Parser]) -> None:
        self.format = _format(mapping, value_format)
        self._parse = parser(self.format) if self.format else None
        self._is_change_log = bool(mapping.envelope)
        # Connectors are often told to write their keys as text, whatever the values' format.
        self._parse_text = parser("text") if mapping.envelope and not mapping.key_format else None

    def __call__(self, keys: Sequence[bytes | None]) -> list[Any]:
        """None for a record without a key, and for all where the mapping does not look at keys."""
        if not self._parse:
            return [None] * len(keys)
        found = iter(self._parse(list(filter(None, keys))))
        parsed = [next(found) if key else None for key in keys]
        for place, (reason, detail) in refusals_among(parsed).items():
            if self._parse_text and reason == "malformed":
                (parsed[place],) = self._parse_text([keys[place] or b""])
            if isinstance(parsed[place], Refusal):
                parsed[place] = Refusal(reason, f"The key is refused. {detail}")
        return list(map(payload_of, parsed)) if self._is_change_log else parsed


def _format(mapping: TopicMapping, value_format: str) -> str | None:
    paths = [path for path in mapping.paths.values() if path.partition(".")[0] == KEY_PATH]
    has_fields = mapping.envelope or any(path != KEY_PATH for path in paths)
    return (mapping.key_format or (value_format if has_fields else "text")) if paths else None
