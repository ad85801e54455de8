"""The shared factorization and what is read from it, against dense algebra on each series."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from naive import forecasting as naive
from numpy.testing import assert_allclose

from flockcast.forecasting.calendar.periods import Periods
from flockcast.forecasting.model import fitting, regression
from flockcast.forecasting.model.covariance import DIFFUSE, Covariances
from flockcast.forecasting.model.gaussian import Gaussian
from flockcast.forecasting.model.interventions import OUTLIER, Limits, clean
from flockcast.forecasting.model.known import Known
from flockcast.forecasting.model.mixture import Mixture, score
from flockcast.forecasting.model.triangular import inverse_roots

T, H = 60, 5
AGES = [T, T, 41, 25, 2]
FAIRS = {"Fair": np.array(["2021-06-20", "2021-07-09", "2021-08-03", "2022-08-01"], "M8[D]")}


@pytest.fixture(scope="module", params=["steps", "D", "7D", "MS"])
def model(request):
    """One set of variances both ways, and series of several ages drawn from it."""
    if request.param == "steps":
        periods, holidays = Periods(T, H, cycle=6), {}
    else:
        edges = pd.date_range("2021-06-01", periods=T + H + 1, freq=request.param).to_numpy(
            "M8[ns]"
        )
        periods, holidays = Periods(T, H, np.column_stack([edges[:-1], edges[1:]])), FAIRS
    rng, cov = np.random.default_rng(0), Covariances(periods, holidays)
    logs, process = cov.prior + rng.normal(0, 0.5, len(cov.names)), naive.Process(periods, holidays)

    def dense(logs=logs, label=None):
        return process.covariance(dict(zip(cov.names, np.exp(logs), strict=True)), label)

    z = 3 + 0.2 * rng.normal(size=(len(AGES), T + H)) @ np.linalg.cholesky(dense()).T
    z = np.where(np.arange(T)[::-1] < np.array(AGES)[:, None], z[:, :T], np.nan)
    (gaussian,) = Gaussian.each(logs[None], cov)
    return SimpleNamespace(cov=cov, logs=logs, gaussian=gaussian, dense=dense, z=z, whole=dense())


def prepared(z):
    known = Known.of(~np.isnan(z))
    (backwards,), latest = known.latest_first([z])
    return backwards, latest.T, known


def with_gaps(z, periods=(38, 47, 48, 55)):
    return np.where(np.isin(np.arange(T), periods), np.nan, z)


def cleaned(model, z, floor=0.0):
    """`clean`'s values, spikes and shifts, with time running forwards."""
    backwards, latest, known = prepared(z)
    settings = np.full(len(z), floor, np.float32), Limits.of(model.cov), model.gaussian
    filled, spikes, shifts = clean(backwards, known, *settings, np.arange(len(z)))
    left = backwards + latest + filled - spikes - shifts
    return [each[:, ::-1] for each in (left, spikes, shifts)]


@pytest.mark.parametrize("size", [1, 24, 25, 101])
def test_inverse_roots_are_those_of_lapack(size):
    x = np.random.default_rng(size).normal(size=(3, size, size + 5))
    matrices = x @ x.swapaxes(1, 2)
    assert_allclose(inverse_roots(matrices), np.linalg.inv(np.linalg.cholesky(matrices)), atol=1e-9)


def test_gaps_are_bridged_and_the_latest_value_is_taken_out():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((30, 12)) < 0.5, rng.normal(size=(30, 12)), np.nan)
    backwards, latest, known = prepared(values)
    for i, row in enumerate(values):
        begun = np.logical_or.accumulate(~np.isnan(row))
        right = naive.bridged(row)
        assert_allclose(backwards[i, ::-1], (right - right[-1]) * begun, atol=1e-6)
        assert latest[i, 0] == pytest.approx(right[-1])
        assert np.array_equal(known.gaps[i, ::-1], begun & np.isnan(row))


def test_forecasts_and_their_parts_are_conditional_means_for_series_of_every_age(model):
    backwards, latest, known = prepared(model.z)
    projection, labels = model.gaussian.projection, list(model.cov.labels)
    outputs = model.gaussian.whiten(backwards, known.age) @ projection.weights.T
    parts = outputs[:, : len(labels) * H].reshape(-1, len(labels), H)
    for i, z in enumerate(model.z):
        mean, errors = naive.conditioned(model.whole, z)
        assert_allclose(parts[i].sum(axis=0) + latest[i], mean[T:], atol=1e-4)
        assert_allclose(projection.step_variance[AGES[i] - 1], errors.diagonal()[T:], rtol=1e-4)
        for k, label in enumerate(labels[1:], 1):
            right = naive.conditioned(model.whole, z, model.dense(label=label))
            assert_allclose(parts[i, k], right[T:], atol=1e-4)


