"""Timing and memory measurements that the benchmarks share."""

import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import psutil


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The best wall time of `repeats` calls, and the last result."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - start)
    return best, result


def timed_process(command: list[str], **options: Any) -> tuple[float, float]:
    """Wall seconds and peak resident GiB of a command. Memory is sampled every 10 ms."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, **options)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak / 2**30


def show(label: str, measured: str, target: str = "") -> None:
    """Print one figure beside its target."""
    print(f"{label:<64} {measured:<32} {target}", flush=True)
