"""The errors and warnings that flockcast raises."""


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
