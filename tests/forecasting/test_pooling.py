import numpy as np
import pandas as pd
import pytest
from naive.demand import miss, seasonal_groups, table, wide
from scipy.signal import lfilter

import flockcast as fc
from flockcast.forecasting import STANDARD
from flockcast.forecasting.model import fitting
from flockcast.forecasting.pooling.membership import Membership, softened
from flockcast.runtime import blocks

Y, MEAN, LABELS = seasonal_groups()
PAST, TRUTH = wide(Y[:, :-6]), MEAN[:, -6:]


@pytest.fixture(scope="module")
def ahead():
    return fc.forecast(PAST, 6, methods=[*STANDARD, "exemplar"])


def test_pooling_beats_each_series_alone_which_beats_last_year(ahead):
    error = {name: miss(table(ahead, name), TRUTH) for name in ahead.methods}
    assert error["per_group"] < min(error["global_pool"], error["random_groups"])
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
    control = fc.forecast(PAST, 6, methods="random_groups", groups=LABELS)
    fitted = control.prediction.fitted
    shuffled = fitted.groups.shuffled(fitting.Sales.of(fitted.history.y).order).labels
    assert np.array_equal(np.sort(shuffled), np.sort(LABELS))
    assert (shuffled == LABELS).mean() < 0.3
    direct = fc.forecast(PAST, 6, methods="per_group", groups=shuffled)
    np.testing.assert_allclose(control["random_groups"], direct["per_group"], rtol=1e-4)


def test_per_series_uses_no_other_series(ahead):
    alone = fc.forecast(PAST.iloc[:, [7]], 6, methods="per_series")
    np.testing.assert_allclose(table(alone, "per_series")[0], table(ahead, "per_series")[7], 1e-5)


def test_a_method_does_not_depend_on_the_others_asked_for(ahead):
    assert fc.forecast(PAST, 6, level=80)["flockcast"].equals(ahead["flockcast"])
    assert fc.forecast(PAST, 6, groups=ahead.grouping)["flockcast"].equals(ahead["flockcast"])


def test_threads_and_block_sizes_do_not_matter(ahead, monkeypatch):
    monkeypatch.setenv("FLOCKCAST_THREADS", "1")
    assert fc.forecast(PAST, 6)["flockcast"].equals(ahead["flockcast"])
    monkeypatch.setattr(fitting, "row_blocks", lambda shape: blocks.spans(shape[0], 50))
    np.testing.assert_allclose(fc.forecast(PAST, 6)["flockcast"], ahead["flockcast"], rtol=1e-4)


def test_a_large_panel_learns_its_variances_from_a_sample(ahead, monkeypatch):
    monkeypatch.setattr(fitting, "_SAMPLE", 60)
    sampled = fc.forecast(PAST, 6, level=80, groups=LABELS)
    assert miss(table(sampled), TRUTH) < miss(table(ahead, "global_pool"), TRUTH)


@pytest.mark.parametrize("scale", [1e-9, 1e15])
def test_units_do_not_matter(ahead, scale):
    scaled = fc.forecast(PAST * scale, 6)["flockcast"] / scale
    np.testing.assert_allclose(scaled, ahead["flockcast"], rtol=1e-3)


@pytest.mark.parametrize("points", [16])
def test_a_new_product_borrows_its_groups_season(points):
    past = PAST.copy()
    past.iloc[:-points, ::5] = np.nan
    found = fc.forecast(past, 6, methods=["per_series", "flockcast"])
    own, pooled = (miss(table(found, name)[::5], TRUTH[::5]) for name in found.methods)
    assert pooled < 0.85 * own


@pytest.mark.parametrize(("persistence", "share"), [(0, 0.2), (0.8, 0.1)])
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
    found = fc.forecast(PAST.iloc[:, :24], 6, similarity=similarity)
    assert miss(table(found), TRUTH[:24]) < 0.2


