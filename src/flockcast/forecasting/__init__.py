"""Forecasts that pool what related series have in common."""

from flockcast.forecasting.engine import Prediction, predict
from flockcast.forecasting.labels import own_labels
from flockcast.forecasting.methods import Method
from flockcast.forecasting.plan import STANDARD, Plan, make_plan, recorded
from flockcast.forecasting.result import Forecast
from flockcast.forecasting.task import Task
from flockcast.forecasting.totals import total_levels
from flockcast.forecasting.verb import forecast
from flockcast.forecasting.windows import Recall

__all__ = [
    "STANDARD",
    "Forecast",
    "Method",
    "Plan",
    "Prediction",
    "Recall",
    "Task",
    "forecast",
    "make_plan",
    "own_labels",
    "predict",
    "recorded",
    "total_levels",
]
