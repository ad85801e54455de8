"""The user's own groups, as one integer a series."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from flockcast.errors import InputError
from flockcast.panel import Panel
from flockcast.panel.lookup import key_codes, key_table
from flockcast.runtime.checks import listed


def own_labels(panel: Panel, groups: Any) -> np.ndarray:
    """Labels from key columns' names, a mapping or Series by id, or one label a series."""
    if isinstance(groups, pd.DataFrame) and {"unique_id", "group"} <= set(groups.columns):
        groups = groups.set_index("unique_id")["group"]
    if isinstance(groups, Mapping | pd.Series):
        by_id = pd.Series(groups)
        if by_id.index.has_duplicates:
            twice = by_id.index[by_id.index.duplicated()][0]
            raise InputError(f"groups names {twice!r} twice. Give each series one group.")
        absent = panel.ids[~panel.ids.isin(by_id.index)]
        if len(absent):
            raise InputError(
                f"groups has no entry for {len(absent):,} series, such as {absent[0]!r}. "
                "Give a group for each unique_id."
            )
        return key_codes(by_id.reindex(panel.ids).to_frame("group"))
    if isinstance(groups, str) or (
        isinstance(groups, list | tuple) and all(name in panel.keys for name in groups)
    ):
        return key_codes(key_table("groups", panel.keys, listed(groups)))
    if np.shape(groups) != (len(panel),):
        raise InputError(
            "groups must be a Grouping, a key column's name, a mapping from unique_id to group, "
            f"or one label for each of the {len(panel):,} series."
        )
    return key_codes(pd.DataFrame({"group": list(groups)}))
