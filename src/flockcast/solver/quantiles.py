"""Quantiles of a table's allowed entries, from which preferences are taken."""

import numpy as np

from flockcast.runtime.blocks import map_threads, spans
from flockcast.similarity.source import Source
from flockcast.solver.tables import DenseTable, SparseTable

SAMPLE_SIDE = 32
SAMPLE_TILES = 1024


def table_quantile(source: Source, q: float, *, diagonal: bool = False) -> float:
    """Exact for a stored table, and from a seeded sample of a million pairs otherwise.

    Forbidden pairs are left out, and a table with no allowed pair gives 0.
    """
    if isinstance(source, DenseTable):
        return _dense_quantile(source, q, diagonal)
    values = source.entries()[2] if isinstance(source, SparseTable) else _sample(source)
    return _interpolate(values, q * (len(values) - 1))


def _interpolate(values: np.ndarray, rank: float) -> float:
    if not len(values):
        return 0.0
    below = int(rank)
    values = np.partition(values, below)
    low = float(values[below])
    if rank == below:
        return low
    return (1 - (rank - below)) * low + (rank - below) * float(values[below + 1 :].min())


def _sample(source: Source) -> np.ndarray:
    """Many small tiles, since the pairs of one large tile would share too few points."""
    rng = np.random.default_rng(0)
    size = min(2 * SAMPLE_SIDE, source.n)
    draws = [rng.choice(source.n, size, replace=False) for _ in range(SAMPLE_TILES)]
    tiles = map_threads(lambda points: source.block(points[::2], points[1::2]).ravel(), draws)
    values = np.concatenate(list(tiles))
    return values[values > -np.inf]


def _dense_quantile(source: DenseTable, q: float, diagonal: bool) -> float:
    """Bracket the answer from a sample, so that one pass need keep only what lies between."""
    n = source.n
    brackets = [(-np.inf, np.inf)]
    if n > 256:
        rows, columns = np.random.default_rng(0).integers(n, size=(2, min(32 * n, 2**16)))
        sample = source.table[rows, columns][(rows != columns) | diagonal].astype(source.dtype)
        sample = np.concatenate([[-np.inf], np.sort(sample[sample > -np.inf]), [np.inf]])
        ranks = q * len(sample) + np.array([-2, 2]) * np.sqrt(len(sample))
        brackets.insert(0, tuple(sample[ranks.astype(int).clip(0, len(sample) - 1)].tolist()))
    for low, high in brackets:
        strips = spans(n, max(1, 2**18 // n))
        parts = list(map_threads(_tally, strips, source, low, high, diagonal))
        allowed, under, to_low, to_high = np.sum([counts for counts, _ in parts], axis=0)
        rank = q * (allowed - 1)
        if allowed and under <= rank <= to_high - 1:
            # Entries equal to an end of the bracket may be very many, so they were only counted.
            inside = np.concatenate([[low], *(values for _, values in parts), [high]])
            return _interpolate(inside, float(np.clip(rank - to_low + 1, 0, len(inside) - 1)))
    return 0.0


def _tally(
    rows: slice, source: DenseTable, low: float, high: float, diagonal: bool
) -> tuple[list[int], np.ndarray]:
    """Counts of the allowed entries: all, < low, <= low and <= high. And those strictly between."""
    values = source.block(rows, slice(0, source.n))
    if not diagonal:
        values = values.copy()
        np.fill_diagonal(values[:, rows.start :], -np.inf)
    forbidden = np.count_nonzero(values == -np.inf)
    over = values > low
    counts = [
        values.size,
        max(np.count_nonzero(values < low), forbidden),
        values.size - np.count_nonzero(over),
        np.count_nonzero(values <= high),
    ]
    return [int(count - forbidden) for count in counts], values[over & (values < high)]
