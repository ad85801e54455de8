"""Quantiles of any series, total or lead time, and paths that agree with them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from flockcast.forecasting.distribution.errors import Errors
from flockcast.forecasting.distribution.shape import Shape
from flockcast.forecasting.model.regression import summing
from flockcast.runtime import memory
from flockcast.runtime.blocks import row_blocks


def summed_errors(
    total: sparse.sparray, sd: np.ndarray, replayed: np.ndarray
) -> Iterator[np.ndarray]:
    """Step by step, the errors of the sums that the matrix `total` makes: (K, origins)."""
    for step in range(sd.shape[1]):
        yield (total * sd[:, step].astype(np.float32)).tocsr() @ replayed[:, step]


@dataclass(frozen=True, eq=False)
class Joint:
    """Future demand, (n, h). `mean` includes each period's `lift`, so it is never negative."""

    mean: np.ndarray
    sd: np.ndarray
    lift: np.ndarray
    is_count: np.ndarray
    errors: Errors

    def quantiles(
        self,
        probabilities: Sequence[float],
        codes: np.ndarray | None = None,
        periods: np.ndarray | int | None = None,
    ) -> np.ndarray:
        """(K, h, q) for the series or their sums by `codes`; or (K, q) over the first `periods`."""
        scores = ndtri(np.asarray(probabilities, float))
        if codes is None and periods is None:
            values = self.errors.shape.values(self.mean, self.sd, self.is_count, scores)
            return values - self.lift[..., None]
        (n, h), by_series = self.mean.shape, codes is None
        codes = np.arange(n) if codes is None else codes
        inside = np.arange(h) < np.reshape(h if periods is None else periods, (-1, 1))
        total, sd = summing(codes), (self.sd * inside).astype(np.float32)
        mean, lift = total @ (self.mean * inside), total @ (self.lift * inside)
        if periods is None:
            steps = summed_errors(total, sd, self.errors.replayed)
            variance = np.column_stack([np.square(each).sum(axis=1) for each in steps])
        else:
            errors = total @ np.einsum("nh,nho->no", sd, self.errors.replayed)
            variance = np.square(errors).sum(axis=1, keepdims=True)
            if by_series:  # one series' few replays are noisy, and the model steadies them
                variance = (variance + self.errors.summed_variance(sd)[:, None]) / 2
            mean, lift = mean.sum(axis=1, keepdims=True), lift.sum(axis=1, keepdims=True)
        is_count = total @ ~self.is_count == 0
        values = Shape.smooth().values(mean, np.sqrt(variance), is_count, scores)
        # A sum of one value is that value, with its own shape.
        single = (total @ (inside * (self.mean > 0))).reshape(*mean.shape, -1).sum(axis=2) == 1
        if (rows := single.any(axis=1)).any():
            own = self.errors.shape.values(
                mean[rows], np.sqrt(variance[rows]), is_count[rows], scores
            )
            values[rows] = np.where(single[rows, :, None], own, values[rows])
        values -= lift[..., None]
        return values if periods is None else values[:, 0]

    def paths(self, count: int, seed: int) -> np.ndarray:
        """(count, n, h): a Gaussian copula with the replayed errors' correlations."""
        memory.require(4 * count * self.mean.size, f"{count:,} paths", "Ask for fewer at a time.")
        replayed, paths = self.errors.replayed, np.empty((count, *self.mean.shape), np.float32)
        draws = np.random.default_rng(seed).standard_normal((replayed.shape[2], count), np.float32)
        for rows in row_blocks((len(self.mean), self.mean.shape[1] * count)):
            own = self.mean[rows], self.sd[rows], self.is_count[rows]
            values = self.errors.shape.values(*own, replayed[rows] @ draws)
            paths[:, rows] = np.moveaxis(values - self.lift[rows, :, None], 2, 0)
        return paths
