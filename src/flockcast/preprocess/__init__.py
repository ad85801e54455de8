"""Turn levels into the movements that similarities compare."""

from flockcast.preprocess.scaling import Preprocessing, Scaling, moments, standardized, z_scores

__all__ = ["Preprocessing", "Scaling", "moments", "standardized", "z_scores"]
