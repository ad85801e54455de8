"""Each pool's common factor: its members' weighted total, forecast as a series of its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flockcast.forecasting.model.fitting import Fit, Sales, fit_series
from flockcast.forecasting.model.known import Rows
from flockcast.forecasting.model.mixture import Mixture
from flockcast.forecasting.model.scale import Scale, recent_mean
from flockcast.forecasting.pooling.membership import Membership
from flockcast.forecasting.pooling.outside import Outside
from flockcast.runtime.blocks import joined, map_threads, row_blocks

_LEAST_NOISE = 0.02  # added to a member's variance, so that no smooth series rules its pool
_ROUNDS = 3  # of fitting members' sizes and the pool's path to each other
_APART = 2  # times that the others may differ from their pool, since a large member hides them
_PULL = 0.4  # how far each level's forecast of a total moves the sum of its members


@dataclass(frozen=True, eq=False)
class Members:
    """What each series puts into a pool, (n, T) and 0 where unknown.

    `sold` is its relative sales times its `weight`, and `exposed` is what its covariates alone
    would make of that weight.
    """

    sold: np.ndarray
    exposed: np.ndarray
    weight: np.ndarray
    scale: Scale

    @classmethod
    def of(cls, sales: Sales, effect: np.ndarray | None, dead: np.ndarray) -> "Members":
        """`effect` is that of the covariates on the model's scale, less its usual value.

        A `dead` series leaves its pools at its last sale, since its end says nothing of the others.
        """

        def block(rows: slice) -> tuple[np.ndarray, ...]:
            z, scale, ended = sales.z[rows], sales.scale.take(rows), dead[rows]
            known = ~np.isnan(z)
            ratio = np.where(known, scale.inverse(z), 0)
            sold = z[ended] > scale.take(ended).forward(np.zeros((1, 1), np.float32)) + 1e-4
            known[ended] &= np.logical_or.accumulate(sold[:, ::-1], axis=1)[:, ::-1]
            factor = np.float32(1) if effect is None else scale.inverse(effect[rows]).clip(1e-3)
            pairs = known[:, 1:] & known[:, :-1]
            jumps = (np.square(np.diff(ratio / factor)) * pairs).sum(axis=1, keepdims=True)
            noise = (jumps / 2 + 1) / (pairs.sum(axis=1, keepdims=True) + 1)
            weight = ((scale.unit > 0) / (noise + _LEAST_NOISE)).astype(np.float32)
            return ratio * weight, known * factor * weight, weight

        sold, exposed, weight = joined(map_threads(block, row_blocks(sales.z.shape)))
        return cls(sold, exposed, weight, sales.scale)

    @cached_property
    def mean_exposed(self) -> np.ndarray:
        """Each series' weight over the whole history, (n, 1), which is small for a young one."""
        return self.exposed.mean(axis=1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Pool:
    """The pools of one level, K of them. `sold` over `expected` is each one's path, (K, T)."""

    membership: Membership
    members: Members
    size: np.ndarray  # (n, 1): each member's relative sales when its pool's path is 1
    sold: np.ndarray
    expected: np.ndarray
    lent: np.ndarray  # (K, 1): whether a pool has members outside the panel

    @classmethod
    def of(cls, membership: Membership, members: Members, outside: Outside | None = None) -> "Pool":
        sold, own = membership.total(members.sold), members.sold.sum(axis=1, keepdims=True)
        size = own / (members.exposed.sum(axis=1, keepdims=True) + 1e-20)
        others = np.zeros_like(sold[:, :1]) if outside is None else outside.expected
        sold = sold if outside is None else sold + outside.sold
        for _ in range(_ROUNDS):  # or a member that joined at a peak would pass for a large one
            expected = membership.total(size * members.exposed) + (others + 1e-20)
            path = membership.mean(sold / expected)
            size = own / (np.einsum("nt,nt->n", members.exposed, path)[:, None] + 1e-20)
        expected = membership.total(size * members.exposed) + others
        return cls(membership, members, size, sold, expected, others.sum(axis=1, keepdims=True) > 0)

    @property
    def path(self) -> np.ndarray:
        return self.sold / np.where(self.expected > 0, self.expected, np.float32("nan"))


@dataclass(frozen=True, eq=False)
class Factor:
    """A level's pools with their fit. Called with some rows, it gives those series' regressor."""

    pool: Pool
    scale: Scale
    fit: Fit
    fallback: np.ndarray  # (T,): the whole panel's path, for a series that is alone in its pool
    unused: np.ndarray | bool = False  # (n, 1): the series that have a better guide

    @cached_property
    def ahead(self) -> np.ndarray:
        """Each pool's expected path, (K, h)."""
        return self._path(self.fit.parts.sum(axis=1))

    @cached_property
    def _level(self) -> np.ndarray:
        return self._path(self.fit.parts[:, 0]) / self._usual

    def _path(self, z: np.ndarray) -> np.ndarray:
        return (self.scale.inverse(z, self.fit.smearing) * self.scale.unit).astype(np.float32)

    @cached_property
    def _usual(self) -> np.ndarray:
        return np.where(self.scale.unit > 0, self.scale.unit, 1).astype(np.float32)

    @cached_property
    def shared(self) -> np.ndarray:
        """As a column: whether each series has others in its pool."""
        membership, selling = self.pool.membership, self.pool.members.weight > 0
        count = membership.total(selling.astype(np.float32)) + self.pool.lent
        others = membership.mean(count) - selling * membership.own(np.ones_like(count))
        return (others > 1e-3) > self.unused

    @cached_property
    def _sums(self) -> tuple[np.ndarray, ...]:
        """Each pool's `sold` and `expected` on one scale, and each series' weights in those."""
        pool = self.pool
        each = 1 / (pool.expected.max(axis=1, keepdims=True) + 1e-20)
        own = pool.membership.own(each / self._usual), pool.membership.own(each) * pool.size
        return pool.sold * each / self._usual, pool.expected * each, *own

    def __call__(self, rows: Rows) -> np.ndarray:
        """The path of the other members, since a series would always agree with itself."""
        members, mean = self.pool.members, self.pool.membership.mean
        sold, expected, in_sold, in_expected = self._sums
        sold, expected = mean(sold, rows), mean(expected, rows)
        slight = 1e-4 * expected + 1e-20
        sold = np.maximum(sold - members.sold[rows] * in_sold[rows], 0) + slight * self.fallback
        path = sold / (np.maximum(expected - members.exposed[rows] * in_expected[rows], 0) + slight)
        return members.scale.take(rows).forward(path) * self.shared[rows]

    def _others(self, rows: Rows, paths: np.ndarray, own: np.ndarray) -> np.ndarray:
        """The pools' future `paths` without each series' `own` relative sales, on its scale."""
        members, (*_, in_sold, in_expected) = self.pool.members, self._sums
        path, weight = self.pool.membership.mean(paths, rows), members.mean_exposed[rows]
        share = weight * in_expected[rows]
        others = (path - own[rows] * weight * in_sold[rows]) / np.maximum(1 - share, 1e-3)
        return members.scale.take(rows).forward(others.clip(path / _APART, path * _APART))

    def parts(self, rows: Rows, own_level: np.ndarray, own: np.ndarray) -> np.ndarray:
        """The regressor's future, (n, labels, h), divided among the labels as the pool's is.

        As in its history a series is left out of it, here by its `own` forecast without pools.
        """
        level = self._others(rows, self._level, own_level)
        parts = self.pool.membership.mean(self.fit.parts, rows)
        parts[:, 0] = 0
        left = self._others(rows, self.ahead / self._usual, own) - level - parts.sum(axis=1)
        size = np.abs(parts) + 1e-9
        parts += size * (left / size.sum(axis=1))[:, None]
        parts[:, 0] += level
        return parts * self.shared[rows, :, None]

    def reconciled(
        self, relative: np.ndarray, exposure: np.ndarray, noise: np.ndarray
    ) -> np.ndarray:
        """The factors that move relative forecasts (n, h) towards adding up to the pools' own."""
        pool = self.pool
        total, weight = pool.membership.total, pool.members.weight * (exposure > 0)
        direct, summed = self.ahead * total(weight * pool.size), total(weight * relative)
        # As in minimum-trace reconciliation, the least certain members move the most.
        give = np.minimum(noise * pool.members.weight, 1)
        gap = (direct - summed) / (total(weight * relative * give) + 1e-9)
        return 1 + _PULL * (pool.membership.mean(gap) * give).clip(-1, 1)


def fit_factors(mixture: Mixture, pools: list[Pool], order: np.ndarray) -> list[Factor]:
    """Fit all the levels' pools as one panel. The first level is the whole panel.

    Pools are sampled by their members' `order`, since their own values change with every member.
    """
    paths = np.vstack([pool.path for pool in pools])
    sales = Sales.of(paths, np.concatenate([pool.membership.first(order) for pool in pools]))
    fit, factors, start = fit_series(mixture, sales)[0], [], 0
    fallback = np.nan_to_num(
        paths[0] / (recent_mean(paths[:1], ~np.isnan(paths[:1]))[0] + 1e-20), nan=1
    )
    for pool in pools:
        rows, start = slice(start, start + len(pool.sold)), start + len(pool.sold)
        own = Fit._make(each[rows] for each in fit)
        factors.append(Factor(pool, sales.scale.take(rows), own, fallback.astype(np.float32)))
    return factors


@dataclass(frozen=True, eq=False)
class Leader:
    """As a regressor, each series' exemplar `lags` periods before: `path` is (n, T + h)."""

    path: np.ndarray
    past: int

    @classmethod
    def of(cls, own: np.ndarray, past: int, exemplars: np.ndarray, lags: np.ndarray) -> "Leader":
        """`own` holds every series' history and forecast, with no gaps."""
        then = (np.arange(own.shape[1]) - lags[:, None]).clip(0)
        return cls(own[exemplars[:, None], then] * ((lags > 0) & (exemplars >= 0))[:, None], past)

    def __call__(self, rows: Rows) -> np.ndarray:
        return self.path[rows, : self.past]
