"""The groups to pool within: those found, or the user's own."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from flockcast.errors import InputError, option
from flockcast.forecasting.model.fitting import Sales
from flockcast.forecasting.pooling.membership import softened
from flockcast.grouping import Grouping
from flockcast.panel import Panel
from flockcast.panel.lookup import key_codes, key_table
from flockcast.runtime.checks import listed

GroupsLike: TypeAlias = (
    str | Sequence[Hashable] | Mapping[Hashable, Hashable] | pd.Series | pd.DataFrame | np.ndarray
)


def own_labels(panel: Panel, groups: GroupsLike) -> np.ndarray:
    """Labels from key columns' names, a mapping or Series by id, or one label a series."""
    if isinstance(groups, pd.DataFrame) and {"unique_id", "group"} <= set(groups.columns):
        groups = groups.set_index("unique_id")["group"]
    if isinstance(groups, Mapping | pd.Series):
        by_id = pd.Series(groups)
        if by_id.index.has_duplicates:
            twice = by_id.index[by_id.index.duplicated()][0]
            raise InputError(
                option("groups"), f" names {twice!r} twice. Give each series one group."
            )
        absent = panel.ids[~panel.ids.isin(by_id.index)]
        if len(absent):
            raise InputError(
                option("groups"),
                f" has no entry for {len(absent):,} series, such as {absent[0]!r}. "
                "Give a group for each unique_id.",
            )
        return key_codes(by_id.reindex(panel.ids).to_frame("group"))
    if isinstance(groups, str) or (
        isinstance(groups, list | tuple) and all(name in panel.keys for name in groups)
    ):
        return key_codes(key_table("groups", panel.keys, listed(groups)))
    if np.asarray(groups, object).shape != (len(panel),):
        raise InputError(
            option("groups"),
            " must be a Grouping, a key column's name, a mapping from unique_id to group, "
            f"or one label for each of the {len(panel):,} series.",
        )
    return key_codes(pd.DataFrame({"group": list(groups)}))


class Groups(NamedTuple):
    """For each series: its group from 0, the row of its exemplar or -1, and its lag behind that.

    `names` holds what users call each group. Groups by correlation pool by their `shares`.
    """

    labels: np.ndarray
    exemplars: np.ndarray
    lags: np.ndarray
    names: np.ndarray
    shares: np.ndarray | None = None

    @classmethod
    def of(cls, groups: Grouping | np.ndarray | None, panel: Panel, sales: Sales) -> "Groups":
        """`groups` may be labels for the panel's first series. Those in no group share one."""
        n, ids = len(panel), panel.ids
        if not isinstance(groups, Grouping):
            given = np.zeros(0, np.int64) if groups is None else groups
            labels = np.pad(given, (0, n - len(given)), constant_values=-1)
            codes, names = pd.factorize(labels)
            return cls(codes, np.full(n, -1), np.zeros(n, np.int64), names)
        labels = groups.labels_for(ids)
        if (labels < 0).all() and groups.n_groups:
            raise InputError(
                f"The groups hold none of these series: they have ids such as {groups.ids[0]!r}, "
                f"and the data has {ids[0]!r}. Group this data, or omit ",
                option("groups"),
                ".",
            )
        codes, names = pd.factorize(labels)
        soft = groups.settings.similarity.name == "correlation"
        shares = softened(codes, sales.z, sales.order) if soft else None
        return cls(codes, groups.exemplar_rows(ids), groups.lags_for(ids), names, shares)

    def shuffled(self, order: np.ndarray) -> "Groups":
        """The same groups among other series, as a control. By `order`, ids play no part."""
        rows = np.random.default_rng(0).permutation(order)[order.argsort()]
        alone = np.full(len(rows), -1), np.zeros_like(self.lags)
        shares = None if self.shares is None else self.shares[rows]
        return Groups(self.labels[rows], *alone, self.names, shares)
