"""Work on several windows at once, so that the serial stages of one leave no core idle."""

from collections.abc import Callable, Iterator
from contextvars import copy_context
from functools import partial
from threading import Semaphore

from flockcast.panel import Panel
from flockcast.runtime.blocks import Result, map_threads, serially, thread_count

_FEWEST_CELLS = 2**15  # a smaller fit is mostly Python, so threads would only queue for the GIL
_CELLS_AT_ONCE = 2**23  # under 1 GiB of working memory


def windows_at_once(panel: Panel) -> int:
    """How many windows of `panel` are worth fitting together, within a fixed amount of memory."""
    cells = panel.values.size * (1 + len(panel.covariates))
    return 1 if cells < _FEWEST_CELLS else max(_CELLS_AT_ONCE // cells, 1)


def overlapped(work: Callable[[int], Result], count: int, at_once: int) -> Iterator[Result]:
    """Yield `work(0)`, `work(1)` and so on in order, with at most `at_once` of them running."""
    if at_once < 2:
        return map(work, range(count))
    caller, room = copy_context(), Semaphore(at_once)
    # While every core has a window, more threads would only queue for the GIL.
    crowded = count - count % thread_count() if at_once >= thread_count() else 0

    def run(place: int) -> Result:
        with room:
            return caller.copy().run(partial(serially, work) if place < crowded else work, place)

    return map_threads(run, range(count))
