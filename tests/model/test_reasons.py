"""Where a generator's rule is known, its cause comes first among the reasons."""

from functools import cache

import msgspec
import numpy as np
import pandas
import pytest

import shoal
from shoal.learners.batch import LEARN
from shoal.learners.classifier.classifier import Classifier
from shoal.learners.settings import ModelSettings
from tests.model.helpers import frozen, numeric_table, predict, ring, rows_of, run

IDS = {"card", "terminal", "reference"}
WINDOWS = {"1h": 3600, "1d": 86_400, "7d": 604_800}
TAUGHT = 9000


@cache
def timed_payments():
    """Twenty days of 300 cards, some with a burst. The features of a card's history stand in for each other."""
    random = np.random.default_rng(1)
    times, cards = random.uniform(0, 20 * 86_400, 11_000), random.integers(300, size=11_000)
    for size in random.integers(6, 12, size=110):
        times = np.append(times, random.uniform(0, 20 * 86_400) + random.exponential(200, size).cumsum())
        cards = np.append(cards, np.full(size, random.integers(300)))
    cards, times, size = cards[times.argsort()], np.sort(times), len(times)
    frame = pandas.DataFrame(
        {
            "card": [f"c{card}" for card in cards],
            "terminal": [f"t{terminal}" for terminal in random.integers(100, size=size)],
            "reference": [f"r{number}" for number in range(size)],
            "amount": (random.lognormal(3.8, 0.5, 300)[cards] * random.lognormal(0, 0.6, size)).round(2),
            "channel": random.choice(["web", "till", "phone"], size, p=[0.3, 0.6, 0.1]),
            "age": random.integers(18, 80, 300)[cards],
            "device_age": np.where(random.random(size) < 0.04, np.nan, random.exponential(200, size)),
            "time": pandas.to_datetime(times, unit="s"),
        }
    )
    for name, seconds in WINDOWS.items():
        window = frame.groupby("card").rolling(f"{seconds}s", on="time", closed="left")["amount"]
        order = frame.sort_values("card", kind="stable").index
        frame.loc[order, f"count.{name}"] = window.count().fillna(0).to_numpy()
        frame.loc[order, f"mean.{name}"] = window.mean().to_numpy()
        frame[f"ratio.{name}"] = frame["amount"] / frame[f"mean.{name}"]
    return frame


def payments():
    return timed_payments().drop(columns="time")


RULES = {
    "amount": lambda rows: rows["amount"] > 220,
    "count.1h": lambda rows: rows["count.1h"] >= 4,
    "ratio.7d": lambda rows: rows["ratio.7d"] > 3,
    "terminal": lambda rows: rows["terminal"].isin(["t3", "t41", "t77"]),
    "device_age": lambda rows: rows["device_age"].isna(),
    "channel and age": lambda rows: (rows["channel"] == "phone") & (rows["age"] > 55),
}


@cache
def taught(*rules):
    fraud = np.any([RULES[rule](payments()) for rule in rules], axis=0)
    classifier = shoal.Classifier(decision=shoal.Decision(positive="fraud", threshold=0.2))
    classifier.learn_many(payments()[:TAUGHT], np.where(fraud, "fraud", "ok")[:TAUGHT])
    return classifier


def flagged_for(rule, rules):
    """Later payments that the rule alone makes frauds, and that the model flags."""
    later = payments()[TAUGHT:]
    alone = RULES[rule](later) & (sum(RULES[each](later) for each in rules) == 1)
    rows = later[alone & (taught(*rules).predict_many(later) == "fraud")].to_dict("records")
    assert len(rows) >= 40
    return rows[:80]


@pytest.mark.parametrize(
    "rules", [("amount", "count.1h"), ("ratio.7d", "terminal"), ("device_age", "channel and age")], ids=str
)
def test_the_true_cause_comes_first_and_innocent_ids_are_not_cited(rules):
    for rule in rules:
        rows = flagged_for(rule, rules)
        reasons = [list(taught(*rules).explain_one(row, 3)) for row in rows]
        causes = set(rule.split(" and "))
        assert np.mean([set(each[: len(causes)]) == causes for each in reasons]) >= 0.9, rule
        assert np.mean([bool(IDS.difference(rules).intersection(each)) for each in reasons]) <= 0.05, rule


def test_the_true_cause_comes_first_among_the_aggregates_of_two_keys():
    large, burst = (RULES[rule](payments()) for rule in ("amount", "count.1h"))
    labels, times = (
        np.where(large | burst, "fraud", "ok"),
        timed_payments()["time"] + pandas.Timedelta(days=20_000),
    )
    raw = payments()[["card", "terminal", "amount"]]
    rows = shoal.Aggregates(["card", "terminal"]).observe_many(
        raw, times, labels, times + pandas.Timedelta(days=1)
    )
    (classifier := shoal.Classifier()).learn_many(rows[:TAUGHT], labels[:TAUGHT])
    is_flagged = (classifier.predict_many(rows) == "fraud") & (rows.index >= TAUGHT)
    for cause, cases in ("amount", large & ~burst), ("aggregates.card.count.1h", burst & ~large):
        firsts = [[*classifier.explain_one(row, 1)] for row in rows[cases & is_flagged].to_dict("records")]
        assert firsts.count([cause]) >= 0.9 * len(firsts) > 30


