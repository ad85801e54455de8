"""The forecasting model written slowly and plainly, one series at a time, in float64.

Time runs forwards, NaN is unknown, and each series is conditioned on its own known periods.
"""

import numpy as np
from scipy import stats

from flockcast.forecasting.calendar.components import WANDER, terms
from flockcast.forecasting.calendar.periods import YEAR
from flockcast.forecasting.model.covariance import _NUGGET


def term_covariance(term, periods):
    """Between every two periods, past and future."""
    count, last = len(periods), periods.past - 1
    matrix = np.zeros((count, count))
    for s, t in np.ndindex(count, count):
        if term.basis is None:
            by_lag = term.by_lag
            matrix[s, t] = (by_lag[abs(s - last)] + by_lag[abs(t - last)] - by_lag[abs(s - t)]) / 2
        elif term.by_lag is None:
            matrix[s, t] = 1 + min(s, t) * periods.span / (WANDER * YEAR)
        else:
            matrix[s, t] = term.by_lag[abs(s - t)]
    if term.basis is not None:
        matrix *= term.basis.astype(float) @ term.basis.astype(float).T
    return matrix + (term.kind == "event") * _NUGGET * np.diag(matrix.diagonal())


class Process:
    """A sum of terms, a noise of variance 1, and a constant of which nothing is assumed."""

    def __init__(self, periods, holidays):
        self.terms = [(term, term_covariance(term, periods)) for term in terms(periods, holidays)]

    def covariance(self, variances, label=None):
        """Of the terms with this label, or else of them all and the noise."""
        parts = [variances[t.variance] * each for t, each in self.terms if label in (None, t.label)]
        return sum(parts) + (label is None) * np.eye(len(parts[0]))


def gls(covariance, z, *regressors):
    """Coefficients of a constant and the regressors, their covariance, and the squares left."""
    known = np.flatnonzero(~np.isnan(z))
    precision = np.linalg.inv(covariance[np.ix_(known, known)])
    x = np.column_stack([np.ones(len(z)), *regressors])[known]
    uncertainty = np.linalg.inv(x.T @ precision @ x)
    beta = uncertainty @ x.T @ precision @ z[known]
    left = z[known] - x @ beta
    return beta, uncertainty, left @ precision @ left


def conditioned(covariance, z, part=None):
    """Every period's mean given `z`, and the errors' covariance; or the mean of one `part`."""
    known = np.flatnonzero(~np.isnan(z))
    (constant,), uncertainty, _ = gls(covariance, z)
    precision = np.linalg.inv(covariance[np.ix_(known, known)])
    if part is not None:
        return part[:, known] @ precision @ (z[known] - constant)
    weights = covariance[:, known] @ precision
    unexplained = 1 - weights.sum(axis=1)
    errors = covariance - weights @ covariance[known]
    errors += np.outer(unexplained, unexplained) * uncertainty[0, 0]
    return constant + weights @ (z[known] - constant), errors


def log_likelihood(covariance, z):
    """The restricted log likelihood at the best noise variance, but for a constant; and that."""
    known = np.flatnonzero(~np.isnan(z))
    _, uncertainty, squares = gls(covariance, z)
    determinant = np.linalg.slogdet(covariance[np.ix_(known, known)])[1] - np.log(uncertainty[0, 0])
    free = len(known) - 1
    return -0.5 * (determinant + free * np.log(squares / free)), squares / free


def gradient(function, x, step=1e-4):
    return np.array([function(x + d) - function(x - d) for d in step * np.eye(len(x))]) / (2 * step)


def information(covariance, slopes, known):
    """Fisher's, for one series, where `slopes` are the derivatives of `covariance`."""
    inside = np.ix_(known, known)
    precision = np.linalg.inv(covariance[inside])
    totals = precision.sum(axis=0)
    precision -= np.outer(totals, totals) / totals.sum()
    moved = [precision @ slope[inside] for slope in slopes]
    traces = np.array([np.trace(each) for each in moved])
    products = np.array([[np.trace(a @ b) for a in moved] for b in moved])
    return 0.5 * (products - np.outer(traces, traces) / (len(known) - 1))


def intervention(covariance, z, shape):
    """The size of a regressor of this shape, such as a spike or a step, and its precision."""
    beta, uncertainty, _ = gls(covariance, z, shape)
    return beta[1], 1 / uncertainty[1, 1]


def bridged(values):
    """Gaps on straight lines, and the ends flat."""
    known = np.flatnonzero(~np.isnan(values))
    return np.interp(np.arange(len(values)), known, values[known])


def random_effects(xx, xz, levels, variances):
    """Posterior means of coefficients that are a sum of one effect for each level."""
    n, p = xz.shape
    prior = sum(
        np.kron(codes[:, None] == codes, np.diag(variance))
        for codes, variance in zip(levels, variances, strict=True)
    )
    seen = np.zeros((n * p, n * p))
    for i in range(n):
        seen[i * p : (i + 1) * p, i * p : (i + 1) * p] = xx[i]
    return np.linalg.solve(np.eye(n * p) + prior @ seen, prior @ xz.ravel()).reshape(n, p)


def replayed(surprises, responses, at):
    """One series' error at each step from each origin, with every step's row of length 1."""
    errors = np.zeros(at.shape)
    for step, origin in np.ndindex(at.shape):
        for surprise, response in zip(surprises, responses, strict=True):
            errors[step, origin] += response[: step + 1] @ surprise[at[step::-1, origin]]
    return errors / np.linalg.norm(errors, axis=1, keepdims=True)


def count_quantiles(mean, variance, chances):
    """Negative binomial, or Poisson where the variance is no more than the mean."""
    if variance <= mean:
        return stats.poisson.ppf(chances, mean)
    return stats.nbinom.ppf(chances, mean**2 / (variance - mean), mean / variance)


def holt(y, weight, h, alpha, beta, phi, memory):
    """Damped Holt forecasts for one setting, and its fading sum of squared errors."""
    first = np.flatnonzero(weight)[0]
    level, trend, loss = y[first], 0.0, 0.0
    for t in range(first + 1, len(y)):
        error = y[t] - (level + phi * trend)
        loss = loss * np.exp(-1 / memory) + weight[t] * error**2
        level += phi * trend + max(alpha, 1 / weight[: t + 1].sum()) * weight[t] * error
        trend = phi * trend + beta * weight[t] * error
    return level + trend * np.cumsum(phi ** np.arange(1, h + 1)), loss


def silences(ratio, h, least_missed):
    """Each long run of zeros' `(doublings, step, relative sales)` after it was judged."""
    found = []
    for t in np.flatnonzero(ratio == 0):
        selling = np.flatnonzero(ratio[:t] > 0)
        if not len(selling):
            continue
        life = ratio[selling[0] : selling[-1] + 1]
        life, run = life[~np.isnan(life)], (ratio[selling[-1] : t + 1] == 0).sum()
        chance, doublings = (life > 0).mean(), int(np.log2(run))

        def due(length, chance=chance, doublings=doublings):
            return length * chance > least_missed and length >= 1.5 * 2**doublings

        if due(run) and not due(run - 1):
            after = ratio[t + 1 : t + 1 + h] / life.mean()
            if len(back := after[np.logical_or.accumulate(after > 0)]):
                after /= max(np.nanmean(back) / 2, 1)
            found += [(doublings, k, each) for k, each in enumerate(after) if not np.isnan(each)]
    return found
