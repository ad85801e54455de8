import numpy as np
import pandas as pd
import pytest
from naive.forecasting import miss, seasonal_groups, table, wide
from scipy.signal import lfilter

import flockcast as fc
from flockcast.forecasting import STANDARD, shards, windows
from flockcast.forecasting.pooling import within
from flockcast.runtime import tiles

Y, MEAN, LABELS = seasonal_groups()
PAST, TRUTH = wide(Y[:, :-6]), MEAN[:, -6:]


@pytest.fixture(scope="module")
def ahead():
    return fc.forecast(PAST, 6, methods=[*STANDARD, "exemplar"])


def test_real_groups_beat_one_pool_and_random_groups(ahead):
    error = {name: miss(table(ahead, name), TRUTH) for name in ahead.methods}
    assert error["per_group"] < 0.75 * min(error["global_pool"], error["random_groups"])
    assert error["flockcast"] < 0.75 * error["per_series"] < 0.75 * error["seasonal_naive"]
    assert error["exemplar"] < error["seasonal_naive"]
    assert sum(ahead.weights.values()) == pytest.approx(1)
    assert min(ahead.weights.values()) >= 0


def test_groups_found_in_noise_do_next_to_no_harm():
    y, mean, _ = seasonal_groups(groups=1)
    found = fc.forecast(wide(y[:, :-6]), 6, methods=["global_pool", "per_group"])
    pool, groups = (miss(table(found, name), y[:, -6:]) for name in found.methods)
    assert groups < 1.01 * pool
    assert miss(table(found, "per_group"), mean[:, -6:]) < 0.1


@pytest.mark.filterwarnings("ignore::flockcast.GroupingWarning")
def test_global_pool_is_per_group_with_one_group(ahead):
    for groups in (np.zeros(len(Y)), fc.group(PAST, n_groups=1)):
        one = fc.forecast(PAST, 6, methods=["per_group", "random_groups"], groups=groups)
        assert one["per_group"].equals(ahead["global_pool"])
        assert one["random_groups"].equals(ahead["global_pool"])


def test_random_groups_is_per_group_on_shuffled_labels():
    shuffled = LABELS[np.random.default_rng(0).permutation(len(LABELS))]
    control = fc.forecast(PAST, 6, methods="random_groups", groups=LABELS)
    direct = fc.forecast(PAST, 6, methods="per_group", groups=shuffled)
    np.testing.assert_allclose(control["random_groups"], direct["per_group"], rtol=1e-5)


def test_per_series_uses_no_other_series(ahead):
    alone = fc.forecast(PAST.iloc[:, [7]], 6, methods="per_series")
    np.testing.assert_allclose(table(alone, "per_series")[0], table(ahead, "per_series")[7], 1e-5)


def test_a_method_does_not_depend_on_the_others_asked_for(ahead):
    assert fc.forecast(PAST, 6, level=80)["flockcast"].equals(ahead["flockcast"])
    assert fc.forecast(PAST, 6, groups=fc.group(PAST))["flockcast"].equals(ahead["flockcast"])


def test_threads_and_block_sizes_do_not_matter(ahead, monkeypatch):
    monkeypatch.setenv("FLOCKCAST_THREADS", "1")
    assert fc.forecast(PAST, 6)["flockcast"].equals(ahead["flockcast"])
    monkeypatch.setattr(tiles, "_BLOCK_CELLS", 2500)
    np.testing.assert_allclose(fc.forecast(PAST, 6)["flockcast"], ahead["flockcast"], rtol=1e-4)


@pytest.mark.parametrize("similarity", ["correlation", "lagged"])
def test_a_panel_fitted_as_samples_is_forecast_as_well(similarity, monkeypatch):
    values, mean, _ = seasonal_groups(1200, groups=40)
    options = {"methods": STANDARD, "similarity": similarity}
    whole = fc.forecast(wide(values[:, :48]), 6, **options)
    monkeypatch.setattr(shards, "_SERIES", 400)
    monkeypatch.setattr(shards, "_CELLS", 0)
    parts = fc.forecast(wide(values[:, :48]), 6, **options)
    assert not parts["global_pool"].equals(whole["global_pool"])
    np.testing.assert_allclose(parts["per_series"], whole["per_series"], rtol=1e-5)
    for method in STANDARD:
        errors = [miss(table(each, method), mean[:, 48:]) for each in (parts, whole)]
        assert errors[0] == pytest.approx(errors[1], rel=0.03)


