"""The one way that kernels are compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba

# Lets sums vectorize. Plain fastmath would also make isnan and isinf false.
REORDER = {"reassoc", "contract", "nsz"}


def kernel(function: Callable[..., Any] | None = None, **options: Any) -> Any:
    """Compile `function` on first use, free of the GIL, and cache it on disk where possible."""
    if function is None:
        return partial(kernel, **options)
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **options}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # no folder is writable, as in a read-only install
        return numba.njit(**options)(function)
