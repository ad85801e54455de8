"""What an absent row means, and the zeros of seasonal lines. All the sales are simulated."""

import holidays
import numpy as np
import pandas as pd
import pytest

import flockcast as fc

PER_YEAR = {"D": 365, "W": 52, "MS": 12}
each_frequency = pytest.mark.parametrize("freq", PER_YEAR)


def calendar(freq, years, start="2020-01-01"):
    return pd.date_range(start, periods=round(years * PER_YEAR[freq]), freq=freq)


def rows_of(dates, present, mean=300, steady=5):
    """A row where `present` (series, dates) is true, then `steady` series with every row."""
    present = np.vstack([present, np.ones((steady, len(dates)), bool)])
    series, periods = np.nonzero(present)
    y = np.random.default_rng(0).poisson(mean, len(series))
    return pd.DataFrame({"unique_id": series, "ds": dates[periods], "y": y}), present


def assert_zeros(rows, present, dates):
    panel = fc.read(rows)
    present = present[:, dates.get_indexer(panel.calendar.dates)]
    begun = np.logical_or.accumulate(present, axis=1)
    np.testing.assert_array_equal(panel.demand[begun & ~present], 0)
    assert np.isnan(panel.sales[~begun]).all()
    np.testing.assert_array_equal(np.isnan(panel.values), ~present)
    return panel


@each_frequency
@pytest.mark.parametrize("mean", [20, 50_000])
def test_rows_that_stop_are_no_sales_and_the_series_is_marked(freq, mean):
    dates = calendar(freq, 3)
    steps = np.arange(len(dates)) / len(dates)
    lives = [(0, 0.3), (0.3, 0.6), (0.7, 0.85), (0.5, 0.6), (0.6, 1)]
    rows, present = rows_of(dates, [(steps >= a) & (steps < b) for a, b in lives], mean)
    panel = assert_zeros(rows, present, dates)
    assert panel.status[:5].tolist() == ["discontinued"] * 4 + ["active"]
    assert "taken as zero" in str(panel.summary())
    assert np.isnan(fc.read(rows, missing="unknown").demand[0, -1])


@each_frequency
@pytest.mark.parametrize("months", [range(3, 9), [12], range(1, 10)], ids=str)
@pytest.mark.parametrize(("years", "steady"), [(2.1, 5), (2.9, 5), (3.6, 0)])
def test_an_off_season_is_no_sales_and_no_end(freq, months, years, steady):
    dates = calendar(freq, years)
    if freq == "MS" and len(months) == 1 and not steady:
        dates = calendar("W", years)  # Decembers alone would be yearly data
    rows, present = rows_of(dates, np.tile(dates.month.isin(months), (3, 1)), steady=steady)
    assert (assert_zeros(rows, present, dates).status == "active").all()


@pytest.mark.parametrize("steady", [0, 5])
@pytest.mark.parametrize(("closed", "years"), [([6], 0.2), ([0, 1], 1.2), ([6], 2.5), ([], 1.1)])
def test_closed_days_and_holidays_are_no_sales(closed, years, steady):
    dates = calendar("D", years, "2020-01-02")
    feasts = pd.to_datetime([*holidays.US(years=range(2020, 2023))])
    is_open = ~dates.day_of_week.isin(closed) & ~dates.isin(feasts)
    assert_zeros(*rows_of(dates, np.tile(is_open, (8, 1)), 5000, steady), dates)


def test_one_store_that_closes_on_feasts():
    dates = calendar("D", 3)
    feasts = pd.to_datetime([*holidays.DE(years=range(2020, 2023))])
    assert_zeros(*rows_of(dates, [~dates.isin(feasts)]), dates)


@each_frequency
@pytest.mark.parametrize("series", [1, 30])
def test_rows_that_are_mostly_absent_are_no_sales(freq, series):
    dates = calendar(freq, 6)
    present = np.random.default_rng(1).random((series, len(dates))) < 0.35
    assert_zeros(*rows_of(dates, present, steady=0), dates)


def test_counts_that_run_down_to_one_and_never_to_zero():
    dates = calendar("W", 2)
    rows, _ = rows_of(dates, np.ones((20, len(dates)), bool), mean=2)
    assert_zeros(rows[rows["y"] > 0], rows["y"].to_numpy().reshape(25, -1) > 0, dates)


