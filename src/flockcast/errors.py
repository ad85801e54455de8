"""The errors and warnings that flockcast raises."""

from numbers import Integral


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause and the remedy."""


class NotConvergedError(RuntimeError):
    """Message passing never settled, and there is no polished answer to offer instead."""


class FlockcastWarning(UserWarning):
    """Base of every warning from flockcast."""


class DataWarning(FlockcastWarning):
    """The input is usable, but may not be what was meant."""


class GroupingWarning(FlockcastWarning):
    """The groups are unlikely to be useful as they stand."""


class ConvergenceWarning(FlockcastWarning):
    """Message passing never settled."""


def whole_number(name: str, value: object, least: int = 1) -> int:
    """`value` as an int, or an `InputError` that names the option."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
