"""Time and memory of `flockcast forecast --split-by` on simulated weekly sales.

    python benchmarks/partitions.py FOLDER 100000 1000000

FOLDER keeps the simulated data for the next run: 10,000 series of 156 weeks in each partition.
Each size is forecast by a new process into an empty folder, so nothing is resumed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import flockcast as fc

SERIES, PERIODS = 10_000, 156
OPTIONS = "--split-by region --horizon 8 --level 80 --totals region category --quiet"
MAIN = "import sys, flockcast.cli; sys.exit(flockcast.cli.main())"


def partition(folder: Path, region: int) -> Path:
    path = folder / f"region={region}" / "sales.parquet"
    if not path.exists():
        frame = fc.datasets.simulate(SERIES, PERIODS, seed=region).frame
        path.parent.mkdir(parents=True, exist_ok=True)
        frame.drop(columns=["unique_id", "stockout"]).to_parquet(path, index=False)
    return path.parent


def measure(parts: list[Path]) -> str:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-c", MAIN, "forecast", *parts, *OPTIONS.split(), "--out", out]
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
        written = sum(path.stat().st_size for path in Path(out, ".partitions").glob("*/*"))
    if status:
        sys.exit("The forecast failed.")
    series, peak = SERIES * len(parts), usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return (
        f"{series:,} series: {wall:.0f} s, {cpu:.0f} s of CPU ({1e3 * cpu / series:.3f} ms a "
        f"series), at most {peak / 2**30:.2f} GiB, {written / 2**20:,.0f} MiB written"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("sizes", type=int, nargs="+", help="numbers of series, from 20000")
    given = parser.parse_args()
    for size in given.sizes:
        print(measure([partition(given.folder, k) for k in range(size // SERIES)]), flush=True)
