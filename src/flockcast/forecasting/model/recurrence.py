"""Outliers that came at the same point of the calendar every time, and so will come again.

The classes are Gaussian, so none has room for a series whose only season is one huge peak.
"""

import numpy as np

from flockcast.forecasting.calendar.analogues import Analogues
from flockcast.forecasting.model.cleaning import Cleaned, spells
from flockcast.forecasting.model.interventions import Limits
from flockcast.forecasting.model.known import Known

_PRIOR = 5e-4  # the odds that a given period holds a recurring outlier


def add_recurring(
    parts: np.ndarray,
    raw: np.ndarray,
    cleaned: Cleaned,
    known: Known,
    analogues: Analogues,
    limits: Limits,
) -> None:
    """Add to `parts` (n, labels, h) what was taken out of `raw` at all of a step's analogues.

    One analogue is enough for a peak that outlasted a promotion.
    """
    spell = spells(cleaned.shifts, known.age, limits.turn)
    removed = (raw - cleaned.z) * (spell | (cleaned.spikes != 0)) * ~known.gaps
    rows, which = np.nonzero(removed[:, analogues.periods[:, 0]])
    at, pairs = analogues.periods[which], np.arange(len(rows))[:, None]
    seen = (at >= 0) & (at < known.age[rows, None]) & ~known.gaps[rows[:, None], at]
    sign = np.sign(removed[rows, at[:, 0]])
    own, count = removed[rows] * sign[:, None], seen.sum(axis=1)
    values = own[pairs, at]
    least = values.min(axis=1, where=seen, initial=np.inf).clip(0)
    size = np.minimum(values.sum(axis=1, where=seen) / np.maximum(count, 1), 1.5 * least)
    lasting = spell[rows, at[:, 0]] & (spell.sum(axis=1)[rows] >= limits.settled)
    size *= (count > 1) | (lasting & (sign > 0))
    # Where a series often has such outliers, as with promotions, some will agree by chance.
    large = own > size[:, None] / 2
    others = ((large[:, 1:] > large[:, :-1]).sum(axis=1) + large[:, 0] - count).clip(0)
    size *= _PRIOR / (_PRIOR + (others / known.size[rows]) ** count)
    order = np.argsort(-size)  # several terms may hold one step, and the largest stands
    steps, labels = analogues.steps[which], analogues.labels[which]
    kept = order[np.unique((rows * parts.shape[2] + steps)[order], return_index=True)[1]]
    parts[rows[kept], labels[kept], steps[kept]] += (sign * size)[kept]
