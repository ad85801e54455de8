"""Tell direct leads from those that a third series explains."""

import numpy as np

LINKS = np.array(["direct", "chain", "common leader"], object)
# Of each follower's leaders, this many of the strongest are tried as the third series.
_MOST_TRIED = 32


def explain(leads: np.ndarray, n_series: int) -> tuple[np.ndarray, np.ndarray]:
    """Each lead's position in LINKS, and the series that explains it (-1 if it is direct).

    A third series explains `i → k` if it leads `k`, and follows `i` (a chain) or leads `i` (a
    common leader); both of those edges are stronger; their lags add up; and the product of
    their correlations accounts for at least half of this one.
    """
    link, via = np.zeros(len(leads), np.int8), np.full(len(leads), -1)
    leader, follower = leads["leader"].astype(np.int64), leads["follower"].astype(np.int64)
    lag, r = leads["lag"], leads["correlation"]

    def pair_key(one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.minimum(one, other) * n_series + np.maximum(one, other)

    keys = pair_key(leader, follower)
    by_pair = np.argsort(keys)
    keys = keys[by_pair]
    incoming = np.lexsort((-np.abs(r), follower))
    strongest = np.searchsorted(follower[incoming], follower)
    rank = np.argsort(incoming) - strongest  # among the edges into the same follower

    for tried in range(_MOST_TRIED):
        edge = np.flatnonzero((rank > tried) & (via < 0))
        last = incoming[strongest[edge] + tried]
        wanted = pair_key(leader[edge], leader[last])
        at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        first = by_pair[at]
        chain = leader[first] == leader[edge]
        total = lag[last] + np.where(chain, lag[first], -lag[first])
        explained = (
            (keys[at] == wanted)
            & (np.abs(r[first]) >= np.abs(r[edge]))
            & (np.abs(total - lag[edge]) <= np.ceil((lag[edge] - 1) / 5))  # long lags blur
            & (r[first] * r[last] / r[edge] >= 0.5)
        )
        via[edge[explained]] = leader[last[explained]]
        link[edge[explained]] = np.where(chain[explained], 1, 2)
    return link, via
