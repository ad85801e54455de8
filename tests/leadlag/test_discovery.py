"""What `lead_lag` finds, and what it does not."""

import numpy as np
import pytest
from naive.leadlag import NULLS, ar, found, null_panel, on_calendar, planted

import flockcast as fc

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
TIME = np.arange(240)

DISGUISES = {
    "white": lambda x, rng: x,
    "random walks": lambda x, rng: x.cumsum(axis=1),
    "unequal memories": lambda x, rng: ar(x, rng.uniform(0, 0.9, len(x))),
    "unstated season": lambda x, rng: x + 3 * rng.standard_normal(7)[TIME % 7],
    "trend and yearly wave": lambda x, rng: x + TIME / 20 + 3 * np.sin(TIME * 2 * np.pi / 52),
    "skewed": lambda x, rng: np.exp(x),
    "gaps": lambda x, rng: np.where(rng.random(x.shape) < 0.1, np.nan, x),
    "outliers": lambda x, rng: x + 1000 * (np.arange(240) == rng.integers(240, size=(50, 1))),
}


@pytest.mark.parametrize("kind", NULLS)
def test_null_panels_rarely_show_an_edge(kind):
    assert sum(len(fc.lead_lag(*null_panel(kind, seed)).edges) > 0 for seed in range(30)) <= 3


def test_lone_spikes_are_no_lead():
    assert fc.lead_lag(on_calendar(np.eye(60), "h"), 12).edges.empty


def test_factors_that_cancel_within_a_period_are_no_lead():
    rng = np.random.default_rng(0)
    factors = ar(rng.standard_normal((3, 2000)), [0, 0.7, 1])
    own = ar(rng.standard_normal((40, 2000)), rng.random(40))
    assert fc.lead_lag(rng.standard_normal((40, 3)) @ factors + own, 6).edges.empty


@pytest.mark.parametrize("period", [6.3, 18.38, 30.44])
def test_a_cycle_of_fractional_length_is_no_lead(period):
    rng = np.random.default_rng(1)
    waves = 3 * np.sin(np.arange(2000) * 2 * np.pi / period + rng.uniform(0, 6, (40, 1)))
    assert fc.lead_lag(waves + rng.standard_normal(waves.shape), 6).edges.empty


@pytest.mark.parametrize("disguise", DISGUISES)
def test_planted_lags_are_found_exactly(disguise):
    hits = edges = 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        shocks, truth = planted(rng, pairs=15)
        result = found(fc.lead_lag(DISGUISES[disguise](shocks, rng), max_lag=8))
        hits, edges = hits + len(result & truth), edges + len(result)
    assert hits >= 0.9 * max(8 * 15, edges)


def test_negative_leads_are_found():
    shocks, truth = planted(np.random.default_rng(0), correlation=-0.7)
    result = fc.lead_lag(shocks, 8)
    assert found(result) >= truth
    assert result.edges["correlation"].median() == pytest.approx(-0.7, abs=0.05)


def test_one_leader_of_a_whole_panel_is_not_taken_for_a_common_factor():
    rng = np.random.default_rng(0)
    values = rng.standard_normal((30, 300))
    values[1:, 2:] += values[0, :-2]
    assert found(fc.lead_lag(values, 5)) == {(0, follower, 2) for follower in range(1, 30)}


def test_a_lead_between_sparse_counts_is_found():
    rng = np.random.default_rng(0)
    counts = rng.poisson(0.15, (20, 700))
    counts[1, 3:] += rng.binomial(counts[0, :-3], 0.7)
    assert found(fc.lead_lag(counts, 6)) == {(0, 1, 3)}


def test_the_simulators_leaders_rank_first():
    simulation = fc.datasets.simulate(100, 1200, freq="D")
    result, truth = fc.lead_lag(simulation.panel, 6), simulation.truth
    leaders = truth["unique_id"][truth["is_leader"]]
    assert set(result.leaders["unique_id"][: len(leaders)]) == set(leaders)
    true = set(truth[["leader", "unique_id", "lag"]].dropna().itertuples(index=False, name=None))
    assert len(found(result) & true) >= 0.9 * max(len(true), len(result.edges))


def routes(values):
    edges = fc.lead_lag(values, 10).edges.set_index(["leader", "follower"]).sort_index()
    assert list(edges["direct"]) == list(edges["via"].isna())
    return edges["link"].to_dict(), edges["via"].dropna().to_dict()


def test_a_chain_is_told_from_a_direct_lead():
    values = np.random.default_rng(0).standard_normal((3, 1500))
    values[1, 2:] += values[0, :-2]
    values[2, 3:] += values[1, :-3]
    assert routes(values) == ({(0, 1): "direct", (0, 2): "chain", (1, 2): "direct"}, {(0, 2): 1})
    values[2, 5:] += 3 * values[0, :-5]
    assert routes(values)[0][0, 2] == "direct"


def test_a_chain_is_seen_through_leads_that_are_spread_over_several_lags():
    values = np.random.default_rng(0).standard_normal((3, 5000))
    for row in (1, 2):
        values[row] += np.convolve(values[row - 1], [0, 0, 0.4, 0.6, 0.4])[:5000]
    assert routes(values)[1] == {(0, 2): 1}


def test_a_lead_that_is_spread_is_reported_at_its_centre():
    values = np.random.default_rng(0).standard_normal((2, 3000))
    values[1] += np.convolve(values[0], [0, 0, 0, 0.5, 0.4, 0.4, 0.4, 0.5])[:3000]
    assert found(fc.lead_lag(values, 10)) == {(0, 1, 5)}


def test_a_lead_between_heavy_tailed_walks_is_found():
    shocks = np.random.default_rng(0).standard_t(2, (20, 400))
    shocks[1, 4:] += 0.6 * shocks[0, :-4]
    assert found(fc.lead_lag(shocks.cumsum(axis=1), 8)) == {(0, 1, 4)}


def test_followers_of_one_leader_are_explained_by_it():
    values = np.random.default_rng(0).standard_normal((3, 1500))
    values[1, 1:] += values[0, :-1]
    values[2, 4:] += values[0, :-4]
    links, via = routes(values)
    assert links == {(0, 1): "direct", (0, 2): "direct", (1, 2): "common leader"}
    assert via == {(1, 2): 0}


def test_stability_is_judged_on_the_halves_of_the_shared_history():
    values = np.random.default_rng(0).standard_normal((6, 800))
    values[1, 2:] += values[0, :-2]
    values[3, 2:400] += 2 * values[2, :398]
    values[5, 2:] += values[4, :-2]
    values[5, :500] = np.nan
    edges = fc.lead_lag(on_calendar(values, "D"), 4).edges.set_index("leader").sort_index()
    assert edges["stable"].to_dict() == {0: True, 2: False, 4: True}
    assert edges.loc[2, "first_half"] > 0.8 > 0.1 > abs(edges.loc[2, "second_half"])


def test_order_scale_and_threads_change_nothing(monkeypatch):
    shocks, _ = planted(np.random.default_rng(0), n=800, pairs=400, correlation=0.7)
    order = np.random.default_rng(1).permutation(800)
    results = []
    for threads in ("1", "3"):
        monkeypatch.setenv("FLOCKCAST_THREADS", threads)
        results.append(fc.lead_lag(shocks, 8))
    assert results[0].edges.equals(results[1].edges)
    moved = fc.lead_lag(shocks[order] * np.logspace(-30, 30, 800)[:, None], 8)
    assert {(order[i], order[k], lag) for i, k, lag in found(moved)} == found(results[0])