@each_frequency
def test_a_few_scattered_gaps_and_an_outage_stay_unknown(freq):
    dates = calendar(freq, 4)
    present = np.random.default_rng(2).random((40, len(dates))) > 0.03
    present[:, 20:22], present[:, [0, -1]] = False, True
    panel = fc.read(rows_of(dates, present, steady=0)[0])
    np.testing.assert_array_equal(np.isnan(panel.demand), ~present)


@pytest.mark.parametrize("rate", [0.01, 0.04])
def test_chance_gaps_of_one_series_seldom_pass_for_closures(rate):
    dates = calendar("D", 2)
    samples = np.random.default_rng(5).random((20, 1, len(dates))) > rate
    panels = [fc.read(rows_of(dates, present, steady=0)[0]) for present in samples]
    assert sum((panel.demand == 0).any() for panel in panels) <= 1


@pytest.mark.parametrize("mean", [20, 50_000])
@pytest.mark.parametrize("steady", [0, 160])
def test_many_gaps_with_no_pattern_ask(mean, steady):
    dates = calendar("W", 2)
    rows, _ = rows_of(dates, np.random.default_rng(3).random((40, len(dates))) > 0.35, mean, steady)
    with pytest.raises(fc.InputError) as asked:
        fc.read(rows)
    assert asked.value.options == ("missing",)


def test_what_may_not_be_sales_is_never_filled():
    dates = calendar("D", 1)
    rows, _ = rows_of(dates, [dates.month < 3] * 3)
    for readings in (
        rows.assign(y=rows["y"] - 300),
        rows.rename(columns={"unique_id": "sensor"}),
        rows.assign(temperature=rows["y"] / 7).drop(columns="y"),
    ):
        assert np.isnan(fc.read(readings).demand[0, -1])
    fractions = rows.assign(y=rows["y"] / 7)
    with pytest.raises(fc.InputError, match="missing="):
        fc.read(fractions)
    assert fc.read(fractions.rename(columns={"y": "revenue"})).demand[0, -1] == 0


def test_a_row_with_a_blank_value_stays_unknown():
    dates = calendar("W", 1)
    rows, _ = rows_of(dates, [dates.month < 6, dates.month > 0])
    rows["y"] = rows["y"].mask((rows["unique_id"] == 1) & (rows["ds"].dt.month >= 6))
    np.testing.assert_array_equal(fc.read(rows).demand[:2, -1], [0, np.nan])


@pytest.mark.parametrize("stop", [53, 56, 90])
def test_a_window_does_not_learn_from_later_rows(stop):
    dates = calendar("W", 3)
    rows, _ = rows_of(dates, [np.arange(156) < 52, dates.month.isin(range(3, 9))])
    panel, early = fc.read(rows), fc.read(rows[rows["ds"] < dates[stop]])
    np.testing.assert_array_equal(panel.window(0, stop).demand, early.demand)
    assert panel.demand[0, 52] == 0
    assert np.isnan(early.demand[0, 52]) == (stop == 53)


def test_a_summed_log_has_zeros_and_a_closed_day_voids_no_sum():
    random = np.random.default_rng(4)
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 20 * 168, 400), "h")
    log = pd.DataFrame({"time": times, "item": random.integers(0, 10, 400), "y": 280.5})
    panel = fc.read(log, freq="W", aggregate="sum")
    assert (panel.demand == 0).any()
    assert not np.isnan(panel.demand[:, 3:]).any()
    dates = pd.date_range("2024-01-01", periods=70)
    rows, _ = rows_of(dates, [dates.day_of_week != 6])
    assert (fc.read(rows.assign(y=10), freq="W", aggregate="sum").demand[0] == 60).all()


@each_frequency
@pytest.mark.parametrize("years", [1.25, 1.9, 2, 2.5])
def test_a_line_sold_only_in_december_keeps_its_zeros(long_frame, freq, years):
    dates = calendar(freq, years)
    panel = fc.read(long_frame(dates, "a").assign(y=500 * (dates.month == 12)))
    assert not np.isnan(panel.demand).any()
    assert panel.status.tolist() == ["active"]


def test_launches_beside_seasons_and_closed_days(long_frame):
    dates = calendar("D", 3)
    late = (dates.year > 2020) & (dates.month == 12)
    y = 500 * np.r_[late, dates >= "2022-03-01", dates > "2020-01-01"]
    demand = fc.read(long_frame(dates, "abc").assign(y=y)).demand
    launches = dates[np.isnan(demand).argmin(axis=1)].astype(str)
    assert launches.tolist() == ["2021-01-01", "2022-03-01", "2020-01-01"]
