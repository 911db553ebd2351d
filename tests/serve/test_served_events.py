"""How a worker joins, scores and learns what a caller was told."""

import numpy as np
import pytest

from shoal.replica.model import Model
from tests.rig.callers import NOW, Caller, mixed, said, take, worker_with
from tests.rig.streams import event_of, label_of, labelled_events


@pytest.mark.parametrize("target", ["class", "number"])
def test_a_caller_gets_the_workers_own_answer(target):
    events = list(labelled_events(400))
    if target == "number":
        events = [it | {"label": 3 * it["features"]["x"]} for it in events]
    worker = worker_with(target=target, explain=2, quantiles=[0.25, 0.75])
    worker.serve(events[:395])
    answers = said(Caller(worker).ask(list(map(event_of, events[395:]))))
    worker.serve(list(map(event_of, events[395:])))
    assert answers == worker.predictions[395:]
    assert all(answer["predicted"] is not None and "reasons" in answer for answer in answers)


@pytest.mark.parametrize("order", ["alone", "before", "after", "just before", "just after"])
def test_it_is_written_and_scored_as_served_and_learned_once(order):
    worker, events = worker_with(), list(labelled_events(700))
    worker.serve([it | {"label": "wrong"} for it in events[:5]])
    asked = list(map(event_of, events[600:]))
    records = Caller(worker).ask(asked)
    worker.serve(events[5:600])
    batches = {
        "alone": [records],
        "before": [asked, records],
        "after": [records, asked],
        "just before": [asked + records],
        "just after": [records + asked],
    }
    for batch in batches[order]:
        take(worker, batch)
    assert [it for it in worker.predictions[600:] if it["model_lessons"] == 5] == said(records)
    assert (worker.waiting, worker.counts["resent"]) == (100, 0 if order == "alone" else 100)
    worker.restart()
    take(worker, list(map(label_of, events[600:])))
    assert worker.right[600:] == [False] * 100  # The worker's own answers would mostly have been right.
    assert len(worker.learned()) == 700


@pytest.mark.parametrize("together", [False, True])
def test_a_copy_that_brings_the_label_is_scored_as_served(together):
    worker, events = worker_with(), list(labelled_events(400))
    worker.serve([it | {"label": "wrong"} for it in events[:5]])
    records = Caller(worker).ask(list(map(event_of, events[300:])))
    worker.serve(events[5:300])
    for batch in [records + events[300:]] if together else [records, events[300:]]:
        take(worker, batch)
    assert (worker.right[300:], len(worker.learned()), worker.waiting) == ([False] * 100, 400, 0)


def test_a_number_is_scored_as_served():
    worker = worker_with(target="number")
    unanswered = Caller(worker).ask([{"id": "early", "features": {"x": 1}}])
    worker.serve([{"features": {"x": n % 7}, "label": 10.0 + n % 7} for n in range(200)])
    records = Caller(worker).ask([{"id": "a", "features": {"x": 1}}])
    worker.serve([{"features": {"x": n % 7}, "label": 500.0} for n in range(200)])
    take(worker, unanswered + records)
    scored, (answer,) = (
        take(worker, [{"id": it, "label": 1.0} for it in ("early", "a")]).scored_numbers,
        said(records),
    )
    assert np.isnan(scored.medians[0])
    assert scored.medians[1] == answer["predicted"] < 20
    assert scored.bounds[1].tolist() == [answer["quantiles"]["0.1"], answer["quantiles"]["0.9"]]


def test_what_the_caller_was_told_decides_the_blocks_and_the_holdout():
    decision = {"positive": "high", "threshold": 0.5, "blocks": True, "holdout": 0.25}
    worker, events = (
        worker_with(decision=decision, labels={"default": "low", "wait": 60}),
        list(labelled_events(900)),
    )
    worker.serve(events[:500])
    records = Caller(worker).ask(list(map(event_of, events[500:])))
    worker.model = Model.of(worker.settings)  # It would flag nothing.
    take(worker, records)
    worker.serve([{"features": {"x": 0}, "at": NOW // 1000 + seconds} for seconds in range(100)])
    flagged = [it.get("holdout", False) for it in said(records) if it["predicted"] == "high"]
    assert 0 < sum(flagged) == worker.counts["held_out"] < len(flagged) / 2
    assert sorted(worker.weights()[500:]) == [1] * (400 - len(flagged)) + [4] * sum(flagged)


@pytest.mark.parametrize("cut", [0, 2])
def test_a_tombstone_erases_an_answer_that_it_overtook(cut):
    worker, events = worker_with(), list(labelled_events(3))
    records = [{"tombstone": True}, event_of(events[2]), *Caller(worker).ask(list(map(event_of, events[:2])))]
    keys, times = [b"ann", b"cy", b"ann", b"bob"], NOW + np.array([5, 9, 0, 0])
    for part in slice(cut), slice(cut, None):
        worker.serve_batch(mixed(worker, records[part])._replace(keys=keys[part], timestamps=times[part]))
    take(worker, list(map(label_of, events)))
    assert worker.model.predictor.lessons == 2
