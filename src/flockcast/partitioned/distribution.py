"""The joint distribution of totals, as replayed errors that add up across partitions."""

import zlib
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from flockcast.forecasting import Prediction
from flockcast.forecasting.distribution.joint import summed_errors
from flockcast.forecasting.distribution.shape import Shape


def joint_sums(made: Prediction, method: str, total: sparse.sparray) -> dict[str, np.ndarray]:
    """One partition's part in the distribution of the totals that the matrix `total` makes."""
    joint, replayed = made.joint(method), _on_shared_origins(made, method)
    return {
        f"errors {method}": np.stack([*summed_errors(total, joint.sd, replayed)], axis=1),
        f"lifted {method}": total @ joint.mean,
        f"lift {method}": total @ joint.lift,
        f"fractional {method}": total @ (~joint.is_count).astype(float),
    }


def summed_quantiles(
    sums: Mapping[str, np.ndarray], method: str, probabilities: Sequence[float], periods: int | None
) -> np.ndarray:
    """From `joint_sums`: (K, h, q), or (K, q) over the first `periods`."""
    parts = [sums[f"{name} {method}"] for name in ("errors", "lifted", "lift")]
    if periods is not None:
        parts = [part[:, :periods].sum(axis=1, keepdims=True) for part in parts]
    (errors, mean, lift), is_count = parts, sums[f"fractional {method}"] == 0
    sd = np.linalg.norm(errors, axis=2)
    values = Shape.smooth().values(mean, sd, is_count, ndtri(probabilities)) - lift[..., None]
    return values if periods is None else values[:, 0]


def _on_shared_origins(made: Prediction, method: str) -> np.ndarray:
    """The errors replayed with a column for every period, so that all partitions use the same ones.

    A fit keeps only the periods in which it has an error. Each of the others borrows one of those
    at random, so the series still move together, but not with the other partitions.
    """
    fitted = made.fitted
    structure = fitted.structures[method if method in fitted.structures else fitted.main]
    errors, seen = structure.errors, ~np.isnan(structure.own.errors).all(axis=0)
    held = errors.surprises.shape[2]
    seen = np.pad(seen, (max(held - len(seen), 0), 0))  # a very short history was lengthened
    rng = np.random.default_rng(zlib.crc32(str(fitted.panel.ids[0]).encode()))
    columns = rng.integers(held, size=len(seen))
    columns[seen] = np.arange(held - seen.sum(), held)
    return errors.replay(np.ascontiguousarray(errors.surprises[..., columns]))
