"""Numeric forecasts, judged against the processes that made the series."""

import numpy as np
import pandas as pd
import pytest

import shoal
from shoal.formats.lessons import SeriesLesson, unpack_lessons
from tests.rig.panels import Run, history

LEVELS = ("0.1", "0.5", "0.9")


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def wave(cycle, periods, seed=1):
    return np.resize(noise(cycle, seed=seed), periods)


def forecasts(series, horizon, inputs=None, ahead=(), periods=None, **settings):
    """[entity, period, step, level] for series that are [entity, period]. All have the same inputs."""
    series = np.atleast_2d(series)
    entities, length = series.shape
    rows = pd.DataFrame({name: np.tile(values, entities) for name, values in (inputs or {}).items()})
    records = shoal.Forecaster(horizon, target="number", **settings).learn_then_forecast_many(
        rows if inputs else [{}] * series.size,
        series.ravel(),
        entity=np.arange(entities).repeat(length),
        period=list(range(length) if periods is None else periods) * entities,
        ahead=ahead,
    )
    values = [[list(step.values()) for step in record.quantiles] for record in records]
    return np.array(values, float).reshape(entities, length, horizon, -1)


def futures(series, horizon):
    return np.lib.stride_tricks.sliding_window_view(np.atleast_2d(series)[:, 1:], horizon, axis=1)


def errors(said, truth, last=100):
    """[entity, period, step]: of the medians, in the last forecasts whose future is known."""
    truth = futures(truth, said.shape[2])
    return np.abs(said[:, : truth.shape[1], :, 1] - truth)[:, -last:]


@pytest.mark.parametrize("cycle", [4, 5, 7, 9, 12, 24, 48, 52, 96])
def test_a_season_is_found(cycle):
    truth = 50 + 5 * wave(cycle, 12 * cycle + 60)
    assert errors(forecasts(truth + noise(len(truth)), 6), truth, last=50).mean() < 0.7


def test_a_day_and_a_week_are_found_at_once():
    hours = np.arange(1100)
    truth = 100 + wave(24, 1100) * np.where(hours % 168 < 120, 20, 4)
    assert errors(forecasts(truth + noise(1100), 24), truth, last=168).mean() < 1


def test_a_declared_season_is_honoured():
    truth = 50 + 5 * wave(211, 800)
    declared, searched = (errors(forecasts(truth, 3, cycle=cycle), truth).mean() for cycle in (211, None))
    assert declared < 0.2 < 3 < searched
    assert errors(forecasts(wave(7, 200), 7, cycle=0), wave(7, 200)).mean() > 0.2


def test_quantiles_never_cross_and_cover_what_they_claim_in_entities_of_any_size():
    levels = (0.01, 0.1, 0.33, 0.5, 0.9, 0.97)
    series = (wave(7, 500) + noise(12, 500)) * np.logspace(-6, 9, 12)[:, None]
    said = forecasts(series, 5, quantiles=levels)
    assert (np.diff(said) >= 0).all()
    below = futures(series, 5)[:, 200:, :, None] < said[:, 200:-5]
    assert below.mean(axis=(0, 1, 2)) == pytest.approx(levels, abs=0.025)
    assert (below[..., 4] & ~below[..., 1]).mean(axis=(1, 2)) == pytest.approx(0.8, abs=0.05)


def test_a_new_entity_takes_its_shape_from_the_others():
    shape = np.resize([1, 1, 1, 1, 1.5, 2, 0.5], 120)
    series = shape * np.logspace(0, 2, 11)[:, None] * (1 + 0.03 * noise(11, 120))
    series[-1] *= 1e4
    series[-1, :100] = np.nan
    said = forecasts(series, 7)[-1]
    assert 1 < said[99, 0, 1] < 200
    assert said[101, :, 1] == pytest.approx(1e6 * shape[102:109], rel=0.15)


@pytest.mark.parametrize("cycle", [1, 12])
def test_a_trend_is_followed(cycle):
    truth = 3.0 * np.arange(200) + 10 * wave(cycle, 200)
    assert errors(forecasts(truth + noise(200), 12), truth).mean() < 1.5


def test_a_level_shift_is_followed():
    truth = 100 + 5 * wave(7, 340) + 1000 * (np.arange(340) >= 300)
    assert errors(forecasts(truth + noise(340), 7), truth, last=20).mean() < 1.5


@pytest.mark.parametrize(("wild", "at"), [(1e12, 0), (1e100, 250), (-1e12, 399)])
def test_one_wild_value_does_no_harm(wild, at):
    truth = 100 + 5 * wave(7, 440)
    clean = truth + noise(440)
    harmed, unharmed = (
        errors(forecasts(each, 7), truth) for each in (np.where(np.arange(440) == at, wild, clean), clean)
    )
    assert harmed.mean() < 1.15 * unharmed.mean()


