"""Find repeating patterns and take them out, since a season that peaks earlier is not a lead."""

import numpy as np

from flockcast.leadlag.autoregression import autocorrelation, innovations

_MOST_FOUND = 3
_FEWEST_CYCLES = 1.5
# Enough to whiten the background, too short to imitate a season.
_BACKGROUND_ORDER = 2
# A mean for each of many positions uses up much of a short history, so a long season is first
# taken out as a few waves, which is often enough.
_LONG, _HARMONICS = 20, 3
# Standard errors by which a pattern must stand out, at a known period and at a searched one.
_CLEAR, _CLEAR_AMONG_MANY = 2.0, 4.0


def _cycles(rows: np.ndarray, period: int) -> np.ndarray:
    """(n, cycles, period), with zeros after the end."""
    return np.pad(rows, [(0, 0), (0, -rows.shape[1] % period)]).reshape(len(rows), -1, period)


def _background(rows: np.ndarray) -> np.ndarray:
    return np.nan_to_num(innovations(rows, _BACKGROUND_ORDER)[0], copy=False)


def _clarity(residuals: np.ndarray, period: int) -> np.ndarray:
    """How well values at the same position agree, in standard errors.

    The products give their own standard error, so two spikes a period apart are no season.
    """
    cycles = _cycles(residuals, period)
    squares = cycles**2
    energy = squares.sum(axis=1)
    products = (cycles.sum(axis=1) ** 2 - energy).sum(axis=1)
    variance = 2 * (energy**2 - (squares**2).sum(axis=1)).sum(axis=1)
    return products / np.sqrt(np.maximum(variance, 1e-300))


def _without_waves(rows: np.ndarray, period: int) -> np.ndarray:
    angles = np.outer(np.arange(rows.shape[1]), np.arange(_HARMONICS + 1)) * (2 * np.pi / period)
    waves = np.hstack([np.cos(angles), np.sin(angles[:, 1:])])
    size = waves.shape[1]
    grams = ~np.isnan(rows) @ (waves[:, :, None] * waves[:, None, :]).reshape(len(waves), -1)
    grams = grams.reshape(-1, size, size) + 1e-9 * np.eye(size)  # a short series fixes few waves
    weights = np.linalg.solve(grams, (np.nan_to_num(rows) @ waves)[:, :, None])
    return rows - weights[:, :, 0] @ waves.T


def remove_season(rows: np.ndarray, period: int) -> tuple[np.ndarray, np.ndarray]:
    """Centred `rows` (n, T) without this season, and how many numbers were fitted to each."""
    fitted = 0
    if period >= _LONG:
        rows, fitted = _without_waves(rows, period), 2 * _HARMONICS
    seasonal = _clarity(_background(rows), period) > _CLEAR
    counts = _cycles(~np.isnan(rows), period).sum(axis=1)
    means = _cycles(np.nan_to_num(rows), period).sum(axis=1) / np.maximum(counts, 1)
    pattern = (means * seasonal[:, None])[:, np.arange(rows.shape[1]) % period]
    return rows - pattern, np.where(seasonal, (counts > 0).sum(axis=1), fitted)


def _likeliest_period(rows: np.ndarray) -> int | None:
    """The period at whose multiples the rows best repeat themselves, if they clearly do."""
    residuals, n_periods = _background(rows), rows.shape[1]
    acf = autocorrelation(residuals)
    known = (~np.isnan(rows)).sum(axis=1)
    pairs = 1 - np.arange(n_periods) / n_periods
    periods = range(2, int(n_periods / _FEWEST_CYCLES) + 1)
    repeats = np.array([acf[:, p::p].sum(axis=1) / np.sqrt(pairs[p::p].sum()) for p in periods])
    # Squared, so that a season in a few series is not averaged away by the rest.
    best = periods[np.argmax((np.maximum(repeats, 0) ** 2 * known).sum(axis=1))]
    clarity = _clarity(residuals, best)
    return best if max(clarity.max(), np.median(clarity) + 1.5) > _CLEAR_AMONG_MANY else None


def find_periods(sample: np.ndarray, stated: int) -> list[int]:
    """The `stated` season length, then those that the rows of `sample` show beyond it."""
    periods = [stated] if 1 < stated <= sample.shape[1] / _FEWEST_CYCLES else []
    for _ in range(_MOST_FOUND):
        if periods:
            sample = remove_season(sample, periods[-1])[0]
        found = _likeliest_period(sample)
        if found is None or found in periods:
            break
        periods.append(found)
    return periods
