"""Aggregates in `shoal backtest`."""

import json

import numpy as np
import pandas as pd
import pytest

from shoal import Aggregates, Classifier
from shoal.records.decoding import own_json
from shoal.records.scanning.features import table_of_events
from tests.rig.aggregates import START
from tests.rig.deployment import shoal

BY = ("--set", "aggregates.by=card")


@pytest.fixture
def bursts():
    """A payment is a fraud if its card paid within the last ten minutes, which no field of its own shows."""
    chance = np.random.default_rng(0)
    cards = [f"c{card}" for card in chance.integers(30, size=3000)]
    frame = pd.DataFrame(
        {"time": START + 60 * np.arange(3000), "card": cards, "amount": chance.integers(99, size=3000)}
    )
    return frame.assign(label=np.where(frame.groupby("card").time.diff() <= 600, "fraud", "ok"))


def test_a_shuffled_file_is_learned_in_order_of_time_as_in_python(bursts, tmp_path):
    bursts.sample(frac=1, random_state=0).to_csv(source := tmp_path / "in.csv", index_label="id")
    shoal("backtest", source, "--time=time", "--id=id", *BY, "--output", output := tmp_path / "out.jsonl")
    answers = sorted(map(json.loads, output.read_text().splitlines()), key=lambda each: int(each["id"]))
    predicted = [answer["predicted"] for answer in answers]
    rows = Aggregates(["card"]).observe_many(bursts[["card", "amount"]], bursts.time, bursts.label)
    assert predicted[1:] == Classifier().predict_then_learn_many(rows, bursts.label).tolist()[1:]
    assert (bursts.label == predicted)[1000:].mean() > 0.93


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (BY, "needs --time"),
        (("--time=time", "--set", "aggregates.by=crad"), "no row has a feature of that name"),
        (("--time=time", *BY, "--entity=card"), "has a role such as --entity"),
        (("--time=time", *BY, "--set", "features.exclude=card"), "leaves out"),
    ],
)
def test_mistakes_are_named(bursts, tmp_path, options, message):
    bursts[:50].to_csv(source := tmp_path / "in.csv", index=False)
    refused = shoal("backtest", source, *options, check=False)
    assert refused.returncode == 1
    assert message in " ".join(refused.stderr.split())


def test_numeric_labels_in_python():
    aggregates, rows = Aggregates(["card"], target="number"), [{"card": "c1"}] * 3
    seen = aggregates.observe_many(rows, [START] * 3, [1, 2.5, None])
    assert [row["aggregates.card.label_mean.1d"] for row in seen[1:]] == [1, 1.75]
    aggregates.learn_one(rows[0], -0.5)
    assert aggregates.observe_one(rows[0], START)["aggregates.card.label_mean.1d"] == 1


LONG = [2**53, 2**53 + 1, -(2**62), -(2**62) - 1, 2**53 + 1]


@pytest.mark.parametrize("form", [list, pd.DataFrame, lambda rows: pd.DataFrame(rows, dtype="Int64")])
def test_integer_keys_that_round_to_one_float_stay_apart(form):
    aggregates = Aggregates(["card"])
    aggregates.observe_many(form([{"card": card} for card in LONG]), [START] * 5)
    assert len(aggregates) == 4
    for card in LONG[1], str(LONG[2]):
        assert aggregates.observe_one({"card": card}, START + 5)["aggregates.card.since"] == 5
    aggregates.erase(LONG[3])
    assert len(aggregates) == 3


@pytest.mark.parametrize("neighbour", [b'{"features": {"a": 1}}', b'{"features": {"a": [1]}}', b"{"])
def test_a_records_long_integer_keeps_its_digits_in_any_batch(neighbour):
    value = b'{"features": {"card": 9007199254740993, "mass": 1e30, "word": "w"}}'
    table = table_of_events(own_json([value, neighbour])[:1])
    assert [table.texts[word] for word in table.words if word >= 0] == ["9007199254740993", "w"]
    assert table.numbers[:2].tolist() == [2.0**53, 1e30]
