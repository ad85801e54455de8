"""Kernels that difference one row at a time, and measure or scale it while it is in cache."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import uint64

from flockcast.runtime.blocks import map_threads, row_blocks
from flockcast.runtime.jit import REORDER, kernel

_BLOCK_CELLS = 2**18


class Summary(NamedTuple):
    """Arrays (n,). All but the last are of each row's differences."""

    known: np.ndarray
    rough_mean: np.ndarray
    rounding: np.ndarray  # what `rough_mean` lacks, which matters when it is large
    spread: np.ndarray
    size: np.ndarray  # the sum of the magnitudes before differencing

    @property
    def mean(self) -> np.ndarray:
        return self.rough_mean + self.rounding


@kernel(_nrt=False, no_cpython_wrapper=True)
def _difference(row: np.ndarray, lags: np.ndarray, stages: np.ndarray) -> int:
    """Leave `row`, after a difference at each of `lags`, in the last stage. Returns its length."""
    length = len(row)
    for t in range(uint64(length)):
        stages[0, t] = row[t]
    for k in range(len(lags)):
        before, after, lag = stages[k], stages[k + 1], uint64(lags[k])
        length = length - lags[k] if length > lags[k] else 0
        for t in range(uint64(length)):
            after[t] = before[t + lag] - before[t]
    return length


@kernel(fastmath=REORDER, _nrt=False)
def _summarize(values: np.ndarray, lags: np.ndarray, stages: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(values)):
        size = 0.0
        for t in range(uint64(values.shape[1])):
            v = values[i, t]
            size += abs(np.float64(v)) if v == v else 0.0
        moved, length = stages[len(lags)], uint64(_difference(values[i], lags, stages))
        known, total, rest, square = 0, 0.0, 0.0, 0.0
        for t in range(length):
            v = moved[t]
            known += v == v
            total += v if v == v else 0.0
        divisor = known if known else 1
        for t in range(length):
            moved[t] = v = moved[t] - total / divisor
            rest += v if v == v else 0.0
        for t in range(length):
            v = moved[t]
            v = v - rest / divisor if v == v else 0.0
            square += v * v
        out[i, 0], out[i, 1], out[i, 2] = known, total / divisor, rest / divisor
        out[i, 3], out[i, 4] = square / divisor, size


@kernel(_nrt=False)
def _scale(
    values: np.ndarray,
    lags: np.ndarray,
    stages: np.ndarray,
    terms: np.ndarray,
    gap: float,
    out: np.ndarray,
) -> None:
    for i in range(len(values)):
        moved, length = stages[len(lags)], uint64(_difference(values[i], lags, stages))
        center, rounding, scale = terms[i, 0], terms[i, 1], terms[i, 2]
        for t in range(length):
            v = moved[t]
            out[i, t] = (v - center - rounding) / scale if v == v else gap


def _signed_log(values: np.ndarray) -> np.ndarray:
    """`sign(y) * log(1 + |y|)`, which is defined for zeros and returns."""
    return np.copysign(np.log1p(np.abs(values)), values)


def _arguments(values: np.ndarray, lags: Sequence[int], log: bool) -> tuple[np.ndarray, ...]:
    """The first arguments of both kernels, in the few signatures that are compiled."""
    single = values.dtype == np.float32 and not log
    values = np.ascontiguousarray(values, np.float32 if single else np.float64)
    values = _signed_log(values) if log else values.view()
    values.flags.writeable = False
    return values, np.array(lags, np.int64), np.empty((len(lags) + 1, values.shape[1]))


def summarize(values: np.ndarray, lags: Sequence[int] = (), log: bool = False) -> Summary:
    """The known values of each row of `values` (n, T), after the log and the differences."""
    out = np.empty((len(values), len(Summary._fields)))

    def fill(rows: slice) -> None:
        _summarize(*_arguments(values[rows], lags, log), out[rows])

    list(map_threads(fill, row_blocks(values.shape, _BLOCK_CELLS)))
    known, mean, rounding, variance, size = out.T
    return Summary(known.astype(np.int64), mean, rounding, np.sqrt(variance), size)


def scaled(
    values: np.ndarray,
    lags: Sequence[int] = (),
    log: bool = False,
    *,
    center: np.ndarray | float = 0.0,
    rounding: np.ndarray | float = 0.0,
    scale: np.ndarray | float = 1.0,
    gap: float = np.nan,
    dtype: type = np.float64,
) -> np.ndarray:
    """The same differences less `center` and then `rounding`, over `scale`. Gaps get `gap`."""
    out: np.ndarray = np.empty((len(values), max(0, values.shape[1] - sum(lags))), dtype)
    terms = np.empty((len(values), 3))
    terms[:, 0], terms[:, 1], terms[:, 2] = center, rounding, scale

    def fill(rows: slice) -> None:
        _scale(*_arguments(values[rows], lags, log), terms[rows], float(gap), out[rows])

    list(map_threads(fill, row_blocks(values.shape, _BLOCK_CELLS)))
    return out
