"""Groups in business words: which key values each holds, and what marks its shape."""

import calendar
from typing import NamedTuple

import numpy as np
import pandas as pd

from flockcast.grouping.fitting.matching import overlaps
from flockcast.grouping.keys import Keys, first_members, key_sets, price_column, sum_by
from flockcast.panel import Panel

_NAMED = 3  # key values or months in one phrase
_LEAST_PEAK = 0.10  # above the usual month
_LEAST_TREND = 0.03
_CLEAR = 3.0  # standard errors, for a peak or a response to price
_FEWEST_PRICE_CHANGES = 10
_PRICE_CUT = 0.10
_SETTLED = 1e-3  # a change in an elasticity that no printed digit shows
_YEAR = pd.Timedelta(days=365.25)


class Descriptions(NamedTuple):
    """One phrase of each kind for each group (K,)."""

    holds: np.ndarray
    shape: np.ndarray

    @property
    def columns(self) -> dict[str, pd.Series]:
        """The phrases as a table's columns."""
        return {name: pd.Series(words, dtype="string") for name, words in self._asdict().items()}


def describe(panel: Panel, labels: np.ndarray, count: int) -> Descriptions:
    """Describe the `count` groups that `labels` (n,) make of `panel`."""
    if not count:
        return Descriptions(np.array([], str), np.array([], str))
    demand = panel.demand
    # Shares and rates of change mean nothing for a quantity that is often negative.
    signed = sum_by(labels, np.stack([(demand < 0).sum(1), (demand > 0).sum(1)], axis=1), count)
    labels_of_sales = np.where(
        np.append(signed[:, 0] > signed[:, 1] / 10, True)[labels], -1, labels
    )
    growth, trends = _trends(panel, labels_of_sales, count)
    marks = zip(
        _peaks(panel, labels_of_sales, growth),
        trends,
        _price_responses(panel, labels_of_sales, count),
        strict=True,
    )
    shapes = ["; ".join(filter(None, each)) or "no marked peak or trend" for each in marks]
    return Descriptions(np.array(_holdings(panel.keys, labels, count), str), np.array(shapes, str))


def _listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _holdings(keys: pd.DataFrame, labels: np.ndarray, count: int) -> list[str]:
    """For each group, the few values of one key, or one pair of keys, that match it best.

    A match is high if the group holds little else, and less so if it holds most of their series.
    """
    if (labels < 0).any():
        keys, labels = keys[labels >= 0], labels[labels >= 0]
    if not (offers := [_Offer.of(names, codes, labels) for names, codes in key_sets(keys)]):
        return [""] * count
    best = np.hstack([offer.match for offer in offers]).argmax(axis=1)
    columns, phrases = {name: keys[name].to_numpy(object) for name in keys}, []
    for group, size in enumerate(np.bincount(labels)):
        place, last = divmod(best[group], _NAMED)
        names, _, cells = offers[place]
        named = [
            f"{_cell(names, [columns[name][row] for name in names])} ({_share(held, total)} series)"
            for row, held, total in cells[group, : last + 1].tolist()
        ]
        share = cells[group, : last + 1, 1].sum() / size
        phrases.append(f"{_listed(named)}: {share:.0%} of the group")
    return phrases


class _Offer(NamedTuple):
    """The few cells of some keys that each of K groups holds most in excess of chance."""

    names: Keys
    match: np.ndarray  # (K, few): of the first cell, of the first two together, and so on
    cells: np.ndarray  # (K, few, 3): a series of the cell, how many the group holds, and its size

    @classmethod
    def of(cls, names: Keys, codes: np.ndarray, labels: np.ndarray) -> "_Offer":
        sizes, (group, code, held) = np.bincount(labels), overlaps(labels, codes)
        total = np.bincount(codes)[code]
        excess = held - sizes[group] * total / len(labels)
        order = np.lexsort((-excess, group))
        rank = np.arange(len(order)) - np.searchsorted(group, group)
        places, order = (group[rank < _NAMED], rank[rank < _NAMED]), order[rank < _NAMED]
        cells, gain = np.zeros((len(sizes), _NAMED, 3), int), np.full((len(sizes), _NAMED), -np.inf)
        cells[places] = np.column_stack([first_members(codes)[code], held, total])[order]
        gain[places], sums = excess[order], cells.cumsum(axis=1)
        # Counting only the excess over chance, a coarse key cannot win by its size.
        return cls(names, gain.cumsum(axis=1) * np.sqrt(sums[..., 1] / sums[..., 2]), cells)


