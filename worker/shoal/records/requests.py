"""Reads the JSON of HTTP requests as events, with the deployment's mapping but not its format or envelope."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import msgspec

from shoal.config import Settings
from shoal.config.records import HEADERS_PATH, KEY_PATH, Input, TopicMapping
from shoal.records.admission import inadmissible
from shoal.records.decoding import Decoder
from shoal.records.events import Refusal, RefusedError, parse_leniently
from shoal.records.formats import refusals_among
from shoal.records.paths import Headers
from shoal.records.types import Event

_decode_list = msgspec.json.Decoder(list[msgspec.Raw]).decode
_FILLER = Event(features={})
_NO_FEATURES = Refusal(
    "invalid", "The record has nothing to predict. Send it to the events topic, or as a label with an id"
)


class Request(NamedTuple):
    values: list[bytes]
    is_list: bool
    key: bytes | None
    """What the records' key would be in Kafka."""
    headers: Headers


class RequestReader:
    """`role` is `events` or `labels`."""

    def __init__(self, settings: Settings, role: str) -> None:
        given = getattr(settings.input, role if settings.topics.labels else "events")
        only = Input.model_construct(events=_for_callers(given), labels=_for_callers(given))
        self._settings, self._role = settings, role
        keyed = only.events.model_copy(update={"envelope": given.envelope})
        self._decoder = Decoder(settings.model_copy(update={"input": only}), role, _no_registry, keyed)
        paths = self._decoder.mapping.paths
        self.header_names = [
            it.partition(".")[2] for it in paths.values() if it.startswith(f"{HEADERS_PATH}.")
        ]
        self._id_is_outside = paths.get("id", "").startswith("$")

    def request(self, body: bytes, key: bytes | None, headers: Headers) -> Request:
        """One record, or a list of them. Raises RefusedError."""
        is_list, limit = body.lstrip(b" \t\r\n\xef\xbb\xbf").startswith(b"["), self._settings.max_record_bytes
        values = _items(body) if is_list else [body]
        if len(values) > (most := self._settings.serve.max_events):
            raise RefusedError("too_large", f"The list is longer than serve.max_events, {most}")
        if len(body) + len(key or b"") > limit and max(map(len, values), default=0) + len(key or b"") > limit:
            raise RefusedError("too_large", f"A record is larger than max_record_bytes, {limit}")
        if self._id_is_outside and len(values) > 1:
            raise RefusedError(
                "invalid", "The id is mapped to the key or a header, so send one record at a time"
            )
        return Request(values, is_list, key, headers)

    def events(self, requests: Sequence[Request]) -> list[list[Event] | Refusal]:
        """Each request's events. One invalid record refuses its whole request."""
        values = [value for request in requests for value in request.values]
        keys = [request.key for request in requests for _ in request.values]
        headers = [it.headers for it in requests for _ in it.values] if self.header_names else []
        events: list[Any] = self._decoder.events(values, keys, headers) if values else []
        if refusals := refusals_among(events):
            events = [_FILLER if place in refusals else event for place, event in enumerate(events)]
        refusals |= inadmissible(events, self._settings.forecast)
        if self._role == "events":
            refusals |= {
                at: _NO_FEATURES for at, it in enumerate(events) if it.features is None or it.learn_only
            }
        results, stop = list[list[Event] | Refusal](), 0
        for request in requests:
            start, stop = stop, stop + len(request.values)
            if refusals and (unfit := [at for at in range(start, stop) if at in refusals]):
                reason, detail = refusals[unfit[0]]
                results.append(Refusal(reason, f"Record {unfit[0] - start}: " * request.is_list + detail))
            else:
                results.append(events[start:stop])
        return results


def _for_callers(mapping: TopicMapping) -> TopicMapping:
    named = {"id": mapping.id or KEY_PATH} if mapping.envelope else {}
    return mapping.model_copy(update={"format": "json", "key_format": None, "envelope": None} | named)


def _items(body: bytes) -> list[bytes]:
    try:
        return list(map(bytes, _decode_list(body)))
    except (ValueError, RecursionError):
        return [json.dumps(item).encode() for item in parse_leniently(body)]


def _no_registry(*_: object) -> NoReturn:
    raise AssertionError("JSON needs no schema")
