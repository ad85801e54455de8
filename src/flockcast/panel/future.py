"""Known future values of covariates, laid out like the panel."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from flockcast.errors import InputError


def future_values(panel: Any, source: Any, names: Sequence[str], h: int) -> dict[str, np.ndarray]:
    """See `Panel.future_values`."""
    wanted = pd.MultiIndex.from_product([panel.ids, panel.calendar.future(h)])
    rows = source.set_index(["unique_id", "ds"])[list(names)].reindex(wanted)
    if rows.isna().any(axis=None):
        raise InputError(f"X_df lacks values for {rows.index[rows.isna().any(axis=1)][0]}.")
    return {name: rows[name].to_numpy(float).reshape(-1, h) for name in names}
