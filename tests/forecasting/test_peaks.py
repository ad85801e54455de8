"""Peaks that recur, on fixed dates or moving ones, come back at their full size."""

import holidays
import numpy as np
import pandas as pd
import pytest
from dateutil.easter import easter
from naive.demand import assortment, forecast_of, per_period, periods_until, sold, split, table
from pytest import approx

import flockcast as fc

pytestmark = pytest.mark.filterwarnings("ignore::flockcast.DataWarning")


def at_the_end(rate, last, periods, freq, count, steady, h, **options):
    """The forecast over the mean, in the period of `last`, for series that follow `rate`."""
    dates = periods_until(last, periods, freq)
    means = assortment(per_period(rate, dates, freq), count, steady)
    made = table(forecast_of(sold(means, dates, seed=periods), h, **options))
    assert made[count:].sum(axis=0) == approx(means[count:, -h:].sum(axis=0), rel=0.05)
    return made[:count, -1].sum() / means[:count, -1].sum()


@pytest.mark.parametrize(
    ("freq", "last", "periods", "count", "steady", "h"),
    [
        ("MS", "2022-10-15", 36, 1, 30, 2),
        ("ME", "2019-02-15", 62, 8, 0, 6),
        ("QS", "2024-05-15", 17, 3, 20, 2),
        ("W-SAT", "2021-07-16", 170, 2, 40, 6),
        ("W-MON", "2025-10-15", 120, 15, 0, 10),
        ("D", "2023-03-15", 790, 4, 8, 25),
    ],
)
def test_an_item_sold_in_one_month_of_the_year(freq, last, periods, count, steady, h):
    def rate(days):
        return days.month == pd.Timestamp(last).month

    assert at_the_end(rate, last, periods, freq, count, steady, h) == approx(1, abs=0.1)


@pytest.mark.parametrize(
    ("freq", "last", "periods", "count", "steady", "times"),
    [
        ("W-SAT", "2018-12-12", 100, 10, 40, 3),
        ("W-MON", "2025-08-20", 85, 12, 30, 5),
        ("MS", "2022-11-20", 22, 10, 30, 4),
        ("MS", "2022-12-15", 22, 10, 30, 4),
        ("D", "2019-12-14", 480, 10, 0, 3),
    ],
)
def test_a_season_that_was_seen_once(freq, last, periods, count, steady, times):
    def rate(days):
        return np.where(abs(days.day_of_year - pd.Timestamp(last).day_of_year) <= 10, times, 1)

    h = 20 if freq == "D" else 6
    assert at_the_end(rate, last, periods, freq, count, steady, h) == approx(1, abs=0.12)


@pytest.mark.parametrize(
    ("freq", "last", "periods", "times", "count", "steady"),
    [
        ("W-SAT", "2019-11-29", 75, 40, 20, 0),
        ("W-MON", "2024-11-29", 62, 150, 20, 0),
        ("W-FRI", "2024-11-29", 70, 4, 1, 50),
        ("D", "2022-11-25", 420, 8, 20, 0),
        ("D", "2021-11-26", 450, 2, 2, 40),
    ],
)
def test_black_friday_seen_once(freq, last, periods, times, count, steady):
    def rate(days):
        return np.where(
            (days.month == 11) & (days.day_of_week == 4) & days.day.isin(range(23, 30)), times, 1
        )

    ratio = at_the_end(rate, last, periods, freq, count, steady, 7, holidays="US")
    assert ratio == approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("freq", "last", "periods"),
    [
        ("W-SAT", "2022-12-21", 270),
        pytest.param("W-MON", "2020-12-21", 220, marks=pytest.mark.xfail(reason="12% high")),
        ("W-FRI", "2016-12-21", 240),
        ("W-SUN", "2025-02-11", 280),
    ],
)
def test_a_fixed_date_against_weeks_that_drift(freq, last, periods):
    def rate(days):
        day = pd.Timestamp(last)
        return np.where((days.month == day.month) & (abs(days.day - day.day) <= 3), 4, 1)

    assert at_the_end(rate, last, periods, freq, 15, 0, 5) == approx(1, abs=0.1)


def from_easter(days):
    return (days - pd.to_datetime([easter(year) for year in days.year])).days.to_numpy()


@pytest.mark.parametrize(
    ("freq", "year", "periods", "day", "times"),
    [
        ("W-SAT", 2019, 260, -2, 12),
        ("W-MON", 2024, 215, -1, 20),
        ("W-SUN", 2025, 170, -3, 8),
        ("MS", 2024, 110, -2, 20),
        ("D", 2022, 400, -3, 3),
    ],
)
def test_easter_needs_no_holidays_option(freq, year, periods, day, times):
    def rate(days):
        return np.where(from_easter(days) == day, times, 1)

    last = pd.Timestamp(easter(year)) + pd.Timedelta(days=day)
    assert at_the_end(rate, last, periods, freq, 10, 0, 4) == approx(1, abs=0.12)


