"""Records that confluent-kafka's serializers wrote, read with the schemas of a real registry."""

import json
import uuid

import msgspec
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf.message_factory import GetMessageClass

from shoal.config.sources import load_settings
from shoal.kafka.registry import SchemaRegistry
from shoal.records.decoding import Decoder
from shoal.records.formats.protobuf_files import compile_schema
from tests.rig.checking import checked
from tests.rig.deployment import eventually
from tests.rig.offline import Offline
from tests.rig.registry import Gateway, serving
from tests.rig.streams import labelled_events

FIELDS = {"id": "long", "x": "double", "y": "double", "colour": "string", "label": ["null", "string"]}
SHOP = 'syntax = "proto3"; package shop; message Shop { string country = 1; }'
PAYMENT = """
syntax = "proto3";
package shop;
// A comment's apostrophe is no quote.
import "shop.proto";
import "confluent/type/decimal.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
message Other {}
message Envelope {
  message Payment {
    enum Outcome { OK = 0; FRAUD = 1; }
    int64 id = 1;
    optional Outcome outcome = 2;
    google.protobuf.Timestamp at = 3;
    double amount = 4;
    Shop shop = 5;
    repeated int32 counts = 6;
    map<string, Shop> visited = 7;
    google.protobuf.DoubleValue tip = 8;
    confluent.type.Decimal fee = 9;
  }
}
"""


