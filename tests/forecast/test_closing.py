"""Silent partitions, late labels, and the numbers of periods that are cut from time."""

import random

import pytest

from shoal.config.sources import checked_settings
from shoal.errors import ShoalError
from shoal.pipeline.step import Pipeline
from shoal.state.partition import PartitionState
from tests.rig.panels import Run, panel, record

MINUTE, TODAY = 60_000, 30_000_000


def at(minute, label, entity="a", **fields):
    time = round((TODAY + minute) * MINUTE)
    return {"entity": entity, "time": time, "timestamp": time, "features": {}, "label": label} | fields


def clock(minute):
    return round((TODAY + minute) * MINUTE)


def periods(forecasts, entity="a"):
    return [forecast["period"] - TODAY for forecast in forecasts if forecast["entity"] == entity]


def labels_of(events, **settings):
    """Those of entity a's periods after the first, as they were scored."""
    run, labels = Run(target="number", horizon=1, period="1m", **settings), {}
    serve = run.serve_batch

    def watch(batch):
        outcome = serve(batch)
        for scored, steps in outcome.forecasted.steps:
            pairs = zip(scored, steps.truth.tolist(), strict=True)
            labels.update({event.period - TODAY: truth for event, truth in pairs if event.entity == "a"})
        return outcome

    run.serve_batch = watch
    run.send([at(-1, 1), at(-1, 1), at(-1, 1), *events], 2, last=True)
    return [labels.get(period) for period in range(3)]


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, [4, None, 5]),
        ({"aggregate": "last"}, [2, None, 5]),
        ({"aggregate": "highest"}, [7, None, 5]),
        ({"aggregate": "sum"}, [12, 0, 5]),
        ({"aggregate": "count"}, [3, 0, 1]),
        ({"aggregate": "sum", "empty": "gap"}, [12, None, 5]),
        ({"aggregate": "mean", "empty": "zero"}, [4, 0, 5]),
    ],
)
def test_the_number_of_a_period(settings, expected, late):
    events = [at(minute, label, id=str(minute)) for minute, label in [(0.1, 3), (0.9, 2), (0.5, 7), (2, 5)]]
    labels = [{"id": event["id"], "label": event.pop("label")} for event in events] if late else []
    assert labels_of(events + labels, **settings) == expected


def test_counting_needs_no_label_and_an_event_that_is_sent_twice_counts_once():
    events = [at(0.1, None, id=1), at(0.1, None, id=1), at(0.2, None), at(2, None)]
    assert labels_of(events, aggregate="count") == [2, 0, 1]


@pytest.mark.parametrize(
    ("target", "setting"),
    [("class", {"aggregate": "sum"}), ("number", {"aggregate": "commonest"}), ("number", {"scenarios": 1})],
)
def test_a_setting_of_the_other_target_is_refused(target, setting):
    with pytest.raises(ShoalError, match="target: number"):
        checked_settings({"target": target, "forecast": {"horizon": 1} | setting})


def test_the_clock_issues_each_forecast_once_and_changes_nothing_else():
    settings = {"target": "number", "horizon": 2, "period": "1m", "aggregate": "sum"}
    before = [at(half / 2, half % 5, entity) for half in range(20) for entity in "ab"]
    after = [at(half / 2, 1, entity) for half in range(26, 32) for entity in "ab"]
    run, unbroken = Run(**settings), Run(**settings)
    forecasts = run.send(before)
    assert run.fall_silent(clock(9.9)) == []
    assert periods(early := run.fall_silent(clock(10))) == [9]
    run.restart()
    assert periods(zeros := run.fall_silent(clock(12))) == [10, 11]
    assert forecasts + early + zeros + run.send(after) == unbroken.send(before + after)
    assert run.model.checksum() == unbroken.model.checksum()


def test_an_event_that_comes_after_the_clock_counts_and_has_the_forecast_made_again():
    run, events = (
        Run(horizon=1, period="1m"),
        [at(minute, "up", entity) for minute in range(4) for entity in "ab"],
    )
    run.send(events)
    assert len(run.fall_silent(clock(60))) == 2
    forecasts = run.send([at(3.5, "down", id="late"), at(4, "up")])
    assert [(it["entity"], it["id"]) for it in forecasts] == [("a", "late")]
    assert "down" in run.model.forecaster.classes


def test_old_events_get_zeros_only_as_far_as_the_whole_input_has_come():
    run = Run(2, "number", horizon=1, period="1m", aggregate="count")
    events = [at(0.5, None)] * 3 + [at(minute, None, "b", partition=1) for minute in range(6)]
    run.send([event | {"timestamp": clock(1000)} for event in events])
    assert periods(run.fall_silent(clock(1000))) == [0, 1, 2, 3, 4, 5]
    assert run.fall_silent(clock(1005)) == []


