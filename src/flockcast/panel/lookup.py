"""Find a panel's series and key columns by the names that users give them."""

from collections.abc import Collection, Hashable, Sequence

import numpy as np
import pandas as pd

from flockcast.errors import InputError, option
from flockcast.runtime.wording import some


def find_ids(ids: pd.Index, names: Collection[Hashable]) -> np.ndarray:
    """The position of each name, or -1. Text finds a number too, as in a file or a command."""
    if isinstance(names, pd.Index) and ids.is_unique:
        found = ids.astype(object).get_indexer(names.astype(object))
        if (found >= 0).all():
            return found
    own = ids.tolist()
    by_text = {str(name): row for row, name in enumerate(own)}
    by_value = {name: row for row, name in enumerate(own)}
    return np.array([by_value.get(name, by_text.get(str(name), -1)) for name in names], np.int64)


def require_ids(keyword: str, ids: pd.Index, names: Collection[Hashable]) -> None:
    """Raise an `InputError` if the option `keyword` names a series that is not among `ids`."""
    if absent := [name for name, row in zip(names, find_ids(ids, names), strict=True) if row < 0]:
        raise InputError(
            option(keyword),
            f" names {some(absent, 5)}, which the data does not have. Its ids are {some(ids, 3)}.",
        )


def key_table(keyword: str, keys: pd.DataFrame, names: Sequence[Hashable]) -> pd.DataFrame:
    """The columns of a panel's `keys` that the option `keyword` names."""
    for name in names:
        if name not in keys:
            raise InputError(
                option(keyword, name),
                f" is not a column with one value for each series. "
                f"Such columns in the data: {some(keys.columns)}.",
            )
    return keys[list(names)]


def key_codes(table: pd.DataFrame | pd.Series) -> np.ndarray:
    """0..K-1 for each distinct row, in order of first appearance. A blank is a value too."""
    codes = np.zeros(len(table), np.int64)
    for column in [table] if isinstance(table, pd.Series) else (c for _, c in table.items()):
        own, values = column.array.factorize()  # a blank is -1
        codes = pd.factorize(codes * (len(values) + 1) + own + 1)[0]
    return codes
