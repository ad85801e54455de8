"""A few sets of variances, learned from a sample. Each series averages them by its likelihood."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from scipy.special import ndtri

from flockcast.forecasting.model.covariance import Covariances
from flockcast.forecasting.model.gaussian import Gaussian, noise_variance
from flockcast.forecasting.model.known import Known
from flockcast.forecasting.model.triangular import Stack
from flockcast.runtime.blocks import map_threads
from flockcast.runtime.jit import kernel

# Where each class starts: the logs by which its level's and its calendar's variances are raised.
_STARTS = np.array(
    [(0, 0), (-3, -3), (2, 3), (-2, 1), (2, -2), (5, 6), (0, 5), (4, 1), (-4, -1), (0, 2.5)]
)[:, [0, 0, 1]]
# These wait for a rare series, such as one that sells only at a peak, or that grows steadily. The
# middle column is for the drift.
_RESERVES = np.array([(-2, -2, 4), (0, 0, 8), (0, 0, 12), (5, 5, -1), (-3, 7, -2)])
_RARE = 0.004  # the least prior weight of a class
_LONG_HISTORY, _LONG_CLASSES = 300, 6  # a factorization costs the cube of the history's length
_GRID = 32  # classes when nothing may be learned from other series
_SPREAD = 2.0  # the prior standard deviation of a log variance about its start
_TEMPER = 0.5  # every class is a little wrong, so the evidence for one counts by half
_PRIOR_SERIES = 5  # before the evidence, classes are as likely as if this many had been shared out
_MOST_SERIES = 30  # series move together, so a class never has the evidence of more than this
_PROBES = 6  # random vectors from which the Fisher information is estimated
_NEGLIGIBLE = 0.04  # a class's weight


def _scattered(count: int, size: int) -> np.ndarray:
    """Normal scores that fill each dimension evenly, and never change."""
    ranks = np.random.default_rng(0).random((count, size)).argsort(axis=0)
    return ndtri((ranks + 0.5) / count)


def _placed(cov: Covariances, raised: np.ndarray) -> np.ndarray:
    column = np.where(cov.is_level, np.equal(cov.names, "drift"), 2)
    return cov.prior + raised[:, column] * np.sqrt(cov.recurrences)


def _in_batches(
    work: Callable[..., list[Gaussian]], items: np.ndarray, cov: Covariances, *shared: object
) -> Iterable[Gaussian]:
    """Classes are worked on together, which reads the covariances once; large ones in two lots."""
    batches = [
        lot for lot in np.array_split(items, 1 + (cov.periods.past > _LONG_HISTORY)) if len(lot)
    ]
    return chain.from_iterable(map_threads(work, batches, cov, *shared))


@dataclass(frozen=True, eq=False)
class Mixture:
    """Classes with their prior `weights`. Each is drawn towards its log variances in `starts`."""

    classes: list[Gaussian]
    weights: np.ndarray
    starts: np.ndarray

    @classmethod
    def initial(cls, cov: Covariances) -> "Mixture":
        starts = _placed(
            cov, _STARTS[: _LONG_CLASSES if cov.periods.past > _LONG_HISTORY else None]
        )
        starts[1:] += _scattered(len(starts) - 1, len(cov.names))
        return cls._of(cov, np.vstack([starts, _placed(cov, _RESERVES)]))

    @classmethod
    def fixed(cls, cov: Covariances) -> "Mixture":
        raised = np.resize(np.vstack([_STARTS, _RESERVES]), (_GRID, 3))
        grid = _placed(cov, raised) + _scattered(_GRID, len(cov.names))
        return cls._of(cov, grid)

    @classmethod
    def _of(cls, cov: Covariances, starts: np.ndarray) -> "Mixture":
        classes = list(_in_batches(Gaussian.each, starts, cov))
        return cls(classes, np.full(len(classes), 1 / len(classes)), starts)

    @property
    def covariances(self) -> Covariances:
        return self.classes[0].covariances

    @cached_property
    def _stacked(self) -> tuple[Stack, np.ndarray, np.ndarray]:
        return (
            Stack([each.whitening for each in self.classes]),
            np.column_stack([each.log_determinant for each in self.classes]),
            np.column_stack([each.log_precision for each in self.classes]),
        )

    def likelihoods(self, z: np.ndarray, known: Known) -> np.ndarray:
        """Each series' log likelihood under each class, at its own noise variance, (n, classes)."""
        stack, log_determinant, log_precision = self._stacked
        size = known.size[:, None]
        noise = noise_variance(stack.squares(z, known.age), size)
        # This is exact for gaps that lie far apart.
        determinant = log_determinant[known.age - 1] + known.gaps.astype("f4") @ log_precision
        return -0.5 * (determinant + (size - 1) * np.log(noise)) * (size > 1)

    def _evidence(self, z: np.ndarray, known: Known) -> np.ndarray:
        tempered = _TEMPER * self.likelihoods(z, known)
        return np.exp(tempered - tempered.max(axis=1, keepdims=True))

    def posterior(self, z: np.ndarray, known: Known) -> np.ndarray:
        """Each series' weights, (n, classes). Negligible ones fade to 0, which saves their work."""
        return _faded(self._evidence(z, known) * self.weights)

    def mean(
        self, shares: np.ndarray, work: Callable[[Gaussian, np.ndarray], Sequence[np.ndarray]]
    ) -> list[np.ndarray]:
        """The mean of `work(gaussian, rows)` over the classes, by each series' `shares`.

        A result of one row stands for all the `rows`.
        """
        totals: list[np.ndarray] = []
        for k in np.flatnonzero(shares.any(axis=0)):
            rows = shares[:, k].nonzero()[0]
            made, share = work(self.classes[k], rows), shares[rows, k]
            totals = totals or [np.zeros((len(shares), a.shape[1]), np.float32) for a in made]
            for total, each in zip(totals, made, strict=True):
                _add_rows(total, rows, share, each)
        return totals

    def weighed(self, z: np.ndarray, known: Known) -> tuple["Mixture", np.ndarray]:
        """With prior weights learned from the sample `z` by EM; and the sample's own weights."""
        evidence, count = self._evidence(z, known), len(self.classes)
        prior = _PRIOR_SERIES * _normalized(np.arange(count)[None] < count - len(_RESERVES))[0]
        weights = np.full(count, 1 / count)
        for _ in range(count):
            taken = weights * (1 / (evidence @ weights) @ evidence)
            weights = (taken + prior) / (len(z) + _PRIOR_SERIES) + _RARE
        return Mixture(self.classes, weights, self.starts), _faded(evidence * weights)

    def improved(
        self, z: np.ndarray, known: Known, shares: np.ndarray
    ) -> tuple["Mixture", np.ndarray]:
        """`weighed` after one step of Fisher scoring. Converging would fit the sample's noise."""
        shares = shares * (known.size[:, None] > 1)
        used, classes = np.flatnonzero(shares.sum(axis=0) > _NEGLIGIBLE), [*self.classes]
        stepped = _in_batches(_stepped, used, self.covariances, self, z, known, shares)
        for k, gaussian in zip(used, stepped, strict=True):
            classes[k] = gaussian
        return Mixture(classes, self.weights, self.starts).weighed(z, known)

    @cached_property
    def typical(self) -> Gaussian:
        """One class at the mean of the log variances, or at their prior if none was learned."""
        cov, logs = self.covariances, np.log([each.variances for each in self.classes])
        return Gaussian.each(
            (self.weights @ logs if np.ptp(self.weights) else cov.prior)[None], cov
        )[0]


