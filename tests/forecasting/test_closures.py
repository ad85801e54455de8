"""Closed periods, dead products and seasonal ranges sell nothing, and drag nothing else down."""

import holidays
import numpy as np
import pandas as pd
import pytest
from naive.demand import assortment, forecast_of, periods_until, sold, split, table, wide
from pytest import approx

import flockcast as fc
from flockcast.forecasting import ForecastOptions
from flockcast.forecasting.history import History

pytestmark = pytest.mark.filterwarnings("ignore::flockcast.DataWarning")


def assert_follows(made, means, rel=0.05):
    """Totals are within `rel` of the right ones, or within 3% of an open period's if closed."""
    right = np.nan_to_num(means[:, -made.shape[1] :]).sum(axis=0)
    assert made.sum(axis=0) == approx(right, rel=rel, abs=0.03 * np.nanmax(means, axis=1).sum())


@pytest.mark.parametrize(
    ("country", "last", "periods", "closed", "count", "steady"),
    [
        ("DE", "2023-05-19", 420, 0, 8, 0),
        ("FR", "2022-07-15", 300, 0, 8, 0),
        ("GB", "2024-05-07", 400, np.nan, 8, 0),
        ("US", "2023-09-05", 450, 0, 3, 8),
        ("GB", "2021-05-04", 300, 0, 8, 0),
    ],
)
def test_shops_that_close_on_holidays(country, last, periods, closed, count, steady):
    dates = periods_until(last, periods, "D")
    named = pd.to_datetime([*holidays.country_holidays(country, years=dates.year.unique())])
    means = assortment(np.where(dates.isin(named), closed, 1), count, steady)
    made = table(forecast_of(sold(means, dates), 5, holidays=country))
    assert_follows(made[:count], means[:count])
    assert made[count:] == approx(means[count:, -5:], rel=0.08)


@pytest.mark.parametrize(
    ("freq", "periods", "chance", "shared"),
    [("D", 150, 0.05, True), ("W-SUN", 110, 0.06, False), ("MS", 60, 0.1, False)],
)
@pytest.mark.parametrize("name", ["open", "shut"])
def test_a_covariate_that_closes_the_shop(freq, periods, chance, shared, name):
    dates = periods_until("2023-10-01", periods, freq)
    is_open = np.random.default_rng(periods).random((1 if shared else 12, periods)) > chance
    is_open[:, -3:] = True, False, True
    means = assortment(np.ones(periods), 12) * is_open
    rows = sold(means, dates, **{name: is_open == (name == "open")})
    ahead = forecast_of(rows, 3, covariates=name, level=95)
    assert not table(ahead, "flockcast-hi-95")[:, 1].any()
    assert_follows(table(ahead), means)


def test_a_shop_that_is_marked_closed_for_months_reopens_when_the_plan_says_so():
    dates = periods_until("2023-10-01", 120, "W-SUN")
    is_open = np.ones((10, 120), bool)
    is_open[:2, -30:-2] = False
    means = assortment(np.ones(120), 10) * is_open
    assert_follows(
        table(forecast_of(sold(means, dates, open=is_open), 4, covariates="open")), means
    )


def test_a_rare_flag_on_sparse_sales_closes_nothing():
    dates = periods_until("2023-10-01", 120, "W-SUN")
    flag = np.isin(np.arange(120), [40, 119])
    rows = sold(np.where(flag, 0, np.full((6, 120), 0.3)), dates, fair=flag)
    assert (forecast_of(rows, 1, covariates="fair").components()["open"] == 1).all()


@pytest.mark.parametrize(
    ("weekdays", "periods", "count", "steady", "size"),
    [([0], 100, 10, 0, 4000), ([5, 6], 140, 3, 9, 40)],
)
@pytest.mark.parametrize("closed", [0, np.nan])
def test_a_weekday_with_no_sales_or_no_rows(weekdays, periods, count, steady, size, closed):
    dates = periods_until("2024-03-21", periods, "D")
    shut = dates.day_of_week.isin(weekdays)
    means = assortment(np.where(shut, closed, 1), count, steady, size)
    ahead = forecast_of(sold(means, dates), 7, level=95)
    assert not table(ahead, "flockcast-hi-95")[:count, shut[-7:]].any()
    assert_follows(table(ahead), means)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("closed", [0, np.nan])
def test_a_weekday_that_is_given_up_for_a_spell(seed, closed):
    rng = np.random.default_rng(seed)
    last = pd.Timestamp("2023-01-01") + pd.Timedelta(days=rng.integers(365))
    periods, weeks, count = rng.integers(140, 260), rng.integers(5, 10), rng.integers(1, 6)
    dates, back = periods_until(last, periods, "D"), np.arange(periods)[::-1] // 7
    day = (dates.day_of_week == dates[-9 - rng.integers(6)].day_of_week) & (
        back <= weeks + 3 * (seed % 2)
    )
    shut = day & (back > 3) if seed % 2 else day  # an odd seed has opened again
    means = assortment(np.where(shut, closed, 1), count, rng.integers(6), 10 ** rng.uniform(2, 4))
    made = table(forecast_of(sold(means, dates), 7))
    assert not made[:count, shut[-7:]].any()
    assert_follows(made[:count], means[:count], rel=0.08)


