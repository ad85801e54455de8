"""Inverse Cholesky factors, and products with them that skip their zeros."""

import numpy as np

from flockcast.runtime.blocks import spans
from flockcast.runtime.jit import REORDER, kernel

_SMALL = 24  # rows, below which a matrix product costs more to start than to do


def inverse_roots(matrices: np.ndarray) -> np.ndarray:
    """For each of the (K, T, T) `matrices`, the lower triangular W that makes W A Wᵀ the identity.

    SciPy's LAPACK takes one matrix at a time and holds the GIL, so this works by halves.
    """
    if matrices.shape[1] <= _SMALL:
        roots = np.zeros(matrices.shape)
        _by_rows(np.ascontiguousarray(matrices), roots)
        return roots
    half, roots = matrices.shape[1] // 2, np.zeros(matrices.shape)
    roots[:, :half, :half] = first = inverse_roots(matrices[:, :half, :half])
    shared = matrices[:, half:, :half] @ first.swapaxes(1, 2)
    left = matrices[:, half:, half:] - shared @ shared.swapaxes(1, 2)
    roots[:, half:, half:] = second = inverse_roots(left)
    np.matmul(-second, shared @ first, roots[:, half:, :half])
    return roots


@kernel
def _by_rows(matrices: np.ndarray, roots: np.ndarray) -> None:
    for k in range(len(matrices)):
        root = roots[k]
        for t in range(len(root)):
            row, left = root[t], matrices[k, t, t]
            for s in range(t):
                shared = 0.0
                for u in range(s + 1):
                    shared += root[s, u] * matrices[k, t, u]
                left -= shared * shared
                for u in range(s + 1):
                    row[u] -= shared * root[s, u]
            row[t], scale = 1, 1 / np.sqrt(left)
            for u in range(t + 1):
                row[u] *= scale


def strips(length: int) -> list[slice]:
    """Runs of a triangular matrix's rows. More would skip more zeros, in slower products."""
    return spans(length, -(-length // max(round(length**0.5 / 4), 1)))


def whitened(z: np.ndarray, root: np.ndarray, ages: np.ndarray) -> np.ndarray:
    """`z @ root.T` for a lower triangular `root`, and 0 beyond each row's age."""
    white = np.empty_like(z)
    for strip in strips(len(root)):
        np.matmul(z[:, : strip.stop], root[strip, : strip.stop].T, white[:, strip])
    _cut(white, ages)
    return white


@kernel
def _cut(white: np.ndarray, ages: np.ndarray) -> None:
    for i in range(len(white)):
        for t in range(ages[i], white.shape[1]):
            white[i, t] = 0


class Stack:
    """Several lower triangular roots, laid out so that one product serves them all."""

    def __init__(self, roots: list[np.ndarray]) -> None:
        self.count, self.strips = len(roots), strips(len(roots[0]))
        self.blocks = [np.vstack([w[rows, : rows.stop] for w in roots]) for rows in self.strips]

    def squares(self, z: np.ndarray, ages: np.ndarray) -> np.ndarray:
        """The sum of squares of `whitened` under each root, (n, K)."""
        total = np.zeros((len(z), self.count))
        for strip, block in zip(self.strips, self.blocks, strict=True):
            white = (block @ z[:, : strip.stop].T).reshape(self.count, -1, len(z))
            inside = (np.arange(strip.start, strip.stop)[:, None] < ages).astype(np.float32)
            _add_squares(white, inside, total)
        return total


@kernel(fastmath=REORDER)
def _add_squares(white: np.ndarray, inside: np.ndarray, total: np.ndarray) -> None:
    sums = np.empty(len(total), np.float32)
    for k in range(len(white)):
        for i in range(len(sums)):
            sums[i] = 0
        for t in range(len(inside)):
            for i in range(len(sums)):
                sums[i] += inside[t, i] * white[k, t, i] * white[k, t, i]
        for i in range(len(sums)):
            total[i, k] += sums[i]
