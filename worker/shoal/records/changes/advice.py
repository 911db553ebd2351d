"""What a sample of a topic says about change logs and decimals, and which setting would read them right."""

import re
from base64 import b64decode
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from shoal.config.records import TopicMapping
from shoal.learners.labels import class_name
from shoal.records.changes.debezium import Change, change_of, kind_of
from shoal.records.formats import each_or_refusal
from shoal.records.preview import preview
from shoal.records.scanning.features import features_of
from shoal.records.types import Event

_SHORT_BASE64 = re.compile(r"(?=(?:.{4}){1,4}$)[A-Za-z0-9+/]+={0,2}")
_ENOUGH = 10


class Advice(NamedTuple):
    is_fault: bool
    """Whether the worker would be wrong. Otherwise it is worth a warning."""
    text: str


def advice_on(
    role: str, mapping: TopicMapping, records: Sequence[Any], events: Sequence[Event]
) -> list[Advice]:
    """`records` are the parsed values, and `events` those of them that were read, the oldest first."""
    return [*_on_envelope(role, mapping, records), *_on_decimals(events), *_on_first_labels(role, events)]


def is_change_log(records: Sequence[Any]) -> bool:
    return 2 * sum(kind_of(record) not in (None, "notice") for record in records) > len(records)


def _on_envelope(role: str, mapping: TopicMapping, records: Sequence[Any]) -> Iterator[Advice]:
    setting = f"input.{role}.envelope"
    if not is_change_log(records):
        if mapping.envelope and 2 * list(map(kind_of, records)).count(None) > len(records):
            yield Advice(True, f"These records are not in Debezium's envelope. Unset {setting}.")
        return
    changes = each_or_refusal(change_of, records)
    updates = [each for each in changes if isinstance(each, Change) and each.kind == "update"]
    if not mapping.envelope:
        harm = " As it is, each update is predicted again, and learned with its updated fields."
        yield Advice(
            not mapping.reaches_into_after,
            f"These records are Debezium's change log. Set {setting}: debezium, and give paths within the row, "
            f"without `after`.{harm * (role == 'events')}",
        )
    elif mapping.label and any(not each.before and each.updated is None for each in updates):
        yield Advice(
            False,
            "Updates do not hold the row as it was, so each one of a labelled row counts as a duplicate or an "
            "unmatched label. In PostgreSQL, ALTER TABLE ... REPLICA IDENTITY FULL ends that.",
        )


def _on_decimals(events: Sequence[Event]) -> Iterator[Advice]:
    values: dict[str, set[Any]] = defaultdict(set)
    for event in events:
        for name, value in features_of(event).items():
            values[name].add(value)
    for name in (name for name, found in values.items() if _are_decimals(found - {None})):
        yield Advice(
            True,
            f"The feature {preview(name)} looks like a decimal in base64, which cannot be read without its schema. "
            "Set the connector's decimal.handling.mode=string, or value.converter.schemas.enable=true. "
            "If it is no number, exclude it.",
        )


def _are_decimals(values: set[Any]) -> bool:
    """Java writes a decimal's digits in as few bytes as hold them."""
    if not all(isinstance(value, str) and _SHORT_BASE64.fullmatch(value) for value in values):
        return False
    numbers = [(int.from_bytes(each, signed=True), len(each)) for each in map(b64decode, values)]
    if any(size != max(number, ~number).bit_length() // 8 + 1 for number, size in numbers):
        return False
    # Words of four letters are base64 too. Without padding, the mark of an amount is a small first byte.
    small = sum(value[0] in "AB" and not (value.isupper() or value.istitle()) for value in values)
    return any("=" in value for value in values) or (len(values) >= _ENOUGH and 3 * small > len(values))


def _on_first_labels(role: str, events: Sequence[Event]) -> Iterator[Advice]:
    """A column's default, or Protobuf's zero, would be learned as the class, and the real label left out."""
    first: dict[str, str] = {}
    replaced = []
    labelled = [(e.id, class_name(e.label)) for e in events if e.id is not None and e.label is not None]
    for key, label in labelled:
        if (earlier := first.setdefault(str(key), label)) != label:
            replaced.append(earlier)
    if len(replaced) >= _ENOUGH and len(set(replaced)) == 1:
        yield Advice(
            True,
            f"{len(replaced):,} ids come with the label {preview(replaced[0], 60)} and later get another, but only "
            f"the first is learned. If it means that none is known yet, list it in input.{role}.no_label.",
        )
