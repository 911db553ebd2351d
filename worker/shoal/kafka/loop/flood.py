"""Tells a wrong setting, under which nearly every record is refused, from one bad producer among good ones."""

import time
from collections import Counter, deque
from collections.abc import Mapping, Sequence

from shoal.errors import ShoalError
from shoal.kafka.clients import Clients
from shoal.kafka.decoding import TopicDecoder
from shoal.kafka.sample import newest_records
from shoal.records.events import Refusal
from shoal.records.types import Event

_JUDGED = 100
_MOST_REFUSED = 0.95
_LOOK_SECONDS = 3.0
_TRUST_SECONDS = 30.0


class FloodGuard:
    """Watches one topic. A run of bad records is a flood only if the topic's newest records are bad too."""

    def __init__(self, clients: Clients, role: str, decoder: TopicDecoder) -> None:
        self._clients, self._role, self._decoder = clients, role, decoder
        self._recent: deque[bool] = deque(maxlen=_JUDGED)
        self._trusted_until = 0.0

    def verdict(self, events: Sequence[Event], refusals: Mapping[int, Refusal]) -> str | None:
        """Takes a batch and its refusals. Says why, if they must not become dead letters."""
        if not self._clients.settings.input.stop_when_refused:
            return None
        refused = _judged(events if refusals else events[-_JUDGED:], refusals)
        self._recent.extend(refused)
        if not refusals:
            return None
        share = len(refusals) / len(refused) if len(refused) >= _JUDGED else sum(self._recent) / _JUDGED
        if share <= _MOST_REFUSED or time.monotonic() < self._trusted_until:
            return None
        if self._has_good_records_ahead():
            self._trusted_until = time.monotonic() + _TRUST_SECONDS
            return None
        ((commonest, _),) = Counter(each.detail for each in refusals.values()).most_common(1)
        return (
            f"Nearly every record is refused: {commonest}. See to input.{self._role}, with `shoal check`. "
            "To dead-letter them all, set input.stop_when_refused=false."
        )

    def _has_good_records_ahead(self) -> bool:
        topic = self._clients.settings.topic(self._role)
        try:
            newest = newest_records(self._clients, topic, 10 * _JUDGED, _LOOK_SECONDS)
        except ShoalError:
            return False
        refused = _judged(*self._decoder.decode(newest))[-_JUDGED:]
        return not all(refused) and sum(refused) <= _MOST_REFUSED * len(refused)


def _judged(events: Sequence[Event], refusals: Mapping[int, Refusal]) -> list[bool]:
    """Whether each is refused. A tombstone or an ignored change is sound under any mapping, so it says nothing."""
    return [
        place in refusals
        for place, event in enumerate(events)
        if place in refusals or event.features is not None or event.label is not None
    ]