def test_own_groups_by_column_mapping_or_labels_agree():
    long = fc.read(PAST).to_frame()
    long["aisle"] = LABELS[long["unique_id"]].astype(str)
    forms = ["aisle", dict(enumerate(LABELS)), pd.Series(LABELS)[::-1], list(LABELS)]
    first, *others = (fc.forecast(long, 6, groups=form)["flockcast"] for form in forms)
    assert all(first.equals(other) for other in others)


@pytest.fixture(scope="module")
def chain():
    """Weekly sales with keys, some of them sparse, and their forecast."""
    rows = fc.datasets.simulate(200, 110).frame[["unique_id", "ds", "y", "store", "category"]]
    return rows, fc.forecast(rows, 6, level=80, methods=["flockcast", "random_groups"])


@pytest.mark.filterwarnings("ignore::flockcast.DataWarning")
def test_ids_the_names_of_keys_and_row_order_do_not_matter(chain):
    rows, first = chain
    rng, names = np.random.default_rng(0), rows["unique_id"].unique()
    ids = dict(zip(names, rng.permutation(len(names)), strict=True))
    other = rows.assign(
        unique_id=rows["unique_id"].map(ids), store=rows["store"].astype(str).str[::-1]
    )
    second = fc.forecast(other.sample(frac=1, random_state=0), 6, level=80, methods=first.methods)
    second = second.set_index("unique_id").loc[[ids[name] for name in first["unique_id"].unique()]]
    for column in first.columns[2:]:
        slack = 1 if "-80" in column else 1e-3  # a bound is a whole number
        np.testing.assert_allclose(second[column], first[column], rtol=1e-3, atol=slack)


@pytest.mark.filterwarnings("ignore::flockcast.DataWarning")
def test_only_the_default_method_reads_the_keys(chain):
    rows, _ = chain
    methods = ["flockcast", "per_group", "global_pool"]
    keyed, bare = (fc.forecast(each, 6, methods=methods) for each in (rows, rows.iloc[:, :3]))
    assert keyed[methods[1:]].equals(bare[methods[1:]])
    assert not keyed["flockcast"].equals(bare["flockcast"])


@pytest.mark.filterwarnings("ignore::flockcast.DataWarning")
@pytest.mark.parametrize("seed", [1, 2])
def test_one_more_series_hardly_moves_the_others(seed):
    rows = fc.datasets.simulate(400, 150, seed=seed).frame[["unique_id", "ds", "y"]]
    fewer = rows[rows["unique_id"] != rows["unique_id"].iloc[-1]]
    before, after = (table(fc.forecast(each, 8)).sum(axis=1)[:399] for each in (fewer, rows))
    assert (abs(after - before) <= 0.01 * before).mean() >= 0.99


def test_shares_mend_wrong_labels_and_dissolve_groups_of_noise():
    rng, clear = np.random.default_rng(0), seasonal_groups(noise=0.1)[0]
    order = np.arange(len(Y))
    wrong = np.where(rng.random(len(Y)) < 0.2, rng.permutation(LABELS), LABELS)
    shares = softened(wrong, np.log(clear).astype(np.float32), order)
    np.testing.assert_allclose(shares.sum(axis=1), 1, rtol=1e-5)
    assert (shares.argmax(axis=1) == LABELS).mean() > 0.95
    assert softened(LABELS, rng.standard_normal(Y.shape, np.float32), order)[:, -1].mean() > 0.6


def test_whole_shares_pool_as_labels_do():
    rng, hard = np.random.default_rng(0), Membership(LABELS)
    soft, values = Membership(np.eye(LABELS.max() + 1)[LABELS]), rng.random((len(Y), 3))
    totals = hard.total(values)
    np.testing.assert_allclose(totals, pd.DataFrame(values).groupby(LABELS).sum(), rtol=1e-6)
    np.testing.assert_allclose(soft.total(values), totals, rtol=1e-6)
    np.testing.assert_allclose(soft.mean(totals), hard.mean(totals))
    np.testing.assert_allclose(soft.own(totals), hard.own(totals))
