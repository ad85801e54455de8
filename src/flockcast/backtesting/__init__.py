"""Judge forecasts: those made afresh from past cutoffs, and those published earlier."""

from flockcast.backtesting.judged import Judged
from flockcast.backtesting.published import score
from flockcast.backtesting.result import Backtest
from flockcast.backtesting.run import backtest
from flockcast.backtesting.scorecard import Scorecard
from flockcast.backtesting.uncertainty import Comparison
from flockcast.backtesting.verdict import Finding, Verdict, describe

__all__ = [
    "Backtest",
    "Comparison",
    "Finding",
    "Judged",
    "Scorecard",
    "Verdict",
    "backtest",
    "describe",
    "score",
]
