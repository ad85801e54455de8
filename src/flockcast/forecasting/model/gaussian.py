"""One set of variances, factorized once for every series."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from flockcast.forecasting.model.covariance import DIFFUSE, Covariances
from flockcast.forecasting.model.known import Known
from flockcast.forecasting.model.triangular import inverse_roots, whitened
from flockcast.runtime.jit import kernel

_LEAST_VARIANCE = 1e-8  # of log sales, so that a constant series has a likelihood


class Projection(NamedTuple):
    """From whitened values to a fit's outputs. Variances are by age, over the noise's."""

    weights: np.ndarray  # (outputs, T)
    whole: np.ndarray  # (h, T): their sums over the labels
    step_variance: np.ndarray  # (T, h)
    event_variance: np.ndarray  # (T, events)
    response: np.ndarray  # (h,): what is left of a surprise after 0, 1, ... steps


class Precisions(NamedTuple):
    """By age, how precisely each period shows a lone `spike`, or a `step` that lasts from there."""

    spike: np.ndarray
    step: np.ndarray
    columns: np.ndarray  # what a spike of 1 in each period adds to the whitened values


class Leftovers(NamedTuple):
    """The `size` of an event that the fit has shrunk away, shaped (n, anchored analogues).

    With it come its `precision`, and how much its step's forecast is `lacking` for that.
    """

    size: np.ndarray
    precision: np.ndarray
    lacking: np.ndarray


def noise_variance(squares: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The likeliest, from the sum of `squares` of so many whitened values."""
    return squares / np.maximum(size - 1, 1) + _LEAST_VARIANCE


class Gaussian:
    """The distribution of a history under `variances`, which are over the noise's variance."""

    def __init__(self, covariances: Covariances, variances: np.ndarray, root: np.ndarray) -> None:
        self.covariances, self.variances, self._whitening = covariances, variances, root
        self.whitening = root.astype(np.float32)
        self.log_determinant = -2 * np.log(root.diagonal()).cumsum()
        self.log_precision = np.log(np.einsum("st,st->t", self.whitening, self.whitening))

    @classmethod
    def each(cls, log_variances: np.ndarray, covariances: Covariances) -> list["Gaussian"]:
        """One for each row of `log_variances`."""
        variances = np.exp(log_variances)
        roots = inverse_roots(covariances.summed(variances))
        return [cls(covariances, *pair) for pair in zip(variances, roots, strict=True)]

    def whiten(self, z: np.ndarray, ages: np.ndarray) -> np.ndarray:
        """Independent values of the noise's variance, one for each period of a row's age."""
        return whitened(z, self.whitening, ages)

    def noise(self, white: np.ndarray, known: Known) -> np.ndarray:
        """Each series' noise variance, as a column."""
        squares = np.einsum("nt,nt->n", white, white)
        return noise_variance(squares, known.size).astype(np.float32)[:, None]

    def leftovers(self, white: np.ndarray, ages: np.ndarray, noise: np.ndarray) -> Leftovers:
        """By an intervention of one size in a step and in its anchored analogues."""
        shapes, precision, uncarried = self._anchors
        size = white @ shapes / precision[ages - 1]
        return Leftovers(size, precision[ages - 1] / noise, size * uncarried[ages - 1])

    @cached_property
    def _anchors(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Those interventions whitened; and by age, their precisions and what is not forecast."""
        analogues = self.covariances.analogues
        at, steps = analogues.periods[analogues.anchored], analogues.steps[analogues.anchored]
        shapes = (self.whitening[:, at] * (at >= 0)).sum(axis=2)
        carried = (shapes * self.projection.whole[steps].T).cumsum(axis=0)
        return shapes, np.square(shapes).cumsum(axis=0) + np.float32(1e-14), 1 - carried

    @cached_property
    def precisions(self) -> Precisions:
        tables = np.zeros((3, *self.whitening.shape), np.float32)
        _tabulate(self.whitening, *tables)
        return Precisions(*tables)

    @cached_property
    def forward(self) -> tuple[np.ndarray, np.ndarray]:
        """What takes a whole history, latest first, to its one-step errors; and their variances."""
        in_order = self.covariances.summed(self.variances[None])[:, ::-1, ::-1].copy()
        root = inverse_roots(in_order)[0, ::-1, ::-1].astype(np.float32)
        deviation = 1 / root.diagonal()
        return root * deviation[:, None], np.square(deviation)

    @cached_property
    def calendar(self) -> np.ndarray:
        """What takes whitened values to the seasons and events of the history."""
        seasonal = self.variances * ~self.covariances.is_level
        return (np.tensordot(seasonal, self.covariances.past, 1) @ self._whitening.T).astype("f4")

    @cached_property
    def projection(self) -> Projection:
        cov, h = self.covariances, self.covariances.periods.h
        readout, steps = cov.readout, len(cov.labels) * h
        scale = self.variances[readout.variance]
        cross = readout.adding @ (scale[:, None] * readout.cross)
        cross[:h] += DIFFUSE
        weights = cross @ self._whitening.T
        whole = weights[:steps].reshape(-1, h, weights.shape[1]).sum(axis=0)
        own, with_first = self.variances @ cov.ahead + DIFFUSE
        variance = np.maximum(own + 1 - np.square(whole).cumsum(axis=1).T, 1)
        response = (with_first - whole @ whole[0]) / variance[-1, 0]
        response[0] = 1
        events = (readout.adding @ (scale * readout.own))[steps:]
        events = np.maximum(events - np.square(weights[steps:]).cumsum(axis=1).T, 0)
        made = weights, whole, variance, events, response
        return Projection._make(np.ascontiguousarray(each, np.float32) for each in made)


@kernel
def _tabulate(root: np.ndarray, spike: np.ndarray, step: np.ndarray, columns: np.ndarray) -> None:
    for s in range(len(root)):
        total, before = 0.0, max(s - 1, 0)
        for t in range(s + 1):
            total += root[s, t]
            spike[s, t] = spike[before, t] + root[s, t] * root[s, t] + np.float32(1e-14)
            step[s, t] = step[before, t] + total * total + 1e-14
            columns[t, s] = root[s, t]
