"""Negative dynamic time warping distance, as tslearn defines it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from flockcast.errors import whole_number
from flockcast.preprocess import moments
from flockcast.similarity.lanes import WIDTH
from flockcast.similarity.measure import Similarity
from flockcast.similarity.packing import close_gaps, known_counts, lane_buffer, pack
from flockcast.similarity.source import Index
from flockcast.similarity.tables import as_series, fill_tiles, new_tables, runs
from flockcast.similarity.warping_kernels import ROWS, keogh_bounds, warp_blocks, warp_picks

# Gathering a pair into a lane costs about as much as this many cells of each of its rows.
_GATHER_CELLS = 8
# Rounding to float32 can move a distance by 1e-5 of itself only below this share of the norms.
_FLOAT32_TRUST = 2.0**-24 / 1e-5
# Two short series are charged as if they also had this many unrelated periods.
_PRIOR_PERIODS = 3


def _scratch(series: np.ndarray, radius: int) -> tuple[int, np.ndarray, np.ndarray]:
    """The last arguments of both kernels: the radius, a row of costs, and the band's walls."""
    length = series.shape[1]
    walls = lane_buffer(2 * (radius + length + ROWS), series.dtype)
    return radius, lane_buffer(length + 1, series.dtype), walls


def _all_costs(
    members: np.ndarray, exemplars: np.ndarray, radius: int, triangle: bool = False
) -> np.ndarray:
    """Squared distances between closed-up series. `triangle` may leave the lower half infinite."""
    lengths = known_counts(exemplars)
    # A block takes as long as the widest band in it, so like lengths go together.
    if (lengths[1:] < lengths[:-1]).any():
        order = np.argsort(lengths)
        return _all_costs(members, exemplars[order], radius)[:, np.argsort(order)]
    out = np.full((len(members), len(exemplars)), np.inf, members.dtype)
    scratch = _scratch(members, radius)
    warp_blocks(members, known_counts(members), pack(exemplars), lengths, triangle, *scratch, out)
    return out


def _some_costs(
    members: np.ndarray, exemplars: np.ndarray, radius: int, wanted: np.ndarray
) -> np.ndarray:
    """As `_all_costs` for the `wanted` entries, and infinity for the others."""
    out = np.full(wanted.shape, np.inf, members.dtype)
    block = lane_buffer(members.shape[1], members.dtype)
    sets = members, known_counts(members), exemplars, known_counts(exemplars)
    warp_picks(*sets, np.ascontiguousarray(wanted), block, *_scratch(members, radius), out)
    return out


