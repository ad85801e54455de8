"""Refuse work that cannot fit, before allocating for it."""

import psutil

from flockcast.errors import InputError


def require(n_bytes: float, what: str, remedy: str) -> None:
    """Raise an `InputError` if `what` needs more memory than is free."""
    free = psutil.virtual_memory().available
    if n_bytes > free:
        raise InputError(
            f"{what} needs {n_bytes / 2**30:,.1f} GiB of memory, "
            f"and {free / 2**30:,.1f} GiB is free. {remedy}"
        )
