"""Pools that span partitions: one pass sums their members, and the fits then borrow those sums."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import pandas as pd

from flockcast.forecasting import ForecastOptions, Level, level_name
from flockcast.forecasting.fitted import pool_members
from flockcast.forecasting.pooling.factors import Pool
from flockcast.forecasting.pooling.levels import level_codes
from flockcast.forecasting.pooling.membership import Membership
from flockcast.forecasting.pooling.outside import Outside, lender
from flockcast.panel import Panel
from flockcast.panel.lookup import key_codes
from flockcast.partitioned.sums import Sums, total_labels

_MOST_KEYS = 3  # each is a further regressor for every series
_ROUNDING = 1e-5  # of a float32 sum, which is what remains once its only member is taken out


def spanning_levels(keys: pd.DataFrame, by: Sequence[str]) -> list[Level]:
    """The whole dataset, and the finest of `keys` whose values most partitions have in common.

    `keys` are those of two partitions, split `by` some of them. A key that stays within partitions
    is left out, since its sums could be nearly as large as the data.
    """
    first, shared = key_codes(keys[[name for name in by if name in keys]]) == 0, {}
    for name, column in keys.items():
        one, other = (set(column[rows].dropna()) for rows in (first, ~first))
        if len(both := one & other) > max(min(len(one), len(other)) / 2, 1):
            shared[name] = len(both)
    return [(), *((name,) for name in sorted(shared, key=lambda name: -shared[name])[:_MOST_KEYS])]


def _pools(panel: Panel, keys: Level, signed: np.ndarray) -> tuple[str, list[str], np.ndarray]:
    """The name of a level's sums, each pool's label, and each series' pool."""
    labels = total_labels(panel, keys)
    pools, codes = np.unique(2 * level_codes(panel, keys) + signed, return_inverse=True)
    name = f"{keys} up to {panel.calendar.dates[-1]}"
    return name, [labels[pool // 2] + "±" * (pool % 2) for pool in pools.tolist()], codes


def pool_sums(
    histories: Iterable[Panel], options: ForecastOptions, levels: Sequence[Level]
) -> dict[str, Sums]:
    """One partition's part in the pools of `levels`, for each history that will be fitted."""
    sums = {}
    for panel in histories:
        members, signed = pool_members(panel, options)
        for keys in levels:
            name, labels, codes = _pools(panel, keys, signed)
            pool = Pool.of(Membership(codes), members)
            sums[name] = Sums.of(labels, {"sold": pool.sold, "expected": pool.expected})
    return sums


@dataclass(frozen=True, eq=False)
class Shared:
    """The sums of all the partitions' pools at `levels`."""

    levels: Sequence[Level]
    sums: Mapping[str, Sums]

    @contextmanager
    def lent(self, own: Mapping[str, Sums]) -> Iterator[None]:
        """Let the fits of one partition pool with the others. `own` is its part of the sums."""

        def lend(panel: Panel, signed: np.ndarray) -> dict[str, Outside]:
            found = {}
            for keys in self.levels:
                name, labels, codes = _pools(panel, keys, signed)
                whole, part = self.sums[name].take(labels), own[name].take(labels)
                sold, expected = (whole[each] - part[each] for each in ("sold", "expected"))
                if (known := expected > _ROUNDING * whole["expected"]).any():
                    outside = Outside(codes, sold.clip(0) * known, expected * known)
                    found[f"{level_name(keys)} across partitions"] = outside
            return found

        token = lender.set(lend)
        try:
            yield
        finally:
            lender.reset(token)
