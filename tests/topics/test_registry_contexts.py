"""Confluent's registry numbers the schemas of each context apart. Apicurio has no contexts, so this is a stand-in."""

import json
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from shoal.config.sources import load_settings
from shoal.errors import ShoalError
from shoal.kafka.registry import SchemaRegistry
from shoal.records.decoding import Decoder
from tests.rig.registry import serving


def schema(name, field, kind, refers_to=None):
    text = json.dumps({"type": "record", "name": name, "fields": [{"name": field, "type": kind}]})
    references = [{"name": kind, "subject": refers_to, "version": 1}] if refers_to else []
    return {"schema": text, "references": references, "subject": name, "id": 1, "version": 1}


ANSWERS = {
    ("/schemas/ids/1", None): schema("Other", "wrong", "int"),
    ("/schemas/ids/1", "payments-value"): schema("Payment", "shop", "Shop", ":.staging:shop"),
    ("/subjects/:.staging:shop/versions/1", None): schema("Shop", "town", "Town", "town"),
    ("/subjects/:.staging:town/versions/1", None): schema("Town", "size", "int"),
    ("/subjects/town/versions/1", None): schema("Town", "wrong", "int"),
    ("/schemas/ids/2", None): schema("NamedAfterItsRecord", "amount", "int"),
}


def answer(request):
    address = urlsplit(request.path)
    found = ANSWERS.get((unquote(address.path), parse_qs(address.query).get("subject", [None])[0]))
    return 200 if found else 404, json.dumps(found or {"error_code": 40403, "message": "Not found"}).encode()


def test_a_schema_is_looked_up_under_its_topics_subject_and_else_without():
    with serving(answer) as url:
        given = [
            f"registry.url={url}",
            "topics.events=payments",
            "input.events.format=avro",
            "input.events.label=y",
        ]
        settings = load_settings(None, given)
        decoder = Decoder(settings, "events", SchemaRegistry(settings, batch_seconds=60).look_up)
        *events, unknown = decoder.events(
            [bytes([0, 0, 0, 0, number, 6]) for number in (1, 2, 3)], [None] * 3
        )
    assert [event.features for event in events] == [{"shop.town.size": 3}, {"amount": 3}]
    assert unknown.reason == "unknown_schema"


@pytest.mark.parametrize(
    "name",
    [
        "timeout",
        "cache.capacity",
        "cache.latest.ttl.sec",
        "max.retries",
        "retries.wait.ms",
        "retries.max.wait.ms",
    ],
)
def test_a_numeric_property_is_accepted(name):
    with serving(answer) as url:
        settings = load_settings(None, [f"registry.url={url}", f"registry.{name}=50"])
        assert "amount" in SchemaRegistry(settings, batch_seconds=60).look_up(2).text


def test_a_numeric_property_that_is_no_number_is_refused():
    with pytest.raises(ShoalError, match="Invalid setting registry"):
        SchemaRegistry(load_settings(None, ["registry.url=http://127.0.0.1", "registry.cache.capacity=many"]))
