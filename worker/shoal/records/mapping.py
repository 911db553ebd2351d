"""Records of any shape to events. It works on a column at a time, which keeps the loops out of Python."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import repeat
from types import GenericAlias, NoneType
from typing import Any

import msgspec

from shoal.config.records import KEY_PATH, ROLES, FeatureLists, TopicMapping
from shoal.records.events import Refusal, RefusedError, checked
from shoal.records.fields import FeatureReader, plain, values_at
from shoal.records.formats import each_or_refusal, refusals_among
from shoal.records.scanning.members import JsonMembers
from shoal.records.types import Event

Refusals = dict[int, Refusal]
Finder = Callable[[str], list[Any]]

_FIELDS = {field.name: field for field in msgspec.structs.fields(Event)}
_OWN_PATHS = {name: name for name in _FIELDS if name != "features"}
_NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}


class Mapper:
    """`role` is `events` or `labels`. A record on the labels topic has no features, whatever else it holds."""

    def __init__(self, role: str, mapping: TopicMapping, lists: FeatureLists) -> None:
        self._role, self._mapping = role, mapping
        self._paths = mapping.paths if mapping.is_mapped else _OWN_PATHS
        self._root = mapping.features if mapping.is_mapped else "features"
        prefix = f"{self._root}." if self._root else ""
        mapped = [path.removeprefix(prefix) for path in self._paths.values() if path.startswith(prefix)]
        self._read_features = FeatureReader(lists, mapped)

    def events(self, records: list[Any], keys: Sequence[Any]) -> list[Event | Refusal]:
        """The records and keys are parsed already, and may be refusals. The records are used up."""
        refusals: Refusals = {}
        keys = _sound(keys, refusals, None)
        records = _sound(_objects(records, "The record is not an object"), refusals, {})
        columns = self._columns(partial(values_at, records), keys, refusals)
        features = self._features(records, refusals) if self._role == "events" else [None] * len(keys)
        return self._assemble(columns | {"features": features}, refusals)

    def events_of_json(self, values: Sequence[bytes], keys: Sequence[Any]) -> list[Event | Refusal]:
        """The same events sooner, with their features left as JSON. Raises ValueError for an unusual batch."""
        refusals: Refusals = {}
        members, is_wanted = JsonMembers(values), self._read_features.is_wanted
        columns = self._columns(members.values_at, _sound(keys, refusals, None), refusals)
        features = members.features(self._root, is_wanted) if self._role == "events" else [None] * len(keys)
        return self._assemble(columns | {"features": features}, refusals)

    def _columns(self, in_value: Finder, keys: list[Any], refusals: Refusals) -> dict[str, Iterable[Any]]:
        columns: dict[str, Iterable[Any]] = {name: repeat(field.default) for name, field in _FIELDS.items()}
        for name, path in self._paths.items():
            column = self._column(name, found_at(path, in_value, keys))
            columns[name] = _sound(column, refusals, _FIELDS[name].default)
        if self._mapping.constant_label is not None:
            columns["label"] = repeat(self._mapping.constant_label)
        return columns

    def _assemble(self, columns: dict[str, Iterable[Any]], refusals: Refusals) -> list[Event | Refusal]:
        check = self._checked_label if self._role == "labels" else self._checked_event
        results = each_or_refusal(check, map(Event, *columns.values()))
        for place, refusal in refusals.items():
            results[place] = refusal
        return results

    def _column(self, name: str, values: list[Any]) -> list[Any]:
        kinds, unit = set(map(type, values)), self._mapping.time_unit
        if kinds == {NoneType}:
            return [_FIELDS[name].default] * len(values)
        if name == "time" and (kinds, unit) != ({int}, "ms"):
            values = list(map(partial(_time, _NANOSECONDS[unit]), values))
        try:
            column: list[Any] = msgspec.convert(values, GenericAlias(list, _FIELDS[name].type))
        except msgspec.ValidationError:
            return each_or_refusal(partial(self._cell, name), values)
        return column

    def _cell(self, name: str, value: Any) -> Any:
        """The slower way, for values that are not yet in the plain form."""
        value, field = plain(value), _FIELDS[name]
        if value is None or (value == "" and name == "label") or (type(value) is float and math.isnan(value)):
            return field.default
        if type(value) is float and value.is_integer():
            value = int(value)
        try:
            return msgspec.convert(value, field.type, strict=name != "period")
        except msgspec.ValidationError as error:
            raise RefusedError("invalid", f"The {name} at `{self._paths[name]}` is unfit: {error}") from None

    def _features(self, records: list[Any], refusals: Refusals) -> list[Any]:
        """None for a record that has none, and so is only a label."""
        if not self._root:
            return [row or None for row in _sound(self._read_features(records), refusals, None)]
        found = values_at(records, self._root)
        objects = _objects(
            [{} if each is None else each for each in found], f"`{self._root}` is not an object"
        )
        rows = _sound(self._read_features(_sound(objects, refusals, {})), refusals, None)
        if self._mapping.is_mapped:
            return [row or None for row in rows]
        return [None if each is None else row for each, row in zip(found, rows, strict=True)]

    def _checked_event(self, event: Event) -> Event:
        if event.features is None and self._mapping.is_mapped and (event.id is None or event.label is None):
            raise RefusedError(
                "invalid", "The mapping and the feature lists leave no features, nor an id with a label"
            )
        return checked(event)

    def _checked_label(self, event: Event) -> Event:
        for name in ROLES[:2]:
            if getattr(event, name) is None:
                where = self._paths[name]
                raise RefusedError("invalid", f"A record on the labels topic needs its {name}, at `{where}`")
        return checked(event)


def found_at(path: str, in_value: Finder, keys: list[Any]) -> list[Any]:
    """What each record has at a path, which may lead into its key."""
    if path == KEY_PATH:
        return keys
    if path.startswith(f"{KEY_PATH}."):
        return values_at(keys, path.removeprefix(f"{KEY_PATH}."))
    return in_value(path)


def _objects(values: list[Any], complaint: str) -> list[Any]:
    if set(map(type, values)) <= {dict}:
        return values
    return [each if isinstance(each, dict | Refusal) else Refusal("invalid", complaint) for each in values]


def _sound(values: Sequence[Any], refusals: Refusals, filler: Any) -> list[Any]:
    """Notes each record's first refusal, and leaves something harmless in its place."""
    sound = list(values)
    for place, refusal in refusals_among(values).items():
        refusals.setdefault(place, refusal)
        sound[place] = filler
    return sound


def _time(unit_nanoseconds: int, value: Any) -> Any:
    """Numbers become milliseconds. Text that is no number is left to be read as ISO 8601."""
    if type(value) is int:
        return value * unit_nanoseconds // 10**6
    if type(value) is str:
        if "-" in value or len(value) == len("YYYYMMDD"):
            return value
        with suppress(ValueError):
            value = float(value)
    if type(value) is float:
        return value * (unit_nanoseconds / 10**6) if math.isfinite(value) else None
    return None if value == "" else plain(value)
