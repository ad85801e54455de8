"""exp and log by short series, which run in lanes where the library's own cannot."""

import math

from flockcast.runtime.jit import kernel

_MIDDLE, _LOG_MIDDLE = math.sqrt(1.5), math.log(1.5) / 2


@kernel
def exp(x: float) -> float:
    """The 32nd power of a series. In float64 it is within 1e-9 for any x up to 0."""
    v = max(x, -32.0) * (1 / 32)
    value = 1 + v * (1 + v * (1 / 2 + v * (1 / 6 + v * (1 / 24 + v * (1 / 120 + v * (1 / 720))))))
    for _ in range(5):
        value *= value
    return value


@kernel
def log_ratio(top: float, bottom: float) -> float:
    """log(top / bottom), to 1e-9 for a ratio from ½ to 3, by the series of artanh."""
    z = (top - _MIDDLE * bottom) / (top + _MIDDLE * bottom)
    w = z * z
    tail = 2 / 11 + w * (2 / 13 + w * (2 / 15 + w * (2 / 17 + w * (2 / 19 + w * (2 / 21)))))
    return _LOG_MIDDLE + z * (2 + w * (2 / 3 + w * (2 / 5 + w * (2 / 7 + w * (2 / 9 + w * tail)))))
