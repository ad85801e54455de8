"""The one way that kernels are compiled."""

import inspect
import logging
import zlib
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.dispatcher import Dispatcher
from numba.core.extending import _Intrinsic

# Lets sums vectorize. Plain fastmath would also make isnan and isinf false.
REORDER = {"reassoc", "contract", "nsz"}
# A callee that is not inlined is compiled twice, with sums in different orders. A run that has
# just compiled would call one copy, and a run from the cache the other.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "forceinline": True}


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile `function` on first use, free of the GIL, and cache it on disk where possible."""
    if function is None:
        return partial(kernel, **options)
    options = {**_OPTIONS, **options}
    try:
        function.__qualname__ += f"_{_sources(function):08x}"
        return numba.njit(cache=True, **options)(function)
    except (RuntimeError, OSError):  # as in a read-only or zipped install
        return numba.njit(**options)(function)


def _sources(function: Callable[..., Any]) -> int:
    """A digest of the function's file, and of what that imports which could be compiled into it.

    numba watches only a kernel's own file. It names its cache after the kernel, so with this in
    the name an edit elsewhere cannot leave old code in use.
    """
    parts: list[object] = [_OPTIONS, _digest(Path(function.__code__.co_filename))]
    for name, value in function.__globals__.items():
        if name.isupper() and isinstance(value, int | float):
            parts.append(value)
        elif isinstance(value, Dispatcher) and value.__module__ != function.__module__:
            parts.append(value.py_func.__qualname__)
        elif isinstance(value, _Intrinsic):
            parts.append(_digest(Path(inspect.getfile(inspect.unwrap(value)))))
    return zlib.crc32(repr(parts).encode())


@cache
def _digest(file: Path) -> int:
    return zlib.crc32(file.read_bytes())


class _Announcer(event.Listener):
    """Explains the wait, once. numba sends its event only when the cache cannot serve a kernel."""

    said = False

    def on_start(self, started: event.Event) -> None:
        compiled = started.data["dispatcher"]
        if self.said or not str(compiled.__module__).startswith("flockcast."):
            return
        self.said = True
        logging.getLogger("flockcast").warning(
            "Compiling flockcast for this machine, which takes up to half a minute. %s",
            "Later runs reuse it."
            if compiled.stats.cache_path
            else "To keep it for later runs, set NUMBA_CACHE_DIR to a folder that can be written.",
        )

    def on_end(self, _: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
