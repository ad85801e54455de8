"""Slow, plain references for the solver, and tables to try it on."""

from itertools import combinations

import numpy as np

from flockcast.similarity.source import Source


def sweep(S, R, A, damping):
    """One sweep of the published update rules, with the preferences on the diagonal of `S`."""
    n = len(S)
    fresh = np.empty((n, n))
    for k in range(n):
        fresh[:, k] = S[:, k] - np.delete(A + S, k, axis=1).max(axis=1)
    R = damping * R + (1 - damping) * fresh
    for i in range(n):
        for k in range(n):
            others = sum(max(0, R[j, k]) for j in range(n) if j not in (i, k))
            fresh[i, k] = others if i == k else min(0, R[k, k] + others)
    return R, damping * A + (1 - damping) * fresh


def net_similarity(S, preference, exemplars, weights=1.0):
    exemplars = list(exemplars)
    values = S[:, exemplars].max(axis=1) * weights
    values[exemplars] = np.broadcast_to(preference, len(S))[exemplars]
    return values.sum()


def best_by_brute_force(S, preference, *, n_groups=None, pinned=(), barred=(), weights=1.0):
    """The highest net similarity, or -inf if the constraints cannot be met."""
    allowed = [k for k in range(len(S)) if k not in barred]
    sizes = [n_groups] if n_groups else range(1, len(S) + 1)
    answers = (a for size in sizes for a in combinations(allowed, size) if set(pinned) <= set(a))
    return max((net_similarity(S, preference, a, weights) for a in answers), default=-np.inf)


def best_by_highs(S, preference, n_groups=None):
    """The highest net similarity, from an integer program in which x[i, k] joins i to k."""
    from scipy import sparse
    from scipy.optimize import Bounds, LinearConstraint, milp

    n = len(S)
    value = S.copy()
    np.fill_diagonal(value, preference)
    cell = np.arange(n * n)
    opened = sparse.coo_array((np.ones(n * n), (cell, cell % n * (n + 1))), shape=(n * n, n * n))
    rules = [
        LinearConstraint(sparse.kron(sparse.eye(n), np.ones((1, n))), 1, 1),
        LinearConstraint(sparse.eye(n * n) - opened, ub=0),
    ]
    diagonal = np.eye(n).ravel()
    if n_groups:
        rules.append(LinearConstraint(diagonal, n_groups, n_groups))
    exact = {"mip_rel_gap": 0}
    found = milp(
        -value.ravel(), constraints=rules, integrality=diagonal, bounds=Bounds(0, 1), options=exact
    )
    return -found.fun


def planted(n, groups, *, strength=0.5, length=60, seed=0):
    """Unit rows whose products are correlations. No groups gives noise."""
    rng = np.random.default_rng(seed)
    rows = rng.standard_normal((n, length)) * np.sqrt(1 - strength)
    if groups:
        shapes = rng.standard_normal((groups, length))
        rows += shapes[rng.integers(groups, size=n)] * np.sqrt(strength)
    rows -= rows.mean(axis=1, keepdims=True)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def square(n, seed=0):
    """Minus the squared distances between uniform points in a square."""
    points = np.random.default_rng(seed).random((n, 2))
    return -((points[:, None] - points) ** 2).sum(axis=2)


class Computed(Source):
    """A table behind the Source interface that uses every freedom the interface gives it."""

    def __init__(self, table, *, wobble=False, pair_cost=1.0):
        self.table, self.n, self.wobble, self.pair_cost = table, len(table), wobble, pair_cost
        self.symmetric = np.array_equal(table, table.T, equal_nan=True)
        self.pairs = 0

    def block(self, rows, columns, floor=None):
        block = self.table[rows][:, columns].copy()
        self.pairs += block.size
        if self.wobble:  # as BLAS does between block shapes
            signs = np.random.default_rng(block.shape).choice([-np.inf, np.inf], block.shape)
            block = np.nextafter(block, signs.astype(block.dtype))
        if floor is not None:
            block[block < floor.reshape(len(block), -1)] = -np.inf
        return block
