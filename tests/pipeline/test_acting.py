"""`learn: false`, weights, and decisions that block: what is learned of each event, and how often it counts."""

import random
from statistics import mean

import pytest

from shoal import Classifier, Decision
from shoal.pipeline.batch import LABELS_TOPIC
from tests.rig.offline import Offline
from tests.rig.streams import labelled_events

DEFAULT = {"wait": 100, "default": "ok"}
BLOCKS = {"positive": "fraud", "blocks": True, "holdout": 0.25}
LATER = [{"features": {"x": -1}, "at": 1000}] * 3


def event(number, **fields):
    return {"id": number, "features": {"x": number}, "at": 1} | fields


def served(records, size, **settings):
    """With a restart after each batch."""
    worker = Offline(**settings)
    for first in range(0, len(records), size):
        worker.serve(records[first : first + size])
        worker.restart()
    return worker


@pytest.mark.parametrize("size", [1, 100])
@pytest.mark.parametrize("veto", [{"learn": False}, {"label": "fraud", "weight": 0}])
def test_a_veto_holds_whenever_it_comes_within_the_wait(size, veto):
    def late(number, fields):
        return {"id": number, "at": 1, "partition": LABELS_TOPIC} | fields

    fraud = {"label": "fraud"}
    records = [event(0), late(0, veto), late(0, fraud), event(0)]
    records += [late(1, veto), event(1), event(2), late(2, fraud), late(2, veto)]
    records += [late(3, fraud), late(3, veto), event(3), event(4, **veto), late(4, fraud), event(5)]
    worker = served(records, size, labels=DEFAULT)
    assert worker.waiting == 1
    worker.serve(LATER)
    assert worker.learned() == [(5, "ok")]
    assert [each["id"] for each in worker.predictions[:7]] == [0, 0, 1, 2, 3, 4, 5]
    counted = {name: worker.counts[name] for name in ("withheld", "veto", "dropped", "changed", "unmatched")}
    assert counted == {"withheld": 5, "veto": 4, "dropped": 3, "changed": 0, "unmatched": 0}


@pytest.mark.parametrize("size", [1, 100])
@pytest.mark.parametrize("labels", [DEFAULT, {}])
def test_a_weight_lasts_through_the_wait_and_a_late_labels_replaces_it(size, labels):
    records = [event(0, weight=2.5, label="a"), event(1, weight=3, entity="e", period=1), event(2, weight=3)]
    records += [{"id": 3, "label": "a", "weight": 7}, event(3), event(4), event(5, weight=9)]
    records += [{"id": 1, "label": "a"}, {"id": 2, "label": "b", "weight": 1}, {"id": 4, "label": "a"}]
    worker = served(records + LATER, size, labels=labels)
    found = dict(zip(worker.learned(), worker.weights(), strict=True))
    expected = {(0, "a"): 2.5, (1, "a"): 3, (2, "b"): 1, (3, "a"): 7, (4, "a"): 1}
    assert found == expected | ({(5, "ok"): 9} if labels else {})
    assert worker.replica().pack() == worker.model.pack()


@pytest.mark.parametrize(("heavy", "light"), [(4, 1), (1, 0.25), (2, 0.5)])
@pytest.mark.parametrize("named", [True, False])
def test_weights_shift_the_probabilities_by_their_ratio(heavy, light, named):
    weights, labels = {"a": heavy, "b": light}, random.Random(0).choices("ab", k=4000)
    records = [
        event(n, features={"x": 1}, label=label, weight=weights[label], at=n)
        for n, label in enumerate(labels)
    ]
    worker = served(records if named else [record | {"id": None} for record in records], 1000)
    assert mean(each["probabilities"]["a"] for each in worker.predictions[2000:]) == pytest.approx(
        0.8, abs=0.04
    )
    assert worker.counts["thinned"] == pytest.approx(labels.count("b") * (1 - light), abs=70)
    assert worker.counts["thinned"] + worker.counts["learned"] == 4000


def test_the_heaviest_weights_leave_a_sound_model():
    events = [each | {"weight": 1 if each["id"] % 20 else 1000} for each in labelled_events(3000)]
    worker = served(events, 1000)
    assert all(
        sum(each["probabilities"].values()) == pytest.approx(1, abs=1e-4) for each in worker.predictions[1:]
    )
    assert mean(worker.right[-1000:]) > 0.7


