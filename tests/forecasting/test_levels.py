"""Odd values leave the level alone, real changes move it, and means are unbiased."""

import numpy as np
import pytest
from naive.demand import assortment, forecast_of, miss, periods_until, sold, table, wide
from pytest import approx

import flockcast as fc

pytestmark = pytest.mark.filterwarnings("ignore::flockcast.DataWarning")

BOTH = ["per_series", "flockcast"]


def sales(means, freq, last="2023-09-30"):
    return sold(means, periods_until(last, means.shape[1], freq), seed=means.shape[1])


def noted(ahead, *words):
    return any(all(word in note for word in words) for note in ahead.notes)


@pytest.mark.parametrize(
    ("rate", "periods", "freq"), [(0.1, 156, "W"), (0.3, 48, "MS"), (2.0, 104, "W")]
)
def test_steady_slow_sellers_are_forecast_without_bias(rate, periods, freq):
    rng = np.random.default_rng(0)
    mean = rate * rng.uniform(0.5, 1.5, (800, 1))
    ahead = fc.forecast(wide(rng.poisson(mean, (800, periods)), freq), 8, methods=BOTH)
    for name in BOTH:
        assert ahead[name].mean() == approx(mean.mean(), rel=0.03)


@pytest.mark.parametrize(
    ("freq", "periods", "chance", "times", "size"),
    [
        ("W-SAT", 110, 0.2, 4, 30),
        ("D", 180, 0.05, 10, 200),
        ("MS", 60, 0.15, 3, 1000),
        ("W-MON", 150, 0.03, 12, 80),
    ],
)
def test_promotions_that_are_not_named_still_add_up(freq, periods, chance, times, size):
    promoted = np.random.default_rng(0).random((200, periods)) < chance
    made = table(forecast_of(sales(size * np.where(promoted, times, 1.0), freq), 6))
    assert made.mean() == approx(size * (1 + chance * (times - 1)), rel=0.04)


@pytest.mark.parametrize(
    ("freq", "periods", "ago", "times", "steady"),
    [
        ("W-SAT", 110, 1, 12, 20),
        ("MS", 40, 1, 30, 10),
        ("D", 120, 2, 50, 5),
        ("W-MON", 130, 49, 15, 20),
        ("MS", 48, 9, 10, 0),
        ("W-SUN", 130, 50, 1e5, 5),
    ],
)
def test_a_bulk_order_is_named_and_not_followed(freq, periods, ago, times, steady):
    means = assortment(np.ones(periods), 1, steady)
    means[0, -6 - ago] *= times
    rows = sales(means, freq)
    ahead = forecast_of(rows, 6)
    assert table(ahead) == approx(means[:, -6:], rel=0.2)
    odd = ahead.outliers[["unique_id", "ds", "kind"]].to_numpy().tolist()
    assert odd == [[0, rows["ds"].iloc[periods - 6 - ago], "bulk order"]]
    assert noted(ahead, "bulk order")


@pytest.mark.parametrize(
    ("freq", "periods", "ago"), [("MS", 50, 1), ("D", 150, 9), ("W-MON", 80, 3)]
)
@pytest.mark.parametrize("sold_out", [False, True])
def test_a_return_is_named_and_takes_no_forecast_below_zero(freq, periods, ago, sold_out):
    shape = np.linspace(1, -0.4, periods).clip(0) if sold_out else np.ones(periods)
    means = assortment(shape, 1, 8)
    rows = sales(means, freq)
    rows.loc[periods - 5 - ago, "y"] = -250
    ahead = forecast_of(rows, 5, level=95)
    assert (ahead["flockcast-lo-95"] >= 0).all()
    assert table(ahead)[0] == approx(means[0, -5:], rel=0.06, abs=3)
    assert noted(ahead, "return")


@pytest.mark.parametrize(
    ("freq", "periods", "last", "h", "share"),
    [
        ("MS", 60, "2021-05-31", 4, 0.4),
        ("MS", 39, "2021-06-15", 6, 0.1),
        ("QS", 28, "2021-06-30", 2, 0.3),
        ("W-SAT", 230, "2021-05-15", 10, 0.25),
        ("MS", 72, "2021-05-31", 4, 2.5),
    ],
)
def test_a_lockdown_is_named_and_is_no_season(freq, periods, last, h, share):
    dates = periods_until(last, periods, freq)
    season = 1 + 0.25 * np.cos(2 * np.pi * dates.day_of_year.to_numpy() / 365)
    lockdown = (dates >= "2020-03-25") & (dates < "2020-06-15")
    ahead = forecast_of(sold(assortment(season * np.where(lockdown, share, 1), 30), dates), h)
    right = assortment(season, 30)[:, -h:]
    assert table(ahead).sum(axis=0) == approx(right.sum(axis=0), rel=0.05)
    assert noted(ahead, "lockdown", "2020")


