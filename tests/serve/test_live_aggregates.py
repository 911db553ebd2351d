"""The aggregates that a caller gets, before and after the log brings its events."""

import json

import numpy as np
import pytest

from shoal.formats.aggregates import AGGREGATES, UpdateBlock
from shoal.formats.strays import STRAYS
from tests.rig.callers import NOW, Caller, mixed, red, take, worker_with
from tests.rig.offline import Offline

COUNT = "aggregates.colour.count.30d"


def logged(worker, records, partition=0):
    """Takes them, and gives the block that the worker would add to the aggregates topic."""
    stage = worker.pipeline.aggregates
    worker.pipeline.step(worker.model.copy(), mixed(worker, records, partition))
    block = AGGREGATES.pack(UpdateBlock([*stage.updates], np.concatenate(stage.tickets)))
    worker.pipeline.rollback()
    take(worker, records, partition)
    return block


def read_into(stage, block, apply):
    stage.discount(unpacked := AGGREGATES.unpack(block))
    for part in unpacked.parts:
        apply(part)
    stage.table.commit()


def test_an_answered_event_counts_at_once_and_once_only():
    worker = worker_with(aggregates={"by": ["colour"]})
    caller = Caller(worker)
    live = caller.aggregates
    read_into(live, logged(worker, red("topic first", None)), live.apply)
    records = caller.ask(red("a", "b", None, None)) + caller.ask(red("a", "topic first"))
    assert [json.loads(it)["aggregates"][COUNT] for it in records] == pytest.approx([2, 3, 4, 5, 6, 6])
    read_into(live, logged(worker, red("b", None) + records + red("a")), live.apply)
    assert json.loads(caller.ask(red("c"))[0])["aggregates"][COUNT] == pytest.approx(7)
    table = take(worker, red("d")).table
    assert table.numbers[table.columns == table.names.index(COUNT)] == pytest.approx([7])
    table = take(worker, [{"id": "b", "label": "ok"}]).table
    assert table.numbers[table.columns == table.names.index(COUNT)] == pytest.approx([3])  # As it was served.


def test_an_answer_that_the_log_never_brings_is_taken_back():
    worker = worker_with(aggregates={"by": ["colour"]})
    caller, later = Caller(worker), NOW + 100_000
    live = caller.aggregates

    def paying(number, amount, now):
        return caller.ask([{"id": number, "features": {"colour": "red", "amount": amount}}], now)

    def seen(now):
        """By an event that was counted already."""
        found = json.loads(paying("soon", 10, now)[0])["aggregates"]
        return pytest.approx([found[COUNT], found["aggregates.colour.mean.amount.30d"]], rel=1e-3)

    caller.ask(red("lost"))
    slow = paying("slow", 100, NOW)
    read_into(live, logged(worker, paying("soon", 10, NOW + 1000)), live.apply)
    assert seen(NOW + 1000) == [3, 55]
    read_into(live, logged(worker, paying("later", 40, later)), live.apply)
    assert seen(later) == [2, 25]
    read_into(live, logged(worker, slow), live.apply)
    assert seen(later) == [3, 50]


def test_copies_that_two_replicas_take_at_the_same_moment_count_and_wait_once():
    one, two = (Offline(2, serve={"enabled": True}, aggregates={"by": ["colour"]}) for _ in range(2))
    one.pipeline.drop_partition(1)
    two.pipeline.drop_partition(0)
    first, second, *records = Caller(one).ask(red("first", "second", "a", "b"))
    blocks = [
        (two, logged(one, [first, *red("a", "b")])),
        (one, logged(two, [second, *records], partition=1)),
    ]
    for (reader, block), notes in zip(blocks, (one.strays_log[-1], two.strays_log[-1]), strict=True):
        read_into(stage := reader.pipeline.aggregates, block, stage.table.apply)
        reader.pipeline.shared.apply(STRAYS.unpack(notes), 0)
    for partition, worker in enumerate((one, two)):
        table = take(worker, red(None), partition).table
        assert table.numbers[table.columns == table.names.index(COUNT)] == pytest.approx([4])
    assert (one.waiting, two.waiting, one.counts["resent"]) == (1, 3, 2)


def test_an_event_dated_years_ahead_gets_the_aggregates_that_a_worker_would_give():
    worker = worker_with(aggregates={"by": ["colour"]})
    event = {"id": 1, "features": {"colour": "red"}, "time": NOW + 10**11}
    (record,) = Caller(worker).ask([event])
    assert json.loads(record)["aggregates"]["aggregates.hour"] == NOW // 3_600_000 % 24