def _share(held: int, total: int) -> str:
    return f"all {total:,}" if held == total > 1 else f"{held:,} of {total:,}"


def _cell(names: Keys, values: list[object]) -> str:
    shown = ("blank" if pd.isna(value) else value for value in values)
    return " × ".join(f"{name} {value}" for name, value in zip(names, shown, strict=True))


def _periods_a_year(panel: Panel) -> float | None:
    if (bounds := panel.calendar.bounds()) is None:
        return None
    return len(bounds) * (_YEAR / pd.Timedelta(bounds[-1, 1] - bounds[0, 0]))


def _trends(panel: Panel, labels: np.ndarray, count: int) -> tuple[np.ndarray, list[str]]:
    """Each group's like-for-like growth a year (0 if unknown), and its trend in words."""
    demand, year = panel.demand, _periods_a_year(panel)
    yearly = year is not None and 1 <= round(year) <= 0.85 * demand.shape[1]
    lag = round(year) if year and yearly else (demand.shape[1] + 1) // 2
    later, earlier = demand[:, lag:], demand[:, :-lag]
    both = ~np.isnan(later) & ~np.isnan(earlier)
    sums = np.stack([side.sum(axis=1, where=both) for side in (later, earlier)], axis=1)
    after, before = sum_by(labels, sums, count).T
    growth = np.divide(after, before, out=np.ones(count), where=(before > 0) & (after > 0)) - 1
    span = "a year" if yearly else "from the first half to the second"
    words = [
        f"{'up' if rate > 0 else 'down'} {abs(rate):.0%} {span}" * bool(abs(rate) >= _LEAST_TREND)
        for rate in growth
    ]
    return growth * yearly, words