@pytest.mark.parametrize("at", [0, 200])
@pytest.mark.parametrize("wild", [[1e12, 1e12], [1e6, -3e6, 2e6, -1e6], 1e9 * np.arange(1, 9)])
def test_a_run_of_wild_values_soon_leaves_no_trace(wild, at):
    truth = 100 + 5 * wave(7, at + 140)
    series = truth + noise(len(truth))
    series[at : at + len(wild)] = wild
    said = forecasts(series, 7)
    assert errors(said, truth, last=80).mean() < 0.8
    # The noise's own 80% interval is 2.56 wide.
    assert 1.5 < (said[0, -80:, :, 2] - said[0, -80:, :, 0]).mean() < 4


def test_spikes_that_return_are_forecast():
    truth = 10 + 1e4 * (np.arange(400) % 24 < 3)
    assert errors(forecasts(truth + noise(400), 6), truth).mean() < 50


def test_gaps_are_bridged():
    truth = 100 + 5 * wave(24, 700)
    series = np.where(noise(700, seed=2) > 0.8, np.nan, truth + noise(700))
    series[500:590] = np.nan
    assert errors(forecasts(series, 12), truth, last=200).mean() < 1


def test_small_differences_between_large_values_are_kept():
    truth = 1e9 + 0.5 * wave(4, 150)
    assert errors(forecasts(truth, 4), truth, last=50).max() < 0.02


def test_a_series_that_never_was_negative_gets_no_negative_forecast():
    rare = np.random.default_rng(0).poisson(0.25, 300)
    falling = np.maximum(200.0 - np.arange(300), 0)
    said = forecasts([rare, falling, np.zeros(300), -falling], 10)
    assert said[:3].min() == said[2].max() == 0
    assert said[0, 100:, :, 1].mean() < 0.1 < 0.7 < said[0, 100:, :, 2].mean()
    assert said[3, 100, 0, 1] == pytest.approx(-99, abs=1)


def test_nothing_is_sold_at_night_and_an_offer_acts_in_proportion():
    hours = np.arange(24 * 40)
    usual, offer = 50 * np.maximum(-np.cos(hours / 12 * np.pi).round(6), 0), noise(40).repeat(24) > 0.7
    truth = usual * (1 + 0.8 * offer)
    said = forecasts(np.random.default_rng(0).poisson(truth), 24, {"offer": offer}, ahead=["offer"])
    assert not said[:, 300:-24][futures(truth, 24)[:, 300:] == 0].any()
    assert errors(said, truth, last=300).mean() < 1.2


@pytest.mark.parametrize(
    "written",
    [lambda on: on, lambda on: np.where(on, "feast", "work"), lambda on: np.where(on, "feast", None)],
    ids=["flag", "category", "category or nothing"],
)
def test_inputs_known_in_advance_are_used(written):
    holiday, price = noise(400, seed=2) > 1.5, 10 + noise(400, seed=3)
    truth = 100 + 5 * wave(7, 400) - 40 * holiday - 6 * price
    inputs = {"holiday": written(holiday), "price": price, "idle": noise(400, seed=4)}
    assert errors(forecasts(truth + noise(400), 7, inputs, ahead=list(inputs)), truth).mean() < 1


def test_a_feature_that_runs_ahead_of_the_label_is_used():
    orders = noise(403, seed=2)
    truth = 100 + 10 * orders[:-3]
    by_step = errors(forecasts(truth + noise(400), 5, {"orders": orders[3:]}), truth).mean(axis=(0, 1))
    assert by_step[:3].max() < 2 < 6 < by_step[3:].min() < 10


def test_an_input_takes_the_place_of_those_that_have_gone():
    price = noise(1300, seed=3)
    truth, gone = 100 - 6 * price, np.where(np.arange(1300) < 20, price, np.nan)
    inputs = {f"old{number}": gone for number in range(12)} | {
        "price": np.where(np.isnan(gone), price, np.nan)
    }
    assert errors(forecasts(truth + noise(1300), 2, inputs, ahead=["price"]), truth).mean() < 1.5


def test_a_category_takes_the_place_of_those_that_have_gone():
    offers = np.where(noise(1300, seed=3) > 0.5, "sale", "none")
    offers[:6] = list("abcdef")
    truth = 50 + 30 * (offers == "sale")
    assert errors(forecasts(truth + noise(1300), 2, {"offer": offers}, ahead=["offer"]), truth).mean() < 2


def test_lessons_do_not_see_the_future_of_an_input_that_is_no_longer_known_ahead():
    load = noise(1200, seed=3)
    labels = 50 + 10 * load + noise(1200)
    events = [
        it | {"features": {"load": x}} for it, x in zip(history(labels.tolist()), load.tolist(), strict=True)
    ]
    events[0]["ahead"] = [{"load": x} for x in load[1:3].tolist()]
    said = Run(horizon=2, target="number").send(events)[-401:-1]
    low, _, high = np.transpose([list(it["quantiles"][0].values()) for it in said])
    assert np.mean((low < labels[-400:]) & (labels[-400:] < high)) > 0.75


