import numpy as np
import pytest
from naive import similarity as naive
from numpy.testing import assert_allclose, assert_array_equal

from flockcast import InputError
from flockcast.similarity import Lagged, lagged_correlation

RNG = np.random.default_rng(0)
PANELS = {
    "noise": RNG.normal(size=(300, 40)),
    "walks": 1e6 + RNG.normal(size=(40, 200)).cumsum(axis=1),
    "sparse counts": RNG.poisson(0.08, size=(80, 30)).astype(float),
    "opening spike": RNG.normal(size=(20, 50)) + 1e5 * (np.arange(50) == 0),
}


@pytest.mark.parametrize("name", PANELS)
@pytest.mark.parametrize("gaps", [False, True])
def test_equals_pandas_at_the_best_lag(name, gaps):
    series = naive.with_gaps(PANELS[name]) if gaps else PANELS[name]
    by_lag = naive.correlation_by_lag(series, 5)
    table, lags = lagged_correlation(series, 5)
    assert_allclose(table, np.fmax.reduce(by_lag), atol=5e-6, rtol=0)
    assert_allclose(table, np.take_along_axis(by_lag, lags[None] - 1, 0)[0], atol=5e-6, rtol=0)
    assert_array_equal(lags == 0, np.isnan(table))


def test_the_column_leads_the_row():
    signal = PANELS["noise"].ravel()[:103]
    leader, follower = signal[3:], signal[:-3]
    series = np.array([leader, follower])
    table, lags = lagged_correlation(series, 6)
    assert table[1, 0] == pytest.approx(1, abs=1e-6)
    assert lags[1, 0] == 3
    assert table[0, 1] < 0.4
    assert_allclose(Lagged(6).between(series, series), table, atol=1e-6)
    assert Lagged(6).lags(series[1:], series[:1]).tolist() == [3]


def test_grouping_gets_the_same_values_and_lags():
    series = PANELS["noise"]
    table, lags = lagged_correlation(series, 4)
    assert_allclose(Lagged(4).between(series, series), table, atol=1e-6)
    assert_array_equal(Lagged(4).lags(series, series[::-1]), lags[:, ::-1].diagonal())


def test_a_short_overlap_gets_little_weight():
    signal = PANELS["noise"].ravel()[:102]
    series = np.array([signal[2:], signal[:-2]])
    series[1, :-4] = np.nan
    assert abs(Lagged(3).between(series[1:], series[:1])) < 0.1


@pytest.mark.parametrize("max_lag", [0, 1.5, 39])
def test_an_impossible_lag_is_refused(max_lag):
    with pytest.raises(InputError, match="max_lag"):
        lagged_correlation(PANELS["noise"], max_lag)
