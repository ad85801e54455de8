from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import flockcast as fc
from flockcast.backtesting.distribution import (
    PROBABILITIES,
    coverage_table,
    quantile_table,
    score_distribution,
)
from flockcast.backtesting.pairing import paired
from flockcast.backtesting.totals import Totals
from flockcast.backtesting.window import shown_demand

N, T, H = 3000, 30, 4


def scored(shared):
    """Scores of a forecaster that takes the series as independent, when they share some noise."""
    rng = np.random.default_rng(0)
    noise = (1 - shared) ** 0.5 * rng.normal(size=(N, T))
    y = 50 + noise + shared**0.5 * rng.normal(size=(N // 10, T)).repeat(10, axis=0)
    y[:15, -H:] = y[::50, -1] = np.nan
    keys = pd.DataFrame({"store": np.arange(N) // 10})
    panel = replace(fc.read(y, missing="unknown"), keys=keys)
    totals, history, points = Totals.of(panel, None), panel.window(0, -H), np.full((N, H), 50.0)
    demand = shown_demand(panel, T - H, H)
    window = paired(
        history.demand,
        demand,
        {"m": points},
        {},
        totals,
        span=slice(T - H),
        cutoff=0,
        season_length=1,
    )

    def quantiles(codes, periods):
        terms = (np.ones(N) if codes is None else np.bincount(codes))[:, None] * (periods or 1)
        values = 50 * terms + terms**0.5 * norm.ppf(PROBABILITIES)
        return values if periods else values[:, None].repeat(H, axis=1)

    scores = score_distribution(window, totals, "m", PROBABILITIES, quantiles, 3)
    return quantile_table(scores), y[:, -H:]


def test_a_true_distribution_keeps_its_promises_at_every_level_and_lead_time():
    table, actual = scored(0.0)
    coverage = coverage_table(table).query("level != 'total'")
    assert len(coverage) == 2 * 2 * 3
    np.testing.assert_allclose(coverage.coverage, coverage.promised, atol=0.05)
    table = table.set_index(["level", "periods", "quantile"])
    excess = actual[:, :3].sum(axis=1) - (150 + 3**0.5 * norm.ppf(0.95))
    loss = np.nanmean(np.maximum(0.95 * excess, -0.05 * excess))
    assert table.pinball["series", 3, 0.95] == pytest.approx(loss)
    assert table.achieved["series", 3, 0.95] == pytest.approx(0.95, abs=0.015)
    assert table.rows["store", 1, 0.5] == (N // 10 - 1) * H


def test_intervals_that_ignore_shared_shocks_fail_on_the_totals_only():
    table = coverage_table(scored(0.5)[0]).query("promised == 0.95 and periods == 1")
    coverage = table.set_index("level").coverage
    assert coverage["series"] == pytest.approx(0.95, abs=0.02)
    assert coverage["store"] < 0.7


def test_a_backtest_scores_the_quantiles_that_a_forecast_publishes():
    sales = fc.datasets.simulate(20, 60, launches=False, stockouts=False).panel
    found = fc.backtest(sales, 4, n_windows=1, lead_time=3, methods="flockcast")
    published = fc.forecast(sales.window(0, -4), 4).cumulative(3, by="store", quantiles=0.95)
    sold = pd.Series(sales.values[:, -4:-1].sum(axis=1)).groupby(sales.keys.store).sum()
    excess = sold - published.set_index("store")["flockcast-q-95"]
    scores = found.quantile_scores.set_index(["level", "periods", "quantile"])
    loss = np.maximum(0.95 * excess, -0.05 * excess).mean()
    assert scores.pinball["store", 3, 0.95] == pytest.approx(loss)
