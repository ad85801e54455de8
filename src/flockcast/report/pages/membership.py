"""Who is in which group: the gallery, table and search entries that several pages share."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from flockcast.panel import Panel
from flockcast.preprocess import standardized
from flockcast.report import wording
from flockcast.report.catalogue import catalogue
from flockcast.report.charts import series
from flockcast.report.charts.chart import Chart
from flockcast.report.content import Block, Card, Catalogue, Column, Gallery, Opens, Section, Table
from flockcast.report.pages.selection import (
    MAX_CARDS,
    MAX_PERIODS,
    largest_first,
    series_catalogue,
    telling_keys,
)

# A trait is worth naming if this much of a group has it, and that much more than of all series.
_COMMON, _ABOVE_AVERAGE = 0.2, 0.15


@dataclass(frozen=True)
class Membership:
    """`members` has `unique_id, group, exemplar, similarity`. `panel` is None once loaded."""

    members: pd.DataFrame
    panel: Panel | None

    @cached_property
    def groups(self) -> pd.DataFrame:
        """`exemplar, size, coverage, shared` by group, largest first."""
        by_group = self._grouped.groupby("group", observed=True)
        groups = by_group.agg(
            exemplar=("exemplar", "first"),
            size=("exemplar", "size"),
            coverage=("similarity", "mean"),
        ).sort_values("size", ascending=False, kind="stable")
        return groups.assign(shared=self._traits(groups["size"]))

    def chart(self, places: np.ndarray) -> Chart:
        """The groups at `places` in `groups`, one a row."""
        assert self.panel is not None
        demand = self.panel.demand[:, -MAX_PERIODS:]
        positions = self._grouped.groupby("group", observed=True).indices
        chosen = self.groups.iloc[places]
        low, high = np.empty((2, len(chosen), demand.shape[1]))
        for row, group in enumerate(chosen.index):
            low[row], high[row] = _middle(standardized(demand[self._rows[positions[group]]]))
        rows = self.panel.ids.get_indexer(chosen["exemplar"])
        # Saved groups can outlive their exemplars.
        exemplars = standardized(np.where(rows[:, None] >= 0, demand[rows], np.nan))
        return series.flock(self.panel.calendar.dates[-MAX_PERIODS:], exemplars, low, high)

    def columns(self) -> list[Column]:
        groups = self.groups
        columns = [
            Column("Exemplar", groups["exemplar"], opens="series"),
            Column("Series", groups["size"], wording.whole),
            Column("Coverage", groups["coverage"], wording.fit, "mean similarity"),
        ]
        return [*columns, Column("In common", groups["shared"])] if self._any_traits else columns

    def series_columns(self, ids: pd.Index) -> list[Column]:
        """What a search shows of each of `ids`."""
        found = self._grouped.set_index("unique_id").astype(object).reindex(ids)
        columns = [
            Column("Group", found["group"], opens="group"),
            Column("Exemplar", found["exemplar"], opens="series"),
            Column("Similarity to exemplar", found["similarity"], wording.fit),
        ]
        if "lag" in found:
            columns.append(Column("Lag behind exemplar", found["lag"], wording.whole))
        return columns

    def catalogue(self, extra: list[Column]) -> Catalogue:
        draw = None if self.panel is None else lambda count: self.chart(np.arange(count))
        return catalogue("group", self.groups.index, [*self.columns(), *extra], draw, "the largest")

    def catalogues(self, left_out: pd.Index) -> dict[Opens, Catalogue]:
        """The groups, and their series: exemplars first, then the largest."""
        panel = self.panel
        if panel is None:
            ids = pd.Index([*self._grouped["unique_id"], *left_out])
            listed = catalogue("series", ids, self.series_columns(ids), None, "the first")
        else:
            rows = largest_first(panel)
            rows = rows[np.argsort(~panel.ids[rows].isin(self.groups["exemplar"]), kind="stable")]
            columns = self.series_columns(panel.ids[rows])
            listed = series_catalogue(panel, rows, columns, "the exemplars and the largest")
        return {"series": listed, "group": self.catalogue([])}

    def table(self, extra: list[Column]) -> Table:
        columns = [Column("Group", self.groups.index, opens="group"), *self.columns(), *extra]
        return Table("All groups", columns)

    def section(self, groups: Catalogue, extra: list[Column], which: str = "") -> Section | None:
        """The gallery and the table, which has the `extra` columns too."""
        if self.groups.empty:
            return None
        intro = (
            "Series that rise and fall together form a group. Its exemplar is the real series "
            f"that stands for it best. {which}Choose a group to see its members."
        )
        blocks: list[Block | None] = [self._gallery(groups), self.table(extra)]
        return Section("Groups", "The groups and their exemplars", intro, blocks)

    def _gallery(self, groups: Catalogue) -> Gallery | None:
        shown = self.groups.iloc[: min(MAX_CARDS, groups.charted)]
        cards = [
            Card(
                str(group.Index),
                f"Group {group.Index}",
                f"{group.size:,} series",
                [f"Exemplar: {wording.shortened(str(group.exemplar), 80)}", group.shared],
            )
            for group in shown.itertuples()
        ]
        caption = "Each series is scaled to its own average and spread, so that shapes compare."
        if len(shown) < len(self.groups):
            caption += f" These are the {len(shown)} largest of {len(self.groups):,} groups."
        return Gallery("group", cards, caption) if cards else None

    @cached_property
    def _grouped(self) -> pd.DataFrame:
        """The members that are in the data."""
        return (
            self.members
            if self.panel is None
            else self.members[self.members["unique_id"].isin(self.panel.ids)]
        )

    @cached_property
    def _rows(self) -> np.ndarray:
        assert self.panel is not None
        return self.panel.ids.get_indexer(self._grouped["unique_id"])

    @property
    def _any_traits(self) -> bool:
        return bool((self.groups["shared"] != "").any())

    def _traits(self, sizes: pd.Series) -> list[str]:
        """For each group, what many of its members share, such as "92% dept 12"."""
        if self.panel is None or sizes.empty:
            return [""] * len(sizes)
        found: list[list[tuple[float, str]]] = [[] for _ in sizes]
        place = sizes.index.get_indexer(self._grouped["group"])
        size = sizes.to_numpy()
        for key in telling_keys(self.panel):
            codes, values = pd.factorize(self.panel.keys[key].iloc[self._rows])
            known = codes >= 0
            overall = np.bincount(codes[known]) / len(codes)
            pairs, counts = np.unique(place[known] * len(values) + codes[known], return_counts=True)
            groups, codes = np.divmod(pairs, max(len(values), 1))
            shares = counts / size[groups]
            common = shares >= np.maximum(_COMMON, overall[codes] + _ABOVE_AVERAGE)
            several = counts >= np.clip(size[groups], 2, 3)
            for at in np.flatnonzero(common & several):
                group, code, share = groups[at], codes[at], shares[at]
                trait = f"{wording.share(share)} {key} {wording.shortened(str(values[code]), 40)}"
                found[group].append((overall[code] - share, trait))  # the least expected first
        return [", ".join(trait for _, trait in sorted(traits)[:2]) for traits in found]


def _middle(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's range once a tenth is cut from either end. nanquantile is far slower."""
    ranked = np.sort(values, axis=0)
    known = np.isfinite(values).sum(axis=0)
    cut, periods = known // 10, np.arange(values.shape[1])
    return ranked[cut, periods], ranked[known - 1 - cut, periods]
