"""The options that `forecast` and `backtest` share."""

from flockcast.cli.jobs.done import Options
from flockcast.cli.loading import split
from flockcast.cli.terminal import Terminal
from flockcast.errors import InputError
from flockcast.panel import Calendar, Panel
from flockcast.runtime.wording import count, some

_HORIZONS = {1: 4, 4: 4, 5: 10, 7: 14, 12: 12, 52: 8}  # by season length; otherwise one season


def default_horizon(calendar: Calendar, n_windows: int) -> int:
    """The usual horizon at this frequency, cut so that the windows take at most half the data."""
    usual = _HORIZONS.get(calendar.season_length, calendar.season_length)
    return max(1, min(usual, len(calendar) // (2 * max(n_windows, 1))))


def settle(panel: Panel, options: Options, n_windows: int, terminal: Terminal) -> None:
    """Fill in the horizon, and turn words into what `ForecastOptions` takes, in place."""
    if "h" not in options:
        options["h"] = default_horizon(panel.calendar, n_windows)
        terminal.note(f"Forecasting {count(options['h'], 'period')} ahead. --horizon changes that.")
    unused = [name for name in panel.covariates if name not in panel.keys]
    if unused and "covariates" not in options:
        terminal.note(f"Not using {some(unused, 5)}. --covariates takes what is known in advance.")
    if "quantiles" in options:
        options["quantiles"] = [*map(_probability, split(options["quantiles"]))]
    if "otherwise" in options:
        names = {name.casefold(): name for name in options.get("covariates", ())}
        pairs = map(_pair, options["otherwise"])
        options["otherwise"] = {names.get(name.casefold(), name): value for name, value in pairs}


def _probability(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        raise InputError(f"--quantiles takes numbers such as 0.5 0.95, not {word!r}.") from None


def _pair(word: str) -> tuple[str, str]:
    name, equals, value = word.partition("=")
    if not equals:
        raise InputError(f"--otherwise takes pairs such as promo=0, not {word!r}.")
    return name, value
