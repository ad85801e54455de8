"""Turn levels into the movements that similarities compare."""

from flockcast.preprocess.scaling import Preprocessing, Scaling, moments, row_blocks

__all__ = ["Preprocessing", "Scaling", "moments", "row_blocks"]