def test_leftovers_are_an_intervention_in_a_step_and_its_analogues(model):
    backwards, _, known = prepared(model.z)
    analogues, white = model.cov.analogues, model.gaussian.whiten(backwards, known.age)
    left = model.gaussian.leftovers(white, known.age, np.ones((len(white), 1)))
    pairs = zip(*(each[analogues.anchored] for each in analogues[:2]), strict=True)
    assert analogues.anchored.any() or "event" not in model.cov.labels.values()
    for j, (back, step) in enumerate(pairs):
        shape = np.isin(np.arange(T)[::-1], back) * 1.0
        for i, z in enumerate(model.z):
            size, precision, lacking = 0, 0, 0
            if (shape * ~np.isnan(z)).any():
                size, precision = naive.intervention(model.whole, z, shape)
                moved = naive.conditioned(model.whole, shape + 0 * z)[0][T + step]
                lacking = size * (1 - moved)
            assert_allclose([each[i, j] for each in left], [size, precision, lacking], atol=1e-3)


def test_the_response_is_how_far_a_surprise_moves_later_forecasts(model):
    z = model.z[0]
    before, _ = naive.conditioned(model.whole, z)
    after, _ = naive.conditioned(model.whole, np.append(z, before[T] + 1))
    assert_allclose(model.gaussian.projection.response, (after - before)[T:], atol=1e-4)


def test_one_step_errors_use_only_what_came_before(model):
    z, (to_errors, variances) = model.z[0], model.gaussian.forward
    errors = (to_errors @ z[::-1])[::-1]
    for t in range(1, T, 7):
        mean, covariance = naive.conditioned(model.whole, z[:t])
        assert errors[t] == pytest.approx(z[t] - mean[t], abs=1e-4)
        assert variances[::-1][t] == pytest.approx(covariance[t, t], rel=1e-4)


@pytest.mark.parametrize("gaps", [(), (45,)])
def test_the_likelihood_is_the_restricted_one(model, gaps):
    z = with_gaps(model.z[: 2 if gaps else None], gaps)
    filled, known = cleaned(model, z, floor=1e9)[0][:, ::-1], Known.of(~np.isnan(z))
    filled = (filled - filled[:, :1]).astype(np.float32)
    logs = Mixture([model.gaussian], np.ones(1), model.logs).likelihoods(filled, known)[:, 0]
    noise = model.gaussian.noise(model.gaussian.whiten(filled, known.age), known)[:, 0]
    right = np.array([naive.log_likelihood(model.whole, row) for row in z])
    assert_allclose(logs + 0.5 * np.log(DIFFUSE), right[:, 0], atol=0.01)
    assert_allclose(noise, right[:, 1], rtol=2e-3)


def test_the_score_is_the_likelihoods_gradient_with_its_information(model):
    z, shares = model.z[:4], np.array([1, 0.5, 0.2, 0.8])
    backwards, _, known = prepared(z)
    (gradient,), (information,) = score([model.gaussian], backwards, known, shares[None])

    def weighted(logs):
        return shares @ [naive.log_likelihood(model.dense(logs), row)[0] for row in z]

    assert_allclose(gradient, naive.gradient(weighted, model.logs), atol=0.01)
    slopes = naive.gradient(model.dense, model.logs)
    each = [naive.information(model.whole, slopes, np.arange(T - age, T)) for age in AGES[:4]]
    right = np.tensordot(shares, each, 1)
    # It is estimated from a few random vectors.
    assert np.linalg.norm(information - right) < 0.6 * np.linalg.norm(right)


def test_learning_raises_the_likelihood(model):
    rng = np.random.default_rng(1)
    root = np.linalg.cholesky(model.dense(model.logs + 2 * model.cov.is_level - 1)[:T, :T])
    backwards, _, known = prepared(rng.normal(size=(60, T)) @ root.T)

    def best(mixture):
        return mixture.likelihoods(backwards, known).sum(axis=0).max()

    initial = Mixture.initial(model.cov)
    learned, _ = initial.improved(backwards, known, initial.posterior(backwards, known))
    assert best(learned) > best(initial)
    assert_allclose(learned.posterior(backwards, known).sum(axis=1), 1, rtol=1e-5)


