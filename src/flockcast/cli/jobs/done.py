"""What a job takes and gives."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

Options = dict[str, Any]  # by Python keyword, as the verbs take them

SHARES = {"wape": ".1%", "share": ".1%", "bias": "+z.1%"}


@dataclass(frozen=True)
class Done:
    """What a command made. `save` writes its state, once the rest has been drafted."""

    tables: Mapping[str, pd.DataFrame]
    page: Callable[..., object]  # writes it to a path
    shown: pd.DataFrame
    lines: list[str]
    notes: tuple[str, ...] = ()
    save: Callable[[], object] | None = None
    formats: Mapping[str, str] = field(default_factory=lambda: SHARES)
