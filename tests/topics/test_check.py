"""`shoal check` finds what is wrong with topics and mappings, and says what to change."""

import json

import pytest

from shoal.config.sources import load_settings
from shoal.errors import ShoalError
from shoal.kafka.clients import Clients
from shoal.kafka.commands.send import send
from shoal.records.types import Event
from tests.rig.checking import checked
from tests.rig.deployment import Deployment

MAPPING = ["input.events.id=id", "input.events.label=outcome", "features.exclude=refunded"]


@pytest.fixture(scope="module")
def shop(kafka):
    """Its payments are keyed by id, so a card's are on several partitions."""
    with Deployment(kafka.address) as shop:
        outcomes = ["ok", "ok", "fraud"] * 40
        shop.create(partitions=3).send(
            {"id": f"p{number}", "card": number % 10, "at": 1_798_000_000 + number, "shop": {"country": "PT"}}
            | {"outcome": outcome, "refunded": outcome == "fraud"}
            for number, outcome in enumerate(outcomes)
        )
        shop.produce(b"{\x1b[31m")
        shop.flush()
        yield shop


def test_a_right_mapping_passes_shows_records_and_changes_nothing(shop):
    flags = [word for each in MAPPING for word in ("--set", each)]
    printed = shop.command("check", *flags).stdout
    assert "120 of the newest 121 records" in printed
    assert printed.count('"shop.country":"PT"},"label":') == 3
    assert "1 of the newest 121 records would be refused as malformed" in printed
    assert r"{\x1b[31m" in printed
    assert printed.endswith("Ready to run.\n")
    assert [name for name in shop.admin.list_topics().topics if shop.name in name] == [shop.topic("events")]


def test_an_entity_on_several_partitions_fails_the_command(shop):
    done = shop.command(
        "check",
        "--json",
        "--set",
        "input.events.entity=card",
        "--set",
        "input.events.label=outcome",
        check=False,
    )
    report = json.loads(done.stdout)
    (problem,) = [each["message"] for each in report["findings"] if each["level"] == "FAIL"]
    assert (done.returncode, report["ok"]) == (1, False)
    assert "entities have events on several partitions" in problem


def test_entities_that_keep_to_one_partition_pass(deployment):
    events = [{"entity": number % 7, "features": {"x": number % 2}} for number in range(60)]
    deployment.create(partitions=3).send(events, key="entity")
    found = checked(deployment)
    assert found["FAIL"] + found["warn"] == []


@pytest.mark.parametrize(
    ("assignments", "level", "message"),
    [
        ([], "note", "set input.events.label. The fields are id, card, at, shop.country, outcome, refunded."),
        (["input.events.label=Outcome"], "FAIL", "(input.events.label). Did you mean outcome?"),
        ([*MAPPING, "input.events.entity=country"], "FAIL", "Did you mean shop.country?"),
        ([*MAPPING, "features.exclude=refnded"], "FAIL", "matches no field. Did you mean refunded?"),
        ([*MAPPING, "input.events.format=msgpack"], "note", "Set input.events.format=json"),
        ([*MAPPING, "input.events.time=at", "input.events.time_unit=ms"], "warn", "input.events.time_unit"),
        (MAPPING[:2], "warn", "refunded always tells the label"),
        (MAPPING[1:], "warn", "id differs in every record"),
        (
            [*MAPPING, "topics.labels=missing"],
            "FAIL",
            "missing does not exist. Create it, or set topics.labels",
        ),
        ([*MAPPING, "topics.replication=3"], "FAIL", "See to topics.replication"),
        ([*MAPPING, "topics.manage=false"], "FAIL", "lessons does not exist"),
    ],
)
def test_a_mistake_is_named(shop, assignments, level, message):
    assert message in " ".join(checked(shop, *assignments)[level])


def test_free_text_is_not_taken_for_an_id(deployment):
    texts = [
        {"note": f"parcel {number} came late", "备注": f"第{number}个包裹迟到了"} for number in range(60)
    ]
    deployment.create().send(({"features": each, "label": n % 2} for n, each in enumerate(texts)), key=None)
    found = checked(deployment)
    assert found["FAIL"] + found["warn"] == []


def test_flat_records_that_would_pass_for_labels_fail(deployment):
    deployment.create().send([{"id": 1, "amount": 3, "label": "ok"}])
    (problem,) = checked(deployment)["FAIL"]
    assert "set input.events.label" in problem


def test_unsafe_topics_are_named_with_their_fixes(deployment):
    deployment.create(partitions=2).create("lessons").create("state", retention_ms=-1)
    problems = " ".join(checked(deployment, "topics.manage=false")["FAIL"])
    assert f"--topic {deployment.topic('lessons')} --add-config retention.ms=-1" in problems
    assert f"{deployment.topic('state')} needs 2 partitions" in problems


def test_send_keeps_its_own_records_out_of_a_mapped_topic(shop):
    clients = Clients(load_settings(None, MAPPING, brokers=shop.brokers, name=shop.name))
    with pytest.raises(ShoalError, match="holds others"):
        send(clients, [[Event(1, {"x": 1.0})]])


def test_amounts_sent_as_text_and_an_id_in_a_header_pass(deployment):
    deployment.create()
    for number in range(60):
        record = {"amount": f"{number * 7.13:.2f}", "outcome": ["ok", "review"][number % 2]}
        deployment.produce(record, headers={"ce_id": f"p{number}"})
    deployment.flush()
    found = checked(deployment, "input.events.id=$headers.ce_id", "input.events.label=outcome")
    assert found["FAIL"] + found["warn"] == []
    assert '{"id":"p59"' in " ".join(found["note"])
    misspelt = checked(deployment, "input.events.id=$headers.ce-id", "input.events.label=outcome")
    assert "Did you mean $headers.ce_id?" in " ".join(misspelt["FAIL"])
