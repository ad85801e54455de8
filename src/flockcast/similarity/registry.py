"""From what a user writes for `similarity=` to a `Similarity`."""

from typing import Any

from flockcast.similarity.measure import Similarity
from flockcast.similarity.pearson import Correlation, RankCorrelation

NAMES = ("correlation", "rank", "dtw", "lagged", "softdtw", "gak")


def resolve(spec: Any, radius: int | None = None, max_lag: int | None = None) -> Similarity:
    """The similarity that `spec` stands for."""
    if isinstance(spec, Similarity):
        return spec
    name = spec["name"] if isinstance(spec, dict) else spec
    return {"correlation": Correlation, "rank": RankCorrelation}[name]()
