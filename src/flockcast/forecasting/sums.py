"""Sums over each group's members, to and from tiles."""

import numpy as np

from flockcast.runtime.jit import kernel
from flockcast.runtime.lanes import WIDTH
from flockcast.runtime.tiles import tiled


class GroupSums:
    """`sums`, shaped (groups, *shape), of blocks of tiles shaped (tiles, *shape, WIDTH)."""

    def __init__(self, labels: np.ndarray, shape: tuple[int, ...]) -> None:
        self.labels = tiled(labels, np.int64, spare=-1)
        self.sums = np.zeros((labels.max() + 1, *shape), np.float32)

    def add(self, block: slice, tiles: np.ndarray) -> None:
        self._exchange(block, tiles, True)

    def others(self, block: slice, tiles: np.ndarray) -> np.ndarray:
        """Replace each series' values in `tiles` by its group's sums less those values."""
        self._exchange(block, tiles, False)
        return tiles

    def _exchange(self, block: slice, tiles: np.ndarray, adding: bool) -> None:
        flat = tiles.reshape(len(tiles), -1, WIDTH), self.sums.reshape(len(self.sums), -1)
        _exchange(*flat, self.labels[block], adding)


def group_sums(tiles: np.ndarray, labels: np.ndarray) -> GroupSums:
    """The sums of all of `tiles`."""
    groups = GroupSums(labels, tiles.shape[1:-1])
    groups.add(slice(None), tiles)
    return groups


@kernel
def _exchange(tiles: np.ndarray, sums: np.ndarray, labels: np.ndarray, adding: bool) -> None:
    for b in range(len(tiles)):
        for lane in range(WIDTH):
            if labels[b, lane] >= 0:  # spare lanes have -1
                values, total = tiles[b, :, lane], sums[labels[b, lane]]
                if adding:
                    for j in range(len(total)):
                        total[j] += values[j]
                else:
                    for j in range(len(total)):
                        values[j] = total[j] - values[j]