def blocking(size, **decision):
    """Each event from 200 on is flagged. Every tenth gets a label of its own."""
    records = [
        {"features": {"x": n % 400}, "label": "fraud" if n % 400 >= 200 else "ok", "learn_only": True}
        for n in range(0, 7000, 7)
    ]
    records += [event(n, weight=2) for n in (*range(100), *range(300, 700))]
    records += [{"id": n, "label": "fraud", "at": 1} for n in range(300, 700, 10)]
    records += [each | {"at": 500} for each in LATER]  # A first leap might be a wrong clock.
    return served(records + LATER, size, labels=DEFAULT, decision=BLOCKS | decision)


@pytest.mark.parametrize("size", [300, 10_000])
def test_a_blocked_event_gets_no_default_label_and_the_holdout_stands_for_it(size, schema):
    worker = blocking(size)
    flagged = {each["id"] for each in worker.predictions if each["predicted"] == "fraud"}
    holdout = {each["id"] for each in worker.predictions if each.get("holdout")}
    assert flagged == set(range(300, 700))
    assert holdout < flagged
    assert 75 < len(holdout) < 125
    expected = {(n, "ok"): 2 for n in range(100)} | {(n, "fraud"): 2 for n in range(300, 700, 10)}
    expected |= {(n, "ok" if n % 10 else "fraud"): 8 for n in holdout}
    assert dict(zip(worker.learned()[1000:], worker.weights()[1000:], strict=True)) == expected
    assert (worker.counts["blocked"], worker.counts["held_out"]) == (500 - len(expected), len(holdout))
    assert worker.counts["defaulted"] == sum(label == "ok" for _, label in expected)
    assert worker.replica().pack() == worker.model.pack()
    assert holdout == set(filter(Classifier(decision=Decision(**BLOCKS)).is_held_out, flagged))
    schema("prediction").validate(next(each for each in worker.predictions if each.get("holdout")))


def test_with_aggregates_too_batching_changes_nothing():
    draw, runs = random.Random(0), []
    records = [
        {"features": {"x": n, "card": "a"}, "label": label, "at": 1}
        for n, label in enumerate(["ok", "fraud"])
    ]
    for number in range(1500):
        features = {"x": draw.random(), "card": draw.choice("abcdef")}
        records.append(event(number, features=features, at=1 + number, weight=draw.choice([0, 0.5, 1, 1, 3])))
        late = {"learn": False} if number % 9 == 0 else {"label": "fraud", "weight": draw.choice([None, 2])}
        records += [{"id": number - 5, "at": 1 + number} | late] * (draw.random() < 0.4)
    for size in (5000, 37):
        runs.append(
            worker := Offline(labels=DEFAULT, decision=BLOCKS | {"threshold": 0.3}, aggregates={"by": "card"})
        )
        for part in [records[:2], *(records[first : first + size] for first in range(2, len(records), size))]:
            worker.serve(part)
    assert min(runs[0].counts[name] for name in ("blocked", "held_out", "withheld", "thinned", "veto")) > 20
    assert (runs[0].predictions, runs[0].counts) == (runs[1].predictions, runs[1].counts)
    assert runs[0].model.pack() == runs[1].replica().pack()


def test_an_event_keeps_the_fate_that_it_was_served_with():
    worker = Offline(labels=DEFAULT, decision=BLOCKS | {"holdout": 0})
    worker.serve([event(0, label="fraud"), event(1)])
    worker.model.decision = Decision("fraud", blocks=False)
    worker.serve([event(2)])
    worker.serve(LATER)
    assert worker.learned() == [(0, "fraud"), (2, "ok")]


@pytest.mark.parametrize(
    ("decision", "message"),
    [
        ({"blocks": True}, "needs a positive class"),
        ({"positive": "a", "holdout": 0.1}, "needs blocks"),
        (BLOCKS | {"holdout": 5}, "from 0.001 to 1"),
        (BLOCKS | {"holdout": float("nan")}, "from 0.001 to 1"),
    ],
)
def test_a_senseless_decision_is_refused(decision, message):
    with pytest.raises(ValueError, match=message):
        Offline(decision=decision)


@pytest.mark.parametrize("size", [1, 100])
def test_a_holdout_that_comes_again_with_its_label_still_stands_for_the_blocked(size):
    copies = [event(n, label="fraud") for n in range(1, 41)]
    worker = served([event(0, label="fraud"), *map(event, range(1, 41)), *copies], size, decision=BLOCKS)
    holdout = {each["id"] for each in worker.predictions if each.get("holdout")}
    assert holdout
    assert worker.weights() == [4 if n in holdout else 1 for n in range(41)]
