"""A season's inputs: what the panel, the group and the series itself did at the other turns.

The group's are departures from the panel, and the series' own are departures from both. So a new
product, which has no other turn, gets its group's season whole.
"""

from typing import NamedTuple

import numpy as np

from flockcast.forecasting.cycles import Cycle
from flockcast.forecasting.filters import Turns, centred_mean, other_turns, turn_sums
from flockcast.forecasting.pooling import Pooling
from flockcast.forecasting.ratios import PLAUSIBLE, Ratios
from flockcast.forecasting.sums import GroupSums
from flockcast.runtime.jit import kernel
from flockcast.runtime.lanes import lanes
from flockcast.runtime.tiles import repeated, tile_blocks, tiled, untiled, zeros

_GROUP_DOUBT = 0.6  # members' worth of evidence that a group has no shape of its own


class _Lens(NamedTuple):
    """How a source is looked at."""

    turns: Turns
    decay: float
    blurs: np.ndarray
    work: np.ndarray  # (4, T + h) scratch


class Witnesses:
    """Builds `count` inputs for a block of tiles, with one more row left free for the target.

    A source's votes are its weighted ratios and their weights, shaped (tiles, 2, T, WIDTH).
    """

    def __init__(self, ratios: Ratios, n: int, cycle: Cycle, pooling: Pooling) -> None:
        length, periods = len(ratios.recency), len(cycle.position)
        blocks = tile_blocks(ratios.ratio)
        blurs, self.ratios = np.array(cycle.blurs, np.int64), ratios
        self.lens = _Lens(Turns.of(cycle.position), cycle.decay, blurs, zeros(4, periods))
        self.views, self.drivers = 2 + len(blurs), repeated(_news(cycle, length))
        self.own = self.views * (pooling.pooled + (pooling.labels is not None))
        self.count = self.own + self.views + 1 + len(self.drivers)
        self.x = zeros(blocks[0].stop, self.count + 1, periods)
        self.votes = zeros(blocks[0].stop, 2, length)
        self.reach = np.sqrt(np.minimum(ratios.noise, PLAUSIBLE))  # how far a driver may move it
        self.groups: GroupSums | None = None
        if pooling.pooled:
            self.reach = np.sqrt(self.reach * np.median(untiled(self.reach, n)))
            self._ask_panel(np.median(untiled(ratios.noise, n)), blocks)
        if pooling.labels is not None:
            # In its group, the less noisy a series is, the more it counts.
            self.say = np.maximum(1 - 0.9 * ratios.noise / ratios.variance, 0.1)
            self.size = np.sqrt(ratios.variance)
            self.sure = tiled(np.ones(n) if pooling.sure is None else pooling.sure)
            self.groups = GroupSums(pooling.labels, (2, length))
            for block in blocks:
                self.groups.add(block, self._group_votes(block))

    def of(self, block: slice) -> np.ndarray:
        """The inputs, shaped (tiles, count + 1, T + h, WIDTH). The next call writes over them."""
        ratios, x = self.ratios.take(block), self.x[: block.stop - block.start]
        ones = np.ones_like(ratios.noise)
        if self.groups is not None:
            mates = self.groups.others(block, self._group_votes(block))
            size = self.size[block] * self.sure[block]
            _view(mates, size, _GROUP_DOUBT * ones, self.lens, 0, self.views, x)
        own = self._votes(block, ones, ones, np.zeros_like(ratios.recency))
        _view(own, ones, ratios.noise / ratios.signal, self.lens, self.own, self.own, x)
        _finish(ratios.noise, self.views, self.drivers, self.reach[block], x)
        return x

    def _ask_panel(self, typical: np.float32, blocks: list[slice]) -> None:
        say, votes = 2 * typical / (self.ratios.noise + typical), np.zeros_like(self.votes[:1])
        ones, level = np.ones_like(say), np.zeros_like(self.ratios.recency)
        for block in blocks:
            votes += self._votes(block, say[block], ones[block], level).sum(axis=0)
        votes[...] = votes.sum(axis=-1, keepdims=True)
        self.panel = votes[0, 0, :, 0] / (votes[0, 1, :, 0] + 1e-9)
        _view(votes, ones, ones * max(1, typical / PLAUSIBLE), self.lens, 0, 0, self.x[:1])
        self.x[1:, : self.views] = self.x[0, : self.views]

    def _group_votes(self, block: slice) -> np.ndarray:
        return self._votes(block, self.say[block], self.size[block], self.panel)

    def _votes(
        self, block: slice, say: np.ndarray, size: np.ndarray, usual: np.ndarray
    ) -> np.ndarray:
        votes = self.votes[: len(say)]
        _vote(self.ratios.ratio[block], self.ratios.weight[block], say, size, usual, votes)
        return votes


