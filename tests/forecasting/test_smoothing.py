"""With one setting and a known start, the batched kernel is statsmodels' recursion."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.tsa.exponential_smoothing.ets import ETSModel
from statsmodels.tsa.forecasting.theta import ThetaModel
from statsmodels.tsa.holtwinters import SimpleExpSmoothing

from flockcast.forecasting import smoothing
from flockcast.forecasting.smoothing import LEVEL_ONLY
from flockcast.runtime.tiles import tiled, untiled

KNOWN_START = 1e9


def on_rows(smooth):
    return lambda y, weight, *more: untiled(smooth(tiled(y), tiled(weight), *more), len(y))


holt_winters, theta, tsb = map(on_rows, (smoothing.holt_winters, smoothing.theta, smoothing.tsb))


def setting(alpha, beta=0.0, phi=0.0, gamma=0.0):
    return np.float32([[alpha], [beta], [phi], [gamma]])


def simple(y, alpha):
    model = SimpleExpSmoothing(y[1:], initialization_method="known", initial_level=y[0])
    return model.fit(smoothing_level=alpha, optimized=False).forecast(1)[0]


@pytest.mark.parametrize("seed", range(5))
def test_damped_seasonal_smoothing_is_statsmodels_ets(seed):
    rng = np.random.default_rng(seed)
    alpha, beta, phi, gamma = rng.uniform([0.2, 0.01, 0.8, 0.05], [0.7, 0.15, 0.98, 0.25])
    y = 20 + rng.normal(size=41).cumsum() + np.resize([3, 0, -1, -2], 41)
    model = ETSModel(
        pd.Series(y[1:]),
        trend="add",
        damped_trend=True,
        seasonal="add",
        seasonal_periods=4,
        initialization_method="known",
        initial_level=y[0],
        initial_trend=0,
        initial_seasonal=np.zeros(4),
    )
    expected = model.smooth([alpha, beta, gamma, phi]).forecast(9)
    found = holt_winters(
        y[None], np.ones((1, 41)), 9, setting(alpha, beta, phi, gamma), 4, KNOWN_START
    )
    np.testing.assert_allclose(found[0], expected, rtol=1e-5)


def test_theta_is_statsmodels_theta():
    y = 50 + 0.8 * np.arange(60) + np.random.default_rng(0).normal(0, 2, 60)
    fitted = ThetaModel(y, deseasonalize=False).fit()
    found = theta(y[None], np.ones((1, 60)), 12, setting(fitted.params["alpha"]), KNOWN_START)
    # Not exact: recent values count for a little more in our slope.
    np.testing.assert_allclose(found[0], fitted.forecast(12), rtol=2e-3)


def test_tsb_is_two_simple_smoothings():
    rng = np.random.default_rng(0)
    y = rng.integers(1, 9, 80) * (rng.random(80) < 0.3) * 1.0
    found = tsb(y[None], np.ones((1, 80)), 2, setting(0.1), KNOWN_START)
    np.testing.assert_allclose(found, simple(1.0 * (y > 0), 0.1) * simple(y[y > 0], 0.1), rtol=1e-5)


def test_the_grid_forecasts_as_well_as_statsmodels_optimizer():
    rng = np.random.default_rng(0)
    level = (rng.uniform(0, 1, (40, 1)) * rng.normal(size=(40, 60))).cumsum(axis=1)
    y = level + rng.normal(size=level.shape)
    theirs = [
        SimpleExpSmoothing(row, initialization_method="estimated").fit().forecast(1)[0] for row in y
    ]
    ours = holt_winters(y, np.ones_like(y), 1, LEVEL_ONLY)[:, 0]
    assert np.mean((ours - level[:, -1]) ** 2) < 1.05 * np.mean((theirs - level[:, -1]) ** 2)


def test_unknown_values_are_skipped():
    y, weight = np.array([[9e9, 4, 9e9, 6, 9e9]]), np.array([[0, 1, 0, 1, 0.0]])
    assert holt_winters(y, weight, 1, setting(0.1))[0, 0] == pytest.approx(5)
