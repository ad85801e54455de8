"""Intervals, quantiles, paths and lead times describe one distribution, and it covers."""

import numpy as np
import pandas as pd
import pytest
from naive.demand import forecast_of, periods_until, sold, table, wide
from pytest import approx

import flockcast as fc

pytestmark = pytest.mark.filterwarnings("ignore::flockcast.DataWarning")

CHANCES = [0.1, 0.5, 0.9]


def covered(ahead, actual, level, name="flockcast"):
    low, high = (ahead[f"{name}-{side}-{level}"].to_numpy() for side in ("lo", "hi"))
    return (low <= actual.ravel()) & (actual.ravel() <= high)


@pytest.fixture(scope="module")
def stores():
    """A forecast of 60 stores, whose five items share each week's luck; and what they sold."""
    rng = np.random.default_rng(0)
    luck = rng.lognormal(0, 0.2, (60, 80)).repeat(5, axis=0)
    means = np.tile([0.4, 3, 20, 60, 200], 60)[:, None] * luck
    rows = sold(means, periods_until("2023-09-03", 80, "W-SUN"), store=np.arange(300)[:, None] // 5)
    rows["store"] = rows["store"].map("s{:02}".format)
    ahead = forecast_of(rows, 6, level=[80, 95], quantiles=CHANCES, totals="store")
    return ahead, rows["y"].to_numpy().reshape(300, -1)[:, -6:]


def quantiles_of(frame):
    return frame[[f"flockcast-q-{100 * chance:.0f}" for chance in CHANCES]].to_numpy()


@pytest.mark.parametrize("walk", [False, True])
@pytest.mark.parametrize("name", ["flockcast", "seasonal_naive"])
def test_intervals_cover_what_they_say(walk, name):
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(1000, 90)) * rng.uniform(0.5, 3, (1000, 1))
    y = 200 + (noise.cumsum(axis=1) if walk else noise)
    ahead = fc.forecast(y[:, :80], 10, methods=["flockcast", "seasonal_naive"], level=[50, 80, 95])
    for level in ahead.level:
        assert covered(ahead, y[:, 80:], level, name).mean() == approx(level / 100, abs=0.04)


@pytest.mark.parametrize("walk", [False, True])
def test_intervals_are_nested_and_widen_only_if_the_level_wanders(walk):
    noise = np.random.default_rng(0).normal(size=(100, 80))
    ahead = fc.forecast(200 + (noise.cumsum(axis=1) if walk else noise), 10, level=[50, 80, 95])
    order = ["-lo-95", "-lo-80", "-lo-50", "", "-hi-50", "-hi-80", "-hi-95"]
    assert (np.diff(ahead[[f"flockcast{end}" for end in order]], axis=1) >= 0).all()
    width = table(ahead, "flockcast-hi-80") - table(ahead, "flockcast-lo-80")
    assert (width[:, -1].mean() > 2 * width[:, 0].mean()) == walk


def test_intervals_cover_promoted_weeks_too():
    rng = np.random.default_rng(0)
    promo = rng.random((200, 80)) < 0.2
    means = 100 * np.exp(promo * rng.normal(1, 0.3, promo.shape))
    rows = sold(means, periods_until("2023-09-03", 80, "W-SUN"), promo=promo)
    ahead = forecast_of(rows, 8, covariates="promo", level=80)
    inside = covered(ahead, rows["y"].to_numpy().reshape(200, -1)[:, -8:], 80)
    for weeks in (promo[:, -8:].ravel(), ~promo[:, -8:].ravel()):
        assert inside[weeks].mean() == approx(0.8, abs=0.07)


@pytest.mark.parametrize("seen", [1, 3])
def test_intervals_cover_young_series(seen):
    y = np.random.default_rng(0).gamma(10, 10, (400, 44))
    past = y[:, :40].copy()
    past[:200, :-seen] = np.nan
    inside = covered(fc.forecast(past, 4, level=95), y[:, 40:], 95)
    assert inside[: 200 * 4].mean() == approx(0.95, abs=0.04)