def avro_record(name="Row", **fields):
    listed = [{"name": each, "type": kind} for each, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


def flat(event):
    return {"id": event["id"], **event["features"], "label": event["label"]}


def decoded(registry, form, values, *mapping, keys=None):
    assignments = [f"input.events.{each}" for each in (f"format={form}", *mapping)]
    settings = load_settings(None, [f"registry.url={registry.url}", *assignments])
    decoder = Decoder(settings, "events", SchemaRegistry(settings, batch_seconds=60).look_up)
    return json.loads(msgspec.json.encode(decoder.events(values, keys or [None] * len(values))))


def framed(registry, text, kind, references=()):
    """Registers a schema, and gives the start of its records."""
    number = registry.client().register_schema(uuid.uuid4().hex, Schema(text, kind, list(references)))
    return b"\0" + number.to_bytes(4)


def test_protobuf_is_read_whether_it_was_registered_as_source_or_as_a_descriptor(registry):
    file = compile_schema(PAYMENT, {"shop.proto": SHOP})
    payment = GetMessageClass(file.message_types_by_name["Envelope"].nested_types_by_name["Payment"])
    full = payment(id=2**62 + 1, outcome="OK", at={"seconds": 5, "nanos": 7_000_000}, shop={"country": "PT"})
    full.MergeFrom(
        payment(
            counts=[3, 4],
            visited={"a": {"country": "ES"}},
            tip={"value": 0.5},
            fee={"value": b"\x85", "scale": 2},
        )
    )
    serialize = ProtobufSerializer(payment, registry.client())
    by_python = [serialize(each, SerializationContext("payments", "value")) for each in (full, payment(id=1))]
    registry.client().register_schema("shop-source", Schema(SHOP, "PROTOBUF"))
    frame = framed(registry, PAYMENT, "PROTOBUF", [SchemaReference("shop.proto", "shop-source", 1)])
    by_java = [frame + value[5:] for value in by_python]

    features = {"amount": 0, "shop.country": "PT", "counts.0": 3, "counts.1": 4, "visited.a.country": "ES"}
    expected = [
        {"id": 2**62 + 1, "label": "OK", "time": 5007, "features": features | {"tip": 0.5, "fee": -1.23}},
        {"id": 1, "features": {"amount": 0, "shop": None, "tip": None, "fee": None}},
    ]
    damaged = [by_java[0][:-1], frame, frame + b"\2\x7e"]
    events = decoded(registry, "protobuf", by_python + by_java + damaged, "id=id", "label=outcome", "time=at")
    assert events[:4] == expected * 2
    assert [reason for reason, _ in events[4:]] == ["malformed"] * 3


def test_json_schema_is_read_and_other_records_are_refused_with_the_cause(registry):
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Row", "type": "object"}
    serialize = JSONSerializer(json.dumps(schema), registry.client())
    good = serialize({"x": 1, "y": "a"}, SerializationContext("rows", "value"))
    avro = registry.avro("numbers", avro_record(x="int"))({"x": 1})
    values = [good, avro, b'{"x": 1}', b"\0\0\1\0\0{}", b"\1" + uuid.uuid4().bytes + b"{}"]
    event, *refusals = decoded(registry, "json-schema", values, "label=y")
    assert event == {"features": {"x": 1}, "label": "a"}
    assert [reason for reason, _ in refusals] == ["malformed"] * 2 + ["unknown_schema"] * 2
    assert "is avro, not json-schema" in refusals[0][1]
    assert "has no schema 65536" in refusals[2][1]


def test_avro_may_refer_to_other_schemas_and_have_keys_of_its_own(registry):
    registry.client().register_schema("point", Schema(json.dumps(avro_record("geo.Point", x="int")), "AVRO"))
    trip = json.dumps(avro_record("Trip", start="geo.Point", end="geo.Point"))
    value = framed(registry, trip, "AVRO", [SchemaReference("geo.Point", "point", 1)]) + b"\2\4"
    key = registry.avro("keys", avro_record("Key", trip="string"))({"trip": "t1"})
    assert decoded(registry, "avro", [value], "id=$key.trip", keys=[key]) == [
        {"id": "t1", "features": {"start.x": 1, "end.x": 2}}
    ]


def test_a_worker_serves_avro_and_waits_out_each_kind_of_outage(deployment, registry, tmp_path):
    events, gateway = list(labelled_events(300)), Gateway(registry)
    (login := tmp_path / "login").write_text(f"{gateway.LOGIN}\n")
    first = registry.avro(deployment.topic("old"), avro_record(**FIELDS))
    second = registry.avro(deployment.topic("new"), avro_record(**FIELDS, note=["null", "string"]))
    deployment.create()

    def send(encode, chosen):
        for event in chosen:
            value = encode(flat(event))
            if event["id"] % 2:  # Newer serializers can put the schema's id into a header.
                deployment.produce(value[5:], headers=[("__value_schema_id", value[:5])])
            else:
                deployment.produce(value)
        deployment.flush()

    with serving(gateway) as url:
        settings = [
            f"registry.url={url}",
            f"registry.basic.auth.user.info.file={login}",
            "output.format=avro",
        ]
        settings += ["input.events.format=avro", "input.events.id=id", "input.events.label=label"]
        send(first, events[:100])
        gateway.outage = 503
        worker = deployment.start(*settings, "features.exclude=note")
        eventually(lambda: worker.logs("waiting for the schema registry"), 240)
        gateway.outage = None
        worker.wait_for("shoal_predictions_total", 100)

        gateway.outage = gateway.HANG_UP
        send(first, events[100:150])
        send(second, events[150:250])
        send(first, events[250:])
        worker.wait_for("shoal_stalled_partitions", 1)
        gateway.outage, failed = 404, gateway.failed
        eventually(lambda: gateway.failed > failed)
        assert worker.metric("shoal_predictions_total") == 150
        assert (worker.get("/healthz")[0], worker.get("/readyz")[0]) == (200, 503)
        assert "registry" in worker.logs("stopped taking input")[0]["reason"]
        gateway.outage = None
        worker.wait_for("shoal_predictions_total", 300)
        worker.ready()

    assert deployment.read("dead-letters") == []
    assert "s3cret" not in worker.text
    clean = Offline()
    clean.serve(events)
    deserialize, context = (
        AvroDeserializer(registry.client()),
        SerializationContext(deployment.topic("predictions"), "value"),
    )
    answers = [deserialize(message.value(), context) for message in deployment.read("predictions")]
    assert [{name: answer[name] for name in clean.predictions[0]} for answer in answers] == clean.predictions


@pytest.mark.parametrize(
    ("login", "level", "message"),
    [
        (Gateway.LOGIN, "note", "Set input.events.format=avro"),
        ("reader:wrong-s3cret", "FAIL", "Correct registry.basic.auth.user.info"),
    ],
)
def test_check_names_the_right_format_and_a_wrong_login(deployment, registry, login, level, message):
    deployment.create().produce(registry.avro("numbers", avro_record(x="int"))({"x": 1}))
    deployment.flush()
    with serving(Gateway(registry)) as url:
        found = checked(deployment, f"registry.url={url.replace('//', f'//{login}@')}")
    assert message in " ".join(found[level])
    assert "s3cret" not in str(found)


def test_check_fails_on_an_output_schema_that_the_registry_would_refuse_and_registers_none(
    deployment, registry
):
    subject, client = f"{deployment.topic('predictions')}-value", registry.client()
    registry.avro(deployment.topic("predictions"), avro_record(x="int"))({"x": 1})
    client.set_compatibility(subject, "BACKWARD")
    (problem,) = checked(deployment.create(), f"registry.url={registry.url}", "output.format=avro")["FAIL"]
    assert problem.startswith(f"{subject} holds a schema")
    assert [each for each in client.get_subjects() if deployment.name in each] == [subject]
