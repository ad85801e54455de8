"""Close up the gaps in series, for the kernels that align them."""

import numpy as np


def close_gaps(series: np.ndarray) -> np.ndarray:
    """A copy with each row's known values moved to its front, in order, and NaN after them."""
    known = ~np.isnan(series)
    closed = np.full(series.shape, np.nan, series.dtype)
    closed[np.arange(series.shape[1]) < known.sum(axis=1)[:, None]] = series[known]
    return closed


def known_counts(series: np.ndarray) -> np.ndarray:
    """How many values each row has, as int64."""
    return (~np.isnan(series)).sum(axis=1, dtype=np.int64)