def _faded(odds: np.ndarray) -> np.ndarray:
    shares = _normalized(odds)
    least = np.minimum(_NEGLIGIBLE, shares.max(axis=1, keepdims=True) / 2)
    return _normalized(np.maximum(shares - least, 0)).astype(np.float32)


def _normalized(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=1, keepdims=True)


@kernel
def _add_rows(total: np.ndarray, rows: np.ndarray, shares: np.ndarray, each: np.ndarray) -> None:
    for i in range(len(rows)):
        into, row, share = total[rows[i]], each[i % len(each)], shares[i]
        for t in range(len(row)):
            into[t] += share * row[t]


def _stepped(
    used: np.ndarray,
    cov: Covariances,
    mixture: Mixture,
    z: np.ndarray,
    known: Known,
    shares: np.ndarray,
) -> list[Gaussian]:
    """The `used` classes after one damped step towards their most probable variances."""
    classes, shares = [mixture.classes[k] for k in used], shares.T[used]
    gradient, information = score(classes, z, known, shares)
    say = np.minimum(1, _MOST_SERIES / shares.sum(axis=1, keepdims=True))
    logs, pull = np.log([each.variances for each in classes]), 1 / (_SPREAD**2 * cov.recurrences)
    gradient = say * gradient - pull * (logs - mixture.starts[used])
    # Far from the optimum the information is too small, and the gradient bounds the step instead.
    damping = np.eye(len(pull)) * (pull + 0.4 * abs(gradient))[:, None]
    step = np.linalg.solve(say[..., None] * information + damping, gradient[..., None])[..., 0]
    return Gaussian.each((logs + step.clip(-2.5, 2.5)).clip(-10, 15), cov)


def score(
    classes: Sequence[Gaussian], z: np.ndarray, known: Known, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each class, the gradient of the log likelihood in the log variances and its information.

    Series count by their `shares`, shaped (classes, n).
    """
    past, shares = classes[0].covariances.past32, shares.astype(np.float32)
    (count, length), variances = past.shape[:2], np.array([each.variances for each in classes])
    roots = np.array([each.whitening for each in classes])
    present = np.sqrt(shares @ known.seen.astype(np.float32))
    expected, excess = roots * present[..., None], np.empty_like(roots)
    for k, (gaussian, share) in enumerate(zip(classes, shares, strict=True)):
        own = known.take(rows := (share > 1e-3).nonzero()[0])
        white = gaussian.whiten(z[rows], own.age)
        seen = white * np.sqrt(share[rows, None] / gaussian.noise(white, own)) @ roots[k]
        np.subtract(seen.T @ seen, expected[k].T @ expected[k], excess[k])
    gradient = 0.5 * variances * (excess.reshape(len(roots), -1) @ past.reshape(count, -1).T)

    probes = np.random.default_rng(0).standard_normal((_PROBES, length), np.float32)
    moved = (probes @ roots).reshape(-1, length) @ past.reshape(-1, length).T
    moved = moved.reshape(len(roots), -1, length) @ expected.swapaxes(1, 2)
    moved = moved.reshape(len(roots), _PROBES, count, length).swapaxes(1, 2)
    moved = moved.reshape(len(roots), count, -1) * variances[..., None]
    noise = (probes * present[:, None]).reshape(len(roots), -1, 1)
    # The noise's own variance is profiled out.
    with_noise = moved @ noise / np.sqrt(noise.swapaxes(1, 2) @ noise + 1e-9)
    information = moved @ moved.swapaxes(1, 2) - with_noise * with_noise.swapaxes(1, 2)
    return gradient, 0.5 * information / _PROBES
