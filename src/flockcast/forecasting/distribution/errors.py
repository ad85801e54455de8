"""A fit's one-step errors, and what they say of the size and the dependence of future ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from flockcast.forecasting.distribution.shape import Shape
from flockcast.forecasting.model.fitting import Fit
from flockcast.forecasting.model.known import Rows
from flockcast.forecasting.model.scale import MEMORY, Scale, recency, recent_mean
from flockcast.grouping import canonical_order
from flockcast.runtime import memory
from flockcast.runtime.blocks import joined, map_threads, row_blocks
from flockcast.runtime.jit import kernel

_KEPT = 2 * MEMORY  # periods of errors
_PRIOR_ERRORS = 4  # as large as those of like series, which steady a young series' variance
_UNKNOWN_NOISE = 0.1  # the variance of log sales, where no series has an error to go by
_HASTE = 3  # times sooner that old errors are forgotten than old sales, as volatility clusters
_DAMPING = 0.3  # where surprises fade, real errors grow more slowly than the model has them
_COMMON_CAP = 9.0  # times the median size of the panel's mean surprise: six deviations
_LEARNED = 10  # about how many variances a series has a say in
_BASE = 0.05  # of the mean: a forecast of nothing may still be wrong
_FAR_OUT = 100  # times its variance, beyond which one squared error says little of the next
_ORIGINS = 52  # from which the errors are replayed
_SHAPE_CELLS = 2**18  # of errors, from which their shape is learned
RECENT = 13  # periods of one-step forecasts that a review looks at


class Source(NamedTuple):
    """One-step errors (n, T) with their standard deviations, and the same for each step (n, h)."""

    errors: np.ndarray
    past: np.ndarray
    ahead: np.ndarray
    response: np.ndarray

    @classmethod
    def of(cls, fit: Fit) -> "Source":
        errors, variance = fit.errors[:, -_KEPT:], fit.error_variance[:, -_KEPT:]
        known = ~np.isnan(errors)
        own, weight = (
            recent_mean(np.square(errors) / variance, known),
            known @ recency(known.shape[1]),
        )
        # Classes divide a variance between noise and level differently, so compare one step's.
        first, judged = fit.variance[:, :1], weight > _PRIOR_ERRORS / 2
        usual = (own * first)[judged].mean() if judged.any() else _UNKNOWN_NOISE
        say = _PRIOR_ERRORS / (_PRIOR_ERRORS + np.square(weight)[:, None])
        # A variance that is itself a guess gives longer tails, as in Student's t.
        noise = ((own + say * (usual / first - own)) * (1 + say / 2) + 1e-10).astype(np.float32)
        return cls(errors, np.sqrt(noise * variance), np.sqrt(noise * fit.variance), fit.response)

    @classmethod
    def summed(cls, parts: Sequence[tuple["Source", np.ndarray]]) -> "Source":
        """What series get from pools, given each level's errors for them and their loadings."""
        errors = sum(loading * each.errors for each, loading in parts)
        past = sum(loading * each.past for each, loading in parts)
        ahead = sum(loading * each.ahead for each, loading in parts)
        sizes = [np.abs(loading) * each.ahead[:, :1] + 1e-12 for each, loading in parts]
        pairs = zip(sizes, parts, strict=True)
        response = sum(size * each.response for size, (each, _) in pairs) / sum(sizes)
        return cls(np.asarray(errors), np.abs(past), np.abs(ahead), np.asarray(response))

    def take(self, rows: Rows) -> "Source":
        return Source._make(each[rows] for each in self)

    def scaled(self, factor: np.ndarray) -> "Source":
        return Source(self.errors * factor, self.past * factor, self.ahead * factor, self.response)


class OneStep(NamedTuple):
    """The forecasts of the last periods, each made one period before, with their deviations."""

    mean: np.ndarray
    sd: np.ndarray


def _variance_function(scale: Scale, mean: np.ndarray) -> np.ndarray:
    """How the variance of relative sales follows their mean: as it, if sparse, or as its square."""
    return (mean + _BASE) * (mean + scale.offset) / (1 + scale.offset)


