"""Least squares for a tile of series at once.

The normal equations of `p` inputs and `q` targets are one table (p, p + q): the Gram matrix, with
the moments beside it.
"""

import numpy as np

from flockcast.runtime.jit import kernel
from flockcast.runtime.lanes import lanes
from flockcast.runtime.tiles import zeros

_CHUNK = 24  # periods whose rows all stay in the first-level cache


def add_equations(x: np.ndarray, weight: np.ndarray, out: np.ndarray) -> None:
    """Add the weighted products of each tile's rows: the inputs, and then the targets."""
    _add_products(x, weight, zeros(x.shape[1], _CHUNK), out)


def ridge(
    equations: np.ndarray, penalty: float | np.ndarray, prior: np.ndarray | None = None
) -> np.ndarray:
    """Coefficients (tiles, p, q, WIDTH), held towards `prior` or zero by a `penalty` an input."""
    count, p, rows, _ = equations.shape
    beta = zeros(count, p, rows - p) if prior is None else prior.copy()
    _improve(equations, penalty * np.ones(p), zeros(p, rows, dtype=np.float64), beta)
    return beta


@kernel
def fitted(x: np.ndarray, beta: np.ndarray, out: np.ndarray) -> None:
    """Each tile's first rows, combined by its coefficients for one target."""
    x, beta, out = lanes((x, beta, out))
    for b in range(len(x)):
        for t in range(out.shape[1]):
            total = 0.0
            for a in range(beta.shape[1]):
                total += beta[b, a, 0] * x[b, a, t]
            out[b, t] = total


@kernel
def _add_products(x: np.ndarray, weight: np.ndarray, held: np.ndarray, tables: np.ndarray) -> None:
    x, weight, held, tables = lanes((x, weight, held, tables))
    _, p, rows = tables.shape
    for tile in range(len(x)):
        out = tables[tile]
        for start in range(0, weight.shape[1], _CHUNK):
            count = min(_CHUNK, weight.shape[1] - start)
            for t in range(count):
                root = np.sqrt(weight[tile, start + t])
                for a in range(rows):
                    held[a, t] = root * x[tile, a, start + t]
            # Two rows by two, so that each load serves twice.
            for a in range(0, p, 2):
                b = min(a + 1, p - 1)
                for c in range(a, rows, 2):
                    d = min(c + 1, rows - 1)
                    ac, ad, bc, bd = out[a, c], out[a, d], out[b, c], out[b, d]
                    for t in range(count):
                        ac += held[a, t] * held[c, t]
                        ad += held[a, t] * held[d, t]
                        bc += held[b, t] * held[c, t]
                        bd += held[b, t] * held[d, t]
                    out[a, c], out[a, d], out[b, c], out[b, d] = ac, ad, bc, bd
        for a in range(p):
            for c in range(a):
                out[a, c] = out[c, a]


@kernel
def _improve(
    tables: np.ndarray, penalty: np.ndarray, system: np.ndarray, betas: np.ndarray
) -> None:
    """Take `betas` one ridge step from where they are, by Gaussian elimination in float64."""
    tables, system, betas = lanes((tables, system, betas))
    _, p, q = betas.shape
    for tile in range(len(tables)):
        equations, beta = tables[tile], betas[tile]
        for a in range(p):
            for c in range(a, p + q):
                system[a, c] = equations[a, c]
            for k in range(q):
                left = system[a, p + k]
                for c in range(p):
                    left -= equations[a, c] * beta[c, k]
                system[a, p + k] = left
            # The last term outweighs the rounding in a float32 Gram matrix.
            system[a, a] += penalty[a] + 2e-6 * equations[a, a]
        for a in range(p):
            inverse = 1 / max(system[a, a], penalty[a])
            for b in range(a + 1, p):
                share = system[a, b] * inverse
                for c in range(b, p + q):
                    system[b, c] -= share * system[a, c]
            system[a, a] = inverse
        for a in range(p - 1, -1, -1):
            for k in range(q):
                step = system[a, p + k]
                for c in range(a + 1, p):
                    step -= system[a, c] * system[c, p + k]
                system[a, p + k] = step * system[a, a]
                beta[a, k] += system[a, p + k]
