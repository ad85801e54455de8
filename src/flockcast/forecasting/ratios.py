"""Each period over its local level: the raw material of a season."""

from typing import NamedTuple

import numpy as np

from flockcast.forecasting.cycles import Cycle
from flockcast.forecasting.filters import Turns, centred_mean, other_turns
from flockcast.forecasting.history import Tiles
from flockcast.runtime.jit import kernel
from flockcast.runtime.lanes import lanes
from flockcast.runtime.tiles import untiled, zeros

# The variance of a season that needs no evidence to be believed: swings of about 40%.
PLAUSIBLE = 0.15
_TINY = 1e-13


class Ratios(NamedTuple):
    """Tiles of ratios less 1 and of their weights, then variances, one for each series."""

    ratio: np.ndarray
    weight: np.ndarray
    variance: np.ndarray  # of the ratios
    noise: np.ndarray  # of what the season so far leaves
    signal: np.ndarray  # the most that the season's own is likely to be
    recency: np.ndarray  # (T,), and 0 outside the cycle

    def take(self, block: slice) -> "Ratios":
        return Ratios._make([*(each[block] for each in self[:-1]), self.recency])

    @classmethod
    def of(
        cls,
        tiles: Tiles,
        earlier: np.ndarray,
        season: np.ndarray,
        cycle: Cycle,
        pooled: bool,
        before: "Ratios | None",
    ) -> "Ratios":
        """Ratios net of `earlier` factors, to a level that is also net of `season`."""
        count, length, _ = tiles.y.shape
        half_life = max(cycle.width / (1 - cycle.decay), 60) if cycle.turn else length
        recency = np.exp2(-np.arange(length, 0, -1, dtype=np.float32) / half_life)
        recency *= cycle.position[:length] >= 0
        # A later round writes over the earlier one's arrays, which are large.
        ratio, weight = zeros(2, count, length) if before is None else before[:2]
        squares, counts, echoes = sums = zeros(3, count)
        work = zeros(4, length)
        _measure(*tiles[:2], earlier, season, cycle.width, recency, work, ratio, weight, sums)
        if before is not None:
            noise = (squares + before.noise) / (counts + 1) + _TINY
            return cls(ratio, weight, before.variance, noise, before.signal, recency)
        _echo(ratio, weight, recency, Turns.of(cycle.position), cycle.decay, work, echoes)
        # A few values can agree by chance, so a short series starts from the panel's variance.
        usual = np.median(untiled(squares / (counts + 1e-3), tiles.n))
        borrowed = 2 * pooled / (1 + counts / 4)
        variance = (squares + borrowed * usual) / (counts + borrowed + 1e-3) + _TINY
        signal = np.minimum(variance, np.maximum(echoes, PLAUSIBLE))
        return cls(ratio, weight, variance, variance, signal, recency)


@kernel
def _measure(
    y: np.ndarray,
    known: np.ndarray,
    earlier: np.ndarray,
    season: np.ndarray,
    width: int,
    recency: np.ndarray,
    work: np.ndarray,
    ratio: np.ndarray,
    weight: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Fill `ratio` and `weight`, and `sums` with the weighted squares left and their weight."""
    y, known, earlier, season = lanes((y, known, earlier, season))
    work, ratio, weight, sums = lanes((work, ratio, weight, sums))
    expected, exposure, sold, cover = work[0], work[1], work[2], work[3]
    for b in range(len(y)):
        for t in range(len(recency)):
            expected[t] = known[b, t] * earlier[b, t] * season[b, t]
        centred_mean(expected, width, exposure)
        centred_mean(y[b], width, sold)
        centred_mean(known[b], width, cover)
        squares = count = 0.0
        for t in range(len(recency)):
            level = sold[t] / (exposure[t] + 1e-9)
            # A ratio says little where few periods set the level, or where little was expected.
            trust = known[b, t] * min(1.5 * cover[t], 1) * min(max(2 * level, 0), 1)
            weight[b, t] = trust * min(earlier[b, t], 1)
            ratio[b, t] = y[b, t] / (max(level, 1e-6) * earlier[b, t]) - 1
            left, recent = ratio[b, t] + 1 - season[b, t], weight[b, t] * recency[t]
            squares, count = squares + recent * left * left, count + recent
        sums[0, b], sums[1, b] = squares, count


@kernel
def _echo(
    ratio: np.ndarray,
    weight: np.ndarray,
    recency: np.ndarray,
    turns: Turns,
    decay: float,
    work: np.ndarray,
    echoes: np.ndarray,
) -> None:
    """The covariance of ratios with those of other turns, less twice its standard error."""
    ratio, weight, turns, work, echoes = lanes((ratio, weight, turns, work, echoes))
    recent, weighted, other_weight, other_total = work[0], work[1], work[2], work[3]
    for b in range(len(ratio)):
        for t in range(len(recency)):
            recent[t] = weight[b, t] * recency[t]
            weighted[t] = recent[t] * ratio[b, t]
        other_turns(recent, turns, decay, np.bool_(True), other_weight)
        other_turns(weighted, turns, decay, np.bool_(True), other_total)
        total = squares = pairs = 0.0
        for t in range(len(recency)):
            product = weighted[t] * other_total[t]
            total, squares = total + product, squares + product * product
            pairs += recent[t] * other_weight[t]
        echoes[b] = (total - 2 * np.sqrt(squares)) / (pairs + 1e-6)
