"""Backtest one partition, and sum what the scores of the whole dataset need of it."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from flockcast.backtesting import Backtest
from flockcast.backtesting.forecaster import scored_quantiles
from flockcast.backtesting.metrics import Errors
from flockcast.backtesting.run import watched_backtest
from flockcast.backtesting.totals import SERIES, Totals
from flockcast.backtesting.uncertainty import losses_of
from flockcast.backtesting.window import Window, shown_demand
from flockcast.forecasting import Prediction
from flockcast.panel import Panel
from flockcast.partitioned.distribution import joint_sums
from flockcast.partitioned.sums import Sums, level_sums

BY_VOLUME = ("scaled_pinball", "achieved", "short", "mean")  # the fields of a `QuantileScore`


def backtest_sums(
    panel: Panel, spans: Sequence[slice], options: Mapping[str, Any]
) -> tuple[Backtest | None, dict[str, Sums]]:
    """The backtest of the windows in which `panel` has a history, and its part in every score.

    A level's arrays are named by their window's place, and then by what they hold.
    """
    h, totals = options["h"], Totals.of(panel, options["totals"])
    known = [at for at, span in enumerate(spans) if not np.isnan(panel.values[:, span]).all()]
    ahead = [shown_demand(panel, span.stop, h) for span in spans]
    by_stop: dict[int, dict[str, np.ndarray]] = {}

    def counted(values: np.ndarray) -> np.ndarray:
        """Beside each sum, how many of its terms are known."""
        return np.stack([np.nan_to_num(values), ~np.isnan(values)], axis=1)

    def watch(window: Window, made: Prediction, present: np.ndarray) -> None:
        members = ~np.isnan(window.actual).all(axis=1)
        past = np.full_like(panel.values[:, window.history], np.nan)
        past[present] = made.fitted.panel.demand
        own = {"actual": counted(window.totals.actual), "past": counted(totals.sum(past, members))}
        own |= {
            "volume": totals.summing @ window.volume,
            "members": totals.summing @ (1.0 * members),
        }
        own |= {f"mean {m}": np.nan_to_num(each) for m, each in window.totals.points.items()}
        total = (totals.summing * members).tocsc()[:, present].tocsr()
        for method in scored_quantiles(made.fitted.options, tuple(made.points))[0]:
            unscored = np.where(np.isnan(window.actual[present]), made.points[method], 0)
            own |= joint_sums(made, method, total) | {f"unscored {method}": total @ unscored}
        by_stop[window.history.stop] = own

    arrays: dict[str, np.ndarray] = {}
    result, sums = None, {}
    if any(not np.isnan(ahead[at]).all() for at in known):
        result = watched_backtest(watch, panel, **{**options, "n_windows": len(spans) - known[0]})
        sums = _series_sums(result, known[0]) | {"quantiles": _quantile_sums(result, known[0])}
    for at, span in enumerate(spans):
        # With no forecast, a total still answers for the launches that it missed.
        missed = {"actual": counted(totals.sum(ahead[at], np.ones(len(panel), bool)))}
        arrays |= {f"{at} {name}": own for name, own in by_stop.get(span.stop, missed).items()}
    return result, sums | level_sums(panel, totals.levels, arrays)


def _weights(window: Window) -> np.ndarray:
    return window.volume * (window.shares > 0)


def _series_sums(result: Backtest, first: int) -> dict[str, Sums]:
    """By method: arrays for each window, for each step, and for comparisons. And the intervals'."""
    windows, errors = result.windows, Errors.by_method(result.windows)
    weights, before = np.stack([*map(_weights, windows)]), (first, 0)
    by_window, by_step = defaultdict(list), defaultdict(list)
    for of in errors.values():
        cells = _terms(of) | {"weight": weights, "weighted": weights * of.rmsse}
        for name, own in (cells | {"series": of.rows > 0}).items():
            by_window[name].append(np.pad(np.nansum(own, axis=1, dtype=float), before))
    for step in range(result.h):
        for of in Errors.by_method(windows, slice(step, step + 1)).values():
            for name, own in (_terms(of) | {"series": of.rows.any(axis=0)}).items():
                by_step[name].append(np.nansum(own, dtype=float))
    losses, scored = losses_of(windows, errors), errors[result.focus]
    whole = {
        "by_date": np.pad(losses.by_date, ((0, 0), before, (0, 0))),
        "products": np.pad(losses.products, ((0, 0), before) * 2),
        "series": scored.rows.any(axis=0).sum(),
        "grouped": np.int64(any(result.pooled_in_groups)),
    }
    bands = result.interval_scores
    rows, scaled = bands["rows"].to_numpy(float), (scored.rows * ~np.isnan(scored.mase)).sum()
    means = {name: bands[name].to_numpy(float) * rows for name in ("coverage", "pinball", "width")}
    means["scaled_pinball"] = np.nan_to_num(bands["scaled_pinball"].to_numpy(float) * scaled)
    return {
        "windows": Sums.of(result.methods, {n: np.stack(own) for n, own in by_window.items()}),
        "steps": Sums.of(
            result.methods, {n: np.reshape(own, (result.h, -1)).T for n, own in by_step.items()}
        ),
        "whole": Sums.of([""], {name: own[None] for name, own in whole.items()}),
        "intervals": Sums.of(
            [json.dumps([row.method, row.level]) for row in bands.itertuples()],
            means | {"rows": rows, "scaled": np.full(len(rows), float(scaled))},
        ),
    }


def _terms(errors: Errors) -> dict[str, np.ndarray]:
    return vars(errors) | {"scaled": ~np.isnan(errors.rmsse)}


def _quantile_sums(result: Backtest, first: int) -> Sums:
    """The series' scores times their rows or their volume, labelled by window and quantile."""
    labels, arrays = [], defaultdict(list)
    for at, window in enumerate(result.windows, first):
        volume = _weights(window).sum()
        for score in (each for each in window.quantile_scores if each.level == SERIES):
            labels.append(json.dumps([at, score.periods, score.method, score.quantile]))
            weight = volume * score.weight
            terms = {"rows": score.rows, "pinball": score.pinball * score.rows, "weight": weight}
            terms |= {name: getattr(score, name) * weight if weight else 0 for name in BY_VOLUME}
            for name, term in terms.items():
                arrays[name].append(term)
    return Sums.of(labels, {name: np.array(own, float) for name, own in arrays.items()})
