"""Panels to try flockcast on: one of published grocery sales, and a simulator."""

from flockcast.datasets.bundled import GROCERY_PATH, grocery
from flockcast.datasets.simulation import Simulation, simulate

__all__ = ["GROCERY_PATH", "Simulation", "grocery", "simulate"]