def test_the_day_of_the_month_is_learned():
    days = pd.date_range("2020-01-01", periods=700)
    truth = 100 + 3 * wave(7, 700) + 20 * (days.day == 15)
    missed = errors(forecasts(truth + noise(700), 3, periods=days, period="1d"), truth, last=200)
    assert missed[futures(days.day == 15, 3)[:, -200:]].mean() < 7


def test_a_stray_label_is_not_taken_for_the_effect_of_its_date():
    truth, days = 100 + 3 * wave(7, 150), pd.date_range("2024-01-01", periods=150)
    labels = truth + noise(150) + 30 * (days == "2024-02-14")
    dated, numbered = forecasts(labels, 2, periods=days, period="1d"), forecasts(labels, 2)
    assert errors(dated, truth).mean() < 1.01 * errors(numbered, truth).mean()


def test_scores_are_of_the_forecasts_as_served():
    labels, run = (50 + 5 * wave(7, 120) + noise(120)).tolist(), Run(target="number", horizon=3, cycle=7)
    labels[100] = None
    said = run.send(history(labels[:102]))
    outcome = run.serve([{"entity": "a", "period": 102, "label": labels[102]}])
    ((_, steps),) = outcome.forecasted.steps
    assert steps.predicted[0].tolist() == pytest.approx(
        [said[101 - step]["predicted"][step] for step in range(3)]
    )
    assert steps.quantiles[0, 2].tolist() == pytest.approx(list(said[99]["quantiles"][2].values()))
    assert steps.unchanged[0].tolist() == [labels[101], labels[99], labels[99]]
    assert steps.seasonal[0].tolist() == [labels[95]] * 3
    assert steps.units[0] == pytest.approx(pd.Series(labels[:103]).diff(7).abs().mean(), rel=0.02)


@pytest.mark.parametrize("wrong", [9000, -9000])
def test_a_wrong_date_leaves_later_forecasts_as_they_were(wrong):
    records = history((50 + 5 * wave(7, 80) + noise(80)).tolist())
    clean, dirty = (
        Run(target="number", horizon=3).send([*records[:60], *extra, *records[60:]])
        for extra in ([], history([7.0], first=wrong))
    )
    assert dirty[60]["predicted"] == pytest.approx([7.0] * 3, rel=0.2)
    assert dirty[61:] == clean[60:]


@pytest.mark.parametrize(("horizon", "cycle"), [(1, None), (100, None), (3, 10_000)])
def test_any_labels_and_inputs_give_sound_forecasts_and_lessons(horizon, cycle):
    chance, run = np.random.default_rng(0), Run(target="number", horizon=horizon, cycle=cycle)
    pools = ([0.0, 5e-324, 1e-200], [1e100, -1e100, 1.0], [1e15, 1e15 + 1, 1e15 + 2, 1e15 + 1e9, 0.0], [3.0])
    records = [
        {"entity": entity, "period": period, "label": label, "features": {"x": x} if entity % 2 else {}}
        for period in range(150)
        for entity, pool in enumerate(pools * 2 + pools[::-1])
        for label, x in [chance.choice(pool, 2).tolist()]
    ]
    said = [[list(step.values()) for step in each["quantiles"]] for each in run.send(records, size=500)]
    assert np.isfinite(said).all()
    assert (np.diff(said) >= 0).all()
    run.restart()
    assert run.replica().checksum() == run.model.checksum()


def test_a_periods_traffic_does_not_grow_with_the_history():
    run, sizes = Run(target="number", horizon=24), []
    records = history((50 + 5 * wave(24, 1200) + noise(1200)).tolist())
    for start, stop in (0, 100), (100, 700), (700, 1200):
        run.send([*records[start : stop - 1]])
        run.send([records[stop - 1]])
        taught = [each for each in unpack_lessons(run.lesson_log[-1]) if isinstance(each, SeriesLesson)]
        sizes.append(len(run.state_logs[0][-1]) + sum(array.nbytes for array in taught[0].lessons))
    assert max(sizes) < min(1.1 * sizes[0], 3000)


def test_an_input_known_ahead_takes_a_features_place_and_those_left_out_are_counted():
    offers, run = noise(401, seed=5) > 0.5, Run(target="number", horizon=1)
    labels, others = 100 + 30 * offers + noise(401), noise(400, 12, seed=6)
    events = [
        {
            "entity": 0,
            "period": at,
            "label": labels[at].item(),
            "features": dict(zip("abcdefghijkl", row.tolist(), strict=True)),
        }
        | ({"ahead": [{"offer": bool(offers[at + 1])}]} if at >= 10 else {})
        for at, row in enumerate(others)
    ]

    said = np.array([forecast["predicted"][0] for forecast in run.send(events)])
    assert abs(said - labels[1:])[-100:].mean() < 3
    assert run.counts["too_wide"] == 390
