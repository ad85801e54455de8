"""How alike two series are: whole tables for users, and blocks for the solver."""

from flockcast.similarity.measure import Similarity
from flockcast.similarity.pearson import Correlation, RankCorrelation
from flockcast.similarity.registry import NAMES, resolve
from flockcast.similarity.source import Source

__all__ = ["NAMES", "Correlation", "RankCorrelation", "Similarity", "Source", "resolve"]
