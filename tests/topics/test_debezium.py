"""The PostgreSQL recipe, with the real connector, and that connector's records in other converters' formats."""

import pytest

from shoal.config.sources import load_settings
from shoal.kafka.decoding import TopicDecoder
from shoal.kafka.registry import SchemaRegistry
from shoal.pipeline.batch import TOMBSTONE
from shoal.records.scanning.features import features_of
from tests.rig.checking import checked
from tests.rig.debezium import Postgres, connect
from tests.rig.deployment import Deployment, eventually
from tests.rig.manual import ROOT, blocks_of

RECIPE = {block.language: block.text for block in blocks_of(ROOT / "docs/recipes/postgres.md")}
TEN = 1_709_287_200_000  # On 1 March 2024.

OLD_ROWS = """
INSERT INTO payments (id, amount, outcome, refunded)
    SELECT n, n * 337 % 1000 + 0.25, CASE WHEN n * 337 % 1000 > 600 THEN 'review' ELSE 'ok' END, n * 337 % 1000 > 600
    FROM generate_series(1, 300) n;
CREATE TABLE kinds (
    id numeric(20) PRIMARY KEY, price numeric(12, 2), rate numeric, day date, hour time, local timestamp,
    zoned timestamptz, span interval, digest bytea, note text, outcome text
);
ALTER TABLE kinds ALTER note SET STORAGE EXTERNAL;
INSERT INTO kinds VALUES (9999999999999999999, 12.50, -0.125, '2024-03-01', '10:00', '2024-03-01 10:00',
    '2024-03-01 11:00+01', '90 seconds', '\\x04e2', repeat('a', 9000), NULL);
"""
CHANGES = """
INSERT INTO payments (id, amount) VALUES (1001, 912.50), (1002, 12.50), (1003, 950), (1004, 20);
UPDATE payments SET shop = 'till' WHERE id = 1001;
UPDATE payments SET outcome = 'review', refunded = true WHERE id = 1001;
UPDATE payments SET shop = 'web' WHERE id = 1001;
UPDATE payments SET id = 2001 WHERE id = 1001;
DELETE FROM payments WHERE id = 1002;
UPDATE kinds SET price = 1;
UPDATE kinds SET outcome = 'fraud';
UPDATE kinds SET id = 5, outcome = NULL;
TRUNCATE kinds;
"""
APICURIO = "io.apicurio.registry.utils.converter.AvroConverter"


def converters(registry):
    avro = {"url": registry.url.replace("ccompat/v7", "registry/v2"), "auto-register": "true"}
    avro |= {"as-confluent": "true", "use-id": "contentId", "headers.enabled": "false"}
    return {
        "wrapped": [],
        "bare": [
            "value.converter=org.apache.kafka.connect.json.JsonConverter",
            "value.converter.schemas.enable=false",
        ],
        "avro": [
            *(f"{part}.converter={APICURIO}" for part in ("key", "value")),
            *(
                f"{part}.converter.apicurio.registry.{name}={value}"
                for part in ("key", "value")
                for name, value in avro.items()
            ),
        ],
    }


@pytest.fixture(scope="module")
def shop(kafka, registry, tmp_path_factory):
    """Its topics are NAME.FORM.public.TABLE. Both tables have been copied, and then changed."""
    folder = tmp_path_factory.mktemp("debezium")
    with Deployment(kafka.address) as shop, Postgres(folder).running() as database:

        def connector(form, lines):
            own = [
                f"name={form}",
                f"slot.name={form}",
                f"topic.prefix={shop.topic(form)}",
                f"database.port={database.port}",
            ]
            both = ["table.include.list=public.payments,public.kinds", "skipped.operations=none"]
            return "\n".join(
                [RECIPE["properties"], *own, *both, "topic.creation.default.partitions=1", *lines]
            )

        def hold(payments, kinds):
            wanted = {
                f"{form}.public.{table}": count
                for form in forms
                for table, count in (("payments", payments), ("kinds", kinds))
            }
            topics = shop.admin.list_topics(timeout=20).topics
            return all(
                shop.topic(role) in topics and len(shop.read(role)) >= count for role, count in wanted.items()
            )

        database.run(RECIPE["sql"] + OLD_ROWS + "CREATE PUBLICATION dbz_publication FOR ALL TABLES;")
        forms = converters(registry)
        with connect(folder, kafka.address, [connector(*each) for each in forms.items()]):
            eventually(lambda: hold(300, 1), 180, pause=0.5)
            database.run(CHANGES)
            eventually(lambda: hold(312, 7), pause=0.2)
        yield shop


