"""A change log's records as what the pipeline knows: events, late labels and deletions."""

from collections.abc import Sequence
from typing import Any

from shoal.config.records import FeatureLists, TopicMapping
from shoal.learners.labels import class_name
from shoal.records.changes.debezium import OLD_KEY_HEADER, Change, change_of, kind_of
from shoal.records.events import Refusal
from shoal.records.formats import each_or_refusal
from shoal.records.mapping import Mapper
from shoal.records.paths import Extras
from shoal.records.types import Event


class Ignored(Event, gc=False, kw_only=True):
    """Stands for a sound record that holds nothing to predict, learn or erase. It must not reach the pipeline."""

    reason: str


IGNORED = {
    reason: Ignored(reason=reason)
    for reason in ("no_label", "same_label", "new_key", "no_key", "delete", "truncate", "notice")
}
DELETION = Event()
"""Erases what waits under its record's key, as a tombstone does. It is compared by identity."""


class ChangeMapper:
    """`role` is `events` or `labels`. The mapping's paths lead into the row."""

    def __init__(self, role: str, mapping: TopicMapping, lists: FeatureLists) -> None:
        self._role, self._mapping = role, mapping
        self._mapper = Mapper(role, mapping, lists)

    def events(self, records: list[Any], extras: Extras) -> list[Event | Refusal]:
        """The records are parsed already, and may be refusals."""
        changes = each_or_refusal(_unless_refused, records)
        rows = [each.row if isinstance(each, Change) else {} for each in changes]
        earlier = [each.before if isinstance(each, Change) else {} for each in changes]
        labels, old_labels = self._mapper.labels(rows, extras), self._mapper.labels(earlier, extras)
        moves = extras.header(OLD_KEY_HEADER)
        results: list[Any] = list(map(self._outcome, changes, labels, old_labels, moves))
        for make, wanted in (self._mapper.events, "event"), (self._mapper.late_labels, "label"):
            chosen = [place for place, result in enumerate(results) if result == wanted]
            for place, event in zip(
                chosen, make([rows[at] for at in chosen], extras.at(chosen)), strict=True
            ):
                results[place] = event
        return results

    def _outcome(self, change: Change | Refusal, label: Any, old_label: Any, old_key: Any) -> Any:
        """The result itself, or whether to make an `event` or a `label` of the row."""
        if isinstance(change, Refusal):
            return change
        if change.kind not in ("insert", "update"):
            return _without_row(change.kind, self._role)
        if change.kind == "insert" and self._role == "events":
            # A labelled row under a new key has been served, and its fields are no longer those of its event.
            return IGNORED["new_key"] if old_key is not None and label is not None else "event"
        if label is None:
            return IGNORED["no_label"]
        if change.kind == "update" and self._keeps_label(change, label, old_label):
            return IGNORED["same_label"]
        return "label"

    def _keeps_label(self, change: Change, label: Any, old_label: Any) -> bool:
        if not (path := self._mapping.label):
            return True
        if change.updated is not None:
            return path.partition(".")[0] not in change.updated
        is_known = old_label is not None and not isinstance(label, Refusal) and not path.startswith("$")
        return is_known and class_name(old_label) == class_name(label)


def ignored_among(events: Sequence[Event]) -> dict[int, str]:
    """The reasons, by place."""
    return {place: event.reason for place, event in enumerate(events) if isinstance(event, Ignored)}


def without_rows(records: Sequence[Any], role: str) -> list[Event | None]:
    """For a mapping that reaches into `after` by itself: what each record stands for, if it has no such row."""
    kinds = map(kind_of, records)
    return [None if kind in (None, "insert", "update") else _without_row(str(kind), role) for kind in kinds]


def _without_row(kind: str, role: str) -> Event:
    return DELETION if (kind, role) == ("delete", "events") else IGNORED[kind]


def _unless_refused(record: Any) -> Change | Refusal:
    return record if isinstance(record, Refusal) else change_of(record)