def _envelope(series: np.ndarray, radius: int) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest value within `radius` periods of each period."""
    lower, upper, reach = series.copy(), series.copy(), 0
    while reach < radius:
        step = min(reach + 1, radius - reach)
        for edge, pick in (lower, np.fmin), (upper, np.fmax):
            before = edge.copy()
            pick(edge[:, step:], before[:, :-step], out=edge[:, step:])
            pick(edge[:, :-step], before[:, step:], out=edge[:, :-step])
        reach += step
    return lower, upper


def _may_reach(
    members: np.ndarray, exemplars: np.ndarray, radius: int, floor: np.ndarray
) -> np.ndarray:
    """False for each pair that LB_Keogh puts below its floor."""
    blocks = pack(exemplars)
    bounds = np.empty((len(members), len(blocks) * WIDTH), np.float32)
    keogh_bounds(*_envelope(members, radius), blocks, bounds)
    # The margin covers rounding. A series with gaps has a wider band, so no bound holds for it:
    # its lane sums to NaN, and its row gets no limit.
    limit = np.where(np.isnan(members[:, -1:]), np.inf, 1.001 * np.square(floor, dtype=np.float64))
    return ~(bounds[:, : len(exemplars)] > limit)


@dataclass(frozen=True)
class DTW(Similarity):
    """Minus the DTW distance, for series that share a shape but not its exact timing.

    radius: how many periods a match may stray. By default a tenth of the length, and at most 50.
    """

    radius: int | None = None

    name = "dtw"
    symmetric = True

    def __post_init__(self) -> None:
        if self.radius is not None:
            object.__setattr__(self, "radius", whole_number("radius", self.radius, least=0))

    def band(self, n_periods: int) -> int:
        """The radius in use for series of this length."""
        usual = min(math.ceil(n_periods / 10), 50)
        return min(n_periods, usual if self.radius is None else self.radius)

    def pair_cost(self, n_periods: int) -> float:
        return 0.08 * n_periods * min(n_periods, 2 * self.band(n_periods) + ROWS)

    def prepare(self, series: np.ndarray) -> np.ndarray:
        return close_gaps(np.asarray(series, np.float32))

    def compare(self, members: np.ndarray, exemplars: np.ndarray) -> np.ndarray:
        costs = _all_costs(members, exemplars, self.band(members.shape[1]))
        return -np.sqrt(at_full_length(costs, members, exemplars))

    def compare_above(
        self, members: np.ndarray, exemplars: np.ndarray, floor: np.ndarray
    ) -> np.ndarray:
        length = members.shape[1]
        radius = self.band(length)
        cells = min(length, 2 * radius + ROWS)
        # Bounds prune nothing on noisy series, so a few rows show first whether they would pay.
        probe = slice(None, None, max(1, len(members) // 8))
        kept = _may_reach(members[probe], exemplars, radius, floor[probe]).mean()
        if kept * (cells + _GATHER_CELLS) > 0.85 * cells:
            return self.compare(members, exemplars)
        costs = _some_costs(
            members, exemplars, radius, _may_reach(members, exemplars, radius, floor)
        )
        return -np.sqrt(at_full_length(costs, members, exemplars))


def at_full_length(costs: np.ndarray, members: np.ndarray, exemplars: np.ndarray) -> np.ndarray:
    """Scale up the costs of pairs of closed-up series that are both shorter than the calendar.

    A short path is cheap, so short series would otherwise seem alike. `costs` is overwritten.
    """
    rows, columns = (np.flatnonzero(np.isnan(side[:, -1])) for side in (members, exemplars))
    if len(rows) and len(columns):
        count, _, spread, _ = moments(members[rows])
        other_count, _, other_spread, _ = moments(exemplars[columns])
        share = np.maximum.outer(count, other_count).clip(min=1) / members.shape[1]
        prior = _PRIOR_PERIODS * (1 - share) * np.add.outer(spread**2, other_spread**2)
        costs[np.ix_(rows, columns)] = (costs[np.ix_(rows, columns)] + prior) / share
    return costs


def dtw(X: Any, radius: int | None = None) -> np.ndarray:
    """Minus tslearn's DTW distance between all series, to 1e-5, as float32 (n, n).

    X: series shaped (n, T) or (n, T, 1), or a list of series of any lengths.
    radius: the Sakoe-Chiba radius, or None for no band. As in tslearn, the band widens by the
        difference between two lengths.

    Unknown values are dropped and the series closed up. A series with no value gives NaN.
    """
    series = close_gaps(as_series(X))
    n, length = series.shape
    radius = length if radius is None else min(length, whole_number("radius", radius, least=0))
    (table,) = new_tables(n, np.float32)
    lengths = known_counts(series)
    table[lengths == 0] = table[:, lengths == 0] = np.nan
    if not lengths.any():
        return table

    # Distances ignore a common shift, and scale exactly by a power of two.
    centred = series - np.nanmedian(series[:, 0])
    unit = 2.0 ** math.frexp(np.nanmax(np.abs(centred)))[1]
    rounded = (centred / unit).astype(np.float32)
    # The floor sends costs so small that float32 would underflow to float64 too.
    doubt = np.fmax(_FLOAT32_TRUST**2 * np.nansum(np.square(rounded), axis=1), 1e-24)

    def tile(rows: Index, columns: Index) -> list[np.ndarray]:
        costs = _all_costs(rounded[rows], rounded[columns], radius, triangle=rows is columns)
        doubtful = costs < np.maximum.outer(doubt[rows], doubt[columns])
        if rows is columns:
            np.fill_diagonal(doubtful, False)
        part = np.sqrt(costs, out=costs) * -unit
        if doubtful.any():
            exact = _some_costs(series[rows], series[columns], radius, doubtful)
            part[doubtful] = -np.sqrt(exact[doubtful])
        return [part]

    # Tiles of some 10 ms, and enough of them to share out.
    side = min(math.sqrt(1e7 / DTW(radius).pair_cost(length)), n / 4, 256)
    size = WIDTH * math.ceil(side / WIDTH)
    by_length = np.argsort(lengths, kind="stable")[np.sum(lengths == 0) :]
    fill_tiles([table], runs(by_length, size), tile, symmetric=True)
    return table
