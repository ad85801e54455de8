"""A seeded simulated retail panel, of any size, whose structure is known."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from flockcast.datasets.market import MAX_LEAD, make_market
from flockcast.datasets.sales import Assortment, Sales, draw_sales
from flockcast.errors import InputError, option
from flockcast.panel import Calendar, Panel
from flockcast.panel.covariates import Covariates
from flockcast.runtime import memory
from flockcast.runtime.blocks import map_threads, spans
from flockcast.runtime.checks import is_number, whole_number

_BLOCK_CELLS = 2**19
_KEYS = ["store", "product", "category"]


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """Simulated sales as `.frame` or `.panel`, and the `.truth` behind them.

    `truth` has one row a series: `unique_id, store, product, category`; its `group`; `is_leader`;
    `leader`, the id of the series that runs ahead of it (missing if none), and by what `lag`
    (0 if none); its `launch` date; and its price `elasticity`.
    """

    truth: pd.DataFrame
    dates: pd.DatetimeIndex
    sales: Sales

    @cached_property
    def frame(self) -> pd.DataFrame:
        """`unique_id, ds, y, store, product, category, price, promo, stockout` since launch."""
        rows, periods = cells = np.nonzero(~np.isnan(self.sales.units))
        keys = self.truth[["unique_id", *_KEYS]]
        frame = keys.take(rows).reset_index(drop=True)
        frame.insert(1, "ds", self.dates[periods])
        frame.insert(2, "y", self.sales.units[cells])
        return frame.assign(
            price=self.sales.price[cells],
            promo=self.sales.promo[cells],
            stockout=self.sales.stockout[cells],
        )

    @cached_property
    def panel(self) -> Panel:
        """The same sales with stock-outs marked, built without the long frame."""
        return Panel(
            values=self.sales.units,
            ids=pd.Index(self.truth["unique_id"]),
            calendar=Calendar(self.dates, self.dates.freqstr),
            keys=self.truth[_KEYS],
            covariates=Covariates(
                {"price": self.sales.price, "promo": self.sales.promo}, ~np.isnan(self.sales.units)
            ),
            stockouts=self.sales.stockout,
        )

    def __repr__(self) -> str:
        return (
            f"Simulation({len(self.truth):,} series × {len(self.dates):,} periods "
            f"of {self.dates.freqstr}, {self.truth['group'].nunique():,} groups)"
        )


def simulate(
    n_series: int = 300,
    n_periods: int = 156,
    *,
    freq: str = "W",
    n_groups: int | None = None,
    seed: int = 0,
    volume: float = 40.0,
    seasons: bool = True,
    shocks: bool = True,
    promotions: bool = True,
    launches: bool = True,
    stockouts: bool = True,
    leaders: bool = True,
) -> Simulation:
    """Simulate unit sales of store × product series, from January 2021 at pandas' `freq`.

    n_groups: products of a group share seasons, shocks and campaigns. By default 6 for 300
        series, growing with the square root of their number. A fifth of the products sit in a
        `category` that is not their group's.
    volume: the median series' units a period. Below about 2, most series are intermittent.
    seasons: yearly with a Christmas peak, and weekly and daily where `freq` can show them.
    shocks: persistent swings in a group's demand.
    promotions: week-long price cuts, with a dip after each.
    launches: a tenth of the series start late, and ramp up.
    stockouts: about 1% of periods sell nothing, and are flagged.
    leaders: each group's biggest seller feels its shocks 1 to 3 periods before the others.

    With `seasons`, `shocks` and `promotions` all off, nothing ties a group together.
    """
    n_series = whole_number("n_series", n_series)
    n_periods = whole_number("n_periods", n_periods, 2)
    if n_groups is None:
        n_groups = max(1, round(np.sqrt(n_series / 8)))
    if whole_number("n_groups", n_groups) > n_series:
        raise InputError(
            option("n_groups", n_groups), f" is more than the {n_series} series. Lower it."
        )
    if not (is_number(volume) and 0 < volume < 1e12):
        raise InputError(
            option("volume"), f" must be a positive number below 1e12, not {volume!r}."
        )
    memory.require(18 * n_series * n_periods, "This simulation", "Lower n_series or n_periods.")
    dates = _dates(n_periods, freq)

    # Each block has a seed of its own, so other blocks would give other sales.
    blocks = spans(n_series, max(1, _BLOCK_CELLS // n_periods))
    seeds = np.random.SeedSequence(whole_number("seed", seed, 0)).spawn(2 + len(blocks))
    assortment = _assortment(np.random.default_rng(seeds[0]), n_series, n_periods, n_groups, volume)
    market = make_market(np.random.default_rng(seeds[1]), dates, n_groups, assortment.store[-1] + 1)
    market = replace(market, seasons=market.seasons * seasons, shocks=market.shocks * shocks)
    assortment = replace(
        assortment, lead=assortment.lead * (leaders and shocks), launch=assortment.launch * launches
    )

    sales = Sales(*(np.empty((n_series, n_periods), kind) for kind in (float, float, bool, bool)))

    def fill(block: tuple[np.random.SeedSequence, slice]) -> None:
        drawn = draw_sales(*block, market, assortment, promotions=promotions, stockouts=stockouts)
        for whole, part in zip(sales, drawn, strict=True):
            whole[block[1]] = part

    list(map_threads(fill, zip(seeds[2:], blocks, strict=True)))
    return Simulation(_truth(assortment, dates), dates, sales)


def _dates(n_periods: int, freq: str) -> pd.DatetimeIndex:
    remedy = "Use a pandas frequency such as 'h', 'D', 'W' or 'MS'."
    try:
        dates = pd.date_range("2021-01-01", periods=n_periods, freq=freq, name="ds")
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(
            f"Cannot lay out {n_periods:,} periods at ",
            option("freq", freq),
            f": {error}. {remedy}",
        ) from error
    if freq is None or dates[1] <= dates[0]:
        raise InputError(option("freq", freq), f" is not a step forward in time. {remedy}")
    return dates


def _assortment(
    rng: np.random.Generator, n_series: int, n_periods: int, n_groups: int, volume: float
) -> Assortment:
    n_products = min(n_series, max(n_groups, round(np.sqrt(3 * n_series))))
    store, product = np.divmod(np.arange(n_series), n_products)
    # Every group has a product; the rest fall unevenly.
    extra = rng.choice(n_groups, n_products - n_groups, p=rng.dirichlet(np.full(n_groups, 6)))
    group = rng.permutation(np.concatenate([np.arange(n_groups), extra]))
    misfiled = rng.random(n_products) < 0.2
    category = np.where(misfiled, (group + rng.integers(1, max(2, n_groups), n_products)), group)

    log_size = rng.normal(0, 0.9, n_products)[product] + rng.normal(0, 0.4, store[-1] + 1)[store]
    log_size += rng.normal(0, 0.3, n_series)
    order = np.argsort(-log_size)  # a group's leader is its biggest seller
    _, first, sizes = np.unique(group[product[order]], return_index=True, return_counts=True)
    leaders = order[first[sizes > 1]]
    lead = np.zeros(n_series, int)
    lead[leaders] = rng.integers(1, MAX_LEAD + 1, len(leaders))

    late = (rng.random(n_series) < 0.1) & (lead == 0)
    late[0] = False  # so that the panel always starts on its first date
    return Assortment(
        store=store,
        product=product,
        category=category[product] % n_groups,
        group=group[product],
        lead=lead,
        launch=late * rng.integers(1, max(2, int(0.9 * n_periods)), n_series),
        volume=volume * np.exp(log_size - np.median(log_size)),
        list_price=(0.5 + rng.lognormal(1, 0.6, n_products))[product],
        elasticity=rng.uniform(-3, -1.2, n_groups)[group[product]] + rng.normal(0, 0.25, n_series),
    )


def _names(prefix: str, numbers: np.ndarray) -> pd.Series:
    """Padded, so that sorting by name keeps the order of the rows."""
    width = max(2, len(str(numbers.max() + 1)))
    return prefix + pd.Series(numbers + 1).astype(str).str.zfill(width)


def _truth(assortment: Assortment, dates: pd.DatetimeIndex) -> pd.DataFrame:
    store, product = _names("S", assortment.store), _names("P", assortment.product)
    ids, group, is_leader = store + "-" + product, assortment.group, assortment.lead > 0
    leaders = pd.DataFrame({"id": ids, "lag": assortment.lead}).set_axis(group)[is_leader]
    ahead = leaders.reindex(np.where(is_leader, -1, group)).reset_index(drop=True)
    return pd.DataFrame(
        {
            "unique_id": ids,
            "store": store,
            "product": product,
            "category": _names("C", assortment.category),
            "group": group,
            "is_leader": is_leader,
            "leader": ahead["id"],
            "lag": ahead["lag"].fillna(0).astype(int),
            "launch": dates[assortment.launch],
            "elasticity": assortment.elasticity.round(3),
        }
    )
