"""Run independent blocks of work on this machine's threads, or on a Dask cluster."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from math import ceil
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from flockcast.runtime.checks import whole_number
from flockcast.runtime.cluster import check_client, map_cluster
from flockcast.runtime.machine import cores
from flockcast.runtime.types import Client

Result = TypeVar("Result")

_client: ContextVar[Client | None] = ContextVar("client", default=None)
_inside_block: ContextVar[bool] = ContextVar("inside_block", default=False)


def thread_count() -> int:
    """FLOCKCAST_THREADS if set, and otherwise the cores that this process may use."""
    if asked := os.environ.get("FLOCKCAST_THREADS"):
        return whole_number("FLOCKCAST_THREADS", int(asked) if asked.isdigit() else asked)
    return cores()


def spans(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into slices. Sizes never follow the thread count, so results cannot."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def row_blocks(shape: tuple[int, ...], cells: int = 2**17) -> list[slice]:
    """Even runs of rows, of at most `cells` each. By default their temporaries stay in cache."""
    count = max(1, ceil(shape[0] / max(1, cells // max(1, shape[1]))))
    return spans(shape[0], max(1, ceil(shape[0] / count)))


def joined(blocks: Iterable[tuple[np.ndarray, ...]]) -> list[np.ndarray]:
    """Each array of the blocks' tuples, end to end."""
    return [np.concatenate(column) for column in zip(*blocks, strict=True)]


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """Holds BLAS to one thread while any caller is inside. The limit is process-wide."""

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self.limit = _blas().limit(limits=1)
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.limit.restore_original_limits()


serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(serial_blas, "lock", threading.Lock()))


def serially(function: Callable[..., Result], block: object, *shared: object) -> Result:
    """Call `function(block, *shared)` so that it starts no threads of its own."""
    token = _inside_block.set(True)
    try:
        return function(block, *shared)
    finally:
        _inside_block.reset(token)


def map_threads(
    function: Callable[..., Result], blocks: Iterable[object], *shared: object
) -> Iterator[Result]:
    """Yield `function(block, *shared)` in order, from this process. It may write into `shared`.

    Only a few blocks run ahead of the consumer, which bounds memory and lets Ctrl-C through.
    """
    blocks, workers = list(blocks), thread_count()
    with serial_blas:
        if len(blocks) < 2 or workers < 2 or _inside_block.get():
            yield from (function(block, *shared) for block in blocks)
            return
        # A pool for each call costs microseconds, and leaves no thread for a fork to lose.
        pool = ThreadPoolExecutor(workers)
        running: deque[Future[Result]] = deque()
        try:
            for block in blocks:
                running.append(pool.submit(serially, function, block, *shared))
                if len(running) > 2 * workers:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def map_blocks(
    function: Callable[..., Result], blocks: Iterable[object], *shared: object
) -> Iterator[Result]:
    """As `map_threads`, but on the cluster if one is in use: `function` must be pure and pickle."""
    client = _client.get()
    if client is None:
        return map_threads(function, blocks, *shared)
    return _map_workers(client, function, list(blocks), shared)


def _on_worker(function: Callable[..., Result], shared: tuple, block: object) -> Result:
    # Dask already runs a block on each of the worker's threads, so a block starts none.
    with serial_blas:
        return serially(function, block, *shared)


def _map_workers(
    client: Client, function: Callable[..., Result], blocks: list[object], shared: tuple
) -> Iterator[Result]:
    with serial_blas:  # as in map_threads, so that the consumer's own sums come out the same
        yield from map_cluster(client, partial(_on_worker, function, shared), blocks)


@contextmanager
def using(client: Client | None) -> Iterator[None]:
    """Send `map_blocks` to a dask.distributed `client`. None changes nothing."""
    if client is not None:
        check_client(client)
    token = _client.set(_client.get() if client is None else client)
    try:
        yield
    finally:
        _client.reset(token)
