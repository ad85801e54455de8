"""What a reader of the scores should know: what was left out, and where they may mislead."""

from collections.abc import Iterator, Sequence

import numpy as np

from flockcast.backtesting.window import Window
from flockcast.panel import Panel
from flockcast.panel.calendar import show_time
from flockcast.runtime.wording import count, some


def notes_on(
    panel: Panel, windows: Sequence[Window], said: Sequence[str], known: Sequence[str]
) -> tuple[str, ...]:
    """Notes on the scoring, then what grouping and forecasting `said` in the last window."""
    earlier = [
        f"The groups at {show_time(panel.calendar.dates[w.history.stop - 1])} did not converge."
        for w in windows[:-1]
        if not w.churn["converged"]
    ]
    latest = [f"Last window: {note}" if len(windows) > 1 else note for note in said]
    scoring = [*_short_history(panel, windows[0]), *_unscored(panel, windows, known)]
    return tuple(dict.fromkeys([*scoring, *earlier, *latest]))


def _short_history(panel: Panel, first: Window) -> Iterator[str]:
    periods = first.history.stop
    if periods < min(2 * first.actual.shape[1], len(panel.calendar) / 2):
        yield (
            f"The first window has only {count(periods, 'period')} to fit on, so the scores may "
            "say little about forecasts from the whole history. Lower n_windows or the horizon."
        )


def _unscored(panel: Panel, windows: Sequence[Window], known: Sequence[str]) -> Iterator[str]:
    stocked_out, carried = 0, dict.fromkeys(known, 0)
    too_new, unscaled = np.zeros((2, len(panel)), bool)
    for window in windows:
        ahead = panel.window(window.history.stop, window.history.stop + window.actual.shape[1])
        scored, has_value = ~np.isnan(window.actual), ~np.isnan(ahead.values)
        if ahead.stockouts is not None:
            stocked_out += int((has_value & ahead.stockouts).sum())
            has_value &= ~ahead.stockouts
        too_new |= (has_value & ~scored).any(axis=1)
        unscaled |= scored.any(axis=1) & np.isnan(window.scales[0])
        for name in known:
            carried[name] += int((scored & np.isnan(ahead.covariates[name])).sum())

    if blank := sum(bool(np.isnan(window.actual).all()) for window in windows):
        yield (
            f"{blank} of the {len(windows)} windows had no known value to score. If the data has "
            "rows for dates still to come, leave them out."
        )
    if stocked_out:
        yield f"Stock-outs kept {count(stocked_out, 'row')} out of the scores."
    if too_new.any():
        yield (
            f"{too_new.sum():,} series had no history at some cutoff, and sat that window out: "
            f"{some(panel.ids[too_new], 5)}."
        )
    if unscaled.any():
        yield (
            f"{unscaled.sum():,} series had not changed before some cutoff, so that window "
            f"counts such series in WAPE and bias but not in RMSSE or MASE: "
            f"{some(panel.ids[unscaled], 5)}."
        )
    for name, rows in carried.items():
        if rows:
            yield f"{name!r} is unknown in {count(rows, 'scored row')}, and was carried forward."
