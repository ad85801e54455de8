"""One pass over a table that is computed in tiles: keep it all if small, or only its best pairs."""

import numpy as np
from numpy import uint64

from flockcast.runtime.blocks import map_blocks, spans
from flockcast.runtime.progress import track
from flockcast.similarity.source import Index, Source
from flockcast.solver.compiling import in_place
from flockcast.solver.neighbours.selection import highest
from flockcast.solver.neighbours.tables import DenseTable, SparseTable, check_block

Entries = tuple[np.ndarray, np.ndarray, np.ndarray]

STORED_POINTS = 5000  # up to here a computed table is kept whole: 100 MB in float32
TILE = 512  # a tile of this side stays in a core's cache
TASK_NANOSECONDS = 4e8  # Ctrl-C waits for the tasks that are running
SAMPLED_RANK = 6
FIRST_COLUMNS = 12  # for each entry wanted
COSTLY = 50  # nanoseconds a pair, from which a source gains by knowing what it may skip


def pairs_per_task(source: Source, most: int) -> int:
    """How many similarities to compute between two chances for Ctrl-C."""
    return max(1, min(most, int(TASK_NANOSECONDS / source.pair_cost)))


def _tiles(source: Source, side: int, run: int) -> list[tuple[slice, list[slice]]]:
    """Runs of tiles that cover the table, or its upper half if it is symmetric."""
    pairs = pairs_per_task(source, side * side * run)
    while side > 32 and side * side > pairs:
        side //= 2
    parts, run = spans(source.n, side), max(1, pairs // side**2)
    return [
        (rows, parts[first : first + run])
        for place, rows in enumerate(parts)
        for first in range(place if source.symmetric else 0, len(parts), run)
    ]


def _run_of_tiles(task: tuple[slice, list[slice]], source: Source) -> list[np.ndarray]:
    rows, run = task
    return [source.block(rows, columns) for columns in run]


def stored_if_small(source: Source) -> Source:
    """A small computed table as an array, so that no pair is ever computed again."""
    if isinstance(source, DenseTable | SparseTable) or source.n > STORED_POINTS:
        return source
    tasks = _tiles(source, TILE // 2, 4)
    runs = track(map_blocks(_run_of_tiles, tasks, source), "Similarities", len(tasks))
    table = np.empty(0)
    for tiles, (rows, run) in zip(runs, tasks, strict=True):
        if not table.size:
            table = np.empty((source.n, source.n), np.result_type(tiles[0], np.float32))
        for tile, columns in zip(tiles, run, strict=True):
            table[rows, columns] = tile
            if source.symmetric and rows != columns:
                table[columns, rows] = tile.T
    return DenseTable(table)


def block_with_best(source: Source, rows: np.ndarray, columns: np.ndarray, want: int) -> np.ndarray:
    """The table's `rows` at its ascending `columns`, of which only the `want` best are sure."""
    run: Index = slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows
    first = FIRST_COLUMNS * want
    if source.pair_cost <= COSTLY or len(columns) < 2 * first:
        return source.block(run, slice(0, source.n) if len(columns) == source.n else columns)
    # The first columns give a floor of their own, below which the others can be skipped.
    head = source.block(run, columns[:first])
    floor = _at_rank(head, rows, columns[:first], want)
    return np.hstack([head, source.block(run, columns[first:], floor)])


def _at_rank(block: np.ndarray, rows: np.ndarray, columns: np.ndarray, rank: int) -> np.ndarray:
    """Each row's entry of that rank, or -inf if it has too few."""
    _, values, count = highest(block, rows, columns, rank)
    return np.where(count == rank, values[:, -1], -np.inf).astype(block.dtype)


def _sampled_floors(strip: slice, source: Source, columns: np.ndarray) -> np.ndarray:
    rows = np.arange(strip.start, strip.stop)
    block = block_with_best(source, rows, columns, SAMPLED_RANK)
    return _at_rank(block, rows, columns, SAMPLED_RANK)


@in_place
def _above(
    tile: np.ndarray,
    row_floor: np.ndarray,
    column_floor: np.ndarray,
    flags: np.ndarray,
    words: np.ndarray,
    hits: np.ndarray,
) -> np.int64:
    """Flat positions of the entries above their row's or their column's floor, and of NaN."""
    count, width = uint64(0), uint64(tile.shape[1])
    for i in range(uint64(len(tile))):
        floor = row_floor[i]
        for j in range(width):
            flags[j] = not ((tile[i, j] <= floor) & (tile[i, j] <= column_floor[j]))
        # Hits are rare, so look at eight flags at a time.
        for word in range(uint64(len(words))):
            if words[word]:
                for j in range(uint64(8) * word, uint64(8) * word + uint64(8)):
                    hits[count] = i * width + j
                    count += uint64(flags[j])
    return np.int64(count)


def _best_entries(task: tuple[slice, list[slice]], source: Source, floor: np.ndarray) -> Entries:
    (rows, run), costly, parts = task, source.pair_cost > COSTLY, []
    if costly:  # few pairs of a row survive, and it takes many to fill a vector's lanes
        run = [slice(run[0].start, run[-1].stop)]
    width = max(columns.stop - columns.start for columns in run)
    hits = np.empty((rows.stop - rows.start) * width + 8, np.int32)
    for columns in run:
        mirrored = (np.arange(columns.start, columns.stop) >= rows.stop) & source.symmetric
        column_floor = np.where(mirrored, floor[columns], np.inf)
        lowest = np.minimum.outer(floor[rows], column_floor) if costly else None
        tile = np.ascontiguousarray(source.block(rows, columns, lowest), floor.dtype)
        flags = np.zeros(-(-tile.shape[1] // 8) * 8, np.uint8)
        found = hits[: _above(tile, floor[rows], column_floor, flags, flags.view(np.uint64), hits)]
        i, k = np.divmod(found, np.int32(tile.shape[1]))
        parts.append((i + rows.start, k + columns.start, tile.take(found)))
    i, k, values = (np.concatenate(part) for part in zip(*parts, strict=True))
    for at in np.flatnonzero(~(values < np.inf))[:1]:
        check_block(values[None, at : at + 1], i[at:], k[at:])
    own = (values > floor[i]) & (i != k)
    mirror = (values > floor[k]) & (k >= rows.stop) & source.symmetric
    return (
        np.concatenate([i[own], k[mirror]]),
        np.concatenate([k[own], i[mirror]]),
        np.concatenate([values[own], values[mirror]]),
    )


def best_entries(source: Source, depth: int) -> tuple[list[Entries], np.ndarray]:
    """About `depth` entries a row, and the floor that each row's other entries do not exceed.

    Floors come first, from a sample of columns. Tiles then need nothing from one another, so they
    can run anywhere and in any order, and a costly source can skip pairs below the floor.
    """
    n = source.n
    sample = np.random.default_rng(0).permutation(n)[: max(n * SAMPLED_RANK // depth, SAMPLED_RANK)]
    strips = spans(n, max(1, pairs_per_task(source, 4 * TILE * TILE) // len(sample)))
    floors = map_blocks(_sampled_floors, strips, source, np.sort(sample).astype(np.int32))
    floor = np.concatenate(list(track(floors, "Sampling similarities", len(strips))))
    tasks = _tiles(source, TILE, 8)
    entries = map_blocks(_best_entries, tasks, source, floor)
    return list(track(entries, "Similarities", len(tasks))), floor.astype(np.float64)
