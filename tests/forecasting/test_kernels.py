import numpy as np
import pytest
from naive import forecasting as naive
from scipy.optimize import minimize

from flockcast.forecasting import filters
from flockcast.forecasting.blend import blend_weights, simplex_minimum
from flockcast.forecasting.ridge import Moments, Penalties, group_sums, nested_fit, ridge

SEEDS = range(8)


def sample(seed):
    rng = np.random.default_rng(seed)
    return rng, rng.normal(size=(3, rng.integers(1, 40))).astype(np.float32)


@pytest.mark.parametrize("seed", SEEDS)
def test_running_means(seed):
    rng, x = sample(seed)
    weight = rng.choice(np.float32([0, 0.5, 1]), x.shape)
    speeds = np.array([0.0, 0.3, 1.0])
    expected = [
        [naive.running_mean(*row, s) for s in speeds] for row in zip(x, weight, strict=True)
    ]
    np.testing.assert_allclose(filters.running_means(x, weight, speeds), expected, atol=1e-5)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("width", [1, 2, 7, 12, 52])
def test_centred_mean(seed, width):
    _, x = sample(seed)
    expected = [naive.centred_mean(row, width) for row in x]
    np.testing.assert_allclose(filters.centred_mean(x, width), expected, atol=1e-5)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("both_ways", [False, True])
def test_other_turns(seed, both_ways):
    rng, x = sample(seed)
    position = rng.integers(-1, 5, x.shape[1] + 6)
    expected = [naive.other_turns(row, position, 0.8, both_ways) for row in x]
    found = filters.other_turns(x, position, 0.8, both_ways)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_gaps_are_filled_from_the_past_and_never_from_the_future():
    x = np.float32([[np.nan, 2, np.nan, 3, np.nan], [np.nan, np.nan, np.nan, 9, np.nan]])
    filters.carry_known(x, 3)
    assert x.tolist() == [[2, 2, 2, 3, 3], [0, 0, 0, 9, 9]]


@pytest.mark.parametrize("seed", SEEDS)
def test_ridge_matches_lapack(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(5, seed + 1, 12))
    gram, moment = x @ x.transpose(0, 2, 1), rng.normal(size=(5, seed + 1, 3))
    penalty = rng.uniform(0.5, 2, seed + 1)
    expected = np.linalg.solve(gram + np.diag(penalty), moment)
    np.testing.assert_allclose(ridge(gram, moment, penalty), expected, atol=1e-4)


def test_group_sums():
    rng = np.random.default_rng(0)
    values, labels = rng.normal(size=(20, 2, 3)), np.arange(20) % 4
    expected = [values[labels == k].sum(axis=0) for k in range(4)]
    np.testing.assert_allclose(group_sums(values, labels), expected, atol=1e-5)


def test_each_level_of_pooling_brings_coefficients_nearer_the_truth():
    rng = np.random.default_rng(0)
    labels = np.arange(200) % 10
    truth = (1 + rng.normal(0, 0.3, (10, 2, 1)))[labels]
    x = rng.normal(size=(200, 2, 8)).astype(np.float32)
    noise = rng.normal(size=(200, 8)).astype(np.float32)
    y = (truth.transpose(0, 2, 1) @ x + noise[:, None]).astype(np.float32)
    moments, penalties = Moments.of(x, y, np.ones_like(noise), noise), Penalties(1, 10, 100, 1)
    errors = [
        np.abs(nested_fit(moments, penalties, pooled=pooled, labels=groups) - truth).mean()
        for pooled, groups in [(False, None), (True, None), (True, labels)]
    ]
    assert errors[0] > errors[1] > 2 * errors[2]


@pytest.mark.parametrize("seed", SEEDS)
def test_simplex_minimum_matches_scipy(seed):
    rng = np.random.default_rng(seed)
    root, slope, start = rng.normal(size=(6, 9)), rng.normal(size=6), np.full(6, 1 / 6)
    curvature = root @ root.T
    expected = minimize(
        lambda w: w @ curvature @ w / 2 - slope @ w,
        start,
        bounds=[(0, 1)] * 6,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    ).x
    np.testing.assert_allclose(simplex_minimum(curvature, slope, start), expected, atol=1e-4)


def test_weights_leave_the_prior_for_an_ingredient_that_is_clearly_better():
    prior = np.array([0.9, 0.1])
    gram = np.diag([1.0, 0.01]) / (prior**2 @ [1.0, 0.01])
    assert blend_weights([gram], prior, 1000)[1] > 0.8
    assert blend_weights([], prior, 0).tolist() == prior.tolist()
