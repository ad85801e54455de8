"""From what a user writes for `similarity=` to a `Similarity`."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from flockcast.errors import InputError
from flockcast.similarity.custom import Function, NotSaved, Table
from flockcast.similarity.lagged import Lagged, lagged_correlation
from flockcast.similarity.measure import Similarity
from flockcast.similarity.overlap import correlation
from flockcast.similarity.pearson import Correlation, RankCorrelation
from flockcast.similarity.soft import GAK, SoftDTW
from flockcast.similarity.warping import DTW, dtw

_BUILT_IN: dict[str, type[Similarity]] = {
    kind.name: kind for kind in (Correlation, RankCorrelation, DTW, Lagged, SoftDTW, GAK)
}
_OTHER_NAMES = {
    "pearson": "correlation",
    "spearman": "rank",
    "rankcorrelation": "rank",
    "laggedcorrelation": "lagged",
}
NAMES = tuple(_BUILT_IN)


def resolve(spec: Any, radius: int | None = None, max_lag: int | None = None) -> Similarity:
    """The similarity that `spec` stands for.

    spec: one of `NAMES`, a `Similarity` or its `settings()`, a function of two series, or an
        n × n array or frame.
    radius, max_lag: the band of "dtw" and the longest lag of "lagged". Elsewhere each is an error.
    """
    similarity = _from_spec(spec)
    for option, value, owner in ("radius", radius, "dtw"), ("max_lag", max_lag, "lagged"):
        if value is not None:
            if option not in {field.name for field in fields(similarity)}:
                raise InputError(
                    f'{option} has no meaning for the similarity "{similarity.name}". '
                    f'Leave it out, or choose similarity="{owner}".'
                )
            similarity = replace(similarity, **{option: value})
    return similarity


def _from_spec(spec: Any) -> Similarity:
    if isinstance(spec, Similarity):
        return spec
    if isinstance(spec, str):
        return _named(spec)()
    if isinstance(spec, Mapping) and "name" in spec:
        return _from_settings(**spec)
    if isinstance(spec, np.ndarray | pd.DataFrame | list):
        return Table.of(spec)
    if isinstance(spec, type) and issubclass(spec, Similarity):
        return spec()
    if any(spec is table for table in (correlation, dtw, lagged_correlation)):
        return _named(spec.__name__)()
    if callable(spec):
        return Function(spec)
    raise _unknown(spec)


def _from_settings(name: str, own: bool = False, **options: Any) -> Similarity:
    if own:
        return NotSaved(name)
    kind = _named(str(name))
    if extra := set(options) - {field.name for field in fields(kind)}:
        raise InputError(f'The similarity "{name}" has no option {min(extra)!r}. Leave it out.')
    return kind(**options)


def _named(name: str) -> type[Similarity]:
    key = "".join(filter(str.isalnum, name.lower()))
    if kind := _BUILT_IN.get(_OTHER_NAMES.get(key, key)):
        return kind
    raise _unknown(name)


def _unknown(spec: Any) -> InputError:
    return InputError(
        f"There is no similarity {spec!r}. Choose from {', '.join(NAMES)}, "
        "or give a function of two series or an n × n table."
    )
