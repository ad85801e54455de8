"""Simulated series whose expected values are known."""

import holidays
import numpy as np
import pandas as pd
import pytest
from naive.forecasting import miss, table, wide

import flockcast as fc

BOTH = ["per_series", "flockcast"]


@pytest.mark.parametrize(
    ("rate", "periods", "freq"), [(0.1, 156, "W"), (0.3, 48, "MS"), (2.0, 104, "W")]
)
def test_steady_slow_sellers_are_forecast_without_bias(rate, periods, freq):
    rng = np.random.default_rng(0)
    mean = rate * rng.uniform(0.5, 1.5, (800, 1))
    ahead = fc.forecast(wide(rng.poisson(mean, (800, periods)), freq), 8, methods=BOTH)
    for name in BOTH:
        assert ahead[name].mean() == pytest.approx(mean.mean(), rel=0.03)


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


def daily_demand(dates):
    named = holidays.US(years=range(2021, 2026))
    thanksgiving = np.array(["Thanksgiving" in named.get(day, "") for day in dates])
    christmas = (dates.month == 12) & (dates.day == 25)
    week = np.array([0.8, 0.8, 0.9, 1, 1.2, 1.6, 0])[dates.day_of_week]
    year = 1 + 0.3 * np.sin(2 * np.pi * dates.day_of_year.to_numpy() / 365.25)
    payday = np.where(dates.day == 15, 1.4, 1)
    return week * year * payday * np.where(thanksgiving, 2.5, 1) * ~christmas, thanksgiving


@pytest.mark.parametrize("own_dates", [False, True])
def test_daily_data_with_two_seasons_paydays_closures_and_a_moving_holiday(own_dates):
    dates = pd.date_range("2021-06-01", "2024-12-28")
    shape, thanksgiving = daily_demand(dates)
    mean = np.linspace(20, 60, 20)[:, None] * shape
    y = np.random.default_rng(0).poisson(mean)
    named = list(dates[thanksgiving]) if own_dates else "US"
    ahead = table(fc.forecast(wide(y[:, :-45], "D", dates[0]), 45, holidays=named))
    is_open = shape[-45:] > 0
    assert (ahead[:, ~is_open] == 0).all()
    np.testing.assert_allclose(ahead.sum(0)[is_open], mean.sum(0)[-45:][is_open], rtol=0.15)


def test_hourly_seasons_follow_the_wall_clock_across_a_clock_change():
    dates = pd.date_range("2024-01-22", "2024-04-05", freq="h", tz="Europe/Berlin")
    shape = ((dates.hour >= 8) & (dates.hour < 20)) * np.where(dates.day_of_week >= 5, 2, 1)
    mean = np.full((6, 1), 50.0) * shape
    y = pd.DataFrame(np.random.default_rng(0).poisson(mean).T, index=dates)
    ahead = fc.forecast(y.iloc[:-168], 168)
    assert ahead["ds"].iloc[:168].tolist() == dates[-168:].tolist()
    assert miss(table(ahead), mean[:, -168:]) < 0.1


def promoted(volume, freq, periods):
    """Offers double sales. In daily data they fall at weekends, which sell more anyway."""
    rng = np.random.default_rng(0)
    rows = pd.MultiIndex.from_product(
        [range(80), pd.date_range("2022-01-01", periods=periods, freq=freq)],
        names=["unique_id", "ds"],
    ).to_frame(index=False)
    weekend = (rows["ds"].dt.day_of_week >= 5) & (freq == "D")
    rows["promo"] = rng.random(len(rows)) < np.where(weekend, 0.5, 0.1)
    rows["price"] = rng.choice([4, 4, 3.6, 3.2], len(rows))
    mean = volume * 2.0 ** rows["promo"] * (rows["price"] / 4) ** -2 * np.where(weekend, 1.8, 1)
    rows["y"], rows["mean"] = rng.poisson(mean), mean
    later = rows["ds"] > rows["ds"].iloc[-15]
    return rows[~later], rows[later]