def test_spike_and_step_statistics_are_those_of_a_regression(model):
    backwards, _, known = prepared(model.z)
    gaussian, back = model.gaussian, np.arange(T)[::-1]
    scores = gaussian.whiten(backwards, known.age) @ gaussian.whitening
    for z, own, age in zip(model.z, scores, AGES, strict=True):
        for t in range(0, age - 1, 6):
            spike, step = (each[age - 1, t] for each in gaussian.precisions[:2])
            right = naive.intervention(model.whole, z, back == t)
            assert_allclose([own[t] / spike, spike], right, rtol=1e-3, atol=1e-4)
            right = naive.intervention(model.whole, z, back <= t)
            assert_allclose([own[: t + 1].sum() / step, step], right, rtol=1e-3, atol=1e-4)


def test_gaps_are_filled_with_their_expected_values(model):
    z = with_gaps(model.z[:4])
    filled, spikes, shifts = cleaned(model, z, floor=1e9)
    assert not spikes.any() and not shifts.any()
    for row, made, age in zip(z, filled, AGES, strict=False):
        assert_allclose(made[-age:], naive.conditioned(model.whole, row)[0][T - age : T], atol=2e-3)


@pytest.mark.parametrize("size", [-8, 20])
def test_an_outlier_and_a_shift_are_taken_out_at_their_estimated_size(model, size):
    z, time = model.z[0], np.arange(T)
    spike, step = time == 13, time >= 16
    spoiled = np.array([z + size * spike, z + size * step])
    left, spikes, shifts = cleaned(model, spoiled)
    assert_allclose(left + spikes + shifts, spoiled, atol=1e-4)
    right = naive.intervention(model.whole, spoiled[0], spike)[0]
    assert_allclose(spikes[0], right * spike, atol=OUTLIER * 0.3)
    right = naive.intervention(model.whole, spoiled[1], step)[0]
    assert_allclose(shifts[1], -right * ~step, atol=OUTLIER * 0.3)
    assert not shifts[0].any()


def test_coefficients_are_those_of_generalized_least_squares(model):
    x = np.random.default_rng(2).normal(size=(2, 4, T)).astype(np.float32)
    z = (model.z[:4] + 0.5 * x[0] - x[1]).astype(np.float32)
    regressors = [each.__getitem__ for each in x]
    sales = SimpleNamespace(z=z, known=Known.of(~np.isnan(z)))
    products = fitting._products(slice(None), model.gaussian, sales, regressors)
    found = regression.regress(*products, None)
    for i, row in enumerate(z.astype(float)):
        assert_allclose(found.mean[i], naive.gls(model.whole, row, *x[:, i])[0][1:], atol=5e-3)


def test_pooled_coefficients_are_those_of_crossed_random_effects(monkeypatch):
    rng, n = np.random.default_rng(0), 24
    x, levels = rng.normal(size=(n, 6, 2)), [np.zeros(n, int), np.arange(n) % 4, np.arange(n) // 4]
    xx, xz = x.transpose(0, 2, 1) @ x, rng.normal(2, 3, (n, 2))
    start = np.full(2, regression._START)
    monkeypatch.setattr(regression, "_spread", lambda *_: start)
    monkeypatch.setattr(regression, "_SWEEPS", 300)
    centre, _ = regression._pooled(xx, xz, levels)
    found = np.linalg.solve(xx + np.diag(1 / start), (xz + centre / start)[..., None])[..., 0]
    variances = [np.full(2, regression._PANEL), start, start, start]
    right = naive.random_effects(xx, xz, [*levels, np.arange(n)], variances)
    assert_allclose(found, right, atol=1e-4)


def test_pooling_brings_noisy_coefficients_nearer_the_truth():
    rng, codes = np.random.default_rng(0), np.arange(200) % 10
    truth = rng.normal(1, 0.5, 10)[codes] + rng.normal(0, 0.05, 200)
    x = rng.normal(0, 0.3, (200, 30))
    values = np.stack([x, truth[:, None] * x + rng.normal(size=x.shape)], axis=1)
    products, count = values @ values.transpose(0, 2, 1), np.full(200, 30)
    alone, panel, keyed = (
        np.std(regression.regress(products, count, levels).mean[:, 0] - truth)
        for levels in (None, [], [codes])
    )
    assert keyed < 0.6 * panel < 0.6 * alone
