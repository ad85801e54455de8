import numpy as np
import pandas as pd
import pytest
from naive import similarity as naive
from numpy.testing import assert_allclose, assert_array_equal

from flockcast import InputError
from flockcast.preprocess import Preprocessing
from flockcast.similarity import Correlation, RankCorrelation, correlation

RNG = np.random.default_rng(0)
PANELS = {
    "noise": RNG.normal(size=(600, 40)),
    "walks": RNG.normal(size=(90, 300)).cumsum(axis=1),
    "growth": np.exp(RNG.normal(0.05, 0.05, size=(60, 300)).cumsum(axis=1)),
    "sparse counts": RNG.poisson(0.1, size=(90, 30)).astype(float),
}


@pytest.mark.parametrize("name", PANELS)
@pytest.mark.parametrize("gaps", [False, True])
def test_equals_pandas(name, gaps):
    series = naive.with_gaps(PANELS[name]) if gaps else PANELS[name]
    table = correlation(series)
    assert_allclose(table, naive.correlation(series), atol=5e-6, rtol=0)
    assert_array_equal(table, table.T)


@pytest.mark.parametrize(("shift", "factor"), [(1e12, 1), (0, 1e-40), (0, 1e40)])
def test_level_and_units_do_not_matter(shift, factor):
    series = naive.with_gaps(np.round(PANELS["walks"] * 3))
    assert_allclose(correlation(series * factor + shift), naive.correlation(series), atol=5e-6)


def test_pairs_with_nothing_to_compare_are_nan():
    nan = np.nan
    series = np.array(
        [
            [1, 2, 4, nan, nan, nan],
            [nan, nan, 1, 5, 2, 3],
            [0.1, 0.1, 0.1, 7, 3, 4],
            [0.1] * 6,
            [nan] * 6,
        ]
    )
    expected = np.full((5, 5), nan)
    expected[[0, 1, 2], [0, 1, 2]] = 1
    expected[1, 2] = expected[2, 1] = np.corrcoef(series[1:3, 2:])[0, 1]
    assert_allclose(correlation(series), expected, atol=1e-6)


def test_min_overlap_is_pandas_min_periods():
    series = naive.with_gaps(PANELS["noise"][:40])
    assert_allclose(correlation(series, min_overlap=20), naive.correlation(series, 20), atol=2e-6)


def test_every_usual_shape_is_read():
    series = PANELS["noise"][:4]
    wide = pd.DataFrame(series.T, index=pd.date_range("2026-01-01", periods=40))
    for same in series[:, :, None], series.tolist(), np.asfortranarray(series), wide:
        assert_array_equal(correlation(same), correlation(series))


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (np.ones(5), "shaped"),
        (np.ones((2, 5, 2)), "shaped"),
        ([], "empty"),
        ([["a", "b"]], "real numbers"),
        (np.array([[1, 2], [3, np.inf]]), "Series 1 is inf at step 1"),
    ],
)
def test_bad_input_is_named(bad, message):
    with pytest.raises(InputError, match=message):
        correlation(bad)


def test_a_table_too_large_is_refused_with_the_way_round():
    with pytest.raises(InputError, match=r"GiB.*fc\.group"):
        correlation(np.zeros((2_000_000, 1)))


def test_complete_series_keep_their_plain_correlation_in_grouping():
    series = naive.with_gaps(PANELS["noise"][:30])
    table = Correlation().between(series, series)
    assert_allclose(table[2::3, 2::3], np.corrcoef(series[2::3]), atol=1e-6)


def test_three_shared_dates_give_no_confident_similarity():
    series = np.full((3, 52), np.nan)
    series[0, :26], series[1, 23:] = PANELS["walks"][0, :26], PANELS["walks"][1, :29]
    series[:, 23:26] = [1, 2, 4]
    assert_allclose(correlation(series), 1, atol=1e-6)
    assert np.abs(Correlation().between(series, series)[np.triu_indices(3, 1)]).max() < 0.15
    assert Correlation().paired(series[:2], series[1:]).max() < 0.15


def test_a_long_overlap_shows_its_full_fit_when_paired():
    full = PANELS["walks"][:3]
    late = np.where(np.arange(300) < 260, np.nan, full)
    assert_allclose(Correlation().paired(late, full), 1, atol=1e-6)


def test_paired_correlation_matches_pandas_at_any_level_and_is_0_without_movement():
    rng = np.random.default_rng(3)
    x, y = np.where(rng.random((2, 30, 40)) < 0.2, np.nan, rng.normal(size=(2, 30, 40)))
    shared = (~np.isnan(x + y)).sum(axis=1)
    expected = pd.DataFrame(x.T).corrwith(pd.DataFrame(y.T)) * np.minimum(shared / 26, 1)
    assert_allclose(Correlation().paired(x + 1e8, y), expected, atol=1e-6)
    assert not Correlation().paired(0 * x + 0.1, y).any()
    assert not Correlation().paired(x, np.where(np.isnan(x), 1, np.nan) * y).any()


def test_independent_trends_are_not_alike():
    series = PANELS["walks"] + np.arange(300)
    moves = Preprocessing().fit(series).transform(series)
    assert correlation(series).min() > 0.9
    assert np.triu(Correlation().between(moves, moves), 1).max() < 0.3


def test_rank_correlation_is_spearmans():
    series = np.round(PANELS["noise"][:20] * 2)
    expected = pd.DataFrame(series.T).corr("spearman")
    assert_allclose(RankCorrelation().between(series, series), expected, atol=1e-6)
