"""Records of any shape to events. It works on a column at a time, which keeps the loops out of Python."""

import math
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import partial
from itertools import repeat
from types import GenericAlias, NoneType
from typing import Any

import msgspec

from shoal.config.records import ROLES, FeatureLists, TopicMapping
from shoal.learners.labels import class_name
from shoal.records.events import Refusal, RefusedError, checked, is_of_a_period, time_of, whole
from shoal.records.fields import FeatureReader, plain, values_at
from shoal.records.formats import each_or_refusal, refusals_among
from shoal.records.formats.connect import WRAPPING
from shoal.records.paths import Extras, Finder
from shoal.records.scanning.members import JsonMembers
from shoal.records.times import SURELY_MILLISECONDS, since_1970
from shoal.records.types import Event

Refusals = dict[int, Refusal]

_FIELDS = {field.name: field for field in msgspec.structs.fields(Event)}
_FIRST_ROW = re.compile(r"(.+?)\.0\.")
_OWN_PATHS = {name: name for name in _FIELDS if name != "features"}


class Mapper:
    """`role` is `events` or `labels`. A record on the labels topic has no features, whatever else it holds."""

    def __init__(self, role: str, mapping: TopicMapping, lists: FeatureLists) -> None:
        self._role, self._mapping = role, mapping
        self._paths = mapping.paths if mapping.is_mapped else _OWN_PATHS
        self._root = mapping.features if mapping.is_mapped else "features"
        prefix = f"{self._root}." if self._root else ""
        mapped = [path.removeprefix(prefix) for path in self._paths.values() if path.startswith(prefix)]
        self._read_features = FeatureReader(lists, mapped)
        self._unit = mapping.time_unit or (None if mapping.is_mapped else "ms")
        self._second_row = _second_row(mapping)

    def events(self, records: list[Any], extras: Extras) -> list[Event | Refusal]:
        """The records are parsed already, and may be refusals. They are used up."""
        refusals: Refusals = {}
        extras = extras._replace(keys=_sound(extras.keys, refusals, None))
        records = _sound(_objects(records, "The record is not an object"), refusals, {})
        columns = self._columns(partial(values_at, records), extras, refusals)
        features = self._features(records, refusals) if self._role == "events" else [None] * len(records)
        return self._assemble(columns | {"features": features}, refusals)

    def events_of_json(self, values: Sequence[bytes], extras: Extras) -> list[Event | Refusal]:
        """The same events sooner, with their features left as JSON. Raises ValueError for an unusual batch."""
        refusals: Refusals = {}
        members, is_wanted = JsonMembers(values), self._read_features.is_wanted
        if WRAPPING.issubset(members.names):
            raise ValueError("a schema says how to read the values")
        extras = extras._replace(keys=_sound(extras.keys, refusals, None))
        columns = self._columns(members.values_at, extras, refusals)
        features = members.features(self._root, is_wanted) if self._role == "events" else [None] * len(values)
        return self._assemble(columns | {"features": features}, refusals)

    def labels(self, records: list[dict[str, Any]], extras: Extras) -> list[Any]:
        """Each record's label, None, or a refusal."""
        if "label" not in self._paths:
            return [self._mapping.constant_label] * len(records)
        return self._column("label", partial(values_at, records), extras)

    def late_labels(self, records: list[dict[str, Any]], extras: Extras) -> list[Event | Refusal]:
        """Only each record's id and label, whatever else it holds."""
        refusals: Refusals = {}
        extras = extras._replace(keys=_sound(extras.keys, refusals, None))
        ids = _sound(self._column("id", partial(values_at, records), extras), refusals, None)
        labels = _sound(self.labels(records, extras), refusals, None)
        nameless = Refusal("invalid", f"A late label needs its id, at `{self._paths['id']}`")
        events = [
            nameless if key in (None, "") else Event(key, None, label)
            for key, label in zip(ids, labels, strict=True)
        ]
        return [refusals.get(place, event) for place, event in enumerate(events)]

    def _columns(self, in_value: Finder, extras: Extras, refusals: Refusals) -> dict[str, Iterable[Any]]:
        if self._second_row:
            several = Refusal(
                "invalid",
                f"The record holds several rows, such as `{self._second_row}`. Send each as a record",
            )
            _sound(
                [several if type(row) is dict else None for row in in_value(self._second_row)], refusals, None
            )
        columns: dict[str, Iterable[Any]] = {name: repeat(field.default) for name, field in _FIELDS.items()}
        for name in self._paths:
            columns[name] = _sound(self._column(name, in_value, extras), refusals, _FIELDS[name].default)
        if self._mapping.constant_label is not None:
            columns["label"] = repeat(self._mapping.constant_label)
        return columns

    def _assemble(self, columns: dict[str, Iterable[Any]], refusals: Refusals) -> list[Event | Refusal]:
        check = self._checked_label if self._role == "labels" else self._checked_event
        results = each_or_refusal(check, map(Event, *columns.values()))
        for place, refusal in refusals.items():
            results[place] = refusal
        return results

    def _column(self, name: str, in_value: Finder, extras: Extras) -> list[Any]:
        values = extras.found_at(self._paths[name], in_value)
        kinds = set(map(type, values))
        if kinds <= {NoneType}:
            return [_FIELDS[name].default] * len(values)
        if name == "time":
            return (
                values
                if kinds == {int} and self._are_milliseconds(values)
                else each_or_refusal(self._time, values)
            )
        try:
            column: list[Any] = msgspec.convert(values, GenericAlias(list, _FIELDS[name].type))
        except msgspec.ValidationError:
            column = each_or_refusal(partial(self._cell, name), values)
        if name == "label" and (no_label := self._mapping.no_label):
            return [None if class_name(label) in no_label else label for label in column]
        return column

    def _cell(self, name: str, value: Any) -> Any:
        """The slower way, for values that are not yet in the plain form."""
        if isinstance(value, Refusal):
            return value
        value, field = value if name == "period" else plain(value), _FIELDS[name]
        if value is None or (value == "" and name == "label") or (type(value) is float and math.isnan(value)):
            return field.default
        try:
            return msgspec.convert(
                whole(value) if type(value) is float else value, field.type, strict=name != "period"
            )
        except msgspec.ValidationError as error:
            raise RefusedError("invalid", f"The {name} at `{self._paths[name]}` is unfit: {error}") from None

    def _are_milliseconds(self, times: list[int]) -> bool:
        plainly = self._unit in (None, "ms") and not self._mapping.time_format
        return plainly and min(times) in SURELY_MILLISECONDS and max(times) in SURELY_MILLISECONDS

    def _time(self, value: Any) -> int | Refusal | None:
        if value is None or value == "" or (type(value) is float and not math.isfinite(value)):
            return None
        if type(value) in (int, float, str):
            return time_of(value, self._unit, self._mapping.time_format)
        if isinstance(value, datetime):
            return since_1970(value)
        return (
            value
            if isinstance(value, Refusal)
            else Refusal("invalid", f"The time at `{self._paths['time']}` is neither a number nor text")
        )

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
        if event.features is None and self._mapping.is_mapped and not _stands_without_features(event):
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


def _second_row(mapping: TopicMapping) -> str | None:
    """Where the mapping reads the first row of a list, as `data.0`, the path of the row that it would cut off."""
    if first := _FIRST_ROW.match(f"{mapping.features}."):
        return f"{first[1]}.1"
    first = _FIRST_ROW.match(mapping.label or "")
    # An id outside the list says that the whole record is one event.
    return f"{first[1]}.1" if first and (not mapping.id or mapping.id.startswith(first[0])) else None


def _stands_without_features(event: Event) -> bool:
    return event.label is not None and (event.id is not None or is_of_a_period(event))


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
