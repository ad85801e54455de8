"""Each point's best neighbours in descending order, lengthened on demand."""

import copy
import threading

import numpy as np

from flockcast.errors import Message, option
from flockcast.runtime.blocks import map_threads, spans
from flockcast.runtime.memory import require
from flockcast.solver.neighbours import selection, streaming
from flockcast.solver.neighbours.quantiles import table_quantile
from flockcast.solver.neighbours.selection import Lists
from flockcast.solver.neighbours.tables import DenseTable, SimilarityTable, SparseTable, as_source

STORED_DEPTH = 48
STREAMED_DEPTH = 192
TOO_DEEP = Message(
    "Large groups need long neighbour lists. Raise ",
    option("preference"),
    ", ask for a count with ",
    option("n_groups"),
    ", or group the series in parts with ",
    option("by"),
    ".",
)


def check_room(n_bytes: float, what: str) -> None:
    """`require`, skipped for sizes at which asking the system costs more than the work."""
    if n_bytes > 2**26:
        require(n_bytes, what, TOO_DEEP)


class Neighbours:
    """The solver's view of a table: a dense array, a SciPy sparse table or a `Source`.

    Build one to solve the same table several times: the lists are selected once, and grow as
    solves need them to. Threads may share it. The table must not change while it is in use.
    `depth` is how many entries of each row of a stored table are listed at first.

    Examples:
        >>> from flockcast.solver import Neighbours
        >>> x = np.array([0, 1, 2, 10, 11, 12])
        >>> neighbours = Neighbours(-abs(x[:, None] - x))
        >>> [len(fc.affinity_propagation(neighbours, preference=p).exemplars) for p in (-5, 0)]
        [2, 6]
    """

    def __init__(self, table: SimilarityTable, depth: int | None = None) -> None:
        self.source = streaming.stored_if_small(as_source(table))
        self.n = n = self.source.n
        self.columns = np.arange(n, dtype=np.int32)
        self._lock = threading.Lock()
        self._quantiles: dict[float, float] = {}
        # Whether a row is cheap to read again.
        self.stored = isinstance(self.source, DenseTable | SparseTable)
        if isinstance(self.source, DenseTable):
            self._select(depth or STORED_DEPTH)
        elif isinstance(self.source, SparseTable):
            self._file([self.source.entries()], np.full(n, -np.inf))
        else:
            self._file(*streaming.best_entries(self.source, STREAMED_DEPTH))

    def __repr__(self) -> str:
        return f"Neighbours({self.n:,} points, {self.lists.length.mean():.0f} listed a point)"

    def quantile(self, q: float = 0.5) -> float:
        """The `q` quantile of the allowed similarities off the diagonal."""
        if q not in self._quantiles:
            self._quantiles[q] = table_quantile(self.source, q)
        return self._quantiles[q]

    def among(self, columns: np.ndarray) -> "Neighbours":
        """Lists in which only the ascending `columns` appear."""
        narrowed = copy.copy(self)
        narrowed.columns, narrowed.stored = columns.astype(np.int32), True
        narrowed._select(STORED_DEPTH)
        return narrowed

    def _select(self, depth: int) -> None:
        start, length = np.zeros((2, self.n), np.int64)
        self.lists, self._end = Lists(start, length, np.full(self.n, np.inf), *_pool(0)), 0
        self.extend(np.arange(self.n), depth)

    def extend(self, rows: np.ndarray, depth: np.ndarray | int) -> Lists:
        """Lengthen `rows` to at least `depth` entries, or all they have, and return the lists.

        Lists handed out earlier stay valid: their part of the pool is never written again.
        """
        with self._lock:
            lists = self.lists
            depth = np.minimum(np.broadcast_to(depth, rows.shape), len(self.columns) + 1)
            short = (lists.length[rows] < depth) & (lists.floor[rows] > -np.inf)
            if not short.any():
                return lists
            tasks = self._batches(rows[short], depth[short])
            lists, end = self._with_room(sum(len(part) * want for part, want in tasks))
            mark = np.full(self.n, -1)
            for found, (part, want) in zip(map_threads(self._fetch, tasks), tasks, strict=True):
                # Only where ties fall differently can a row outgrow `want`.
                if end + len(part) * want + lists.length[part].sum() > len(lists.column):
                    self.lists, self._end = lists, end
                    lists, end = self._with_room(2 * len(part) * want)
                end = selection.append_rows(lists, end, part, found, mark)
            self.lists, self._end = lists, end
            return lists

    def _batches(self, rows: np.ndarray, depth: np.ndarray) -> list[tuple[np.ndarray, int]]:
        """Rows of like depth together, in blocks of bounded size."""
        pairs = streaming.pairs_per_task(self.source, 2**20 if self.stored else 2**23)
        size = max(1, pairs // len(self.columns))
        order = np.argsort(depth, kind="stable")
        return [(rows[order[at]], int(depth[order[at]][-1])) for at in spans(len(rows), size)]

    def _fetch(self, task: tuple[np.ndarray, int]) -> tuple[np.ndarray, ...]:
        rows, want = task
        block = streaming.block_with_best(self.source, rows, self.columns, want)
        return selection.highest(block, rows, self.columns, want)

    def _with_room(self, extra: int) -> tuple[Lists, int]:
        """A private copy of the row records, over a pool with `extra` free entries at its end."""
        old = self.lists
        start, end, index, value = old.start.copy(), self._end, old.column, old.value
        if end + extra > len(index):
            start, end = np.cumsum(old.length) - old.length, int(old.length.sum())
            index, value = _pool(end + extra)
            selection.copy_rows(old, start, index, value)
        return Lists(start, old.length.copy(), old.floor.copy(), index, value), end

    def _file(self, batches: list[streaming.Entries], floor: np.ndarray) -> None:
        """Make the lists from loose entries, freeing each batch once it is filed."""
        length = np.zeros(self.n, np.int64)
        for rows, _, _ in batches:
            length += np.bincount(rows, minlength=self.n)
        start, self._end = np.cumsum(length) - length, int(length.sum())
        index, value = _pool(self._end)
        cursor = start.copy()
        while batches:
            rows, columns, values = batches.pop()
            selection.scatter(rows, columns, values.astype(np.float64), cursor, index, value)

        def order(part: slice) -> None:
            room = selection.sorting_room(length[part].max())
            selection.sort_rows(index, value, start[part], length[part], room)

        list(map_threads(order, spans(self.n, 4096)))
        self.lists = Lists(start, length, floor, index, value)


def _pool(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Room for `size` entries and as many again. Pages cost nothing until they are written."""
    check_room(12 * size, "Listing the neighbours")
    return np.empty(2 * size, np.int32), np.empty(2 * size)