def days_of(country, name):
    named = holidays.country_holidays(country, years=range(2012, 2031), language="en_US")
    return pd.to_datetime(sorted(named.get_named(name)))


@pytest.mark.parametrize(
    ("country", "name", "year", "freq", "periods", "times"),
    [
        ("SG", "Chinese New Year", 2024, "W-MON", 250, 6),
        ("SG", "ali", 2023, "W-SAT", 260, 9),  # Diwali or Deepavali, by the package's version
        ("TR", "Fitr", 2023, "MS", 120, 8),
        ("EG", "Adha", 2028, "D", 400, 3),
    ],
)
def test_a_moving_holiday_whether_or_not_its_date_is_estimated(
    country, name, year, freq, periods, times
):
    on = days_of(country, name)

    def rate(days):
        return np.where(days.isin(on), times, 1)

    last = on[on.year == year][0]
    ratio = at_the_end(rate, last, periods, freq, 10, 0, 4, holidays=country)
    assert ratio == approx(1, abs=0.12)


def test_the_first_day_of_a_long_feast_is_not_its_others():
    on = days_of("TR", "Adha")
    first = on[~on.isin(on + pd.Timedelta(days=1))]

    def rate(days):
        return np.where(days.isin(first), 3, 1)

    ratio = at_the_end(rate, first[first.year == 2024][0], 760, "D", 3, 10, 5, holidays="TR")
    assert ratio == approx(1, abs=0.12)


@pytest.mark.parametrize("label", ["iso", "period", "monday"])
def test_a_holiday_falls_in_the_right_week_when_weeks_are_dated_by_their_start(label):
    on = days_of("DE", "Ascension")
    dates = periods_until("2024-05-16", 230, "W-MON")
    means = assortment(per_period(lambda days: 1 + 7 * days.isin(on), dates, "W-MON"), 8)
    past, _ = split(sold(means, dates), 3)
    weeks = {"iso": past["ds"].dt.strftime("%G-W%V"), "period": past["ds"].dt.to_period("W")}
    made = table(fc.forecast(past.assign(ds=weeks.get(label, past["ds"])), 3, holidays="DE"))
    assert made.sum(axis=0) == approx(means[:, -3:].sum(axis=0), rel=0.12)


def test_a_holidays_name_is_the_same_with_qualifiers_and_when_joined():
    dates = periods_until("2024-06-09", 150, "W-SUN")
    on = dates[[9, 40, 77, 118, 148]] - pd.Timedelta(days=2)
    rows = sold(assortment(1.0 + dates.isin(on + pd.Timedelta(days=2)), 6), dates)
    spelled = [
        "Fair",
        "Fair (observed)",
        "Fair (substituted, estimated)",
        "Fair*",
        "Fair (estimated)",
    ]
    plain, qualified, joined = (
        forecast_of(rows, 3, holidays=dict(zip(on, names, strict=True)))
        for names in (["Fair"] * 5, spelled, ["Fair"] * 4 + ["Fair; Jubilee"])
    )
    assert qualified.equals(plain)
    assert table(plain)[:, 1] / table(plain)[:, 0] == approx(2, rel=0.12)
    assert table(joined) == approx(table(plain), rel=0.1)
    assert table(forecast_of(rows, 3, holidays=list(on))) == approx(table(plain), rel=1e-3)


@pytest.mark.parametrize(("freq", "periods"), [("W-SUN", 140), ("D", 200)])
def test_holidays_with_keys_apply_to_those_series_only(freq, periods):
    dates = periods_until("2023-09-17", periods, freq)
    on = dates[[15, 47, 66, 109, -2]]
    means = assortment(1 + 1.5 * dates.isin(on), 6, 12)
    rows = sold(means, dates, region=np.repeat(["north", "south", "west"], 6)[:, None])
    fair = pd.DataFrame({"ds": on, "holiday": "Fair", "region": "north"})
    made = table(forecast_of(rows, 3, holidays=fair))
    assert made[:6] == approx(means[:6, -3:], rel=0.12)
    assert made[6:] == approx(means[6:, -3:], rel=0.05)
    with pytest.raises(fc.InputError, match="no series has"):
        forecast_of(rows, 3, holidays=fair.assign(region="east"))


@pytest.mark.parametrize(
    ("day", "periods", "last"), [(1, 280, "2021-05-31"), (20, 300, "2024-02-29")]
)
def test_a_bill_on_one_day_of_each_month(day, periods, last):
    dates = periods_until(last, periods, "D")
    means = assortment(1.0 * (dates.day == day), 6)
    made, right = table(forecast_of(sold(means, dates), 31)), means[:, -31:]
    assert made.sum() == approx(right.sum(), rel=0.1)
    assert made[right > 0].sum() == approx(right.sum(), rel=0.15)


@pytest.mark.parametrize(
    ("weekday", "share", "periods"), [(0, 0.004, 120), (5, 0.02, 70), (2, 30, 91)]
)
def test_one_weekday_far_from_the_others(weekday, share, periods):
    dates = periods_until("2022-10-16", periods, "D")
    means = assortment(np.where(dates.day_of_week == weekday, share, 1), 10, size=1500)
    made = table(forecast_of(sold(means, dates), 7))
    assert made.sum(axis=0) == approx(means[:, -7:].sum(axis=0), rel=0.15)


