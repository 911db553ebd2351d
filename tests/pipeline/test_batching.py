"""Neither batch size, aborts nor restarts change anything."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shoal.formats.lessons import pack_lessons
from shoal.pipeline.batch import LABELS_TOPIC
from shoal.pipeline.clock import Conditions
from shoal.replica.model import Model
from shoal.replica.replica import Replica
from tests.rig.offline import Offline, batch_of
from tests.rig.streams import labelled_events

ids, labels = st.integers(0, 12), st.sampled_from(["a", "b", 1, "1", True])
features = st.dictionaries(
    st.sampled_from("xyz"), st.floats(-5, 5) | st.sampled_from(["red", "3.5", None, True])
)
weights = st.sampled_from([0, 0.5, 1, 2.5])
decisions = st.sampled_from([{}, {"positive": "a", "threshold": 0.05, "blocks": True, "holdout": 0.5}])
aggregates = st.sampled_from([{}, {"by": ["x"]}, {"by": ["x", "y"], "hidden": ["y"], "windows": [10]}])
common = {"id": ids, "key": st.integers(0, 3), "gap": st.sampled_from([0, 1, 1, 7, -3, 500, -500])}
records = st.one_of(
    st.fixed_dictionaries(common | {"features": features}),
    st.fixed_dictionaries(common | {"label": labels}),
    st.fixed_dictionaries(common | {"label": labels, "partition": st.just(LABELS_TOPIC)}),
    st.fixed_dictionaries(common | {"features": features, "label": labels, "learn_only": st.booleans()}),
    st.fixed_dictionaries(common | {"features": features, "label": labels, "id": st.none()}),
    st.fixed_dictionaries(common | {"features": features, "id": st.none()}),
    st.fixed_dictionaries(common | {"label": labels, "weight": weights}),
    st.fixed_dictionaries(
        common | {"features": features, "weight": weights}, optional={"label": labels, "learn": st.booleans()}
    ),
    st.fixed_dictionaries(common | {"learn": st.just(False)}, optional={"partition": st.just(LABELS_TOPIC)}),
    st.fixed_dictionaries(common | {"tombstone": st.just(True)}),
)
limits = st.fixed_dictionaries(
    {
        "wait": st.sampled_from([5, 1000]),
        "early_wait": st.sampled_from([5, 1000]),
        "default": st.sampled_from([None, "fine"]),
        "max_waiting": st.sampled_from([3, 100]),
        "max_early": st.sampled_from([2, 100]),
        "remembered_ids": st.sampled_from([2, 100]),
    }
)


@settings(max_examples=200)
@given(
    st.lists(records, min_size=20, max_size=80),
    limits,
    st.dictionaries(st.integers(0, 80), st.integers(0, 2), max_size=25),
    decisions,
    aggregates,
)
def test_however_the_stream_is_cut_and_disturbed_the_result_is_the_same(stream, limits, cuts, decision, kept):
    now = 1000
    stream = [record | {"at": (now := now + record["gap"])} for record in stream]
    whole, cut = (Offline(labels=limits, decision=decision, aggregates=kept) for _ in range(2))
    whole.serve(stream)
    for start, stop in pairwise(sorted({0, *cuts, len(stream)})):
        if cuts.get(start) == 1:
            cut.serve_and_abort(stream[start : stop + 5])
        if cuts.get(start) == 2:
            cut.restart()
        cut.serve(stream[start:stop])

    assert (cut.predictions, cut.counts, cut.right) == (whole.predictions, whole.counts, whole.right)
    assert len(whole.predictions) == sum("features" in r and not r.get("learn_only") for r in stream)
    follower = Replica(Model.of(cut.settings))
    for block in cut.lesson_log:
        follower.read(block)
    assert follower.committed.pack() == cut.model.pack() == whole.model.pack()


@settings(max_examples=100)
@given(
    st.lists(st.tuples(records, st.integers(0, 2)), min_size=20, max_size=80),
    limits,
    st.integers(1, 30),
    decisions,
)
def test_every_record_ends_under_exactly_one_outcome(placed, limits, size, decision):
    now, worker = 1000, Offline(partitions=3, labels=limits, decision=decision)
    stream = [{"partition": number, "at": (now := now + record["gap"])} | record for record, number in placed]
    for first in range(0, len(stream), size):
        worker.serve(stream[first : first + size])
        worker.conditions = Conditions(now * 1000, now * 1000, events_until=stream[first]["at"] * 1000)
        worker.serve([])
    of_events = ("learned", "refused", "expired", "sampled_out", "erased", "resent", "no_id")
    of_events += ("thinned", "withheld", "blocked")
    of_labels = ("matched", "duplicate", "changed", "unmatched", "dropped", "veto")
    ended = sum(worker.counts[name] for name in ("tombstones", *of_events, *of_labels))
    assert ended + worker.waiting + len(worker.pipeline.shared.strays) == len(stream)


@pytest.mark.parametrize(
    "decision", [{}, {"positive": "a", "threshold": 0.3, "blocks": True, "holdout": 0.5}]
)
def test_features_and_classes_that_appear_late_show_in_no_earlier_aggregates(decision):
    stream = []
    for n in range(60):
        values = {"x": n % 3, "code": n % 4 if n < 30 else "red"} | ({"amount": n} if n >= 20 else {})
        event, label = (
            {"id": n, "at": 1000 + n, "features": values},
            {"label": "c" if n == 40 else "ab"[n % 2]},
        )
        stream += [event, {"id": n, "at": 1000 + n} | label] if n % 5 else [event | label]
    runs = []
    for size in (len(stream), 7, 1):
        worker, names = Offline(aggregates={"by": ["x"]}, decision=decision), []
        for first in range(0, len(stream), size):
            outcome = worker.serve(stream[first : first + size])
            table = outcome.table
            for row in outcome.answered:
                names.append(
                    [table.names[at] for at in table.columns[table.starts[row] : table.starts[row + 1]]]
                )
        for name, since in {"mean.amount.1d": 20, "new.code": 30, "share.c.1d": 41}.items():
            assert [f"aggregates.x.{name}" in row for row in names] == [n >= since for n in range(60)]
        runs.append((worker.predictions, worker.model.pack()))
    assert runs[0] == runs[1] == runs[2]


def test_a_full_model_is_the_same_at_every_batch_size():
    events, runs = list(labelled_events(6000)), []
    for size in (6000, 1000, 37):
        runs.append(worker := Offline())
        for first in range(0, len(events), size):
            worker.serve(events[first : first + size])
    assert runs[0].predictions == runs[1].predictions == runs[2].predictions
    assert sum(runs[0].right[-1000:]) > 880


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.integers(0, 1), st.sampled_from(["commit", "commit", "abort", "read"])), max_size=30
    )
)
def test_replicas_serve_the_log_plus_their_own_lessons_and_end_equal(schedule):
    workers, events = [Offline(), Offline()], labelled_events(1000)
    replicas, log, positions = [Replica(worker.model) for worker in workers], [], [0, 0]

    def replay(blocks):
        plain = Replica(Offline().model)
        for block in blocks:
            plain.read(block)
        return plain.committed.pack()

    for who, action in schedule:
        replica = replicas[who]
        if action == "read" and positions[who] < len(log):
            replica.read(log[positions[who]][1])
            replica.refresh()
            positions[who] += 1
        elif action != "read":
            outcome = workers[who].pipeline.step(replica.serving, batch_of([next(events) for _ in range(5)]))
            if action == "abort":
                replica.rollback()
            else:
                log.append((who, pack_lessons(outcome.lessons)))
                replica.sent(log[-1][1])
        known = [
            block for place, (writer, block) in enumerate(log) if place < positions[who] or writer == who
        ]
        assert replica.serving.pack() == replay(known)
        assert replica.committed.pack() == replay(block for _, block in log[: positions[who]])