def _peaks(panel: Panel, labels: np.ndarray, growth: np.ndarray) -> list[str]:
    """The months, or quarters, in which each group sells most in a typical year."""
    count, bounds, year = len(growth), panel.calendar.bounds(), _periods_a_year(panel) or 0
    if bounds is None or not panel.calendar.has_real_days or not 3 <= year <= len(bounds) / 0.95:
        return [""] * count
    dates = pd.DatetimeIndex(bounds[:, 0] + (bounds[:, 1] - bounds[:, 0]) // 2)
    quarterly = year < 11
    parts, part = (4, dates.quarter) if quarterly else (12, dates.month)
    names = [f"Q{q}" for q in range(1, 5)] if quarterly else list(calendar.month_name)[1:]

    # Sales over the usual sales of the series that are known, so that a launch is no peak.
    known = ~np.isnan(panel.demand)
    sold = np.where(known, panel.demand, 0.0)
    usual = sold.sum(axis=1) / np.maximum(known.sum(axis=1), 1)
    expected = sum_by(labels, known * usual[:, None], count)
    expected *= (1 + growth[:, None]) ** np.linspace(-len(dates) / year, 0, len(dates))
    age = np.asarray(dates.year) * parts + np.asarray(part)
    age = age.max() - age
    sold = sum_by(labels, sold, count)
    totals, norms = sum_by(age, sold.T), sum_by(age, expected.T)
    index = totals / np.where(norms > 0, norms, np.nan)
    # Whole years, counted back from the end, each against its own median.
    index = index[: len(index) // parts * parts].T.reshape(count, -1, parts)
    level = _medians(index).mean(axis=0)
    mean = np.nansum(index, axis=2) / np.maximum((~np.isnan(index)).sum(axis=2), 1)
    level = np.where(level > 0, level, np.where(mean > 0, mean, np.nan))
    ratios = (index / level[..., None])[..., (part[-1] - 1 - np.arange(parts)) % parts]
    # The lower median, so that of two years both must show the peak.
    lifts = np.nan_to_num(_medians(ratios.swapaxes(1, 2))[0]) - 1

    # A median step is about one standard deviation of the noise, whatever the peaks.
    steps = np.abs(np.diff(sold / np.where(expected > 0, expected, np.nan)))
    errors = np.nan_to_num(_medians(steps).mean(axis=0)) / np.sqrt(len(dates) / parts)

    words = []
    for lift, error in zip(lifts, errors, strict=True):
        top = np.argsort(-lift, kind="stable")[:_NAMED]
        top = top[lift[top] >= max(_LEAST_PEAK, _CLEAR * error, lift.max() / 2)]
        peaks = [f"{names[at]} ({lift[at]:+,.0%})" for at in top]
        words.append(f"peaks in {_listed(peaks)}" if peaks else "")
    return words


def _medians(values: np.ndarray) -> np.ndarray:
    """The lower and the upper median of the last axis' known values, or NaN, shaped (2, ...)."""
    count = (~np.isnan(values)).sum(axis=-1, keepdims=True)
    ranked = np.sort(np.concatenate([values, np.full(count.shape, np.nan)], axis=-1))
    return np.array([np.take_along_axis(ranked, at // 2, -1)[..., 0] for at in (count - 1, count)])


def _price_responses(panel: Panel, labels: np.ndarray, count: int) -> list[str]:
    """What a price cut sells, from how sales divide between the two periods around each change.

    That is a conditional Poisson fit of the elasticity, which needs no level and allows zeros.
    """
    if (name := price_column(panel)) is None:
        return [""] * count
    price, demand = panel.covariates[name], panel.demand
    usable = (price > 0) & (demand >= 0) & (labels >= 0)[:, None]
    changed = np.zeros_like(usable)
    changed[:, :-1] = usable[:, 1:] & usable[:, :-1] & (price[:, 1:] != price[:, :-1])
    # By group, so that each group's sums are over one run.
    order = np.argsort(labels, kind="stable")
    rows, periods = np.divmod(np.flatnonzero(changed[order]), demand.shape[1])
    group, cells = labels[order[rows]], order[rows] * demand.shape[1] + periods
    step, after = np.log(price.take(cells + 1) / price.take(cells)), demand.take(cells + 1)
    both, sizes = after + demand.take(cells), np.bincount(group, minlength=count)

    def by_group(values: np.ndarray) -> np.ndarray:
        sums = np.zeros(count)
        sums[sizes > 0] = np.add.reduceat(values, (sizes.cumsum() - sizes)[sizes > 0])
        return sums

    elasticity = np.zeros(count)
    for _ in range(8):  # Newton's method
        share = (1 + np.tanh(np.repeat(elasticity / 2, sizes) * step)) / 2
        scores = step * (after - both * share)
        information = by_group(step**2 * both * share * (1 - share)) + 1e-300
        elasticity += (change := (by_group(scores) / information).clip(-5, 5))
        if np.abs(change).max() < _SETTLED:
            break
    error = np.sqrt(by_group(scores**2)) / information
    gains = (1 - _PRICE_CUT) ** elasticity - 1
    clear = (np.abs(elasticity) > _CLEAR * error) & (np.abs(gains) >= 0.005)
    words = [
        f"a {_PRICE_CUT:.0%} price cut sells {abs(gain):.0%} {'more' if gain > 0 else 'less'}"
        if sure
        else "no clear response to price"
        for gain, sure in zip(gains, clear, strict=True)
    ]
    enough = np.bincount(group[both > 0], minlength=count) >= _FEWEST_PRICE_CHANGES
    return np.where(enough, words, "").tolist()