def test_a_few_series_that_give_their_pool_its_pattern_do_not_get_it_back_larger():
    dates = periods_until("2022-10-16", 300, "D")
    week = np.array([1, 1.1, 0.6, 0.8, 0.9, 0.5, 4e-3])
    means = assortment(week[dates.day_of_week], 5, 60, size=1000)
    made = table(forecast_of(sold(means, dates), 7))
    assert made[:5].sum(axis=0) == approx(means[:5, -7:].sum(axis=0), rel=0.15)


def test_daily_data_with_two_seasons_paydays_closures_and_a_moving_holiday():
    dates, thanksgiving = pd.date_range("2021-06-01", "2024-12-28"), days_of("US", "Thanksgiving")
    week = np.array([0.8, 0.8, 0.9, 1, 1.2, 1.6, 0])[dates.day_of_week]
    year = 1 + 0.3 * np.sin(2 * np.pi * dates.day_of_year.to_numpy() / 365.25)
    shape = week * year * np.where(dates.day == 15, 1.4, 1) * (1 + 1.5 * dates.isin(thanksgiving))
    means = assortment(shape * (dates.strftime("%m-%d") != "12-25"), 20, size=25)
    made = table(forecast_of(sold(means, dates), 45, holidays="US"))
    assert made.sum(axis=0) == approx(means[:, -45:].sum(axis=0), rel=0.15)


def test_hourly_seasons_follow_the_wall_clock_across_a_clock_change():
    dates = pd.date_range("2024-03-04", "2024-04-05", freq="h", tz="Europe/Berlin")
    shape = ((dates.hour >= 8) & (dates.hour < 20)) * np.where(dates.day_of_week >= 5, 2, 1)
    means = assortment(shape, 6, size=50)
    ahead = forecast_of(sold(means, dates), 168)
    assert ahead["ds"].iloc[:168].tolist() == dates[-168:].tolist()
    assert table(ahead).sum(axis=0) == approx(means[:, -168:].sum(axis=0), rel=0.1)


@pytest.mark.parametrize("weeks", [(4, 4, 5), (5, 4, 4)])
@pytest.mark.parametrize("labelled", [False, True])
def test_a_fiscal_period_of_five_weeks_sells_more_than_one_of_four(weeks, labelled):
    means = assortment(np.tile(weeks, 8), 5)
    labels = [f"FY{year} P{period:02}" for year in (21, 22) for period in range(1, 13)]
    ends = pd.Timestamp("2021-01-30") + pd.to_timedelta(np.tile(weeks, 8).cumsum(), "W")
    past, _ = split(sold(means, labels if labelled else ends), 6)
    panel = fc.read(past, fiscal_pattern="-".join(map(str, weeks)) if labelled else None)
    assert table(fc.forecast(panel, 6)) == approx(means[:, -6:], rel=0.05)


def test_a_bill_at_the_end_of_each_month_falls_on_28_february():
    dates = periods_until("2023-03-01", 200, "D")
    means = assortment(1.0 * dates.is_month_end, 8)
    made = table(forecast_of(sold(means, dates), 6)).sum(axis=0)
    assert made == approx(means[:, -6:].sum(axis=0), abs=0.15 * means[:, -2].sum())


@pytest.mark.parametrize(
    ("freq", "last", "periods", "count", "steady"),
    [
        ("D", "2022-07-15", 547, 1, 12),
        ("D", "2019-10-15", 690, 12, 0),
        ("W-SAT", "2021-06-16", 78, 30, 0),
        ("W-MON", "2025-07-14", 90, 2, 40),
    ],
)
def test_a_peak_that_lasted_a_month_comes_back_when_seen_once(freq, last, periods, count, steady):
    def rate(days):
        return np.where(days.month == pd.Timestamp(last).month, 4, 1)

    h = 20 if freq == "D" else 6
    assert at_the_end(rate, last, periods, freq, count, steady, h) == approx(1, abs=0.15)


@pytest.mark.parametrize(("year", "day", "times"), [(2025, -1, 2), (2024, -3, 5)])
def test_a_lone_series_keeps_its_one_peak_of_the_year(year, day, times):
    def rate(days):
        return np.where(from_easter(days) == day, times, 1)

    last = pd.Timestamp(easter(year)) + pd.Timedelta(days=day)
    assert at_the_end(rate, last, 800, "D", 1, 60, 10) == approx(1, abs=0.12)


def test_promotions_that_agree_by_chance_are_no_season():
    rng, dates = np.random.default_rng(0), periods_until("2024-06-01", 130, "W-SAT")
    means = np.where(rng.random((300, 130)) < 0.05, 500.0, 100)
    assert (table(forecast_of(sold(means, dates), 13)) > 180).mean() < 0.005
