"""Lead-lag discovery against its targets, and the rates that size a cluster.

python benchmarks/leadlag.py [nulls planted river large cluster] [--data DIR] [--panels N]
"""

import argparse
import math
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import norm
from timing import show, timed, timed_process

import flockcast as fc
from flockcast.runtime.blocks import map_blocks, thread_count, using
from flockcast.runtime.progress import watching

# The panels with known leads are the tests' own.
sys.path.append(str(Path(__file__).parents[1] / "tests"))
from naive import leadlag as known


def plain_search_finds_an_edge(values: np.ndarray, max_lag: int) -> bool:
    """The peer: lagged correlations of steps, with Bonferroni over every pair and lag."""
    steps = np.diff(values)
    steps = np.nan_to_num(steps - np.nanmean(steps, axis=1, keepdims=True))
    steps /= np.maximum(np.linalg.norm(steps, axis=1, keepdims=True), 1e-300)
    others = ~np.eye(len(steps), dtype=bool)
    lags = range(1, max_lag + 1)
    best = max(np.abs(steps[:, :-lag] @ steps[:, lag:].T)[others].max() for lag in lags)
    return 2 * norm.sf(best * math.sqrt(steps.shape[1])) * others.sum() * max_lag < 0.05


def nulls(options: argparse.Namespace) -> None:
    for kind in known.NULLS:
        ours = plain = 0
        for seed in range(1000, 1000 + options.panels):
            panel, max_lag = known.null_panel(kind, seed)
            ours += len(fc.lead_lag(panel, max_lag).edges) > 0
            plain += plain_search_finds_an_edge(panel.values, max_lag)
        show(
            f"null panels with any edge, of {options.panels}: {kind.replace('_', ' ')}",
            f"{ours / options.panels:.1%} (plain search {plain / options.panels:.0%})",
            "≤ 10%",
        )


def planted(options: argparse.Namespace) -> None:
    for memory, name in [(0, "white"), (0.6, "AR(1)"), (1, "random walks")]:
        for pairs in (5, 25):
            hits = edges = 0
            for seed in range(1000, 1050):
                shocks, truth = known.planted(np.random.default_rng(seed), pairs=pairs)
                found = known.found(fc.lead_lag(known.ar(shocks, memory), 8))
                hits, edges = hits + len(found & truth), edges + len(found)
            show(
                f"{pairs} planted lags in 50 × 240, correlation 0.5, {name}",
                f"recall {hits / (50 * pairs):.3f}, precision {hits / edges:.3f}",
                "both ≥ 0.9",
            )


def river(options: argparse.Namespace) -> None:
    if options.data is None:
        show("river", "skipped: needs --data")
        return
    result = fc.lead_lag(options.data / "hydro_15min.parquet", max_lag=20)
    stated = pd.read_csv(options.data / "hydro_15min_edges.csv", index_col=["source", "target"])
    edges, gauges = result.edges.set_index(["leader", "follower"]), list(result.panel.ids)
    show("river: ranking", " ".join(result.leaders["unique_id"]), " ".join(gauges))
    for pair in pairwise(gauges):
        lag, travel = edges["lag"].get(pair), stated["lag_steps"][pair]
        show(f"river: lag from {pair[0]} to {pair[1]}", str(lag), f"{travel} ± 1")
    show("river: edges upstream", str(len(edges.index.difference(stated.index))), "0")
    agree = edges["direct"].reindex(stated.index) == stated["direct"]
    show("river: pairs rightly called direct or not", str(agree.sum()), str(len(stated)))


def large(options: argparse.Namespace) -> None:
    job = "import flockcast as fc; fc.lead_lag(fc.datasets.simulate({}, 240).panel, max_lag=8)"
    timed_process([sys.executable, "-c", job.format(100)])  # compiles
    seconds, peak = timed_process([sys.executable, "-c", job.format(10_000)])
    rows = np.ones((2500, 240), np.float32)
    bare = timed(lambda: rows[:, 1:] @ rows[:, :-1].T, 3)[0] * 16 * 8
    show("10,000 × 240 at max_lag=8: peak memory", f"{peak:.2f} GiB", "≤ 2 GiB")
    show("the same: whole process", f"{seconds:.1f} s, {seconds / bare:.1f} × its bare products")


def staged(work, label: str) -> tuple[float, float]:
    """The seconds of `work`, and of its loops whose progress label holds `label`."""
    inside = 0.0

    def watcher(items, name, total):
        nonlocal inside
        start = time.perf_counter()
        yield from items
        inside += (time.perf_counter() - start) * (label in name.lower())

    with watching(watcher):
        return timed(work)[0], inside


def cluster(options: argparse.Namespace) -> None:
    from distributed import Client, LocalCluster  # an optional extra

    cores, million = thread_count(), 10**6
    small = fc.datasets.simulate(300, 156).panel
    jobs = {
        "group, correlation": (20_000, "similarities", lambda p, **o: fc.group(p, **o)),
        "group, dtw": (6000, "similarities", lambda p, **o: fc.group(p, similarity="dtw", **o)),
        "lead_lag": (4000, "pairs", lambda p, **o: fc.lead_lag(p, 8, **o)),
        "forecast by category": (
            10_000,
            None,
            lambda p, **o: fc.forecast(p, h=8, groups="category", **o),
        ),
    }
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": None}
    with LocalCluster(cores, threads_per_worker=1, **loopback) as pool, Client(pool) as client:
        with using(client):
            rate = 10**5 / timed(lambda: list(map_blocks(abs, range(10**5))), 2)[0]
        show("empty blocks through the cluster", f"{rate:,.0f} a second")
        for name, (n, label, job) in jobs.items():
            panel = fc.datasets.simulate(n, 156).panel
            job(small), job(small, client=client)  # compiles, and loads the workers' caches
            local, pairwise_part = staged(lambda: job(panel), label or "")  # noqa: B023
            spread = timed(lambda: job(panel, client=client))[0]  # noqa: B023
            show(
                f"{name}, {n:,} × 156: {cores} workers against {cores} threads",
                f"{spread:.1f} s, {spread / local:.2f} ×",
            )
            if label is None:
                rate = n / local / cores
                show("  series a core-second", f"{rate:,.0f}")
                show("  a million series", f"{million / rate / 3600:.2f} core-hours")
                continue
            rate = math.comb(n, 2) / pairwise_part / cores
            show("  pairs a core-second", f"{rate / 1e6:,.1f} million")
            show(
                "  a million series: pairs; the rest, if it grows in step",
                f"{math.comb(million, 2) / rate / 3600:,.1f} core-hours; "
                f"{(local - pairwise_part) * million / n / 60:,.0f} minutes",
            )


CASES = {case.__name__: case for case in (nulls, planted, river, large, cluster)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of: {', '.join(CASES)}")
    parser.add_argument("--data", type=Path, help="the folder that holds hydro_15min.parquet")
    parser.add_argument("--panels", type=int, default=200, help="null panels of each kind")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    for name in options.cases or CASES:
        CASES[name](options)


if __name__ == "__main__":
    main()
