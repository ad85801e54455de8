"""Log, difference and z-normalize, with every statistic taken from one training window."""

from dataclasses import dataclass

import numpy as np

from flockcast.errors import InputError, option
from flockcast.preprocess.rows import Summary, scaled, summarize
from flockcast.runtime.blocks import row_blocks
from flockcast.runtime.checks import whole_number

# Any two points correlate perfectly, so they say nothing about how a series moves.
FEWEST_POINTS = 3
# Movement this small beside a series' level is the rounding of float64.
ROUNDING = 1e-14


def _deviations(
    values: np.ndarray, found: Summary, scale: np.ndarray | float = 1.0, dtype: type = np.float64
) -> np.ndarray:
    center, rounding = found.rough_mean, found.rounding
    return scaled(values, center=center, rounding=rounding, scale=scale, gap=0, dtype=dtype)


def moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each row's count, mean and standard deviation, and its float64 deviations (0 at a gap)."""
    found = summarize(values)
    return found.known, found.mean, found.spread, _deviations(values, found)


def z_scores(values: np.ndarray) -> np.ndarray:
    """Each row less its mean and over its spread, as float64. A gap, or a constant row, gives 0."""
    found = summarize(values)
    return _deviations(values, found, np.where(found.spread > 0, found.spread, 1))


def standardized(values: np.ndarray) -> np.ndarray:
    """As `z_scores`, but gaps stay NaN."""
    return np.where(np.isnan(values), np.nan, z_scores(values))


def unit_rows(series: np.ndarray) -> np.ndarray:
    """Z-scores over √T as float32, and 0 at gaps and for a constant series.

    The product of two complete rows is their correlation. A period that either lacks adds
    nothing, so the product shrinks with the share of the calendar that the two have in common.
    """
    found = summarize(series)
    norm = np.where(found.spread > 0, found.spread, np.inf) * np.sqrt(max(1, series.shape[1]))
    return _deviations(series, found, norm, np.float32)


@dataclass(frozen=True)
class Preprocessing:
    """The steps before a similarity, applied in the order log, seasonal, difference, normalize.

    Args:
        difference: 0, 1 or 2 differences from one period to the next.
        seasonal: Also subtract the value one season earlier.
        log: First take `sign(y) * log(1 + |y|)`, which is defined for zeros and returns.
        normalize: Give each series mean 0 and standard deviation 1.

    Examples:
        >>> from flockcast.preprocess import Preprocessing
        >>> values = np.array([[3.0, 5, 3, 5, 3], [2, 2, 2, 2, 2]])
        >>> scaling = Preprocessing().fit(values)
        >>> scaling.transform(values)[0].tolist(), scaling.reasons.tolist()
        ([1.0, -1.0, 1.0, -1.0], ['', 'constant'])
    """

    difference: int = 1
    seasonal: bool = False
    log: bool = False
    normalize: bool = True

    def __post_init__(self) -> None:
        order = self.difference
        if not isinstance(order, int | np.integer) or order not in (0, 1, 2):
            raise InputError(option("difference"), f" must be 0, 1 or 2, not {order!r}.")
        object.__setattr__(self, "difference", int(order))
        for name in ("seasonal", "log", "normalize"):
            switch = getattr(self, name)
            if not isinstance(switch, bool | np.bool_):
                raise InputError(option(name), f" must be True or False, not {switch!r}.")
            object.__setattr__(self, name, bool(switch))

    def lags(self, season_length: int) -> list[int]:
        """The lag of each difference, in the order in which they are taken."""
        return [season_length] * self.seasonal + [1] * self.difference

    def movements(self, values: np.ndarray, season_length: int) -> np.ndarray:
        """`values` (n, T) after the log and differences. A difference across a gap is unknown."""
        return scaled(values, self.lags(season_length), self.log)

    def fit(self, values: np.ndarray, season_length: int = 1) -> "Scaling":
        """Learn each series' centre and scale from `values` (n, T), NaN where unknown."""
        season_length = whole_number("season_length", season_length)
        if self.seasonal and season_length == 1:
            raise InputError(
                option("seasonal", True),
                " needs a season. Give ",
                option("season_length"),
                ", such as 12 or 52.",
            )
        found = summarize(values, self.lags(season_length), self.log)
        center, scale = np.zeros(len(values)), np.ones(len(values))
        if self.normalize:
            center, scale = found.mean, np.where(found.spread > 0, found.spread, 1.0)
        # Three differences can make rounding eight times as large.
        usable = (found.known >= FEWEST_POINTS) & (found.spread > 16 * ROUNDING * found.size)
        reasons = np.full(len(values), "", dtype=object)
        doubtful = np.flatnonzero(~usable)
        for part in row_blocks((len(doubtful), values.shape[1])):
            rows = doubtful[part]
            reasons[rows] = self._reasons(values[rows], found.known[rows], found.spread[rows])
            usable[rows] = reasons[rows] == ""
        return Scaling(self, season_length, center, scale, usable, reasons)

    def _reasons(self, values: np.ndarray, count: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """Why each series cannot be compared, or "". The first reason that applies is given."""
        low = np.fmin.reduce(values, axis=1, initial=np.inf)
        high = np.fmax.reduce(values, axis=1, initial=-np.inf)
        level = np.maximum(np.abs(low), np.abs(high))
        noise = ROUNDING * (np.log1p(level) if self.log else level)
        known, short = count.copy(), count < FEWEST_POINTS  # differencing only loses values
        known[short] = (~np.isnan(values[short])).sum(axis=1)
        tests = {
            "no values": low > high,
            "all zero": level == 0,
            "too few values": known < FEWEST_POINTS,
            "constant": high - low <= ROUNDING * level,
            "too few values after differencing": short,
            "constant after differencing": spread <= noise,
            "": np.ones(len(values), bool),
        }
        return np.array([*tests], dtype=object)[np.argmax([*tests.values()], axis=0)]


@dataclass(frozen=True, eq=False)
class Scaling:
    """`Preprocessing` as fitted to n series. Each array is shaped (n,).

    `usable` marks the series that can be compared, and `reasons` says why the others cannot.
    """

    preprocessing: Preprocessing
    season_length: int
    center: np.ndarray
    scale: np.ndarray
    usable: np.ndarray
    reasons: np.ndarray

    @property
    def periods_lost(self) -> int:
        """How many periods differencing takes from the start."""
        return sum(self.preprocessing.lags(self.season_length))

    def transform(self, values: np.ndarray) -> np.ndarray:
        """The same n series, over any T periods, as float32 (n, T − periods_lost).

        Gaps stay NaN, and a series that is not usable is NaN throughout.
        """
        if len(values) != len(self.usable):
            raise InputError(f"This was fitted to {len(self.usable)} series, not {len(values)}.")
        steps, scale = self.preprocessing, np.where(self.usable, self.scale, np.nan)
        lags = steps.lags(self.season_length)
        return scaled(values, lags, steps.log, center=self.center, scale=scale, dtype=np.float32)

    def __repr__(self) -> str:
        return f"Scaling({self.preprocessing}, {self.usable.sum()} of {len(self.usable)} usable)"
