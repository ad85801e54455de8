import numpy as np
import pytest
from naive import forecasting as naive
from scipy.optimize import minimize

from flockcast.forecasting import filters
from flockcast.forecasting.blend import blend_weights, simplex_minimum
from flockcast.forecasting.equations import add_equations, fitted, ridge
from flockcast.forecasting.intake import carry_known
from flockcast.forecasting.nested import Evidence, Penalties, nested_fit
from flockcast.forecasting.pooling import ALONE, ONE_POOL, within
from flockcast.forecasting.sums import group_sums
from flockcast.runtime.tiles import tiled, untiled

SEEDS = range(8)


def sample(seed, n=35):
    rng = np.random.default_rng(seed)
    return rng, rng.normal(size=(n, rng.integers(1, 40)))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("speed", [0.0, 0.3, 1.0])
def test_running_mean(seed, speed):
    rng, x = sample(seed, 3)
    weight, found = rng.choice([0, 0.5, 1], x.shape), tiled(x)
    filters.running_mean(tiled(x)[0], tiled(weight)[0], speed, found[0])
    expected = [naive.running_mean(*row, speed) for row in zip(x, weight, strict=True)]
    np.testing.assert_allclose(untiled(found, 3), expected, atol=1e-5)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("width", [1, 2, 7, 12, 52])
def test_centred_mean(seed, width):
    _, x = sample(seed)
    found = untiled(filters.centred_means(tiled(x), width), len(x))
    np.testing.assert_allclose(found, [naive.centred_mean(row, width) for row in x], atol=1e-5)


def test_a_large_value_leaves_no_trace_in_later_means():
    x = np.array([[0.3, 12345.678, 0.1, 0, 0, 0, 0]])
    assert untiled(filters.centred_means(tiled(x), 3), 1)[0, 4:].tolist() == [0, 0, 0]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("both_ways", [False, True])
def test_other_turns(seed, both_ways):
    rng, x = sample(seed, 3)
    position = rng.integers(-1, 5, x.shape[1] + 6)
    found = tiled(np.full((3, len(position)), np.nan))
    filters.other_turns(tiled(x)[0], filters.Turns.of(position), 0.8, both_ways, found[0])
    expected = [naive.other_turns(row, position, 0.8, both_ways) for row in x]
    np.testing.assert_allclose(untiled(found, 3), expected, atol=1e-5)


def test_gaps_are_filled_from_the_past_and_never_from_the_future():
    x = np.float32([[np.nan, 2, np.nan, 3, np.nan], [np.nan, np.nan, np.nan, 9, np.nan]])
    carry_known(x, 3)
    assert x.tolist() == [[2, 2, 2, 3, 3], [0, 0, 0, 9, 9]]


@pytest.mark.parametrize("seed", SEEDS)
def test_weighted_ridge_regression_matches_lapack(seed):
    rng, n, p, q = np.random.default_rng(seed), 35, seed + 1, 1 + seed % 3
    rows, weight = rng.normal(size=(n, p + q, 53)), rng.random((n, 50))
    penalty, prior = rng.uniform(0.5, 2, p), rng.normal(size=(n, p, q))
    equations = Evidence.none(len(tiled(weight)), p, q, 50).equations
    add_equations(tiled(rows), tiled(weight), equations)
    table = (rows[:, :p, :50] * weight[:, None]) @ rows[..., :50].transpose(0, 2, 1)
    np.testing.assert_allclose(untiled(equations, n), table, atol=1e-4)

    beta = ridge(equations, penalty, tiled(prior))
    pulled = table[..., p:] + penalty[:, None] * prior
    expected = np.linalg.solve(table[..., :p] + np.diag(penalty), pulled)
    np.testing.assert_allclose(untiled(beta, n), expected, atol=1e-4)
    fitted(tiled(rows), beta, out := tiled(rows[:, 0]))
    fit = np.einsum("np,npt->nt", expected[..., 0], rows[:, :p])
    np.testing.assert_allclose(untiled(out, n), fit, atol=1e-3)


def test_group_sums():
    values, labels = np.random.default_rng(0).normal(size=(37, 2, 3)), np.arange(37) % 4
    groups = group_sums(tiled(values), labels)
    expected = np.array([values[labels == k].sum(axis=0) for k in range(4)])
    np.testing.assert_allclose(groups.sums, expected, atol=1e-5)
    others = untiled(groups.others(slice(None), tiled(values)), 37)
    np.testing.assert_allclose(others, expected[labels] - values, atol=1e-5)


def test_each_level_of_pooling_brings_coefficients_nearer_the_truth():
    rng = np.random.default_rng(0)
    labels = np.arange(200) % 10
    truth = (1 + rng.normal(0, 0.3, (10, 2, 1)))[labels]
    x, noise = rng.normal(size=(200, 2, 8)), rng.normal(size=(200, 8))
    rows = tiled(np.concatenate([x, truth.transpose(0, 2, 1) @ x + noise[:, None]], axis=1))
    evidence = Evidence.none(len(rows), 2, 1, 8)._replace(errors=tiled(noise))
    add_equations(rows, tiled(np.ones_like(noise)), evidence.equations)
    fits = [
        nested_fit(evidence, 200, Penalties(1, 10, 100, 1), pooling)
        for pooling in (ALONE, ONE_POOL, within(labels))
    ]
    errors = [np.abs(untiled(fit.beta, 200) - truth).mean() for fit in fits]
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
