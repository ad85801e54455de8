"""A solver's answer, and the trace of its sweeps."""

from typing import Any

import numpy as np

from flockcast.report import wording
from flockcast.report.charts.tuning import stacked
from flockcast.report.content import Figure, Figures, Summary
from flockcast.report.pages import common
from flockcast.runtime.wording import count
from flockcast.solver import Solution


def summary(result: Solution) -> Summary:
    headline = f"{count(len(result.exemplars), 'group')} of {count(len(result.labels), 'point')}"
    figures = [
        Figure(wording.amount(result.net_similarity), "Net similarity"),
        common.certificate(result.gap),
        common.convergence(result.converged, result.n_iter),
    ]
    return Summary("Affinity propagation", [], headline, [Figures(figures)])


def plot(result: Solution) -> Any:
    if not len(result.trace):
        return common.blank("The answer needed no sweeps")
    state = "settled" if result.converged else "did not settle"
    title = f"Messages {state} in {count(result.n_iter, 'sweep')}, at damping {result.damping:g}"
    sweeps = np.arange(1, len(result.trace) + 1)
    return stacked(title, sweeps, "Sweep", {"Exemplars": result.trace}).figure()