def test_the_recipe_predicts_inserts_and_learns_updates(shop, tmp_path):
    (config := tmp_path / "shoal.yaml").write_text(RECIPE["yaml"])
    worker = shop.start(f"topics.events={shop.topic('wrapped.public.payments')}", flags=["--config", config])
    worker.wait_for("shoal_records_total", 312, 240)
    answers = {answer["id"]: answer["predicted"] for answer in shop.records("predictions", 304)}
    assert [answers[key] for key in (1001, 1002, 1003, 1004)] == ["review", "ok", "review", "ok"]
    assert worker.metric("shoal_predictions_total") == len(answers) == 304
    assert worker.metric("shoal_lessons_total", outcome="learned") == 301
    assert worker.metric("shoal_labels_total") == worker.metric("shoal_labels_total", outcome="matched") == 1
    ignored = [
        worker.metric("shoal_ignored_changes_total", reason=each)
        for each in ("no_label", "same_label", "new_key")
    ]
    assert (ignored, worker.metric("shoal_tombstones_total")) == ([1, 1, 1], 4)
    eventually(lambda: worker.metric("shoal_waiting_events") == 2)
    assert worker.metric("shoal_dead_letters_total") == 0


@pytest.mark.parametrize(("form", "format_name"), [("wrapped", "json"), ("avro", "avro")])
def test_columns_of_each_type_are_read_under_the_default_replica_identity(shop, registry, form, format_name):
    mapping = [
        f"input.events.{each}" for each in ("envelope=debezium", "label=outcome", f"format={format_name}")
    ]
    role = f"{form}.public.kinds"
    settings = load_settings(
        None, [f"registry.url={registry.url}", f"topics.events={shop.topic(role)}", *mapping]
    )
    decoder = TopicDecoder(settings, "events", SchemaRegistry(settings, batch_seconds=60))
    (copied, priced, labelled, deleted, tombstone, moved, truncated), refusals = decoder.decode(
        shop.read(role)
    )
    assert refusals == {}
    assert features_of(copied) == {
        "id": "9999999999999999999",
        "price": 12.5,
        "rate": -0.125,
        "digest": "0x04e2",
        "note": "a" * 9000,
        "day": TEN - 36_000_000,
        "hour": 36_000_000,
        "local": TEN,
        "zoned": TEN,
        "span": 90_000,
    }
    assert (labelled.id, labelled.features, labelled.label) == (copied.id, None, "fraud")
    assert (copied.id, moved.id, moved.features["note"]) == ("9999999999999999999", 5, None)
    assert deleted is tombstone is TOMBSTONE
    assert (priced.reason, truncated.reason) == ("no_label", "truncate")


@pytest.mark.parametrize(
    ("form", "mapping", "failure"),
    [
        ("wrapped", ["label=outcome"], "Set input.events.envelope: debezium"),
        ("bare", ["envelope=debezium", "id=id", "label=outcome"], "decimal.handling.mode"),
        ("wrapped", ["envelope=debezium", "id=id", "label=outcome"], None),
    ],
)
def test_check_names_what_the_topic_needs(shop, deployment, form, mapping, failure):
    topic = f"topics.events={shop.topic(f'{form}.public.payments')}"
    failures = checked(deployment, topic, *(f"input.events.{each}" for each in mapping))["FAIL"]
    assert failure in " ".join(failures) if failure else failures == []
