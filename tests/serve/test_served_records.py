"""The format of requests and of served records."""

import pytest
from confluent_kafka import Message

from shoal.config import Settings
from shoal.errors import NewerFormatError
from shoal.formats.served import unpack_served
from shoal.kafka.decoding import decoder_of
from shoal.kafka.registry import SchemaRegistry
from shoal.records.events import Refusal
from shoal.records.requests import RequestReader
from tests.rig.callers import Caller, red, said, take, worker_with


def test_a_record_of_the_first_format_is_taken():
    record = (
        b'{"format":1,"event":{"id":"a","features":{"x":1}},"prediction":{"id":"a","predicted":1,"probabilities":'
        b'{"0":0.25,"1":0.75},"cluster":0,"model_epoch":0,"model_lessons":9,"holdout":true},"stands_for":4.0,'
        b'"aggregates":{"aggregates.x.since":null},"ticket":7}'
    )
    worker = worker_with()
    scored = take(worker, [record, b'{"format":1,"event":{"id":"a","label":0}}']).scored
    assert worker.predictions == said([record])
    assert (scored.chance[0], worker.right, worker.weights()) == (pytest.approx(0.25, abs=1e-3), [False], [4])


def test_an_event_dated_at_the_end_of_time_is_taken_as_it_was_answered():
    worker = worker_with()
    records = Caller(worker).ask([{"id": 1, "features": {"x": 1}, "time": "9999-12-31T23:59:59-05:00"}])
    take(worker, records)
    assert worker.predictions == said(records)


def test_a_damaged_record_is_refused_and_a_newer_one_stops_the_worker():
    (sound,) = Caller(worker_with()).ask(red("a"))
    taken = unpack_served([sound[:-9], b"[]", sound.replace(b'"features"', b'"f"'), sound], Settings())
    assert [type(it) is Refusal for it in taken] == [True, True, True, False]
    with pytest.raises(NewerFormatError):
        unpack_served([b'{"format":2}'], Settings())


def test_requests_follow_the_mapping_whatever_the_topics_format():
    mapping = {"format": "msgpack", "envelope": "debezium", "label": "state", "entity": "$headers.shop"}
    settings = worker_with(input={"events": mapping}, features={"exclude": ["note"]}).settings
    events, labels = (RequestReader(settings, role) for role in ("events", "labels"))
    body = b'{"amount": NaN, "card": {"kind": "visa"}, "note": "x", "state": "ok"}'
    ((event,),) = events.events([events.request(body, b"k1", {"shop": b"web"})])
    assert (event.id, event.entity, event.label) == ("k1", "web", "ok")
    assert event.features.keys() == {"amount", "card.kind"}
    ((label,),) = labels.events([labels.request(body, b"k1", {})])
    assert (label.id, label.label, label.features) == ("k1", "ok", None)
    with pytest.raises(ValueError, match="one record at a time"):
        events.request(b"[%s,%s]" % (body, body), b"k1", {})


@pytest.mark.parametrize("key", [b"5", b'{"id": 5}', b'{"schema": {}, "payload": {"id": 5}}'])
def test_a_change_logs_key_gives_a_request_the_id_that_its_change_has(key):
    settings = worker_with(input={"events": {"envelope": "debezium", "label": "state"}}).settings
    for reader in (RequestReader(settings, role) for role in ("events", "labels")):
        ((event,),) = reader.events([reader.request(b'{"amount": 1, "state": "ok"}', key, {})])
        assert event.id == 5


def test_the_worker_reads_served_records_whatever_its_mapping():
    settings = worker_with(input={"events": {"id": "order"}}, features={"exclude": ["colour"]}).settings
    (record,) = Caller(worker_with()).ask(red("a"))
    decoder = decoder_of(settings, "served", SchemaRegistry(settings))
    (event,), refusals = decoder.decode([Message(value=record)])
    assert (event.id, event.record.prediction.id, refusals) == ("a", "a", {})