@pytest.mark.parametrize(
    ("freq", "periods", "share", "count"),
    [
        ("MS", 40, 0.5, 40),
        ("D", 100, 0.3, 20),
        ("W-SAT", 70, 2, 30),
        ("W-MON", 130, 0.6, 8),
        ("D", 90, 0, 20),
    ],
)
def test_a_last_period_loaded_in_part_or_twice_is_named_and_left_out(freq, periods, share, count):
    means = assortment(np.ones(periods), count)
    means[:, -5] *= share
    ahead = forecast_of(sales(means, freq), 4)
    assert table(ahead).sum(axis=0) == approx(means[:, -4:].sum(axis=0), rel=0.03)
    assert noted(ahead, "loaded")


@pytest.mark.parametrize(
    ("freq", "periods", "held", "times", "count", "steady"),
    [
        ("W-SAT", 100, 4, 0.3, 1, 40),
        ("W-MON", 130, 5, 2, 20, 0),
        ("MS", 48, 4, 4, 2, 30),
        ("D", 150, 14, 2.5, 1, 15),
        ("D", 150, 7, 3, 1, 15),
        ("W-SUN", 70, 6, 10, 1, 0),
    ],
)
def test_a_new_level_is_followed(freq, periods, held, times, count, steady):
    means = assortment(np.where(np.arange(periods) < periods - 6 - held, 1, times), count, steady)
    assert table(forecast_of(sales(means, freq), 6)) == approx(means[:, -6:], rel=0.15)


@pytest.mark.parametrize(
    ("freq", "periods", "rate", "h", "count", "steady"),
    [
        ("W-SAT", 90, 0.03, 10, 1, 60),
        ("MS", 42, 0.06, 6, 2, 40),
        ("D", 200, 0.008, 28, 1, 15),
        ("W-MON", 110, -0.015, 13, 1, 40),
        ("QS", 24, 0.1, 4, 10, 0),
    ],
)
def test_steady_growth_or_decline_goes_on(freq, periods, rate, h, count, steady):
    means = assortment((1 + rate) ** np.arange(periods), count, steady, size=1000)
    assert table(forecast_of(sales(means, freq), h))[:, -1] == approx(means[:, -1], rel=0.1)


def test_a_clean_trend_is_followed():
    y = np.outer(np.linspace(1, 2, 10), 100 + 2 * np.arange(72))
    assert miss(table(fc.forecast(wide(y[:, :60]), 12)), y[:, 60:]) < 0.01


def test_negative_series_keep_their_sign_and_others_stay_at_or_above_zero():
    rng = np.random.default_rng(0)
    mean = np.array([10 * np.sin(np.arange(72) * np.pi / 6) - 3] * 3 + [60.0 - np.arange(72)] * 3)
    y = mean + rng.normal(0, 0.2, mean.shape)
    ahead = fc.forecast(wide(y[:, :60]), 12, methods=[*BOTH, "theta"], level=95)
    assert miss(table(ahead)[:3], mean[:3, 60:]) < 0.15
    assert (ahead.iloc[36:, 2:] >= 0).all(axis=None)


def test_smooth_series_among_noisy_ones_keep_their_momentum():
    rng = np.random.default_rng(0)
    noisy = 500 + 30 * rng.normal(size=(150, 66))
    smooth = 500 + 0.2 * rng.normal(size=(15, 66)).cumsum(axis=1).cumsum(axis=1)
    values = np.vstack([noisy, smooth])
    ahead = table(fc.forecast(wide(values[:, :60]), 6, season_length=1))[150:]
    assert miss(ahead, smooth[:, 60:]) < 0.6 * miss(smooth[:, 59:60], smooth[:, 60:])


def test_a_bulk_order_over_two_weeks_is_no_new_level():
    means = assortment(np.ones(120), 1, 30)
    means[0, -6:-4] *= 15
    assert table(forecast_of(sales(means, "W-SUN"), 4)) == approx(means[:, -4:], rel=0.2)


@pytest.mark.parametrize("last", ["2020-04-14", "2019-12-24", "2025-04-13"])
def test_a_bulk_order_just_before_a_first_feast_is_not_followed(last):
    means = assortment(np.ones(300), 1, 20, size=100)
    means[0, -22] *= 100
    assert table(forecast_of(sales(means, "D", last), 21)) == approx(means[:, -21:], rel=0.2)
