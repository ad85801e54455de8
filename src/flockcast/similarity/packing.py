"""Lay series out for the kernels that align them: gaps closed up, and side by side in lanes."""

import numpy as np

from flockcast.similarity.lanes import WIDTH

_CACHE_LINE = 64


def close_gaps(series: np.ndarray) -> np.ndarray:
    """A copy with each row's known values moved to its front, in order, and NaN after them."""
    known = ~np.isnan(series)
    closed = np.full(series.shape, np.nan, series.dtype)
    closed[np.arange(series.shape[1]) < known.sum(axis=1)[:, None]] = series[known]
    return closed


def known_counts(series: np.ndarray) -> np.ndarray:
    """How many values each row has, as int64."""
    return (~np.isnan(series)).sum(axis=1, dtype=np.int64)


def lane_buffer(rows: int, dtype: np.dtype) -> np.ndarray:
    """Zeros shaped (rows, WIDTH), placed so that no vector straddles two cache lines."""
    size = rows * WIDTH * dtype.itemsize
    raw = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % _CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(rows, WIDTH)


def pack(series: np.ndarray) -> np.ndarray:
    """Rows (n, T) as time-major blocks (⌈n / WIDTH⌉, T, WIDTH). Spare lanes hold zeros."""
    (whole, spare), length = divmod(len(series), WIDTH), series.shape[1]
    count = whole + bool(spare)
    blocks = lane_buffer(count * length, series.dtype).reshape(count, length, WIDTH)
    blocks[:whole] = series[: whole * WIDTH].reshape(whole, WIDTH, length).transpose(0, 2, 1)
    blocks[whole:, :, :spare] = series[whole * WIDTH :].T
    return blocks
