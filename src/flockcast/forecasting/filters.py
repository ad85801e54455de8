"""Averages along time. The kernels take one tile, and the functions after them any number."""

from typing import NamedTuple

import numpy as np

from flockcast.runtime.jit import kernel
from flockcast.runtime.lanes import lanes, widened
from flockcast.runtime.tiles import zeros


class Turns(NamedTuple):
    """Each period's position in a cycle or -1, and scratch for a sum at every position."""

    position: np.ndarray
    carried: np.ndarray

    @classmethod
    def of(cls, position: np.ndarray) -> "Turns":
        return cls(position, zeros(position.max() + 1))


@kernel
def running_mean(x: np.ndarray, weight: np.ndarray, speed: float, out: np.ndarray) -> None:
    """The exponentially weighted mean up to each period.

    Old values fade only as fast as new weight arrives, so a gap leaves the mean as it was.
    """
    x, weight, out = lanes((x, weight, out))
    total, count = 0.0, 1e-30
    for t in range(len(x)):
        kept = 1 - speed * weight[t]
        total, count = total * kept + weight[t] * x[t], count * kept + weight[t]
        out[t] = total / count


@kernel
def centred_mean(x: np.ndarray, width: int, out: np.ndarray) -> None:
    """The mean of `width` periods around each, with zeros beyond the ends.

    An even width takes half of each end period, so that it stays centred.
    """
    x, out = lanes((x, out))
    reach, share = width // 2, 0.5 / width
    total = widened(0.0)  # in float32 a large value would leave a trace once it has passed
    for t in range(-reach, len(x)):
        before = total
        if t + reach < len(x):
            total += x[t + reach]
        if t + reach >= width:
            total -= x[t + reach - width]
        if t >= 0:
            out[t] = share * (total + (total if width % 2 else before))


@kernel
def other_turns(
    x: np.ndarray, turns: Turns, decay: float, both_ways: bool, out: np.ndarray
) -> None:
    """For each period, the decayed sum of `x` at the other periods of the same position.

    `out` may run past `x` into the future. Without `both_ways` only earlier periods count.
    """
    x, (position, carried), out = lanes((x, turns, out))
    for place in range(len(carried)):
        carried[place] = 0.0
    for t in range(len(out)):
        out[t] = 0.0
        if position[t] >= 0:
            out[t] = carried[position[t]]
            if t < len(x):
                carried[position[t]] = out[t] * decay + x[t]
    if both_ways:
        for place in range(len(carried)):
            carried[place] = 0.0
        for t in range(len(x) - 1, -1, -1):
            if position[t] >= 0:
                later = carried[position[t]]
                out[t] += later
                carried[position[t]] = later * decay + x[t]


@kernel
def _centred_means(x: np.ndarray, width: int, out: np.ndarray) -> None:
    x, out = lanes((x, out))
    for b in range(len(x)):
        centred_mean(x[b], width, out[b])


@kernel
def _turn_sums(x: np.ndarray, turns: Turns, decay: float, both_ways: bool, out: np.ndarray) -> None:
    x, turns, out = lanes((x, turns, out))
    for b in range(len(x)):
        other_turns(x[b], turns, decay, both_ways, out[b])


def centred_means(tiles: np.ndarray, width: int) -> np.ndarray:
    """`centred_mean` of every tile."""
    _centred_means(tiles, width, out := zeros(*tiles.shape[:2]))
    return out


def turn_sums(tiles: np.ndarray, position: np.ndarray, decay: float = 1.0) -> np.ndarray:
    """`other_turns` of every tile, both ways, for all the periods of `position`."""
    _turn_sums(tiles, Turns.of(position), decay, True, out := zeros(len(tiles), len(position)))
    return out
