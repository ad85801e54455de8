"""Find repeating patterns and take them out, since a season that peaks earlier is not a lead."""

import numpy as np

from flockcast.leadlag.autoregression import autocorrelation, innovations

_MOST_FOUND = 3
# Enough to whiten the background, too short to imitate a season.
_BACKGROUND_ORDER = 2
# Standard errors by which a pattern must stand out, at a known period and at a searched one.
_CLEAR, _CLEAR_AMONG_MANY = 2.5, 4.0


def _phase_means(rows: np.ndarray, period: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's mean and count of known values at each position in the season: (n, period)."""
    padded = np.pad(rows, [(0, 0), (0, -rows.shape[1] % period)], constant_values=np.nan)
    cycles = padded.reshape(len(rows), -1, period)
    counts = (~np.isnan(cycles)).sum(axis=1)
    return np.nansum(cycles, axis=1) / np.maximum(counts, 1), counts


def _clarity(rows: np.ndarray, period: int) -> np.ndarray:
    """The F test of equal means across the season, as a normal score (Paulson's formula)."""
    means, counts = _phase_means(rows, period)
    between = (counts * means**2).sum(axis=1)
    within = np.maximum(np.nansum(rows**2, axis=1) - between, 1e-12)
    phases = np.maximum((counts > 0).sum(axis=1), 1)
    spare = counts.sum(axis=1) - phases
    root = np.cbrt(between / phases * spare / within)
    a, b = 2 / (9 * phases), 2 / (9 * np.maximum(spare, 1))
    return np.where(spare >= phases / 2, ((1 - b) * root - (1 - a)) / np.sqrt(a + b * root**2), 0)


def remove_season(rows: np.ndarray, period: int) -> tuple[np.ndarray, np.ndarray]:
    """`rows` less their seasonal means where those are clear, and how many means each row lost."""
    seasonal = _clarity(innovations(rows, _BACKGROUND_ORDER)[0], period) > _CLEAR
    means, counts = _phase_means(rows, period)
    pattern = (means * seasonal[:, None])[:, np.arange(rows.shape[1]) % period]
    return rows - pattern, seasonal * (counts > 0).sum(axis=1)


def _likeliest_period(rows: np.ndarray) -> int | None:
    """The period at whose multiples the rows best repeat themselves, if any row clearly does."""
    residuals, n_periods = innovations(rows, _BACKGROUND_ORDER)[0], rows.shape[1]
    acf = autocorrelation(residuals)
    known = (~np.isnan(residuals)).sum(axis=1)
    pairs = 1 - np.arange(n_periods) / n_periods
    periods = range(2, int(n_periods / 1.5) + 1)
    repeats = np.array([acf[:, p::p].sum(axis=1) / np.sqrt(pairs[p::p].sum()) for p in periods])
    # Squared, so that a season in a few series is not averaged away by the rest.
    best = periods[np.argmax((np.maximum(repeats, 0) ** 2 * known).sum(axis=1))]
    return best if _clarity(residuals, best).max() > _CLEAR_AMONG_MANY else None


def find_periods(sample: np.ndarray, stated: int) -> list[int]:
    """The `stated` season length, then those that the rows of `sample` show beyond it."""
    periods = [stated] if 1 < stated <= sample.shape[1] / 1.5 else []
    for _ in range(_MOST_FOUND):
        if periods:
            sample = remove_season(sample, periods[-1])[0]
        found = _likeliest_period(sample)
        if found is None or found in periods:
            break
        periods.append(found)
    return periods
