"""Ids, tombstones and stray labels across partitions and replicas."""

import json

import pytest

from shoal.formats.lessons import pack_lessons
from shoal.formats.strays import STRAYS
from shoal.pipeline.batch import LABELS_TOPIC, Batch
from shoal.pipeline.clock import Conditions
from shoal.pipeline.step import Pipeline
from shoal.records.admission import inadmissible
from shoal.records.decoding import own_json
from shoal.replica.model import Model
from shoal.replica.replica import Replica
from shoal.state.shared import StrayLedger
from tests.pipeline.test_join import DAY, event, label, ticks
from tests.pipeline.test_partitions import replicas, serve
from tests.rig.offline import Offline


@pytest.mark.parametrize("size", [1, 10])
def test_an_id_is_one_id_on_all_partitions(size):
    records = [event(1, label="yes"), event(1, label="yes", partition=1), event(2, partition=1), event(2)]
    worker = serve(Offline(partitions=2), [*records, label(2), label(2, partition=1)], size)
    assert worker.learned() == [(1, "yes"), (2, "yes")]
    assert (len(worker.predictions), worker.waiting, worker.counts["resent"]) == (4, 0, 1)


def test_ids_are_known_on_other_partitions_after_many_more_and_after_a_restart():
    worker = Offline(partitions=5)
    worker.model.paused = True
    for shift in range(3):
        serve(worker, [event(n, label="yes", partition=(n + shift) % 5) for n in range(12_000)], 3000)
        if shift:
            worker.restart()
    assert worker.counts["duplicate"] == 24_000


@pytest.mark.parametrize(("target", "given"), [("class", "yes"), ("number", 0.0)])
def test_an_id_without_a_key_is_one_id_on_all_replicas(target, given):
    (first, second), serve_on = replicas(target=target)
    for number in (0, 1):
        serve_on(number, [event(1, label=given, key=None), event(2, key=None)])
    assert (first.learned(), first.waiting) == ([(1, given)], 1)
    assert (second.learned(), second.waiting, len(second.predictions)) == ([], 0, 2)


def test_of_two_copies_that_two_replicas_teach_the_log_keeps_the_first_also_after_a_snapshot():
    workers, _ = replicas(labels={"remembered_ids": 100})
    followers = [Replica(Model.of(worker.settings)) for worker in workers]

    def teach(*ids_by_replica):
        """Both commit before either reads the log. Returns how many lessons the model has."""
        blocks = []
        for number, ids in enumerate(ids_by_replica):
            workers[number].model = followers[number].serving
            records = [event(n, label="yes", key=number, partition=number, features={"x": 1}) for n in ids]
            lessons = workers[number].serve(records).lessons
            blocks.append(pack_lessons(lessons))
            followers[number].sent(blocks[-1], lessons)
        for follower in followers:
            for block in blocks:
                follower.read(block)
            follower.refresh()
        assert len({model.pack() for each in followers for model in (each.committed, each.serving)}) == 1
        return followers[0].committed.predictor.lessons

    assert teach([1, 2, None], [2, 3, None]) == 5
    assert teach([3]) == 5
    followers[1] = Replica(Model.unpack(followers[1].committed.pack())[0])
    assert teach([4], [1]) == 6
    for first in range(100, 400, 20):
        assert teach(range(first, first + 20), range(max(100, first - 60), first + 20)) == first + 20 - 94
    assert sum(map(len, followers[0].committed.learned_ids.runs)) < 200


def test_a_stray_that_two_replicas_put_or_take_at_once_is_recounted():
    pair, ledger = replicas()[0], StrayLedger()

    def at_once(record):
        for number, worker in enumerate(pair):
            worker.serve([record | {"partition": number}])
        return [+ledger.enter(STRAYS.unpack(worker.strays_log[-1])) for worker in pair]

    assert at_once(label(1)) == [{}, {"duplicate": 1}]
    assert at_once(event(1)) == [{}, {"contested": 1}]


