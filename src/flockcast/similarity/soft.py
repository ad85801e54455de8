"""Soft-DTW and the global alignment kernel, which weigh every alignment and not only the best.

The values are tslearn's. Its own functions take one pair at a time and call `exp` and `log` in
every cell, which is too slow for a panel, so the one recurrence behind both runs here in lanes.
"""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from flockcast.errors import InputError
from flockcast.runtime.blocks import spans
from flockcast.runtime.checks import is_number
from flockcast.runtime.jit import kernel
from flockcast.similarity.cropping import at_full_length, backwards, pair_lengths
from flockcast.similarity.measure import Similarity

_LANES = 64
_NEVER = 1e300
_MIDDLE, _LOG_MIDDLE = math.sqrt(1.5), math.log(1.5) / 2


# The library's exp and log would stop the loops from vectorizing. These are good to 1e-9.
@kernel(fastmath={"contract"}, forceinline=True)
def _exp_minus(u: float) -> float:
    """exp(−u) for u ≥ 0, as the 32nd power of a short series."""
    v = min(u, 32.0) * (-1 / 32)
    value = 1 + v * (1 + v * (1 / 2 + v * (1 / 6 + v * (1 / 24 + v * (1 / 120 + v * (1 / 720))))))
    for _ in range(5):
        value *= value
    return value


@kernel(fastmath={"contract"}, forceinline=True)
def _log_ratio(top: float, bottom: float) -> float:
    """log(top / bottom) for a ratio from ½ to 3, by the series of artanh about their middle."""
    z = (top - _MIDDLE * bottom) / (top + _MIDDLE * bottom)
    w = z * z
    tail = 2 / 11 + w * (2 / 13 + w * (2 / 15 + w * (2 / 17 + w * (2 / 19 + w * (2 / 21)))))
    return _LOG_MIDDLE + z * (2 + w * (2 / 3 + w * (2 / 5 + w * (2 / 7 + w * (2 / 9 + w * tail)))))


@kernel(fastmath={"contract"})
def _soft_block(
    x: np.ndarray, y: np.ndarray, x_lengths: np.ndarray, y_lengths: np.ndarray, gak: bool
) -> tuple[np.ndarray, np.ndarray]:
    """−log of the summed weight of all alignments of each column of `x` (T, lanes) with `y`'s.

    Also gives the cost table's diagonal, which holds that value for their first 1, 2, ... rows.
    """
    lanes = x.shape[1]
    row, out = np.full(y.shape, _NEVER), np.full(lanes, _NEVER)
    diagonal = np.empty((min(len(x), len(y)), lanes))
    left, corner = np.empty(lanes), np.empty(lanes)
    cost, weight, divisor = np.empty(lanes), np.empty(lanes), np.full(lanes, 1.0)
    for i in range(len(x)):
        for lane in range(lanes):
            left[lane], corner[lane] = _NEVER, _NEVER if i else 0.0
        for j in range(len(y)):
            # Short loops over few arrays are the ones that vectorize.
            for lane in range(lanes):
                cost[lane] = (x[i, lane] - y[j, lane]) * (x[i, lane] - y[j, lane])
            if gak:
                for lane in range(lanes):
                    divisor[lane] = 2 - _exp_minus(cost[lane])
            for lane in range(lanes):
                above, a, b = row[j, lane], left[lane], corner[lane]
                a, b = min(a, b), max(a, b)
                least, c = min(a, above), max(a, above)
                weight[lane] = 1 + _exp_minus(b - least) + _exp_minus(c - least)
                left[lane], corner[lane] = least, above
            for lane in range(lanes):
                left[lane] += cost[lane] - _log_ratio(weight[lane], divisor[lane])
                row[j, lane] = left[lane]
        for lane in range(lanes):
            if i < len(y):
                diagonal[i, lane] = row[i, lane]
            if x_lengths[lane] == i + 1 and y_lengths[lane] > 0:
                out[lane] = row[y_lengths[lane] - 1, lane]
    return out, diagonal


def _positive(name: str, value: Any) -> float:
    if not (is_number(value) and 0 < value < math.inf):
        raise InputError(f"{name} must be a number above zero, not {value!r}.")
    return float(value)


@dataclass(frozen=True)
class _SoftAlignment(Similarity):
    """Each record also holds `own_cost[m]`, the cost of its last m values against themselves."""

    symmetric = True

    @abstractmethod
    def unit(self, n_periods: int) -> float:
        """The difference between two values that costs 1."""

    def pair_cost(self, n_periods: int) -> float:
        return 3.5 * n_periods**2

    def prepare(self, series: np.ndarray) -> np.ndarray:
        scaled = np.asarray(series, np.float64) / self.unit(series.shape[1])
        records = backwards(scaled, np.float64, ("own_cost", "f8", (series.shape[1] + 1,)))
        for rows in spans(len(records), _LANES):
            values, lengths = records["values"][rows], records["length"][rows]
            _, diagonal = self._align(values, values, lengths, lengths)
            records["own_cost"][rows, 1 : len(diagonal) + 1] = diagonal.T
        return records

    def _align(self, x: np.ndarray, y: np.ndarray, *lengths: np.ndarray) -> tuple[np.ndarray, ...]:
        """`_soft_block` for each row of `x` against the same row of `y`."""
        n, m = (side.astype(np.int64) for side in lengths)
        blocks = x[:, : n.max()].T.copy(), y[:, : m.max()].T.copy()
        return _soft_block(*blocks, n, m, isinstance(self, GAK))

    def _divergence(self, members: np.ndarray, exemplars: np.ndarray) -> np.ndarray:
        """Each pair's cost less the mean of its own two, which is 0 for equal series."""
        own, other = pair_lengths(members, exemplars)
        costs = np.empty(own.shape)
        by_length = np.argsort(np.maximum(own, other), axis=None)
        for pairs in spans(costs.size, _LANES):
            i, k = np.unravel_index(by_length[pairs], costs.shape)
            n, m = own[i, k], other[i, k]
            across, _ = self._align(members["values"][i], exemplars["values"][k], n, m)
            costs[i, k] = across - (members["own_cost"][i, n] + exemplars["own_cost"][k, m]) / 2
        return at_full_length(costs, members, exemplars)


@dataclass(frozen=True)
class SoftDTW(_SoftAlignment):
    """Minus tslearn's normalized soft-DTW. A larger `gamma` smooths over more alignments."""

    gamma: float = 1.0

    name = "softdtw"

    def __post_init__(self) -> None:
        object.__setattr__(self, "gamma", _positive("gamma", self.gamma))

    def unit(self, n_periods: int) -> float:
        return math.sqrt(self.gamma)

    def compare(self, members: np.ndarray, exemplars: np.ndarray) -> np.ndarray:
        return -self.gamma * self._divergence(members, exemplars)


@dataclass(frozen=True)
class GAK(_SoftAlignment):
    """tslearn's global alignment kernel, from 0 to 1.

    sigma: the bandwidth. By default √T, which is near tslearn's advice for z-normalized series.
    """

    sigma: float | None = None

    name = "gak"

    def __post_init__(self) -> None:
        if self.sigma is not None:
            object.__setattr__(self, "sigma", _positive("sigma", self.sigma))

    def unit(self, n_periods: int) -> float:
        return math.sqrt(2) * (self.sigma or math.sqrt(n_periods))

    def compare(self, members: np.ndarray, exemplars: np.ndarray) -> np.ndarray:
        return np.exp(-self._divergence(members, exemplars))
