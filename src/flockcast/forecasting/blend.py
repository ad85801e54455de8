"""Weights for a blend, from the errors that its ingredients made on earlier windows."""

import numpy as np

_PULL = 0.003


def error_products(
    errors: np.ndarray, noise: np.ndarray, sparse: np.ndarray, prior: np.ndarray
) -> np.ndarray | None:
    """One window's error cross-products, scaled so that the `prior` blend's is 1.

    `errors` is (series, h, ingredients), NaN where unknown; the others have one entry a series.
    """
    known = np.isfinite(errors).all(axis=2) & (noise > 0)[:, None]
    errors = np.where(known[..., None], errors, 0) / np.where(noise > 0, noise, 1)[:, None, None]
    # One wild series must not set everyone's weights. Sparse counts are exempt: discounting their
    # large errors, which are their sales, would reward forecasting them low.
    missed = np.square(errors @ prior).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    errors /= np.where(sparse, np.maximum(missed / 10, 1), missed + 0.1)[:, None, None] ** 0.5
    flat = errors[known]
    products = flat.T @ flat
    total = prior @ products @ prior
    return products / total if total > 1e-12 else None


def blend_weights(products: list[np.ndarray], prior: np.ndarray, examples: int) -> np.ndarray:
    """Non-negative weights that sum to 1 and make squared error least, pulled towards `prior`.

    The pull is stronger on an ingredient that strays far, and when there are few `examples`.
    """
    if not products:
        return prior
    gram, departures = np.mean(products, axis=0), np.eye(len(prior)) - prior[:, None]
    strays = np.einsum("ak,ab,bk->k", departures, gram, departures)
    pull = (_PULL + strays) * (1 + 100 / examples)
    first = simplex_minimum(gram + np.diag(pull), pull * prior, prior)
    # Evidence is as strong as the errors that remain are small.
    pull *= max(first @ gram @ first, 0.01) ** 2
    return simplex_minimum(gram + np.diag(pull), pull * prior, first)


def simplex_minimum(curvature: np.ndarray, slope: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Minimize w'Cw/2 - slope'w over w >= 0 that sum to 1, by moving weight between pairs.

    For a dozen weights this takes less time than importing scipy.optimize.
    """
    weights = start.copy()
    for _ in range(1000):
        gradient = curvature @ weights - slope
        to, away = gradient.argmin(), np.where(weights > 0, gradient, -np.inf).argmax()
        if gradient[away] - gradient[to] < 1e-7:
            break
        bend = curvature[to, to] + curvature[away, away] - 2 * curvature[to, away]
        moved = min(weights[away], (gradient[away] - gradient[to]) / bend)
        weights[to] += moved
        weights[away] -= moved
    return weights