class _Past(NamedTuple):
    """Some series' relative sales beside their one-step forecasts, each (n, T).

    `misses` are the squared errors over the variance function `spread`. `usual` is their variance
    with no covariate's effect: the model's, times the series' own `size`.
    """

    known: np.ndarray
    expected: np.ndarray  # on the model's scale
    actual: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    misses: np.ndarray
    usual: np.ndarray
    size: np.ndarray

    @classmethod
    def of(
        cls, scale: Scale, z: np.ndarray, smearing: np.ndarray, sources: list[Source]
    ) -> "_Past":
        known, expected = ~np.isnan(sources[0].errors), z - sum(each.errors for each in sources)
        actual, mean = scale.inverse(z), scale.inverse(expected, smearing)
        spread = _variance_function(scale, mean)
        misses = np.where(known, np.square(actual - mean) / spread, 0)
        usual = reduce(np.add, (np.square(each.past) for each in sources))
        size = _size(misses / usual, known, mean)
        return cls(known, expected, actual, mean, spread, misses, usual * size, size)

    def _relative(self, values: np.ndarray) -> np.ndarray:
        return np.minimum(values / self.usual, _FAR_OUT) * self.known

    def slope(self, squares: np.ndarray) -> tuple[float, float]:
        """The two sums of a regression of the misses on the `squares` of covariates' effects."""
        lifted = self._relative(squares)
        lifted -= recent_mean(lifted, self.known) * self.known
        return (lifted * self._relative(self.misses)).sum(), np.square(lifted).sum()

    def deviations(self, promoted: float, squares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each forecast's; and each series' factor for the model's variance of future ones."""
        variance, calm = self.usual, np.ones_like(self.size)
        if promoted:
            calm = 1 / (1 + promoted * recent_mean(self._relative(squares), self.known))
            variance = (variance + promoted * squares) * calm
        size = _size(self.misses / variance, self.known, self.mean)
        # The errors chose the variances, so they flatter them: Akaike's final prediction error.
        flattery = 1 + _LEARNED / (self.known.sum(axis=1, keepdims=True) + 2 * _LEARNED)
        return np.sqrt(variance * size * self.spread), self.size * calm * size * flattery


def _size(ratios: np.ndarray, known: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """The recent mean of `ratios`. Errors at a lower level than today's say less of the next."""
    weight, known = recency(known.shape[1]) ** _HASTE, np.where(known, np.minimum(mean, 1), 0)
    total = (np.minimum(ratios, _FAR_OUT) * known) @ weight
    return ((total + _PRIOR_ERRORS) / (known @ weight + _PRIOR_ERRORS))[:, None]


@dataclass(frozen=True, eq=False)
class Errors:
    """The errors of relative sales.

    Attributes:
        ahead: (n, h), the variance at a mean of 1 with no covariate's effect.
        promoted: How much of an effect's square is added to that.
    """

    scale: Scale
    ahead: np.ndarray
    promoted: float
    shape: Shape
    recent: OneStep
    sources: Sequence[Source]
    order: np.ndarray

    @classmethod
    def of(
        cls,
        scale: Scale,
        z: np.ndarray,
        shifts: np.ndarray,
        smearing: np.ndarray,
        effect: np.ndarray | float,
        own: Source,
        common: Source | None,
    ) -> "Errors":
        sources, blocks = [own] if common is None else [own, common], row_blocks(z.shape)
        order, squares = canonical_order(z), np.broadcast_to(np.square(effect), z.shape)

        def past(rows: Rows) -> _Past:
            return _Past.of(
                scale.take(rows), z[rows], smearing[rows], [s.take(rows) for s in sources]
            )

        promoted = 0.0
        if np.ndim(effect):
            slopes = map_threads(lambda rows: past(rows).slope(squares[rows]), blocks)
            along, size = np.sum([*slopes], axis=0)
            promoted = max(float(along / (size + 1)), 0)

        def block(rows: slice) -> tuple[np.ndarray, ...]:
            made, taken = past(rows), [each.take(rows) for each in sources]
            sd, factor = made.deviations(promoted, squares[rows])
            ahead = np.sum([np.square(each.ahead) for each in taken], axis=0)
            fading = (1 - np.max([each.response[:, -1:] for each in taken], axis=0)).clip(0, 1)
            # A level shift was found with hindsight, which a review must not have.
            before = made.expected[:, -RECENT:] - shifts[rows, -RECENT:] + shifts[rows, :1]
            return (
                factor * ahead * (ahead[:, :1] / ahead) ** (_DAMPING * fading),
                scale.take(rows).inverse(before, smearing[rows]),
                np.where(made.known, sd, np.nan)[:, -RECENT:],
            )

        ahead, *recent = joined(map_threads(block, blocks))
        seen = past(sample := order[: max(_SHAPE_CELLS // z.shape[1], 1)])
        sd = seen.deviations(promoted, squares[sample])[0]
        shape = Shape.of(*(each[seen.known] for each in (seen.actual, seen.mean, sd)))
        return cls(scale, ahead, promoted, shape, OneStep(*recent), sources, order)

    @cached_property
    def surprises(self) -> np.ndarray:
        """Standardized one-step errors with no gaps, (sources, n, T)."""
        return _surprises(self.sources, ~np.isnan(self.sources[0].errors), self.order)

    @cached_property
    def responses(self) -> np.ndarray:
        return np.array([each.response for each in self.sources], np.float32)

    def variance(self, mean: np.ndarray, effect: np.ndarray | float) -> np.ndarray:
        """Of relative sales with this `mean`, of which `effect` is due to covariates."""
        return (self.ahead + self.promoted * np.square(effect)) * _variance_function(
            self.scale, mean
        )

    @cached_property
    def replayed(self) -> np.ndarray:
        """Errors as they would be from earlier origins, (n, h, origins), each of length 1.

        Their products are the correlations between any series and steps.
        """
        return self.replay(self.surprises)

    def replay(self, surprises: np.ndarray) -> np.ndarray:
        """As `replayed`, from other `surprises`."""
        (_, n, h), length = self.responses.shape, surprises.shape[2]
        count = min(_ORIGINS, length)
        memory.require(4 * n * h * count, "The totals' intervals", "Shorten the horizon.")
        stride = max(1, min(h // 8, (length - h) // count))  # so that they are not all one spell
        starts = (length - h - stride * np.arange(count)) % length
        replayed = np.zeros((n, h, count), np.float32)
        _replay(surprises, self.responses, (starts + np.arange(h)[:, None]) % length, replayed)
        return replayed

    def summed_variance(self, sd: np.ndarray) -> np.ndarray:
        """The variance of each series' sum over steps with these `sd`, as the model has it."""
        shares = np.array([np.square(each.ahead[:, :1]) for each in self.sources])
        response = np.sqrt((shares * np.square(self.responses)).sum(axis=0) / shares.sum(axis=0))
        loads, h = sd / np.sqrt(np.square(response).cumsum(axis=1)), sd.shape[1]
        left = [(loads[:, j:] * response[:, : h - j]).sum(axis=1) for j in range(h)]
        return np.square(left).sum(axis=0)


def _surprises(sources: Sequence[Source], known: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Errors over their joint deviation. An unknown one is the panel's, plus seeded noise."""
    deviation = np.sqrt(sum(np.square(each.past) for each in sources))
    surprises = np.array([(each.errors / deviation).clip(-6, 6) for each in sources], np.float32)
    # One closed day would otherwise make every series seem to move with every other.
    common = np.abs(np.nansum(surprises, axis=(0, 1))) / np.maximum(known.sum(axis=0), 1) + 1e-9
    kept = np.flatnonzero(known.any(axis=0))
    surprises *= np.minimum(_COMMON_CAP * np.median(common[kept]) / common, 1) if len(kept) else 1
    lacking = max(RECENT - len(kept), 0)  # too few periods would make every series move as one
    surprises = np.pad(surprises[..., kept], ((0, 0), (0, 0), (lacking, 0)))
    known = np.pad(known[:, kept], ((0, 0), (lacking, 0)))
    rng, rows = np.random.default_rng(0), order[~known[order].all(axis=1)]
    panel = np.where(known, surprises[0], 0).sum(axis=0) / (known.sum(axis=0) + 1)
    panel[:lacking] = np.sqrt(_UNKNOWN_NOISE) * rng.standard_normal(lacking)
    noise = rng.standard_normal((len(rows), known.shape[1]), np.float32)
    noise *= np.sqrt(
        1 - np.square(np.nan_to_num(surprises[1:, rows])).mean(axis=2).sum(axis=0).clip(0, 0.9)
    )[:, None]
    surprises[0, rows] = np.where(known[rows], surprises[0, rows], panel + noise)
    return surprises


@kernel
def _replay(surprises: np.ndarray, responses: np.ndarray, at: np.ndarray, out: np.ndarray) -> None:
    n, h, count = out.shape
    drawn = np.empty((h, count), np.float32)
    for i in range(n):
        for source in range(len(surprises)):
            for step in range(h):
                for o in range(count):
                    drawn[step, o] = surprises[source, i, at[step, o]]
            for step in range(h):
                row = out[i, step]
                for before in range(step + 1):
                    left, then = responses[source, i, step - before], drawn[before]
                    for o in range(count):
                        row[o] += left * then[o]
        for step in range(h):
            row, total = out[i, step], 1e-20
            for o in range(count):
                total += row[o] * row[o]
            for o in range(count):
                row[o] /= np.sqrt(total)
