"""Turn levels into the movements that similarities compare."""

from flockcast.preprocess.rows import summarize
from flockcast.preprocess.scaling import (
    FEWEST_POINTS,
    ROUNDING,
    Preprocessing,
    Scaling,
    moments,
    standardized,
    unit_rows,
    z_scores,
)

__all__ = [
    "FEWEST_POINTS",
    "ROUNDING",
    "Preprocessing",
    "Scaling",
    "moments",
    "standardized",
    "summarize",
    "unit_rows",
    "z_scores",
]
