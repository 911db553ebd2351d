"""A bad record is set aside with its reason, and its neighbours are served as if it had never come."""

import ctypes
import json

from confluent_kafka import cimpl

from tests.rig.offline import Offline
from tests.rig.streams import labelled_events

BAD = [
    (b'{"x":', "malformed", "not JSON"),
    (b'{"features": {"a": "\xff\xfe"}}', "malformed", "not UTF-8"),
    (b"", "malformed", "empty"),
    (b"[]", "invalid", "not an object"),
    (b'{"id": 1}', "invalid", "neither"),
    (b'{"label": "a"}', "invalid", "`id`"),
    (b'{"features": [1, 2]}', "invalid", "features"),
    (b'{"features": {}, "learn_only": true}', "invalid", "learn_only"),
    (b'{"features": {}, "time": "yesterday"}', "invalid", "time"),
    (b'{"features": {}, "label": %d}' % 2**70, "invalid", "label"),
    (b'{"features": {}, "id": %d}' % 2**70, "invalid", "id"),
    (b'{"features": {}, "label": ["a"]}', "invalid", "label"),
    (b'{"features": {}, "label": 0.5}', "invalid", "label"),
    (b'{"features": {}, "label": "\\ud800"}', "invalid", "surrogate"),
    (b'{"features": {"\\ud800": 1}, "label": "a"}', "invalid", "surrogate"),
    (b'{"features": {"a": %s1%s}}' % (b"[" * 40, b"]" * 40), "too_deep", "32 levels"),
    (b'{"features": {"a": %s}}' % (b"[" * 100_000), "too_deep", "32 levels"),
    (json.dumps({"features": {"n" * 100_000: [0] * 9000}}).encode(), "too_large", "flattened"),
    (json.dumps({"features": {"text": "x" * 300_000}}).encode(), "too_large", "max_record_bytes"),
]
HUGE = json.dumps({"features": {"text": "x" * 2_000_000}}).encode()


def test_bad_records_become_dead_letters_once_and_change_nothing(deployment, schema):
    deployment.create(max_message_bytes=4_000_000)
    good = list(labelled_events(2 * len(BAD) + 50))
    for place, (value, _, _) in enumerate(BAD):
        deployment.send(good[2 * place : 2 * place + 2])
        deployment.produce(value, key=b"\xff key", headers=[("trace", b"\x00"), ("empty", None)])
    deployment.produce(HUGE, key=b"huge")
    deployment.produce(None, key=b"gone")
    deployment.send(good[2 * len(BAD) : -10])
    worker = deployment.start()
    worker.wait_for("shoal_predictions_total", len(good) - 10, seconds=240)
    assert worker.metric("shoal_dead_letters_total") == len(BAD) + 1
    assert worker.metric("shoal_dead_letters_total", reason="malformed") == 3
    assert worker.metric("shoal_tombstones_total") == 1
    assert worker.logs("refused a record")[0]["offset"] == 2
    worker.kill()

    deployment.send(good[-10:])
    deployment.start()
    clean = Offline()
    clean.serve(good)
    assert deployment.records("predictions", len(good)) == clean.predictions
    assert [message.key() for message in deployment.read("predictions")] == [b"%d" % e["id"] for e in good]
    schema("event").validate(good[0])

    for role in ("predictions", "dead-letters"):
        signatures = {message.headers()[-1] for message in deployment.read(role)}
        assert signatures == {("shoal.deployment", deployment.name.encode())}

    *letters, cut = deployment.read("dead-letters")
    for place, (letter, (value, reason, detail)) in enumerate(zip(letters, BAD, strict=True)):
        headers = dict(letter.headers())
        assert (letter.key(), letter.value()) == (b"\xff key", value)
        assert letter.headers()[:2] == [("trace", b"\x00"), ("empty", None)]
        assert headers["shoal.reason"].decode() == reason
        assert detail in headers["shoal.detail"].decode()
        origin = [headers[f"shoal.{name}"].decode() for name in ("topic", "partition", "offset")]
        assert origin == [deployment.topic("events"), "0", str(3 * place + 2)]
    assert HUGE.startswith(cut.value())
    assert str(len(HUGE)) in dict(cut.headers())["shoal.cut"].decode()
    assert dict(cut.headers())["shoal.offset"] == b"%d" % (3 * len(BAD))


def produce_with_a_raw_header(deployment, value, name):
    """Through librdkafka itself, since its Python wrapper writes only names that are UTF-8."""
    library, error = ctypes.CDLL(cimpl.__file__), ctypes.create_string_buffer(512)
    library.rd_kafka_conf_new.restype = library.rd_kafka_new.restype = ctypes.c_void_p
    configuration, room = ctypes.c_void_p(library.rd_kafka_conf_new()), ctypes.c_size_t(len(error))
    library.rd_kafka_conf_set(configuration, b"bootstrap.servers", deployment.brokers.encode(), error, room)
    producer = ctypes.c_void_p(library.rd_kafka_new(0, configuration, error, room))
    topic_tag, value_tag, header_tag, end_tag = 1, 4, 9, 0
    library.rd_kafka_producev(
        producer,
        *(topic_tag, deployment.topic("events").encode()),
        *(value_tag, value, ctypes.c_size_t(len(value))),
        *(header_tag, name, b"x", ctypes.c_ssize_t(1)),
        end_tag,
    )
    assert library.rd_kafka_flush(producer, 60_000) == 0
    library.rd_kafka_destroy(producer)


def test_a_header_name_that_is_not_utf8_stops_nothing(deployment):
    produce_with_a_raw_header(deployment.create(), b'{"x":', "größe".encode("latin-1"))
    deployment.send(labelled_events(1))
    deployment.start().wait_for("shoal_predictions_total", 1, seconds=240)
    (letter,) = deployment.read("dead-letters")
    assert (letter.value(), letter.headers()[0]) == (b'{"x":', ("shoal.reason", b"malformed"))
