"""Forecast speed beside statsforecast and mlforecast, and accuracy beyond the ten-task protocol.

    python benchmarks/forecasting.py --data DIR [--data DIR] [--sample N] [CASE ...]

Each DIR holds panels as long Parquet files. With --sample, a peer runs on every Nth series and its
time is multiplied up.
"""

import argparse
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from peers import auto_ets, lightgbm
from timing import show, timed, timed_process

import flockcast as fc


def load(name: str) -> pd.DataFrame:
    found = [path for folder in OPTIONS.data if (path := folder / f"{name}.parquet").exists()]
    if not found:
        raise SystemExit(f"No {name}.parquet. Name its folder with --data.")
    return pd.read_parquet(found[0], columns=["unique_id", "ds", "y"])


def wide(name: str) -> pd.DataFrame:
    return load(name).pivot(index="ds", columns="unique_id", values="y")


def table(ahead: pd.DataFrame, method: str, h: int) -> np.ndarray:
    return ahead[method].to_numpy().reshape(-1, h)


def speed() -> None:
    for name, h in [("hospital", 12), ("aus_retail", 12), ("m5_tiny", 28)]:
        rows = load(name)
        calendar = fc.read(rows).calendar
        ours, _ = timed(lambda: fc.backtest(rows, h).scores, 3)  # noqa: B023
        some = rows[rows["unique_id"].isin(rows["unique_id"].unique()[:: OPTIONS.sample])]
        # AutoETS refuses a series that is shorter than the windows.
        some = some[some.groupby("unique_id")["y"].transform("size") > 4 * h]
        theirs, _ = timed(lambda: auto_ets(some, calendar, h, 3))  # noqa: B023
        theirs *= len(rows) / len(some)
        show(f"{name}: backtest beside AutoETS", f"{ours:.2f} s, {theirs / ours:.0f}×", "≥ 20×")


def large() -> None:
    """The command is timed whole: from a Parquet file of 57 million rows to its tables and page."""
    panel = fc.datasets.simulate(30_000, 1_900, freq="D", volume=2).panel
    columns = ["unique_id", "ds", "y", "price"]
    some = panel.take(slice(None, None, 50)).to_frame(extras=True)[columns]
    theirs = 50 * timed(lambda: lightgbm(some, panel.calendar, 28, 3))[0]
    with tempfile.TemporaryDirectory() as folder:
        panel.to_frame(extras=True)[columns].to_parquet(Path(folder) / "sales.parquet")
        job = (
            "-m flockcast backtest sales.parquet --horizon 28 --covariates price --out out --quiet"
        )
        ours, peak = timed_process([sys.executable, *job.split()], cwd=folder)
    show("30,000 × 1,900 days with a price: peak memory", f"{peak:.2f} GiB", "≤ 6 GiB")
    measured = f"{ours:.0f} s, {theirs / ours:.1f}×"
    show("the same, beside LightGBM on a fiftieth, multiplied up", measured, "> 1×")


def monash() -> None:
    for name, h, target in [("hospital", 12, 0.73), ("tourism_monthly", 24, 1.39)]:
        values = wide(name)
        past, actual = values.iloc[:-h], values.iloc[-h:].to_numpy().T
        error = np.abs(table(fc.forecast(past, h), "flockcast", h) - actual).mean(axis=1)
        mase = (error / past.diff(12).abs().mean()).mean()
        show(f"{name}: seasonal MASE from one origin", f"{mase:.3f}", f"≤ {target}")


def bias() -> None:
    rng = np.random.default_rng(0)
    for rate, periods, freq in [(0.05, 156, "W"), (0.3, 48, "MS"), (1, 104, "W"), (0.1, 730, "D")]:
        mean = rate * rng.uniform(0.5, 1.5, (2000, 1))
        dates = pd.date_range("2020-01-01", periods=periods, freq=freq)
        ahead = fc.forecast(pd.DataFrame(rng.poisson(mean, (2000, periods)).T, dates), 8)
        measured = f"{ahead['flockcast'].mean() / mean.mean() - 1:+.1%}"
        show(f"simulated Poisson({rate}), {periods} × {freq}: bias", measured, "within 3%")


def new_products() -> None:
    """Every fifth complete series is cut short. Errors are scaled by its whole history."""
    for name, h in [("hospital", 6), ("aus_retail", 6), ("walmart", 8), ("nn5_weekly", 8)]:
        values = wide(name).iloc[-150:].dropna(axis=1)
        past, actual = values.iloc[:-h], values.iloc[-h:].to_numpy().T
        scale = (past.diff() ** 2).mean().to_numpy()
        for points in (8, 16):
            cut = past.copy()
            cut.iloc[:-points, ::5] = np.nan
            ahead = fc.forecast(cut, h, methods=["flockcast", "per_series"])
            ours, own = (
                np.sqrt(((table(ahead, method, h) - actual) ** 2).mean(axis=1) / scale)[::5].mean()
                for method in ahead.methods
            )
            show(f"{name} cut to {points}: RMSSE ÷ per_series", f"{ours / own:.3f}", "< 1")


def leaders() -> None:
    simulated = fc.datasets.simulate(300, 156, promotions=False, volume=200).panel
    cases = {
        "simulated": (simulated, {"h": 2, "n_windows": 8}),
        "hydro_15min": (load("hydro_15min"), {"h": 4, "n_windows": 20, "step_size": 101}),
    }
    for name, (data, options) in cases.items():
        led, plain = (
            fc.backtest(data, similarity=kind, methods="flockcast", **options).scores["rmsse"][0]
            for kind in ("lagged", "correlation")
        )
        show(f"{name}: RMSSE, lagged ÷ correlation", f"{led / plain:.3f}", "< 1")


CASES = {case.__name__: case for case in (speed, monash, bias, new_products, leaders, large)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; by default all but large")
    parser.add_argument("--data", type=Path, action="append", default=[])
    parser.add_argument("--sample", type=int, default=1)
    OPTIONS = parser.parse_args()
    warnings.simplefilter("ignore", fc.FlockcastWarning)
    for case in OPTIONS.cases or list(CASES)[:-1]:
        CASES[case]()