@pytest.mark.parametrize("case", [(100, "W", 104), (0.7, "W", 104), (30, "D", 200)])
def test_covariate_effects_are_recovered(case):
    past, future = promoted(*case)
    ahead = fc.forecast(past, 14, covariates=["promo", "price"], X_df=future).merge(future)
    for _, sums in ahead.groupby(["promo", "price"]):
        assert sums["flockcast"].sum() == pytest.approx(sums["mean"].sum(), rel=0.12)


def test_only_named_covariates_are_used():
    past, _ = promoted(100, "W", 60)
    assert fc.forecast(past, 4).equals(fc.forecast(past[["unique_id", "ds", "y"]], 4))


def test_missing_future_values_are_named():
    past, future = promoted(100, "W", 60)
    with pytest.raises(fc.InputError, match="'price' are missing"):
        fc.forecast(past, 14, covariates="price")
    with pytest.raises(fc.InputError, match=str(future["ds"].iloc[0].date())):
        fc.forecast(past, 14, covariates="price", X_df=future.iloc[1:])


def test_stock_outs_do_not_drag_the_forecast_down():
    past = fc.read(wide(np.random.default_rng(0).poisson(50, (10, 60)), "W")).to_frame()
    past["out"] = past["ds"] > past["ds"].iloc[-5]
    past.loc[past["out"], "y"] = 0
    ahead = fc.forecast(fc.read(past, stockout_col="out"), 4)
    assert ahead["flockcast"].mean() == pytest.approx(50, rel=0.05)


@pytest.mark.parametrize("walk", [False, True])
def test_intervals_cover_what_they_say(walk):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(300, 90)) * rng.uniform(0.5, 3, (300, 1))
    y = 200 + (noise.cumsum(axis=1) if walk else noise)
    ahead = fc.forecast(y[:, :80], 10, methods=["flockcast", "seasonal_naive"], level=[50, 80, 95])
    for name in ahead.methods:
        for level in ahead.level:
            low, high = (table(ahead, f"{name}-{side}-{level}") for side in ("lo", "hi"))
            assert ((low <= y[:, 80:]) & (y[:, 80:] <= high)).mean() == pytest.approx(
                level / 100, abs=0.04
            )
    order = ["-lo-95", "-lo-80", "-lo-50", "", "-hi-50", "-hi-80", "-hi-95"]
    assert (np.diff(ahead[[f"flockcast{end}" for end in order]], axis=1) >= 0).all()
    width = table(ahead, "flockcast-hi-80") - table(ahead, "flockcast-lo-80")
    assert (width[:, -1].mean() > 2 * width[:, 0].mean()) == walk


def test_one_absurd_value_is_set_aside_and_named():
    y = np.random.default_rng(0).poisson(100, (6, 130)).astype(float)
    y[2, 79] = 1e7
    with pytest.warns(fc.DataWarning, match="ignore 1 value .* see 2"):
        ahead = fc.forecast(wide(y, "W"), 4)
    np.testing.assert_allclose(ahead["flockcast"], 100, rtol=0.1)


def test_a_price_far_outside_its_history_cannot_blow_a_forecast_up():
    rng = np.random.default_rng(0)
    price = 10 + 0.1 * rng.random((30, 60)) * (np.arange(30) > 0)[:, None]
    values = 50 * np.exp(-(price - 10) + 0.1 * rng.normal(size=price.shape))
    rows = fc.read(wide(values)).to_frame().assign(price=price.ravel())
    past, planned = rows[rows["ds"] < "2023-10-01"], rows[rows["ds"] >= "2023-10-01"]
    methods = ["flockcast", "per_series"]
    ahead = fc.forecast(
        past, 3, methods=methods, covariates="price", X_df=planned.assign(price=0.0)
    )
    assert (ahead[methods] < 2 * values.max()).all(axis=None)


def test_smooth_series_among_noisy_ones_keep_their_momentum():
    rng = np.random.default_rng(0)
    noisy = 500 + 30 * rng.normal(size=(150, 66))
    smooth = 500 + 0.2 * rng.normal(size=(15, 66)).cumsum(axis=1).cumsum(axis=1)
    values = np.vstack([noisy, smooth])
    ahead = table(fc.forecast(wide(values[:, :60]), 6, season_length=1))[150:]
    assert miss(ahead, smooth[:, 60:]) < 0.6 * miss(smooth[:, 59:60], smooth[:, 60:])
