"""Draw the sales of a block of simulated series from their market."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flockcast.datasets.market import PROMOTION_RATE, Market, persistent


@dataclass(frozen=True)
class Assortment:
    """What is fixed for each series. Every array is shaped (n,)."""

    store: np.ndarray
    product: np.ndarray
    category: np.ndarray
    group: np.ndarray
    lead: np.ndarray  # steps ahead of its group's shocks; 0 for all but leaders
    launch: np.ndarray  # the first period on sale
    volume: np.ndarray
    list_price: np.ndarray
    elasticity: np.ndarray


class Sales(NamedTuple):
    """Arrays shaped (n, T)."""

    units: np.ndarray
    price: np.ndarray
    promo: np.ndarray
    stockout: np.ndarray


def _discounts(rng: np.random.Generator, market: Market, group: np.ndarray) -> np.ndarray:
    """Most series join their group's campaigns, and all run offers of their own."""
    campaigns = market.campaigns[group]
    joined = campaigns & (rng.random(campaigns.shape) < 0.7)
    offered = joined | (rng.random(campaigns.shape) < PROMOTION_RATE)
    return (offered * rng.uniform(0.08, 0.25, campaigns.shape))[:, market.slots]


def _stockouts(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Runs of one to three periods, about 1% of all."""
    lengths = (rng.random(shape) < 0.005) * rng.integers(1, 4, shape, dtype=np.int8)
    empty = lengths > 0
    for later in (1, 2):
        empty[:, later:] |= lengths[:, :-later] > later
    return empty


def draw_sales(
    seed: np.random.SeedSequence,
    rows: slice,
    market: Market,
    assortment: Assortment,
    *,
    promotions: bool,
    stockouts: bool,
) -> Sales:
    """The sales of `rows`. Each effect has its own stream, so switching one off moves no other."""
    rng, offers_rng, shelves_rng, counts_rng = map(np.random.default_rng, seed.spawn(4))
    group, lead = assortment.group[rows], assortment.lead[rows, None]
    shape = n, n_periods = len(group), len(market.slots)
    periods = np.arange(n_periods)

    log_rate = rng.uniform(0.5, 1.5, (n, 1)) * market.seasons[group]
    log_rate += rng.uniform(0.6, 1.4, (n, 1)) * market.shocks[group[:, None], periods + lead]
    log_rate += market.footfall[assortment.store[rows]]
    log_rate += persistent(rng, shape, 0.97, 0.12)
    log_rate += rng.normal(0, 0.2, (n, 1)) * np.linspace(-0.5, 0.5, n_periods)
    log_rate += rng.uniform(0.05, 0.2, (n, 1)) * rng.standard_t(6, shape)

    discount = _discounts(offers_rng, market, group) if promotions else np.zeros(shape)
    lift = assortment.elasticity[rows, None] * np.log1p(-discount)
    log_rate += lift
    # Shoppers who stocked up buy less just after an offer ends.
    log_rate[:, 1:] -= 0.2 * lift[:, :-1] * (discount[:, 1:] == 0)

    launch = assortment.launch[rows, None]
    on_sale = periods >= launch
    ramp = np.where(launch > 0, np.clip((periods - launch + 2) / 5, 0, 1), 1)
    empty = _stockouts(shelves_rng, shape) & on_sale if stockouts else np.zeros(shape, bool)
    units = counts_rng.poisson(assortment.volume[rows, None] * ramp * np.exp(log_rate))
    price = np.round(assortment.list_price[rows, None] * (1 - discount), 2)
    return Sales(
        units=np.where(on_sale, units * ~empty, np.nan),
        price=np.where(on_sale, price, np.nan),
        promo=(discount > 0) & on_sale,
        stockout=empty,
    )
