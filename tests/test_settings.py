import json
import re
from pathlib import Path

import pytest
import yaml

from shoal.config.sources import load_settings
from shoal.errors import ShoalError
from shoal.schemas import schemas

FILE = """
name: from-file
brokers: file:9092
metrics_port: 1
labels: {wait: 60d, default: 0}
kafka: {security.protocol: SSL, linger.ms: 5}
"""


def test_flags_override_variables_which_override_the_file(tmp_path, monkeypatch, schema):
    (path := tmp_path / "shoal.yaml").write_text(FILE)
    monkeypatch.setenv("SHOAL_BROKERS", "variable:9092")
    monkeypatch.setenv("SHOAL_METRICS_PORT", "2")
    monkeypatch.setenv("SHOAL_LABELS__EARLY_WAIT", "90m")
    monkeypatch.setenv("SHOAL_KAFKA__LINGER_MS", "7")
    monkeypatch.setenv("SHOAL_KAFKA__SASL_PASSWORD", "{hunter2")
    settings = load_settings(
        path, ["model.max_clusters=64", "kafka.client.rack=a.b"], metrics_port=3, name=None
    )
    assert (settings.name, settings.brokers, settings.metrics_port) == ("from-file", "variable:9092", 3)
    assert (settings.labels.wait, settings.labels.early_wait, settings.labels.default) == (
        60 * 86400,
        5400,
        0,
    )
    assert (settings.model.max_clusters, settings.topic("dead_letters")) == (64, "from-file.dead-letters")
    properties = {name: value.get_secret_value() for name, value in settings.kafka.items()}
    assert properties == {
        "security.protocol": "SSL",
        "linger.ms": "7",
        "sasl.password": "{hunter2",
        "client.rack": "a.b",
    }
    assert "hunter2" not in repr(settings) + settings.model_dump_json()
    schema("settings").validate(yaml.safe_load(FILE))
    assert not schema("settings").is_valid({"labels": {"wiat": 1}})


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("borkers=x", "Unknown setting borkers .did you mean brokers"),
        ("model.max_cluster=5", "did you mean model.max_clusters"),
        ("model.max_clusters=5", "max_clusters must be"),
        ("labels.wait=soon", "labels.wait: give seconds"),
        ("kafka.enable.auto.commit=true", "enable.auto.commit cannot be set"),
        ("kafka.isolation.level=read_uncommitted", "guarantees"),
        ("kafka.group.id=x", "use the `group` setting"),
        ("topics.predictions=shoal.events", "two roles"),
        ("commit_interval=30s", "commit_interval: .*transaction"),
        ("name", "NAME=VALUE"),
    ],
)
def test_a_wrong_setting_is_explained(assignment, message):
    with pytest.raises(ShoalError, match=message):
        load_settings(None, [assignment])


def test_a_misspelt_variable_is_refused(monkeypatch):
    monkeypatch.setenv("SHOAL_BROKER", "kafka:9092")
    with pytest.raises(ShoalError, match="did you mean brokers"):
        load_settings()


def test_a_broken_file_is_located_without_being_quoted(tmp_path):
    (path := tmp_path / "shoal.yaml").write_text("kafka:\n  sasl.password: hunter2: x\n")
    with pytest.raises(ShoalError, match="line 2") as raised:
        load_settings(path)
    assert "hunter2" not in str(raised.value)


def test_the_published_schemas_are_current():
    folder = Path(__file__).parents[1] / "schemas"
    assert {path.name: json.loads(path.read_text()) for path in folder.iterdir()} == schemas(), (
        "run `make generated`"
    )


def test_the_manual_shows_each_default_as_a_user_would_set_it():
    page = (Path(__file__).parents[1] / "docs" / "settings.md").read_text()
    shown = dict(re.findall(r"^\| `([\w.]+)` \| `(.+?)` \|", page, re.MULTILINE))
    assert (shown["aggregates.windows"], shown["state.max_size"]) == ("[1h, 1d, 7d, 30d]", "32GB")
    given = load_settings(None, [f"{name}={value}" for name, value in shown.items()])
    assert given.model_dump() == load_settings(None, []).model_dump()


@pytest.mark.parametrize("text", ["[*.email, ssn]", "[ *.email,ssn ]", "*.email,ssn", "['*.email', ssn]"])
def test_a_list_of_patterns_needs_no_quotes_outside_the_file(monkeypatch, text):
    monkeypatch.setenv("SHOAL_FEATURES__EXCLUDE", text)
    assert load_settings().features.select(["user.email", "ssn", "amount"]) == ["amount"]


def test_a_section_that_the_file_repeats_is_refused(tmp_path):
    (path := tmp_path / "shoal.yaml").write_text("features: {exclude: [ssn]}\nname: a\nfeatures: {text: [b]}")
    with pytest.raises(ShoalError, match="Lines 1 and 3 of the settings file have the same name"):
        load_settings(path)


@pytest.mark.parametrize(
    "text", ["kafka: {sasl.password:hunter2}", "kafka: {sasl.password=hunter2}", "serve: {token hunter2}"]
)
def test_a_secret_that_has_run_into_its_name_is_not_quoted(tmp_path, text):
    (path := tmp_path / "shoal.yaml").write_text(text)
    with pytest.raises(ShoalError, match=r"sasl\.password|serve\.token") as raised:
        load_settings(path)
    assert "hunter2" not in str(raised.value)
