"""Which outliers and peaks will come again.

The classes are Gaussian, so none has room for a series whose only season is one huge peak.
"""

import numpy as np

from flockcast.forecasting.calendar.analogues import Analogues
from flockcast.forecasting.model.cleaning import Cleaned, spells
from flockcast.forecasting.model.covariance import Covariances
from flockcast.forecasting.model.gaussian import Leftovers
from flockcast.forecasting.model.interventions import OUTLIER, Limits
from flockcast.forecasting.model.known import Known

_PRIOR = 5e-4  # the odds that a given period holds a recurring outlier
_CLEAR = 4.0  # standard errors beyond which an event is forecast at its full size
_FEW, _COMMON = 5, 0.08  # series, and their share


def add_recurring(
    parts: np.ndarray,
    raw: np.ndarray,
    cleaned: Cleaned,
    left: Leftovers,
    known: Known,
    analogues: Analogues,
    limits: Limits,
    common: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Add to `parts` (n, labels, h) what was taken out of `raw` at all of a step's analogues.

    One analogue is enough for a peak that outlasted a promotion: a spell, or one long period in
    which peaks were `common`. What the fit `left` of a clear event is added too. This gives the
    rows and the periods that were mostly repeated.
    """
    spell = spells(cleaned.shifts, known.age, limits.turn)
    removed = (raw - cleaned.z) * (spell | (cleaned.spikes != 0)) * ~known.gaps
    latest, events = removed[:, analogues.periods[:, 0]], analogues.anchored
    whole, lacking = latest[:, events] + left.size, np.zeros_like(latest)
    evidence = np.square(whole) * left.precision / _CLEAR**2
    lacking[:, events] = left.lacking * (1 - np.maximum(evidence, 1) ** -4)
    latest[:, events] += left.size * (evidence > 1)
    rows, which = np.nonzero(latest)
    at, pairs = analogues.periods[which], np.arange(len(rows))[:, None]
    seen = (at >= 0) & (at < known.age[rows, None]) & ~known.gaps[rows[:, None], at]
    sign = np.sign(latest[rows, which])
    own, count = removed[rows] * sign[:, None], seen.sum(axis=1)
    values = own[pairs, at]
    least = values.min(axis=1, where=seen, initial=np.inf).clip(0)
    size = np.minimum(values.sum(axis=1, where=seen) / np.maximum(count, 1), 1.5 * least)
    lasting = spell[rows, at[:, 0]] & (spell.sum(axis=1)[rows] >= limits.settled)
    lasting |= common[at[:, 0]] & (limits.settled <= 1)
    size *= (count > 1) | (lasting & (sign > 0))
    # Where a series often has such outliers, as with promotions, some will agree by chance.
    large = own > np.where(size > 0, size, sign * latest[rows, which])[:, None] / 2
    runs = (large[:, 1:] > large[:, :-1]).sum(axis=1) + large[:, 0]
    others = (runs - (large[pairs, at] & seen).sum(axis=1)).clip(0)
    size += sign * lacking[rows, which]
    size *= _PRIOR / (_PRIOR + (others / known.size[rows]) ** count)
    order = np.argsort(-size)  # several terms may hold one step, and the largest stands
    steps, labels = analogues.steps[which], analogues.labels[which]
    kept = order[np.unique((rows * parts.shape[2] + steps)[order], return_index=True)[1]]
    parts[rows[kept], labels[kept], steps[kept]] += (sign * size)[kept]
    repeated = (size > values[:, 0] / 2) & (values[:, 0] > 0)
    return rows[repeated], at[repeated, 0]


def common_peaks(spikes: np.ndarray) -> np.ndarray:
    """The periods in which too many series had a peak for those to be bulk orders."""
    return (spikes > 0).sum(axis=0) > max(_FEW, _COMMON * len(spikes))


def discount_events(
    cov: Covariances, parts: np.ndarray, errors: np.ndarray, age: np.ndarray
) -> None:
    """A peak at an event seen once may be a promotion, if the series has such peaks at other times.

    It is lowered by the largest peak that a year of history failed to foresee, beyond the noise.
    """
    turn, back = cov.periods.turn, np.arange(errors.shape[1])[::-1]
    events = np.flatnonzero([kind == "event" for kind in cov.labels.values()])
    if not len(rows := np.flatnonzero((age > turn) & (age < 2 * turn))) or not len(events):
        return
    own = np.nan_to_num(errors[rows])
    unforeseen = (own * (back < age[rows, None] - turn) * (cov.seen_again[::-1] == 0)).max(axis=1)
    # For normal errors this is about their deviation, and a few peaks hardly move it.
    noise = (
        np.pi
        / 2
        * np.square(np.sqrt(np.abs(own)).sum(axis=1) / np.maximum((own != 0).sum(axis=1), 1))
    )
    excess = np.sqrt((np.square(unforeseen) - np.square(OUTLIER * noise)).clip(0))[:, None]
    peak = parts[np.ix_(rows, events)].sum(axis=1).clip(0)
    parts[np.ix_(rows, events)] *= 1 - (np.minimum(excess, peak) / (peak + 1e-9))[:, None]
