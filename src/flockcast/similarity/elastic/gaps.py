"""How grouping aligns series with gaps: from the later of two starts, with the rest closed up.

An alignment costs the same backwards. Series are therefore stored newest value first, and cutting
one at a later start only shortens it.
"""

import numpy as np

from flockcast.preprocess import summarize
from flockcast.runtime.blocks import row_blocks

# A short pair is charged as if it also had this many unrelated periods.
_PRIOR_PERIODS = 3


def close_gaps(series: np.ndarray) -> np.ndarray:
    """A copy with each row's known values moved to its front, in order, and NaN after them."""
    known = ~np.isnan(series)
    closed = np.full(series.shape, np.nan, series.dtype)
    closed[np.arange(series.shape[1]) < known.sum(axis=1)[:, None]] = series[known]
    return closed


def known_counts(series: np.ndarray) -> np.ndarray:
    """How many values each row has, as int64."""
    return (~np.isnan(series)).sum(axis=1, dtype=np.int64)


def backwards(
    series: np.ndarray, dtype: type, *extra: tuple[str, str, tuple[int, ...]]
) -> np.ndarray:
    """A record for each series, with room for the `extra` fields.

    `values` is closed up and reversed, and `left[t]` counts the values from period t onward.
    """
    shape = series.shape[1:]
    fields = [("values", dtype, shape), ("left", "i4", shape), ("start", "i4"), ("length", "i4")]
    records = np.zeros(len(series), [*fields, ("variance", dtype), *extra])
    for rows in row_blocks(series.shape):
        block, known = records[rows], ~np.isnan(series[rows])
        found = summarize(series[rows])
        block["values"] = close_gaps(series[rows, ::-1])
        block["left"] = known[:, ::-1].cumsum(axis=1)[:, ::-1]
        block["start"], block["length"] = known.argmax(axis=1), found.known
        block["variance"] = found.spread**2
    return records


class Overlap:
    """What each pair of two sets of records keeps, as tables shaped (members, exemplars).

    `own` and `other` count the member's and the exemplar's values from their later start. A short
    path is cheap and proves little, so costs are scaled up to the calendar's length. A pair in
    which one series ended before the other began counts as one period of prior alone.
    """

    def __init__(self, members: np.ndarray, exemplars: np.ndarray) -> None:
        self.own = members["left"].take(exemplars["start"], axis=1)
        self.other = exemplars["left"].T.take(members["start"], axis=0)
        self.apart = np.minimum(self.own, self.other) == 0
        self.share = np.maximum(self.own, self.other).astype(members["values"].dtype)
        self.share[self.apart] = 1
        self.share /= members["values"].shape[1]
        self.prior = _PRIOR_PERIODS * np.add.outer(members["variance"], exemplars["variance"])
        self.prior *= 1 - self.share

    def at_full_length(self, costs: np.ndarray) -> np.ndarray:
        """The costs of the periods kept, scaled up to the calendar's length."""
        return (np.where(self.apart, 0, costs) + self.prior) / self.share

    def as_measured(self, costs: np.ndarray) -> np.ndarray:
        """The inverse of `at_full_length`, for the pairs that are not apart."""
        return costs * self.share - self.prior
