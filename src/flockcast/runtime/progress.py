"""Progress of long loops. Silent unless a caller, such as the command line, is watching."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Item = TypeVar("Item")
Watcher = Callable[[Iterable[Any], str, int], Iterable[Any]]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


def track(items: Iterable[Item], label: str, total: int) -> Iterable[Item]:
    """Pass `items` through, showing the watcher how many of `total` are done."""
    watcher = _watcher.get()
    return items if watcher is None else watcher(items, label, total)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Let `watcher` wrap every tracked loop in this context."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)