@pytest.mark.parametrize("mean", [0.3, 1, 3])
def test_chance_zeros_seldom_pass_for_closures(mean):
    rng, weekly = np.random.default_rng(1), np.resize([1, 1, 1, 1, 1.5, 2, 0.4], 420)
    level = np.exp(rng.normal(0, 0.03, (1000, 420)).cumsum(axis=1))
    panel = fc.read(wide(rng.poisson(mean * weekly * level), "D"))
    exposure = History.of(panel, ForecastOptions.of(panel, 7, {})).exposure
    assert (exposure[:, -7:] == 0).any(axis=1).mean() < 0.01


def test_hours_with_no_rows_are_closed():
    hours = pd.date_range("2024-01-01", periods=24 * 11 + 12, freq="h")
    means = assortment(np.where(hours.hour.isin(range(9, 18)), 1, np.nan), 3)
    assert_follows(table(forecast_of(sold(means, hours), 24)), means)


@pytest.mark.parametrize(
    ("freq", "periods", "ended", "size"),
    [("W-SAT", 120, 30, 60), ("MS", 48, 9, 2000), ("D", 200, 45, 8), ("W-MON", 90, 10, 300)],
)
@pytest.mark.parametrize("after", [0, np.nan])
def test_dead_products_add_nothing_to_a_total(freq, periods, ended, size, after):
    means = assortment(np.ones(periods), 40, size=size)
    for row in range(20):
        means[row, -4 - ended - row :] = after
    means[30:, : periods // 2] = np.nan
    ahead = forecast_of(sold(means, periods_until("2023-06-30", periods, freq)), 4)
    assert table(ahead)[:20].sum() < 0.005 * table(ahead).sum()
    assert table(ahead).sum() == approx(np.nansum(means[:, -4:]), rel=0.03)
    assert ahead.status.tolist() == ["dead"] * 20 + ["active"] * 20


@pytest.mark.parametrize(
    ("freq", "months", "last", "periods", "h"),
    [
        ("W-SAT", (10, 11, 12, 1), "2022-11-20", 170, 13),
        ("W-MON", (5, 6, 7), "2024-06-20", 125, 13),
        ("MS", (4, 5, 6, 7, 8), "2021-06-01", 42, 5),
    ],
)
@pytest.mark.parametrize("off", [0, np.nan])
def test_a_seasonal_range_comes_back(freq, months, last, periods, h, off):
    dates = periods_until(last, periods, freq)
    means = assortment(np.where(dates.month.isin(months), 1, off), 4, 12)
    ahead = forecast_of(sold(means, dates), h)
    made, right = table(ahead)[:4].sum(axis=0), means[:4, -1].sum()
    assert made[-3:].mean() == approx(right, rel=0.1)
    assert made[:2].mean() < 0.03 * right
    assert (ahead.status == "active").all()


def one_season(seed, freq, years_before):
    """Dates that end in a range's second season, its shape, and a horizon from just before it."""
    rng, year = np.random.default_rng(seed), {"D": 365, "W-SAT": 52, "MS": 12}[freq]
    last = pd.Timestamp("2023-01-01") + pd.Timedelta(days=rng.integers(365))
    start, h = round(year * (years_before + rng.uniform(0.2, 0.45))), year // 6
    dates = periods_until(last, start + year + h // 2, freq)
    age = (np.arange(len(dates)) - start) / year
    return dates, (age >= 0) & (age % 1 < rng.uniform(0.15, 0.4)), h, 10 ** rng.uniform(2, 4)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("freq", ["D", "W-SAT", "MS"])
def test_a_listed_range_comes_back_after_one_season(freq, seed):
    dates, season, h, size = one_season(seed, freq, 0)
    means = assortment(season, 3, 6, size)
    assert_follows(table(forecast_of(sold(means, dates), h))[:3], means[:3], rel=0.15)


@pytest.mark.parametrize("freq", ["D", "W-SAT"])
def test_a_range_with_no_rows_goes_on_once_it_is_back(freq):
    dates, season, h, size = one_season(2, freq, 0)
    means = assortment(np.where(season, 1, np.nan), 3, 6, size)
    assert_follows(table(forecast_of(sold(means, dates), h // 4))[:3], means[:3], rel=0.15)


@pytest.mark.parametrize("off", [0, np.nan])
@pytest.mark.parametrize("others_returned", [False, True])
def test_one_season_recurs_if_the_panels_others_did(off, others_returned):
    dates, season, h, size = one_season(3, "W-SAT", 1)
    older = np.roll(season, -52) | season
    older[season.argmax() :] &= others_returned
    means = assortment(np.ones(len(dates)), 15, size=size)
    means[:12] *= np.where(np.repeat([season, older], [3, 9], axis=0), 1, off)
    made = table(forecast_of(sold(means, dates), h))
    assert made[:3, -1].sum() / means[:3, -1].sum() == approx(int(others_returned), abs=0.15)


@pytest.mark.parametrize(
    ("freq", "periods", "chance", "size"), [("D", 200, 0.1, 50), ("MS", 60, 0.4, 5000)]
)
def test_large_orders_with_no_rows_between_them(freq, periods, chance, size):
    ordered = np.random.default_rng(0).random((150, periods)) < chance
    rows = sold(np.where(ordered, size, np.nan), periods_until("2023-06-30", periods, freq))
    assert table(forecast_of(rows, 6)).mean() == approx(chance * size, rel=0.1)


def test_stock_outs_do_not_drag_the_forecast_down():
    past = fc.read(wide(np.random.default_rng(0).poisson(50, (10, 60)), "W")).to_frame()
    past["out"] = past["ds"] > past["ds"].iloc[-5]
    past.loc[past["out"], "y"] = 0
    ahead = fc.forecast(fc.read(past, stockout_col="out"), 4)
    assert ahead["flockcast"].mean() == approx(50, rel=0.05)


@pytest.fixture(scope="module")
def stores():
    """Weeks that end on Sundays up to 2 June 2024, in three stores; and each series' mean."""
    means = assortment(np.ones(80), 12, size=700)
    dates = periods_until("2024-06-02", 80, "W-SUN")
    return sold(means, dates, store=np.repeat(["a", "b", "c"], 4)[:, None]), means[:, :1]


def test_a_planned_closure_takes_its_share_of_each_period(stores):
    rows, mean = stores
    closed = pd.DataFrame(
        {"store": ["a", "b"], "start": ["2024-06-10", "2024-06-03"], "end": ["2024-06-19", None]}
    )
    ahead = fc.forecast(rows, 4, closed=closed, level=80, totals="store")
    share = np.repeat([[1, 0, 4 / 7, 1], [0, 0, 0, 0], [1, 1, 1, 1]], 4, axis=0)
    assert table(ahead) == approx(mean * share, rel=0.04)
    width = table(ahead, "flockcast-hi-80") - table(ahead, "flockcast-lo-80")
    assert np.array_equal(width > 0, share > 0)
    assert not ahead.paths(20)[:, share == 0].any()
    assert ahead.status.tolist() == ["active"] * 4 + ["closed"] * 4 + ["active"] * 4


@pytest.mark.parametrize("during", [0, np.nan])
def test_a_store_reopens_at_its_old_level(stores, during):
    rows, mean = stores
    refit = (rows["store"] == "a") & (rows["ds"] > "2024-03-03")
    rows = rows.assign(y=rows["y"].mask(refit, during)).dropna()
    closed = pd.DataFrame({"store": ["a"], "start": ["2024-03-04"], "end": ["2024-06-09"]})
    made = table(fc.forecast(rows, 3, closed=closed))
    assert not made[:4, 0].any()
    assert made[:, 1:] == approx(np.tile(mean, 2), rel=0.05)


def test_closures_on_integer_steps():
    y = np.random.default_rng(0).poisson(400, (4, 30))
    closed = pd.DataFrame({"unique_id": [2], "start": [31], "end": [32]})
    made = table(fc.forecast(y, 4, closed=closed))
    assert np.argwhere(made == 0).tolist() == [[2, 1], [2, 2]]


def test_closures_that_cannot_be_meant_are_named(stores):
    past, _ = split(stores[0], 60)
    span = {"start": ["2024-06-10"], "end": ["2024-06-19"]}
    with pytest.warns(fc.DataWarning, match="no series has: see 'z'"):
        fc.forecast(past, 2, closed=pd.DataFrame(span | {"store": "z"}))
    with pytest.raises(fc.InputError, match="ends before it starts"):
        fc.forecast(past, 2, closed=pd.DataFrame(span | {"end": ["2024-06-01"]}))
    with pytest.raises(fc.InputError, match="needs start and end"):
        fc.forecast(past, 2, closed=pd.DataFrame({"store": ["a"]}))


@pytest.mark.parametrize(
    ("name", "columns"), [("closed", ["start", "end"]), ("new", ["unique_id"])]
)
def test_an_empty_list_of_closures_or_launches_changes_nothing(stores, name, columns):
    past, _ = split(stores[0], 60)
    assert fc.forecast(past, 2, **{name: pd.DataFrame(columns=columns)}).equals(
        fc.forecast(past, 2)
    )


def test_one_large_comeback_does_not_revive_the_dead():
    means = np.full((40, 200), 30.0)
    means[0, :5], means[0, 5:120] = 2, 0
    means[1:4, 110:] = 0
    assert (
        table(forecast_of(sold(means, periods_until("2023-06-30", 200, "W-SAT")), 8))[1:4].max() < 4
    )