def test_noisy_labels_do_not_make_ids_look_guilty():
    chances, later = np.where(payments()["amount"] > 220, 0.7, 0.02), payments()[TAUGHT:]
    cited = []
    for seed in range(3):
        classifier = shoal.Classifier()
        classifier.learn_many(
            payments()[:TAUGHT], np.random.default_rng(seed).random(TAUGHT) < chances[:TAUGHT]
        )
        rows = later[:40].to_dict("records") + later[later["amount"] > 220][:40].to_dict("records")
        cited += [any(each.feature in IDS for each in classifier.effects_one(row, 3)) for row in rows]
    assert np.mean(cited) <= 0.05


def test_effects_have_the_events_values():
    rules = ("device_age", "channel and age")
    missing, phoned = (taught(*rules).effects_one(flagged_for(rule, rules)[0], 2) for rule in rules)
    assert (missing[0].feature, missing[0].value, missing[0].direction) == ("device_age", None, "for")
    age = flagged_for("channel and age", rules)[0]["age"]
    assert {each.feature: each.value for each in phoned} == {"channel": "phone", "age": age}


def test_the_longest_names_and_values_are_cut_and_fit_a_record():
    names, texts = [f"{n}{chr(1) * 300}" for n in range(60)], [chr(1) * 500 + end for end in "ab"]
    rows = [dict.fromkeys(names, "\ud800" + text) for text in texts * 100]
    (classifier := shoal.Classifier()).learn_many(rows, [0, 1] * 100)
    effects = classifier.effects_one(rows[0], 100)
    assert {(len(each.feature), len(each.value)) for each in effects} == {(256, 100)}
    assert len(effects) <= 32
    assert len(msgspec.json.encode(effects)) < 80_000


def test_directions_are_those_of_a_known_score_and_follow_the_decision():
    random = np.random.default_rng(0)
    values = random.normal(size=(4000, 3))
    labels = np.where(2 * values[:, 0] + 2 * values[:, 1] - 4 + random.logistic(size=4000) > 0, "bad", "good")
    likeliest, wary = (
        shoal.Classifier(),
        shoal.Classifier(decision=shoal.Decision(positive="bad", threshold=0.03)),
    )
    row = {"x0": 2.5, "x1": -1.5, "x2": 0.0}
    for classifier, predicted, favoured in (likeliest, "good", "x1"), (wary, "bad", "x0"):
        classifier.learn_many(rows_of(values), labels)
        assert classifier.predict_one(row) == predicted
        effects = classifier.effects_one(row, 2)
        directions = dict.fromkeys(["x0", "x1"], "against") | {favoured: "for"}
        assert {each.feature: each.direction for each in effects} == directions
        assert all((each.log_odds > 0) == (each.direction == "for") for each in effects)
        assert list(classifier.explain_one(row, 1)) == [favoured]


def test_copies_of_a_cause_share_the_credit_rather_than_hide_each_other():
    values = np.random.default_rng(0).normal(size=(3000, 10))
    values[:, :6] = values[:, :1] + values[:, :6] / 20
    run(model := Classifier(), numeric_table(values), labels := values[:, 0] > 1, LEARN)
    answers = predict(model, numeric_table(values[labels][:50]), explain=10)
    copies = {f"x{column}" for column in range(6)}
    assert np.mean([sum(share for name, share in each if name in copies) for each in answers.reasons]) > 0.9


def test_a_wide_event_is_explained_with_few_predictions(monkeypatch):
    values = np.random.default_rng(0).normal(size=(3050, 300))
    run(model := Classifier(), numeric_table(values[:3000]), values[:3000, 217] > 0.5, LEARN)
    values[:, 217], sizes, prepare = 2, [], model.prepare
    monkeypatch.setattr(
        model, "prepare", lambda table, *rest: sizes.append(table.size) or prepare(table, *rest)
    )
    answers = predict(model, numeric_table(values[3000:]), explain=5)
    assert np.mean([each[0][0] == "x217" for each in answers.reasons]) >= 0.9
    assert sum(sizes) <= 50 * (1 + 178)


def test_a_class_that_has_long_been_away_still_serves_for_comparison():
    values = np.random.default_rng(0).normal(size=(3000, 4))
    values[:60:2, 2] += 6
    run(model := Classifier(), numeric_table(values), values[:, 2] > 4.5, LEARN)
    answers = predict(model, numeric_table(values[-50:]), explain=1)
    assert np.mean([each[0][0] == "x2" for each in answers.reasons]) >= 0.9


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_explaining_changes_neither_the_answers_nor_the_model(preset):
    values, labels = ring(300)
    rows = [row | {"shop": f"s{n % 7}", "note": f"a b{n} c d e f"} for n, row in enumerate(rows_of(values))]
    plain, explaining = Classifier(ModelSettings(preset)), Classifier(ModelSettings(preset))
    expected, answers = run(plain, rows, labels), run(explaining, rows, labels, explain=3)
    assert np.array_equal(answers.probabilities, expected.probabilities)
    assert frozen(explaining.to_state()) == frozen(plain.to_state())
    assert (expected.pushes, answers.pushes[0], answers.pushes[1]) == (None, [], [])
    assert all(answers.pushes[-50:])
