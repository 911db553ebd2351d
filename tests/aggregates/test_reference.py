"""The pipeline against a plain reference, which knows only what came before each event."""

import random
from collections import deque

import numpy as np
import pytest

from shoal.formats.aggregates import AGGREGATES, UpdateBlock
from shoal.formats.lessons import Examples
from shoal.pipeline.batch import LABELS_TOPIC
from shoal.pipeline.clock import Conditions
from shoal.state.aggregates.table import KeyTable
from tests.rig.aggregates import SETTINGS, START, Reference, gained, payment
from tests.rig.offline import Offline, batch_of

LABELS, COUNT = "aggregates.card.labels.1d", "aggregates.card.count.1d"


def stream(seed, default, partitions=1):
    """Records, and what each event should gain."""
    chance, reference, now = random.Random(seed), Reference(), START
    records, expected, waiting, held = [], [], {}, deque()
    for number in range(400):
        now += chance.choice([0, 1, 7, 40]) if default else chance.choice([0, 1, 60, 3000, 20_000])
        while default and held and held[0][0] < now - 600:
            if features := waiting.pop(held.popleft()[1], None):
                reference.label(features, default)
        record, turn = {"id": number, "at": now, "partition": number % partitions}, chance.random()
        if turn < 0.3 and waiting:
            id, label = chance.choice(list(waiting)), chance.choice(["fraud", "ok", "abuse"])
            reference.label(waiting.pop(id), label)
            records += [record | {"id": id, "label": label}] * chance.choice([1, 2])
        elif turn > 0.98:
            reference.erase(key := chance.choice(["c1", "s2"]))
            records.append(record | {"tombstone": True, "key": key})
        else:
            record["features"] = features = payment(chance) or {"shop": "s0"}
            expected.append(reference.event(features, now))
            if turn > 0.8:
                reference.label(features, record.setdefault("label", "ok"))
            else:
                waiting[number] = features
                held.append((now, number))
            records.append(record | {"key": f"p{number}"})
    return records, expected


def close_to(expected):
    return [pytest.approx(each, rel=1e-4, abs=1e-9) for each in expected]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("default", "partitions"), [(None, 1), (None, 3), ("ok", 1)])
def test_an_event_sees_only_what_came_before_it_however_batched_and_aborted(seed, default, partitions):
    records, expected = stream(seed, default, partitions)
    labels = {"default": default, "wait": 600 if default else "1000d"}
    worker, chance = Offline(partitions, aggregates=SETTINGS, labels=labels), random.Random(seed)
    served, learned = [], []
    while records:
        size = chance.choice([1, 2, 30, 100])
        if chance.random() < 0.3:
            worker.serve_and_abort(records[: 2 * size])
        outcome, records = worker.serve(records[:size]), records[size:]
        served += gained(outcome.table, outcome.answered)
        for lesson in outcome.lessons:
            assert isinstance(lesson, Examples)
            learned += gained(table := lesson.unfold()[0], range(table.size))
    assert served == close_to(expected)
    assert len(learned) > 100
    assert all(values in served for values in learned)


@pytest.mark.parametrize("default", [None, "ok"])
def test_batching_changes_no_answer(default):
    records, _ = stream(9, default)
    whole, single = (Offline(aggregates=SETTINGS, labels={"default": default, "wait": 600}) for _ in range(2))
    whole.serve(records)
    for record in records:
        single.serve([record])
    assert whole.predictions == single.predictions
    assert whole.model.checksum() == single.model.checksum() == whole.replica().checksum()


def paid(id, at, **more):
    return {"id": id, "features": {"card": "c", "amount": 10}, "at": START + at} | more


def last_gained(worker, records):
    outcome = worker.serve(records)
    return gained(outcome.table, outcome.answered)[-1]


def test_a_chargeback_from_the_future_counts_at_its_own_time_and_once():
    worker = Offline(aggregates=SETTINGS, labels={"default": "ok", "wait": 100})
    worker.conditions = Conditions(events_until=0)
    chargeback = {"id": 0, "label": "fraud", "at": START + 50, "partition": LABELS_TOPIC}
    assert last_gained(worker, [paid(0, 0), paid(1, 30), paid(2, 30), chargeback, paid(3, 40)])[LABELS] == 0
    assert last_gained(worker, [paid(4, 60)])["aggregates.card.share.fraud.1d"] == 1
    worker.restart()
    assert worker.counts["learned"] == 0
    assert last_gained(worker, [paid(5, 110)])[LABELS] == pytest.approx(1, abs=0.01)
    assert [label for _, label in worker.learned()] == ["fraud"]