def test_many_silent_entities_are_forecast_in_instalments():
    run = Run(target="number", horizon=1, period="1m", aggregate="count")
    run.send([at(minute, None, entity) for minute in (-1, 0) for entity in range(1100)])
    issued = [(it["entity"], it["period"] - TODAY) for it in run.fall_silent(clock(10))]
    assert sorted(issued) == [(entity, period) for entity in range(1100) for period in range(10)]
    assert [run.pipeline.forecasts.silent_entities(clock(minute)) for minute in (0, 9)] == [0, 1100]


def test_without_a_grace_only_the_first_straggler_is_lost():
    run = Run(horizon=1, period="5m")
    run.send(
        [
            event
            for end in range(5, 100, 5)
            for event in (at(end - 2, 0), at(end + 0.1, 0), at(end - 0.1, 0, "b"))
        ]
    )
    assert run.counts["after_closing"] == 1


def test_a_label_that_follows_its_event_costs_no_accuracy():
    events = [event | {"features": {}} for event in panel(10, 150, stay=0.85)]
    split = [part for it in events for part in (it | {"label": None}, {"id": it["id"], "label": it["label"]})]
    prompt, late = Run(horizon=2), Run(horizon=2)
    prompt.send(events)
    forecasts = late.send(split)
    accuracies = [run.scores.summary()["accuracy_by_step"][0] for run in (prompt, late)]
    assert accuracies[1] == pytest.approx(accuracies[0], abs=0.01)
    assert len(events) < len(forecasts) < 2 * len(events)


def test_a_forecast_is_made_again_under_its_own_key_and_id_and_only_for_the_latest_period():
    run = Run(target="number", horizon=1)
    run.send([record(0, 5), record(1, None, id="old"), record(2, None, id="new")])
    run.restart()
    outcome = run.serve([{"id": "old", "label": 6.0}, {"id": "new", "label": 7.0}])
    assert [(it.id, it.period) for it in outcome.forecasts()] == [("new", 2)]
    assert outcome.forecasted.keys == [b"a"]


def test_a_record_out_of_order_does_not_keep_the_latest_forecast_from_being_made_again():
    records = [record(0, 5), record(2, None, id="new"), record(1, 4), {"id": "new", "label": 9}]
    assert [it["period"] for it in Run(target="number", horizon=1).send(records, 1)] == [0, 2, 1, 2]


def test_an_entity_that_moves_to_a_new_partition_keeps_its_history():
    events, run, steady = panel(4, 30), Run(horizon=2), Run(horizon=2)
    run.send(events[:60])
    old, run.pipeline, run.state_logs[1] = run.state, Pipeline(run.settings, 2), []
    run.pipeline.add_partition(0, old)
    run.pipeline.add_partition(1, PartitionState())
    moved = run.send([event | {"partition": event["id"] % 2} for event in events[60:]], 7)
    assert moved == steady.send(events)[60:]
    assert [len(state.histories) for state in run.pipeline.partitions.values()] == [2, 2]


def test_no_sales_are_forecast_for_the_night():
    chance, run = random.Random(0), Run(target="number", horizon=24, period="1h", aggregate="sum")
    hours = [hour for hour in range(24 * 21) if 8 <= hour % 24 < 20]
    events = [
        {"entity": "a", "time": 60 * MINUTE * hour, "label": chance.randint(1, 9)} for hour in hours * 3
    ]
    for forecast in run.send(sorted(events, key=lambda event: event["time"]))[-48:]:
        for start, quantiles in zip(forecast["starts"], forecast["quantiles"], strict=True):
            assert (quantiles["0.9"] > 0) == (8 <= int(start[11:13]) < 20)


def test_a_stragglers_label_does_not_take_the_place_of_one_that_its_period_awaits():
    events = [at(0.1, None, id="a"), at(0.2, None, id="b"), at(1.5, 1), at(0.3, None, id="late"), at(2, 5)]
    labels = [{"id": name, "label": label} for name, label in [("late", 1), ("a", 20), ("b", 300)]]
    assert labels_of(events + labels, aggregate="sum") == [321, 1, 5]


@pytest.mark.parametrize("days", [1, 2, 3])
def test_an_event_dated_a_little_after_it_was_sent_closes_no_period_early(days):
    events = [at(60 * hour, hour % 5, entity) for hour in range(120) for entity in "ab"]
    early = at(60 * (30 + 24 * days), 1, "other", timestamp=clock(60 * 30))
    run = Run(target="number", horizon=1, period="1d", aggregate="sum")
    forecasts = run.send([*events[:61], early, *events[61:]])
    assert run.counts["after_closing"] == 0
    assert len(periods(forecasts)) == 5