def test_counts_have_whole_quantiles_and_a_true_median(stores):
    ahead, actual = stores
    values = quantiles_of(ahead)
    assert np.array_equal(values, values.round())
    assert np.median(table(ahead, "flockcast-q-50")[::5]) == 0
    assert np.array_equal(values[:, [0, 2]], ahead[["flockcast-lo-80", "flockcast-hi-80"]])
    assert (ahead["flockcast-hi-95"] > ahead["flockcast-lo-95"]).all()
    for chance, value in zip(CHANCES, values.T, strict=True):
        assert (actual.ravel() < value).mean() - 0.03 < chance
        assert (actual.ravel() <= value).mean() + 0.03 > chance


def test_the_intervals_of_totals_allow_for_series_that_move_together(stores):
    ahead, actual = stores
    totals, summed = ahead.totals.query("level == 'store'"), actual.reshape(60, 5, 6).sum(axis=1)
    assert covered(totals, summed, 80).mean() == approx(0.8, abs=0.06)
    assert covered(totals, summed, 95).mean() == approx(0.95, abs=0.035)


def test_paths_agree_with_means_quantiles_totals_and_lead_times(stores):
    ahead, _ = stores
    paths = ahead.paths(1500)
    assert paths.shape == (1500, 300, 6)
    assert np.array_equal(paths, paths.round()) and paths.min() == 0

    def agree(draws, frame):
        sampled = np.quantile(draws, CHANCES, axis=0).reshape(3, -1).T
        spread = np.ptp(quantiles_of(frame), axis=1, keepdims=True) + 1
        assert np.abs((sampled - quantiles_of(frame)) / spread).mean(axis=0).max() < 0.06
        assert draws.mean(axis=0).sum() == approx(frame["flockcast"].sum(), rel=0.01)

    by_store = paths.reshape(1500, 60, 5, 6).sum(axis=2)
    agree(paths, ahead)
    agree(by_store, ahead.totals.query("level == 'store'"))
    agree(paths[..., :4].sum(axis=2), ahead.cumulative(4, quantiles=CHANCES))
    agree(by_store[..., :4].sum(axis=2), ahead.cumulative(4, by="store", quantiles=CHANCES))


def test_paths_follow_their_seed(stores):
    ahead, _ = stores
    assert np.array_equal(ahead.paths(5, seed=1), ahead.paths(5, seed=1))
    assert not np.array_equal(ahead.paths(5, seed=1), ahead.paths(5, seed=2))


@pytest.mark.parametrize("walk", [False, True])
def test_a_lead_times_quantile_gives_its_service(walk):
    noise = np.random.default_rng(1).normal(0, 0.05, (600, 64))
    y = 100 * np.exp(noise.cumsum(axis=1) if walk else 5 * noise)
    stock = fc.forecast(wide(y[:, :60], "W"), 4).cumulative(4, quantiles=0.95)["flockcast-q-95"]
    assert (y[:, 60:].sum(axis=1) <= stock).mean() == approx(0.95, abs=0.025)


def test_each_series_may_have_its_own_lead_time(stores):
    ahead, _ = stores
    leads = 1 + np.arange(300) % 6
    own = ahead.cumulative(leads, quantiles=CHANCES)
    assert own["flockcast"].to_numpy() == approx(table(ahead).cumsum(axis=1)[range(300), leads - 1])
    assert ahead.cumulative(pd.Series(leads)[::-1], quantiles=CHANCES).equals(own)
    assert own[leads == 3].equals(ahead.cumulative(3, quantiles=CHANCES)[leads == 3])
    one = quantiles_of(ahead.cumulative(1, quantiles=CHANCES))
    assert one == approx(quantiles_of(ahead)[::6], abs=1)
    assert ahead.cumulative(6, by=[])["flockcast"].item() == approx(table(ahead).sum())


@pytest.mark.parametrize("periods", [0, 7, 2.5, [1, 2], {0: 3}, "aisle"])
def test_a_bad_lead_time_is_refused(stores, periods):
    with pytest.raises(fc.InputError, match="periods"):
        stores[0].cumulative(periods)
