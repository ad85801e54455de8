import numpy as np
import pandas as pd
import pytest

import flockcast as fc
from flockcast.datasets import simulate

PLAIN = dict.fromkeys(["seasons", "shocks", "promotions", "launches", "stockouts"], False)


def steps(simulation):
    return np.diff(np.log1p(simulation.panel.values))


def within_less_between(simulation):
    table, group = np.corrcoef(steps(simulation)), simulation.truth["group"].to_numpy()
    same = group[:, None] == group
    return table[same & ~np.eye(len(group), dtype=bool)].mean() - table[~same].mean()


def test_only_the_seed_decides(monkeypatch):
    panels = []
    for threads, seed in [("1", 3), ("3", 3), ("3", 4)]:
        monkeypatch.setenv("FLOCKCAST_THREADS", threads)
        panels.append(simulate(600, 1000, freq="D", seed=seed).panel.fingerprint)
    assert panels[0] == panels[1] != panels[2]


def test_a_seed_gives_a_large_panel_the_sales_that_the_first_release_drew():
    sales = simulate(600, 1000, freq="D", seed=3).panel.values
    assert sales[524, -6:].tolist() == [79, 53, 58, 99, 54, 72]


@pytest.mark.parametrize(("freq", "season"), [("W", 52), ("D", 7), ("MS", 12), ("h", 24), ("B", 5)])
def test_the_panel_is_what_reading_the_frame_gives(freq, season):
    simulation = simulate(40, 60, freq=freq)
    direct, read = simulation.panel, fc.read(simulation.frame, stockout_col="stockout")
    assert direct.calendar == read.calendar
    assert direct.calendar.season_length == season
    assert list(direct.ids) == list(read.ids)
    np.testing.assert_array_equal(direct.demand, read.demand)
    for name in ("price", "promo"):
        np.testing.assert_array_equal(direct.covariates[name], read.covariates[name])


@pytest.mark.parametrize(
    ("n", "periods", "groups"), [(1, 2, 1), (2, 3, 2), (7, 30, 7), (101, 9, 4)]
)
def test_any_size(n, periods, groups):
    simulation = simulate(n, periods, n_groups=groups)
    assert simulation.panel.shape == (n, periods)
    assert sorted(set(simulation.truth["group"])) == list(range(groups))
    assert simulation.panel.ids.is_unique


@pytest.mark.parametrize("effect", ["seasons", "shocks", "promotions"])
def test_each_shared_effect_ties_a_group_together(effect):
    options = {"n_series": 100, "freq": "MS", "n_groups": 4}
    assert abs(within_less_between(simulate(**options, **PLAIN))) < 0.02
    assert within_less_between(simulate(**options, **PLAIN | {effect: True})) > 0.04


@pytest.mark.parametrize("leaders", [True, False])
def test_leaders_run_ahead_by_the_stated_lag(leaders):
    simulation = simulate(40, 1500, n_groups=4, leaders=leaders, **PLAIN | {"shocks": True})
    truth, moves = simulation.truth, steps(simulation)
    assert truth["is_leader"].sum() == 4 * leaders
    assert truth["leader"].notna().sum() == 36 * leaders
    for _, members in truth.groupby("group"):
        first, *rest = members.sort_values("is_leader", ascending=False).index
        together = moves[rest].mean(axis=0)
        peak = np.argmax([moves[first] @ np.roll(together, -lag) for lag in range(6)])
        assert set(truth["lag"][rest]) == {peak}
        assert (peak > 0) == leaders


def test_promotions_cut_the_price_and_lift_sales():
    frame = simulate().frame
    usual = frame[~frame["promo"]].groupby("unique_id")[["price", "y"]].mean()
    offers = frame[frame["promo"]].groupby("unique_id")[["price", "y"]].mean()
    ratio = (offers / usual).dropna()
    assert (ratio["price"] < 0.95).all()
    assert ratio["y"].median() > 1.25


def test_launches_and_stockouts_are_as_recorded():
    simulation = simulate()
    frame, truth = simulation.frame, simulation.truth
    assert list(frame.groupby("unique_id")["ds"].min()) == list(truth["launch"])
    assert 0.05 < (truth["launch"] > frame["ds"].min()).mean() < 0.15
    assert 0.005 < frame["stockout"].mean() < 0.02
    assert (frame["y"][frame["stockout"]] == 0).all()


def test_effects_switch_off():
    frame = simulate(50, 80, **PLAIN).frame
    assert len(frame) == 50 * 80
    assert not frame[["promo", "stockout"]].any(axis=None)
    assert (frame.groupby("unique_id")["price"].nunique() == 1).all()


def test_category_is_an_imperfect_guide_to_the_group():
    truth = simulate(3000, 10).truth
    table = pd.crosstab(truth["group"], truth["category"])
    assert 0.65 < np.trace(table) / len(truth) < 0.95


def test_a_low_volume_is_intermittent():
    assert (simulate(volume=0.3).frame["y"] == 0).mean() > 0.5


@pytest.mark.parametrize(
    "options",
    [
        {"n_series": 0},
        {"n_series": 10**9, "n_periods": 10**5},
        {"n_periods": 1},
        {"n_groups": 301},
        {"freq": "fortnightly"},
        {"freq": "-1D"},
        {"freq": None},
        {"seed": -1},
        {"volume": 0},
        {"volume": "many"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(fc.InputError, match=next(iter(options))):
        simulate(**options)