def _news(cycle: Cycle, length: int) -> np.ndarray:
    """The season already holds a driver's usual value, so only its departure from that is news."""
    rows = np.vstack([np.ones(length), cycle.drivers[:, :length]])
    sums = untiled(turn_sums(tiled(rows), cycle.position, cycle.decay), len(rows))
    return (cycle.drivers - sums[1:] / (sums[0] + 1e-9)) * (sums[0] > 0)


@kernel
def _vote(
    ratio: np.ndarray,
    weight: np.ndarray,
    say: np.ndarray,
    size: np.ndarray,
    usual: np.ndarray,
    votes: np.ndarray,
) -> None:
    """Votes for the departures from the `usual` ratios, in units of each series' `size`."""
    ratio, weight, say, size, votes = lanes((ratio, weight, say, size, votes))
    for b in range(len(votes)):
        unit = 1 / size[b]
        for t in range(len(usual)):
            votes[b, 1, t] = trust = weight[b, t] * say[b]
            votes[b, 0, t] = trust * (ratio[b, t] - usual[t]) * unit


@kernel
def _view(
    votes: np.ndarray,
    size: np.ndarray,
    doubts: np.ndarray,
    lens: _Lens,
    said: int,
    first: int,
    x: np.ndarray,
) -> None:
    """From row `first` of `x`: the votes' mean at the other turns, the latest turns, and blurs.

    The mean is less those of the sources in the first `said` rows.
    """
    votes, size, doubts, (turns, decay, blurs, work), x = lanes((votes, size, doubts, lens, x))
    total, weight, near_total, near_weight = work[0], work[1], work[2], work[3]
    for b in range(len(x)):
        for k in range(4):
            # In the latest turns, the last few count for far more.
            other_turns(votes[b, k % 2], turns, decay if k < 2 else decay**5, k < 2, work[k])
        doubt = doubts[b] + 1e-6
        for t in range(len(total)):
            weight[t], latest = max(weight[t], 0), max(near_weight[t], 0)
            usual = total[t] / (weight[t] + 1e-6)
            x[b, first + 1, t] = size[b] * (near_total[t] - latest * usual) / (latest + doubt)
            total[t] *= size[b]
            for source in range(0, said, 2 + len(blurs)):
                total[t] -= x[b, source, t] * weight[t]
            x[b, first, t] = total[t] / (weight[t] + doubt)
        for k in range(len(blurs)):
            for side in range(2):
                centred_mean(work[side], blurs[k], work[2 + side])
            for t in range(len(total)):
                blurred = near_total[t] / (near_weight[t] + doubt)
                x[b, first + 2 + k, t] = (blurred - x[b, first, t]) * (turns.position[t] >= 0)


@kernel
def _finish(
    noise: np.ndarray, views: int, drivers: np.ndarray, reach: np.ndarray, x: np.ndarray
) -> None:
    """The last inputs: the sources' sum where it stands clear of the noise, and the drivers.

    A few bold peaks can then be trusted otherwise than all the small ripples.
    """
    noise, drivers, reach, x = lanes((noise, drivers, reach, x))
    bold = x.shape[1] - len(drivers) - 2
    for b in range(len(x)):
        for t in range(x.shape[2]):
            said = 0.0
            for source in range(0, bold, views):
                said += x[b, source, t]
            x[b, bold, t] = said * said * said / (said * said + 4 * noise[b])
        for k in range(len(drivers)):
            for t in range(x.shape[2]):
                x[b, bold + 1 + k, t] = drivers[k, t] * reach[b]
