"""How often the verdict claims a difference that is not there, and how often it finds one that is.

    python benchmarks/verdict.py [--trials N] [--windows W ...] [CASE ...]

Each trial simulates two methods that are equally good. Both miss the same surprises in the
actuals, and each adds errors of its own. A case says what those are shared between. For power,
one method's errors are shrunk by 2% or 5%. The peer is the usual paired t-test over series.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from scipy import signal, stats

from flockcast.backtesting.uncertainty import Losses, compare

GAINS = (0.02, 0.05)
OWN_ERROR = 0.3  # beside surprises of size 1: two good methods' errors correlate at about 0.9


@dataclass(frozen=True)
class Case:
    """Variances are relative to that of the noise of one series on one date."""

    n: int = 200
    h: int = 8
    dates: float = 0.0  # shocks to all series on a date
    echo: float = 0.0  # their autocorrelation from date to date
    origin: float = 0.0  # one shock to all series for a whole window
    clusters: float = 0.0  # shocks to each tenth of the series for a whole window
    lasting: float = 0.0  # a series' own error, repeated in every window
    tails: float = 30.0  # degrees of freedom of the noise
    step: int | None = None


CASES = {
    "independent": Case(),
    "shared_dates": Case(dates=0.3),
    "neighbouring_dates": Case(dates=0.3, echo=0.8),
    "slight_window_shock": Case(origin=0.03),
    "window_shock": Case(origin=0.3),
    "cluster_shocks": Case(clusters=0.3),
    "lasting_series": Case(lasting=1.0, n=30),
    "heavy_tails": Case(dates=0.1, tails=2.5),
    "one_step": Case(h=1, dates=0.05),
    "overlapping": Case(dates=0.3, echo=0.5, step=2),
    "five_series": Case(n=5, dates=0.1),
    "everything": Case(dates=0.1, echo=0.7, origin=0.05, clusters=0.1, lasting=0.2, tails=4),
}


def noise(case: Case, windows: int, rng: np.random.Generator) -> np.ndarray:
    """One draw of the case's shocks, shaped (windows, series, steps)."""
    dates = np.arange(windows)[:, None] * (case.step or case.h) + np.arange(case.h)
    span, burn_in = dates.max() + 1, 30
    fresh = rng.normal(size=span + burn_in) * np.sqrt(1 - case.echo**2)
    by_date = signal.lfilter([1], [1, -case.echo], fresh)[burn_in:][dates][:, None]
    shared = np.sqrt(case.dates) * by_date + np.sqrt(case.origin) * rng.normal(size=(windows, 1, 1))
    by_cluster = rng.normal(size=(windows, 10, 1))[:, np.arange(case.n) % 10]
    return (
        rng.standard_t(case.tails, (case.n, span))[:, dates].swapaxes(0, 1)
        + shared
        + np.sqrt(case.clusters) * by_cluster
        + np.sqrt(case.lasting) * rng.normal(size=(case.n, 1))
    )


def rmse(error: np.ndarray) -> np.ndarray:
    return np.sqrt((error**2).mean(axis=-1))


def outcome(ours: np.ndarray, theirs: np.ndarray, origins: np.ndarray) -> str:
    losses = Losses.of([ours, theirs], {"a": rmse(ours), "b": rmse(theirs)})
    return compare("a", "b", losses, origins).outcome


def rates(case: Case, windows: int, trials: int) -> np.ndarray:
    """False positives of the verdict and of the t-test, then the verdict's power at each gain."""
    rng, origins, hits = np.random.default_rng(0), np.arange(windows) * (case.step or case.h), []
    for _ in range(trials):
        surprise = noise(case, windows, rng)
        error, other = (surprise + OWN_ERROR * noise(case, windows, rng) for _ in range(2))
        paired = stats.ttest_rel(rmse(error).mean(axis=0), rmse(other).mean(axis=0))
        hits.append(
            [
                outcome(error, other, origins) != "unclear",
                paired.pvalue < 0.05,
                *(outcome(error * (1 - gain), other, origins) == "better" for gain in GAINS),
            ]
        )
    return np.mean(hits, axis=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--windows", type=int, nargs="+", default=[3])
    args = parser.parse_args()
    titles = ["false (aim 5%)", "paired t-test", *(f"finds {gain:.0%} gain" for gain in GAINS)]
    for windows in args.windows:
        print(f"\n{f'{windows} windows':<22}", *(f"{title:>15}" for title in titles))
        for name in args.cases or CASES:
            found = rates(CASES[name], windows, args.trials)
            print(f"{name:<22}", *(f"{rate:>15.1%}" for rate in found), flush=True)
