"""How alike two series are: whole tables for users, and blocks for the solver."""

from flockcast.similarity.lagged import Lagged, lagged_correlation
from flockcast.similarity.measure import Similarity
from flockcast.similarity.overlap import correlation
from flockcast.similarity.pearson import Correlation, RankCorrelation
from flockcast.similarity.registry import NAMES, resolve
from flockcast.similarity.soft import GAK, SoftDTW
from flockcast.similarity.source import Source
from flockcast.similarity.warping import DTW, dtw

__all__ = [
    "DTW",
    "GAK",
    "NAMES",
    "Correlation",
    "Lagged",
    "RankCorrelation",
    "Similarity",
    "SoftDTW",
    "Source",
    "correlation",
    "dtw",
    "lagged_correlation",
    "resolve",
]
