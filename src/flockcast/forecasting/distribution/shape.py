"""From a mean and a variance to the value at a normal score: the marginal distribution."""

from dataclasses import dataclass
from functools import cache
from math import erfc, exp, sqrt

import numpy as np
from scipy import special

from flockcast.runtime.jit import kernel

_SCORES = np.linspace(-4, 4, 81)
_LEAST_SPREAD, _RATIO, _SPREADS = 1e-6, 1.3, 68  # a table's rows, by coefficient of variation
_FREEDOM = 7, 40  # the range for the Student's t that gives the prior its tails
_PRIOR_ERRORS = 10  # that must lie beyond a score before its own quantile counts by half
_SMALL_COUNT = 10.0  # the mean below which whole numbers are negative binomial


@cache
def _gamma_table(freedom: int) -> np.ndarray:
    """Values over their mean, (spreads, scores): a gamma distribution with a t's tails."""
    spread = _LEAST_SPREAD * _RATIO ** np.arange(_SPREADS)[:, None]
    heavy = special.stdtrit(freedom, special.ndtr(_SCORES)) * sqrt(1 - 2 / freedom)
    moderate = np.maximum(spread, 0.02)  # narrower ones have the same shape
    # A wide gamma has a long tail of its own.
    tail = special.ndtr(-(_SCORES + (heavy - _SCORES) / (1 + moderate)))
    return 1 + (special.gammainccinv(moderate**-2, tail) * moderate**2 - 1) * spread / moderate


@dataclass(frozen=True, eq=False)
class Shape:
    """Values over their mean, for each coefficient of variation and each normal score."""

    table: np.ndarray

    @classmethod
    def smooth(cls) -> "Shape":
        """The shape of a sum."""
        return cls(_gamma_table(_FREEDOM[0]))

    @classmethod
    def of(cls, actual: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> "Shape":
        """What happened to forecasts of like spread, where enough were seen."""
        chances, used = special.ndtr(_SCORES), (mean > 0) & (sd > 0)
        squares = np.square((actual - mean)[used] / sd[used], dtype=float)
        excess = (np.square(squares).sum() * len(squares) + 1) / (squares.sum() ** 2 + 1) - 3
        freedom = 4 + 6 / max(excess + _PRIOR_ERRORS / np.sqrt(len(squares) + 1), 1e-3)
        table = _gamma_table(int(np.clip(freedom, *_FREEDOM))).copy()
        rows = np.rint(np.log(sd[used] / mean[used] / _LEAST_SPREAD) / np.log(_RATIO)).astype(int)
        ratios = actual[used] / mean[used]
        for row in np.unique(rows[(rows >= 0) & (rows < _SPREADS)]):
            seen = ratios[rows == row]
            beyond = len(seen) * np.minimum(chances, 1 - chances)
            # This is np.quantile, which is several times slower for so many chances.
            own = np.interp(chances * (len(seen) - 1), np.arange(len(seen)), np.sort(seen))
            own /= seen.mean() + 1e-20
            table[row] += (own - table[row]) * beyond / (beyond + _PRIOR_ERRORS)
        table.sort(axis=1)
        density = np.exp(-0.5 * _SCORES**2)
        return cls(table * (density.sum() / (table @ density + 1e-20))[:, None])

    def values(
        self, mean: np.ndarray, sd: np.ndarray, is_count: np.ndarray, scores: np.ndarray
    ) -> np.ndarray:
        """`mean` and `sd` are (n, h), `is_count` is (n,), and `scores` broadcasts to (n, h, k)."""
        out = np.empty((*mean.shape, scores.shape[-1]))
        out[...] = scores
        mean, sd = (np.ascontiguousarray(each, float) for each in (mean, sd))
        _look_up(self.table, mean, sd, np.ascontiguousarray(is_count), out)
        return out


@kernel
def _look_up(
    table: np.ndarray, means: np.ndarray, sds: np.ndarray, is_count: np.ndarray, out: np.ndarray
) -> None:
    """Replace each normal score in `out` by its value."""
    rows, columns = table.shape
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            mean, variance, cell = means[i, j], sds[i, j] ** 2, out[i, j]
            if not (mean > 0 and variance > 0):
                for k in range(len(cell)):
                    cell[k] = mean
            elif is_count[i] and mean < _SMALL_COUNT and variance > mean / 2:
                failure = max(1 - mean / variance, 1e-6)
                size = mean * (1 - failure) / failure
                none = exp(size * np.log1p(-failure))
                for k in range(len(cell)):
                    left, chance, sold = 0.5 * erfc(-cell[k] / sqrt(2)) - none, none, 0
                    while left > 1e-9 and chance > 1e-12:
                        chance *= failure * (size + sold) / (sold + 1)
                        left, sold = left - chance, sold + 1
                    cell[k] = sold
            else:
                place = np.log(sds[i, j] / mean / _LEAST_SPREAD) / np.log(_RATIO)
                place = min(max(place, 0.0), rows - 1.001)
                low, high, up = table[int(place)], table[int(place) + 1], place % 1
                for k in range(len(cell)):
                    at = (cell[k] - _SCORES[0]) / (_SCORES[1] - _SCORES[0])
                    at = min(max(at, 0.0), columns - 1.001)
                    c, right = int(at), at % 1
                    first = low[c] + up * (high[c] - low[c])
                    second = low[c + 1] + up * (high[c + 1] - low[c + 1])
                    value = mean * (first + right * (second - first))
                    cell[k] = np.floor(value + 0.5) if is_count[i] else value