def test_samples_cover_every_series_and_split_only_huge_groups():
    rng = np.random.default_rng(0)
    labels = np.where(rng.random(40_000) < 0.5, 0, rng.integers(1, 300, 40_000))
    leaders = rng.integers(40_000, size=300)[labels]
    parts = shards.shards((40_000, 1000), within(labels).led_by(leaders, np.ones(40_000, int)))
    members = [part.rows[: part.size] for part in parts]
    assert np.array_equal(np.sort(np.concatenate(members)), np.arange(40_000))
    assert all(3400 < len(rows) < 4600 for rows in members)
    homes = np.bincount(np.concatenate([np.unique(labels[rows]) for rows in members]))
    assert homes[0] > 5 and (homes[1:] == 1).all()
    for part, rows in zip(parts, members, strict=True):
        assert np.array_equal(part.rows[part.pooling.leaders[: part.size]], leaders[rows])


def test_a_large_panel_rehearses_on_a_sample(ahead, monkeypatch):
    monkeypatch.setattr(windows, "_MOST_SERIES", 60)
    sampled = fc.forecast(PAST, 6, level=80, groups=LABELS)
    assert miss(table(sampled), TRUTH) < miss(table(ahead, "global_pool"), TRUTH)


@pytest.mark.parametrize("scale", [1e-9, 1e15])
def test_units_do_not_matter(ahead, scale):
    scaled = fc.forecast(PAST * scale, 6)["flockcast"] / scale
    np.testing.assert_allclose(scaled, ahead["flockcast"], rtol=1e-3)


@pytest.mark.parametrize("points", [8, 16])
def test_a_new_product_borrows_its_groups_season(points):
    past = PAST.copy()
    past.iloc[:-points, ::5] = np.nan
    found = fc.forecast(past, 6, methods=["per_series", "flockcast"])
    own, pooled = (miss(table(found, name)[::5], TRUTH[::5]) for name in found.methods)
    assert pooled < 0.85 * own


@pytest.mark.parametrize(("persistence", "share"), [(0, 0.5), (0.8, 0.6)])
def test_a_leader_tells_its_members_what_is_coming(persistence, share):
    rng = np.random.default_rng(0)
    steps = lfilter([1], [1, -persistence], rng.normal(size=(4, 163)))
    walks = 200 + 500 * persistence + 3 * steps.cumsum(axis=1)
    y = np.concatenate([walks[:, 3:], walks[:, :-3].repeat(8, axis=0)])
    y += rng.normal(0, 0.5, y.shape)
    found = fc.forecast(y[:, :-3], 3, similarity="lagged", methods=["global_pool", "flockcast"])
    pool, led = (miss(table(found, name)[4:], y[4:, -3:]) for name in found.methods)
    assert led < share * pool


@pytest.mark.parametrize(
    "similarity", ["dtw", "rank", lambda a, b: float(a @ b), np.corrcoef(np.diff(Y[:24]))]
)
def test_every_kind_of_similarity_forecasts(similarity):
    found = fc.forecast(PAST.iloc[:, :24], 6, similarity=similarity, level=80)
    assert miss(table(found), TRUTH[:24]) < 0.2


def test_own_groups_by_column_mapping_or_labels_agree():
    long = fc.read(PAST).to_frame()
    long["aisle"] = LABELS[long["unique_id"]].astype(str)
    forms = ["aisle", dict(enumerate(LABELS)), pd.Series(LABELS)[::-1], list(LABELS)]
    first, *others = (fc.forecast(long, 6, groups=form)["flockcast"] for form in forms)
    assert all(first.equals(other) for other in others)