def test_an_event_that_is_sent_again_counts_once():
    records = [paid(0, 0), paid(0, 0), paid(0, 0, label="ok"), paid(0, 0, label="ok"), paid(1, 0)]
    found = last_gained(Offline(aggregates=SETTINGS), records)
    assert (found[COUNT], found[LABELS]) == (1, 1)


def test_a_label_does_not_bring_back_an_erased_key():
    worker = Offline(aggregates=SETTINGS)
    worker.serve([paid(0, 0), {"tombstone": True, "key": "c"}, {"id": 0, "label": "fraud"}])
    assert (worker.counts["learned"], len(worker.pipeline.aggregates.table)) == (1, 0)


def test_forecasts_go_on_beside_aggregates_and_held_labels():
    records, forecasts = [], []
    for number in range(60):
        records += [
            paid(number, number, entity="e", period=number),
            {"id": number, "label": "ab"[number % 2]},
        ]
    for size in (7, 120):
        worker = Offline(aggregates=SETTINGS, forecast={"horizon": 2}, labels={"default": "a", "wait": 3})
        outcomes = [worker.serve(records[at : at + size]) for at in range(0, 120, size)]
        forecasts.append([forecast for outcome in outcomes for forecast in outcome.forecasts()])
    assert len(forecasts[0]) == 60
    assert forecasts[0] == forecasts[1]


def test_a_hidden_key_has_its_history_and_labels_but_reaches_neither_the_model_nor_the_lessons():
    worker = Offline(aggregates=SETTINGS | {"hidden": "card"})
    events = [paid(number, 0, features={"card": "secret", "shop": "s1"}) for number in range(3)]
    worker.serve(events[:2])
    worker.restart()
    found = last_gained(worker, [{"id": 0, "label": "ok"}, events[2]])
    assert (found[COUNT], found[LABELS]) == (2, 1)
    assert {"card", "shop"} & {*worker.model.predictor.feature_kinds()} == {"shop"}
    assert b"secret" not in b"".join([*worker.lesson_log, worker.model.pack()])


@pytest.mark.parametrize("size", [1, 400])
def test_numeric_labels_give_their_mean_as_two_classes_give_a_share(size):
    """With 10 for a fraud and -2 for all else, the mean is -2 plus 12 times the share of fraud."""
    records, shares = stream(0, None)
    records = [
        each | {"label": 10.0 if each["label"] == "fraud" else -2.0} if "label" in each else each
        for each in records
    ]
    worker, served = Offline(target="number", aggregates=SETTINGS, labels={"wait": "1000d"}), []
    follower = KeyTable(worker.settings.aggregates)
    for start in range(0, len(records), size):
        worker.serve_and_abort(records[start : start + 9])
        outcome = worker.pipeline.step(worker.model, batch_of(records[start : start + size]))
        for updates in AGGREGATES.unpack(
            AGGREGATES.pack(UpdateBlock(worker.pipeline.aggregates.updates))
        ).parts:
            follower.apply(updates)
        worker.pipeline.commit()
        served += gained(outcome.table, outcome.answered)
    expected = [
        {name: value for name, value in each.items() if ".share." not in name}
        | {
            name.replace("labels", "label_mean"): 12 * each.get(name.replace("labels", "share.fraud"), 0) - 2
            for name, count in each.items()
            if ".labels." in name and count >= 0.02
        }
        for each in shares
    ]
    assert served == [pytest.approx(each, rel=1e-4, abs=1e-4) for each in expected]
    assert np.array_equal(*(it.copy_of(0, 99).sums for it in (follower, worker.pipeline.aggregates.table)))


@pytest.mark.parametrize("size", [1, 4])
@pytest.mark.parametrize("learn_only", [False, True])
def test_an_event_that_comes_again_with_its_label_is_learned_as_first_served(size, learn_only):
    worker, served, learned = Offline(aggregates=SETTINGS), [], []
    records = [paid(0, 0), paid(1, 10), paid(2, 20), paid(1, 30, label="ok", learn_only=learn_only)]
    for start in range(0, 4, size):
        outcome = worker.serve(records[start : start + size])
        served += gained(outcome.table, outcome.answered)
        learned += [gained(lesson.unfold()[0], [0])[0] for lesson in outcome.lessons]
    assert (len(served), learned, worker.waiting) == (4 - learn_only, [served[1]], 2)


def test_a_hidden_key_is_no_feature_of_a_period():
    def forecaster(card):
        worker = Offline(aggregates=SETTINGS | {"hidden": "card"}, forecast={"horizon": 1, "period": "1m"})
        worker.serve([paid(n, 20 * n, features={"card": card}, entity="e", label="ok") for n in range(12)])
        assert card.encode() not in b"".join(worker.state_logs[0])
        return worker.model.checksum()

    assert forecaster("secret") == forecaster("private")
