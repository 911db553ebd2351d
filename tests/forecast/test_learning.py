"""What the forecaster learns, on panels whose best answers are known."""

import random
from datetime import date, timedelta

import numpy as np
import pytest

from shoal.formats.lessons import unpack_lessons
from shoal.replica.model import Model
from tests.rig.panels import Run, history, panel, record


def accuracy(forecasts, events):
    """Over the later half of the forecasts."""
    labels = {(event["entity"], event["period"]): event["label"] for event in events}
    return np.mean(
        [
            labels[forecast["entity"], period] == predicted
            for forecast in forecasts[len(forecasts) // 2 :]
            for period, predicted in enumerate(forecast["predicted"], forecast["period"] + 1)
            if (forecast["entity"], period) in labels
        ]
    )


@pytest.mark.parametrize("horizon", [1, 12, 100])
@pytest.mark.parametrize("method", ["mixed", "textbook"])
def test_a_rotation_is_forecast_exactly_at_any_horizon(horizon, method, schema):
    events = panel(3, 200, classes=["a", "b", "c"], stay=0)
    last = Run(horizon=horizon, method=method).send(events)[-1]
    start = "abc".index(events[-1]["label"])
    assert last["predicted"] == ["abc"[(start + step) % 3] for step in range(1, horizon + 1)]
    assert [sum(step.values()) for step in last["probabilities"]] == pytest.approx([1] * horizon, abs=1e-5)
    schema("forecast").validate(last)


def test_features_that_announce_a_move_are_used():
    events = panel(50, 120, stay=0.5)
    # The load is 1 higher before a move, with a deviation of 1: at best 69% are right, and 50% without it.
    assert 0.65 < accuracy(Run(horizon=1).send(events), events) < 0.72


def test_each_entitys_own_season_is_found_and_used():
    chance = random.Random(0)
    weeks = [chance.choices("abcd", k=7) for _ in range(40)]
    events = [record(day, week[day % 7], entity) for day in range(100) for entity, week in enumerate(weeks)]
    found, without = Run(horizon=7), Run(horizon=7, cycle=0)
    assert accuracy(found.send(events), events) > 0.97 > 0.85 > accuracy(without.send(events), events)
    assert found.model.forecaster.cycle == 7


def test_a_wave_across_entities_is_foreseen_for_those_that_it_has_not_reached():
    chance, events, period = random.Random(0), [], 0
    for _ in range(40):
        for ill in [0] * chance.randrange(6, 20) + [5, 10, 15, 30, 30]:
            stricken = chance.sample(range(30), ill)
            events += [
                record(period, "ill" if entity in stricken else "well", entity) for entity in range(30)
            ]
            period += 1
    forecasts = Run(horizon=2, cycle=0).send(events)
    spared = [f for f, event in zip(forecasts, events, strict=True) if event["label"] == "well"]
    assert {f["predicted"][1] for f in spared if f["period"] == period - 3} == {"ill"}
    assert {f["predicted"][1] for f in spared if f["period"] == period - 6} == {"well"}


def test_many_classes_are_told_apart():
    events = panel(10, 200, classes=[f"c{number}" for number in range(40)], stay=0)
    assert accuracy(Run(horizon=2).send(events), events) == 1


def test_endless_texts_and_classes_level_off_and_are_counted():
    chance, run = random.Random(0), Run(horizon=2, max_classes=5)
    events = [record(at // 10, chance.randrange(9), at % 10, features={"id": f"u{at}"}) for at in range(8000)]
    run.send(events)
    described = run.model.forecaster.describe()
    assert (described["classes"], described["inputs"]) == (5, 4095)
    assert described["shared_inputs"] > 1000 < run.counts["unknown_class"]


def test_a_new_entity_gets_a_full_forecast_from_the_others():
    run = Run(horizon=4)
    run.send(panel(6, 60, classes="abc", stay=0))
    assert run.send([record(7, "b", "new")])[0]["predicted"] == ["c", "a", "b", "c"]


def test_before_any_label_the_forecast_is_null():
    (forecast,) = Run(horizon=2).send([record(0, None)])
    assert (forecast["predicted"], forecast["probabilities"]) == ([None, None], [{}, {}])


def test_a_new_class_was_given_zero_by_earlier_forecasts_which_are_still_scored():
    run = Run(horizon=2)
    forecasts = run.send(history("aaabb"))
    assert [set(forecast["probabilities"][1]) for forecast in forecasts] == [{"a"}] * 3 + [{"a", "b"}] * 2
    assert run.scores.summary()["confusion_by_step"][1] == {"a": {"a": 1}, "b": {"a": 2}}


def test_an_outlying_first_value_does_not_blind_a_feature():
    events = panel(50, 120, stay=0.5)
    events[0]["features"]["load"], events[900]["features"]["load"] = 1e308, -1e12
    assert accuracy(Run(horizon=1).send(events), events) > 0.65


def test_events_that_bring_their_future_teach_it_only_after_their_own_forecast():
    chance, futures = random.Random(0), {"rising": [1, 2, 3], "falling": [3, 2, 1]}
    kinds = chance.choices(list(futures), k=1500)
    run = Run(horizon=3)
    forecasts = run.send([{"features": {"kind": kind}, "future": futures[kind]} for kind in kinds])
    assert forecasts[0]["predicted"] == [None] * 3
    assert [forecast["model_lessons"] for forecast in forecasts] == list(range(1500))
    assert [forecast["predicted"] for forecast in forecasts[-50:]] == [futures[kind] for kind in kinds[-50:]]
    assert run.scores.forecasts == 1499


def test_scenarios_are_whole_sequences_where_the_likeliest_classes_are_not():
    chance = random.Random(0)
    futures = chance.choices([["a", "a"], ["b", "c"], ["c", "c"]], [0.42, 0.33, 0.25], k=4000)
    last = Run(horizon=2, scenarios=3).send([{"features": {}, "future": future} for future in futures])[-1]
    assert last["predicted"] == ["a", "c"]
    assert [scenario["classes"] for scenario in last["scenarios"]] == [["a", "a"], ["b", "c"], ["c", "c"]]
    assert [scenario["probability"] for scenario in last["scenarios"]] == pytest.approx(
        [0.42, 0.33, 0.25], abs=0.06
    )


@pytest.mark.parametrize(
    ("options", "best"),
    [
        ({}, 0),
        ({"objective": "nrmse"}, 5),
        ({"objective": "cost", "options": {"cost": {"matrix": {"10": {"0": 9, "5": 9}}}}}, 10),
    ],
)
def test_the_objective_decides_the_answer_and_that_answer_is_scored(options, best):
    labels = random.Random(0).choices([0, 5, 10], [0.5, 0.15, 0.35], k=3000)
    run = Run(horizon=4, **options)
    events = [record(at // 60, label, at % 60) for at, label in enumerate(labels)]
    run.send(events[:2400])
    run.scores.confusion.clear()
    answers = [answer for forecast in run.send(events[2400:]) for answer in forecast["predicted"]]
    assert answers.count(best) > 0.85 * len(answers)
    scored = run.scores.confusion
    assert sum(count for (_, _, said), count in scored.items() if said == str(best)) > 0.85 * scored.total()


def test_the_objective_sets_the_distance_between_sequences():
    futures = random.Random(0).choices([[0, 0], [1, 1], [100, 100]], k=200)
    events = [{"features": {}, "future": future} for future in futures]
    plain, near = (
        Run(horizon=2, scenarios=5, **options).send(events)[-1] for options in ({}, {"objective": "nrmse"})
    )
    assert (len(plain["scenarios"]), len(near["scenarios"])) == (3, 2)


def test_features_that_matter_only_together_are_used():
    chance, events, labels = random.Random(0), [], ["a"] * 50
    for period in range(160):
        for entity in range(50):
            x, y = chance.gauss(0, 1), chance.gauss(0, 1)
            events.append(record(period, labels[entity], entity, features={"x": x, "y": y}))
            labels[entity] = "a" if x * y > 0 else "b"
    assert accuracy(Run(horizon=1).send(events), events) > 0.85


def test_the_change_of_a_feature_is_used():
    chance, events = random.Random(0), []
    levels, labels = [chance.gauss(0, 10) for _ in range(50)], ["up"] * 50
    for period in range(60):
        for entity in range(50):
            levels[entity] += (change := chance.choice([-1, 1]))
            events.append(record(period, labels[entity], entity, features={"level": levels[entity]}))
            labels[entity] = "up" if change > 0 else "down"
    assert accuracy(Run(horizon=1).send(events), events) > 0.95


@pytest.mark.parametrize(("planned", "unplanned"), [(True, False), ("service", "none"), ("service", None)])
def test_a_planned_maintenance_is_forecast_after_a_few_dozen(planned, unplanned):
    chance = random.Random(0)
    plans = [[chance.random() < 0.03 for _ in range(210)] for _ in range(10)]
    events = [
        record(day, "stopped" if plan[day] else chance.choice(["busy", "busy", "idle"]), entity)
        | {"ahead": [{"work": planned if due else unplanned} for due in plan[day + 1 : day + 7]]}
        for day in range(200)
        for entity, plan in enumerate(plans)
    ]
    late = Run(horizon=6).send(events)[1000:]
    said = [[name == "stopped" for name in forecast["predicted"]] for forecast in late]
    due = np.array([plans[it["entity"]][it["period"] + 1 : it["period"] + 7] for it in late])
    assert np.mean(said, where=due) > 0.95
    assert np.mean(said, where=~due) < 0.002


def test_the_first_of_the_month_is_forecast_from_the_calendar():
    first = date(2020, 1, 1).toordinal() - date(1970, 1, 1).toordinal()
    days = [date(2020, 1, 1) + timedelta(day) for day in range(900)]
    events = [record(first + at, day.day == 1, entity) for at, day in enumerate(days) for entity in range(4)]
    late = Run(horizon=3, period="1d").send(events)[-4 * 200 :]
    firsts = [[start[8:10] == "01" for start in forecast["starts"]] for forecast in late]
    said = [forecast["predicted"] for forecast in late]
    assert np.mean(said, where=np.array(firsts)) > 0.9
    assert np.mean(said, where=~np.array(firsts)) < 0.005


@pytest.mark.parametrize("later", [["a", "b", "new"], ["new", "newer"]])
def test_stray_labels_give_way_to_real_classes_in_any_batching_and_in_the_log(later):
    labels = ["a", "b"] * 50 + [f"id{at}" for at in range(30)] + later * 250
    events = history(labels)
    run, cut = Run(horizon=2, max_classes=6), Run(horizon=2, max_classes=6)
    forecasts = run.send(events)
    assert forecasts[-1]["predicted"] == later[:2]
    assert {"a", "b", *later} <= set(run.model.forecaster.classes)
    assert run.counts["forgotten_classes"] == len({*later} - {"a", "b"})
    assert cut.send(events, size=7) == forecasts
    replica = Model.of(run.settings)
    for lesson in (lesson for block in run.lesson_log for lesson in unpack_lessons(block)):
        replica.learn(lesson)
    assert replica.pack() == run.model.pack()


def test_a_new_class_does_not_inherit_the_sequences_of_a_forgotten_one():
    chance = random.Random(0)
    labels = [label for _ in range(8) for label in (*chance.choices("ab", k=6), "old", "next")]
    labels += [*chance.choices("ab", k=2100), "new"]
    first, second = (
        Run(horizon=2, max_classes=3, scenarios=20).send(
            history([after if it == "next" else it for it in labels])
        )[-1]
        for after in "ab"
    )
    assert first["probabilities"][0] == pytest.approx(second["probabilities"][0], abs=0.02)
    assert not any("new" in scenario["classes"] for scenario in first["scenarios"])
