"""Tells a wrong setting, under which nearly every record is refused, from one bad producer among good ones."""

import time
from collections import Counter, deque
from collections.abc import Mapping, Sequence

from confluent_kafka import Message

from shoal.errors import ShoalError
from shoal.kafka.clients import Clients
from shoal.kafka.decoding import TopicDecoder
from shoal.kafka.sample import newest_records
from shoal.records.events import Refusal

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

    def verdict(self, messages: Sequence[Message], refusals: Mapping[int, Refusal]) -> str | None:
        """Takes a batch and its refusals. Says why, if they must not become dead letters."""
        if not self._clients.settings.input.stop_when_refused:
            return None
        # A tombstone is sound in any format, so it says nothing.
        places = range(len(messages)) if refusals else range(len(messages))[-_JUDGED:]
        refused = [place in refusals for place in places if messages[place].value() is not None]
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
            newest = newest_records(self._clients, topic, 10 * _JUDGED, _LOOK_SECONDS)[-_JUDGED:]
        except ShoalError:
            return False
        _, refusals = self._decoder.decode(newest)
        return len(refusals) < len(newest) and len(refusals) <= _MOST_REFUSED * len(newest)