def test_a_tombstone_erases_its_key_on_every_partition_but_nothing_newer():
    (first, second), serve_on = replicas(forecast={"horizon": 1})
    serve_on(0, [event(n, key=n, entity=n, period=0, at=10) for n in range(4)])
    serve_on(0, [event(9, key=3, at=300)])
    serve_on(1, [{"tombstone": True, "key": key, "at": 20} for key in (0, 1, 3, "unread")])
    serve_on(0, [])
    assert (first.waiting, first.counts["erased"], len(first.pipeline.partitions[0].histories)) == (2, 3, 1)
    serve_on(0, [label(2), label(9)])
    assert first.learned() == [(2, "yes"), (9, "yes")]
    serve_on(0, [event(5, key="unread", at=15)])
    assert first.waiting == 0
    assert second.counts["tombstones"] == 4


def test_a_tombstone_erases_open_periods_elsewhere_once():
    worker = Offline(partitions=2, forecast={"horizon": 1, "period": "1d"})
    periods = worker.pipeline.partitions[0].periods
    worker.serve([event(1, entity="a", key="a", at=10)])
    worker.serve([{"tombstone": True, "key": "a", "at": 20, "partition": 1}])
    assert len(periods) == 0
    worker.serve([event(2, entity="a", key="a", at=30)])
    assert len(periods) == 1


def test_entities_that_may_have_moved_to_new_partitions_are_counted_once():
    worker = Offline(forecast={"horizon": 1})
    worker.serve([event(n, entity=n, period=0) for n in range(5)])
    worker.pipeline = Pipeline(worker.settings, partition_count=2)
    worker.restart()
    serve(worker, [event(n, entity=0, period=n - 4, key=0) for n in (5, 6)], 1)
    assert worker.counts["split_entities"] == 5


@pytest.mark.parametrize("named", [True, False])
def test_an_entitys_label_needs_no_features_to_be_forecast(named):
    series = [{"id": n if named else None, "entity": "a", "period": n, "label": n % 2} for n in range(40)]
    bare, empty = (Offline(forecast={"horizon": 2}) for _ in range(2))
    events = own_json([json.dumps(record).encode() for record in series])
    assert len(list(inadmissible(events, Offline().settings.forecast))) == (0 if named else 40)
    forecasts = bare.serve_batch(Batch.of(events)).forecasts()
    assert forecasts == empty.serve([record | {"features": {}} for record in series]).forecasts()
    assert (len(forecasts), bare.counts["stray"]) == (40, 0)
    late = {"id": "x", "entity": "a", "period": 40}
    assert len(bare.serve([late | {"features": {}}, late | {"label": 0}]).forecasts()) == 1
    assert bare.counts["matched"] == 1


def test_a_stray_outlasts_the_batch_that_brings_its_event():
    worker = Offline(partitions=2)
    worker.serve([label(1, at=10, partition=LABELS_TOPIC)])
    worker.conditions = Conditions(read_until=DAY * 1000, newest=DAY * 1000)
    worker.serve([event(1, at=10, partition=1), *ticks(DAY)])
    assert worker.learned() == [(1, "yes")]


def test_no_stray_expires_before_every_partition_has_been_offered_it():
    worker = Offline()
    worker.conditions = Conditions(strays_offset=7, offered_until=7)
    worker.serve([label(1), *ticks(DAY)])
    assert worker.counts["unmatched"] == 0
    worker.conditions = Conditions(strays_offset=9, offered_until=9)
    worker.serve([])
    assert worker.counts["unmatched"] == 1


def test_a_replica_that_reads_only_labels_passes_them_on():
    worker = Offline()
    worker.pipeline.drop_partition(0)
    worker.serve([label(1, partition=LABELS_TOPIC)])
    assert (worker.counts["stray"], len(worker.pipeline.shared.strays)) == (1, 1)


def test_a_tombstone_on_the_labels_topic_erases_nothing():
    worker = Offline()
    worker.serve([event(1), {"tombstone": True, "key": 1, "partition": LABELS_TOPIC}])
    assert (worker.waiting, worker.counts["tombstones"]) == (1, 1)


def test_a_stray_whose_id_is_forgotten_while_it_is_claimed_stays_a_stray():
    (first, _), serve_on = replicas(labels={"remembered_ids": 1})
    serve_on(0, [event(1), event(2, label="yes")])
    serve_on(1, [label(1), label(2)])
    serve_on(0, [])
    assert (first.counts["matched"], first.counts["duplicate"], len(first.pipeline.shared.strays)) == (
        1,
        0,
        1,
    )
