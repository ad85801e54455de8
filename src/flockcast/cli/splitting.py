"""`forecast` and `backtest` with --split-by, which never hold more than a few partitions."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import flockcast as fc
from flockcast.backtesting.schedule import Schedule, known_in
from flockcast.cli.jobs.done import Done, Options
from flockcast.cli.jobs.forecasting import (
    ORDER_TO,
    asked_tables,
    dated,
    further_tables,
    total_formats,
)
from flockcast.cli.jobs.scoring import SUMMED_TABLES, judged, summed_tables
from flockcast.cli.jobs.settling import settle
from flockcast.cli.loading import files_named, loaded, read_panel, series_table, split
from flockcast.cli.options import READING, Command
from flockcast.cli.output import Output
from flockcast.cli.terminal import Terminal
from flockcast.cli.wording import in_flags
from flockcast.errors import InputError, Message, option
from flockcast.forecasting import ForecastOptions, level_name, total_levels
from flockcast.panel import Panel, write_table
from flockcast.panel.calendar import show_time
from flockcast.partitioned.checkpoints import Checkpoints, Piece
from flockcast.partitioned.dataset import Partition, find_partitions, rows_of
from flockcast.partitioned.pools import pool_sums
from flockcast.partitioned.run import Finished, Job, run_partitions
from flockcast.partitioned.scores import SplitScores
from flockcast.partitioned.scoring import backtest_sums
from flockcast.partitioned.survey import Layout, survey
from flockcast.partitioned.totals import SplitForecast, forecast_sums
from flockcast.runtime.atomic import together
from flockcast.runtime.checks import listed
from flockcast.runtime.cluster import connect
from flockcast.runtime.locks import locked
from flockcast.runtime.views import renderer
from flockcast.runtime.wording import count

_REFUSED = {
    **dict.fromkeys(["state", "refit", "pinned", "barred"], "each partition finds its own groups"),
    "paths": "the partitions' paths would not move together",
    "seed": "it draws no paths",
    "new": "a series with no rows is in no partition",
    "previous": "every worker would have to read the whole of the last run",
}
_NOTES_SHOWN = 5
_PARTICULARS = re.compile(r"(such as|:) ['\d].*|[\d,.%-]+|s\b")  # with the plurals


class _Steps(NamedTuple):
    """A command in four steps. Workers write the tables `parted`, and `gather` makes `whole`."""

    prepare: Callable[[Panel, Options, Partition, Terminal], None]
    pooling: Job
    job: Job
    gather: Callable[[Panel, Options, Finished], Done]
    parted: tuple[str, ...]
    whole: tuple[str, ...]


def run_split(command: Command, given: Mapping[str, Any]) -> None:
    """Run `command` on each partition of the data, and write what they add up to."""
    options, steps = dict(given), _STEPS[command.name]
    for name in sorted(_REFUSED.keys() & options):
        raise InputError(option("split_by"), " takes no ", option(name), f": {_REFUSED[name]}.")
    terminal = Terminal(command, quiet=options.pop("quiet", False))
    kept = Checkpoints(options.pop("out", Path("out")).absolute(), options.pop("format", "parquet"))
    output = _checked_output(kept, steps, given)
    source, by = options.pop("file"), [*dict.fromkeys(split(options.pop("split_by")))]
    reading = {o.keyword: options.pop(o.keyword) for o in READING if o.keyword in options}
    options.pop("config", None)
    notes: list[str] = []
    with terminal.listening(), ExitStack() as held:
        held.enter_context(locked(output.page))
        address = options.pop("scheduler", None)
        client = None if address is None else held.enter_context(connect(address))
        with terminal.stage("Finding the partitions"):
            parts = find_partitions(source, by, client, notes)
            # Within one partition its key never varies, and so would not be taken for an id.
            sample = read_panel(rows_of(parts[:1] + parts[1:][-1:]), reading)
            options = loaded(options, sample)
            layout = survey(parts, sample, reading, client)
        sample = layout.outline(sample)
        steps.prepare(sample, options, parts[0], terminal)
        terminal.facts([("Partitions", f"{len(parts):,}"), ("Span", layout.calendar.span)])
        with terminal.stage("Fitting"):
            pooled = "flockcast" in listed(options.get("methods", "flockcast"))
            done = run_partitions(
                steps.job, steps.pooling if pooled else None, parts, layout, options, kept, client
            )
        with terminal.stage("Writing"), together():
            gathered, said = (
                steps.gather(sample, options, done),
                [*_commonest(done), *notes, *done.notes],
            )
            gathered.page(
                output.page,
                partitions=done.partitions,
                notes=[in_flags(note, command) for note in said],
            )
            tables = {
                **gathered.tables,
                "partitions": done.partitions,
                "notes": _notes(done, terminal),
            }
            for name, table in tables.items():
                write_table(table, output.tables[name])
            kept.publish(steps.parted, done.files)
    terminal.note(*said)
    if stale := [p.name for name, p in output.tables.items() if name not in tables and p.exists()]:
        terminal.note(f"Left from an earlier run, and not part of this one: {', '.join(stale)}.")
    _sum_up(done, gathered, terminal)
    terminal.say(f"Wrote {output.page} and the tables beside it.", "bold")


def _checked_output(kept: Checkpoints, steps: _Steps, given: Mapping[str, Any]) -> Output:
    inputs, sources = files_named(given), given["file"]
    for source in sources if isinstance(sources, list) else [sources]:
        if kept.out.resolve().is_relative_to(source.resolve()):
            raise InputError(f"{kept.out} would become part of the data. Choose another --out.")
    folders = {(kept.out / name).resolve() for name in (*steps.parted, kept.home.name)}
    for path in inputs:
        if not folders.isdisjoint(path.resolve().parents):
            raise InputError(f"Writing would replace {path}. Choose another --out.")
    kept.check(steps.parted)
    names = (*steps.parted, *steps.whole, "partitions", "notes")
    return Output(kept.out, names, kept.suffix, inputs=inputs)


def _notes(done: Finished, terminal: Terminal) -> pd.DataFrame:
    rows = [(at, in_flags(note, terminal.command)) for note, own in done.said.items() for at in own]
    return pd.DataFrame(rows, columns=["partition", "note"])


def _commonest(done: Finished) -> Iterator[str]:
    """One note of each kind that most partitions made. Figures and names do not make a kind."""
    kinds = defaultdict[str, list[tuple[str, str]]](list)
    for note, parts in done.said.items():
        kinds[_PARTICULARS.sub("", note)] += [(part, note) for part in parts]
    commonest = sorted(kinds.values(), key=lambda notes: -len(notes))
    for (first, note), *others in commonest[:_NOTES_SHOWN]:
        more = f", as in {count(len(others), 'other partition')}" * bool(others)
        yield Message(f"In {first}{more}: ", note)
    if rest := commonest[_NOTES_SHOWN:]:
        yield f"The table of notes has {sum(map(len, rest)):,} more."


def _sum_up(done: Finished, gathered: Done, terminal: Terminal) -> None:
    terminal.table(gathered.shown, gathered.formats)
    for line in gathered.lines:
        terminal.say(line)
    table = done.partitions
    terminal.say(f"{table['n_series'].sum():,} series in {count(len(table), 'partition')}.")
    if resumed := int(table["resumed"].sum()):
        terminal.say(f"An earlier run had finished {count(resumed, 'partition')}.")


def _prepare_forecast(sample: Panel, options: Options, _: Partition, terminal: Terminal) -> None:
    settle(sample, options, 1, terminal)
    if options.get("periods") in sample.keys and "totals" in options:
        terminal.note("With --split-by, lead times from a column sum the series, and not totals.")
    options.setdefault("totals", [()])
    asked_tables(sample, dict(options))
    ForecastOptions.of(sample, options["h"], options)


def _forecast_pools(panel: Panel, options: Options, layout: Layout, _: Partition) -> Piece:
    return _pools(panel, [slice(0, len(panel.calendar))], options, layout)


def _pools(panel: Panel, spans: list[slice], options: Options, layout: Layout) -> Piece:
    checked = ForecastOptions.of(panel, options["h"], {**options, "methods": None})
    histories = (
        known_in(panel, span)[0] for span in spans if not np.isnan(panel.values[:, span]).all()
    )
    return Piece({}, pool_sums(histories, checked, layout.spanning), [], len(panel))


def _forecast(panel: Panel, options: Options, layout: Layout, part: Partition) -> Piece:
    asked = asked_tables(panel, options)
    levels = total_levels(panel, options.pop("totals"))
    ahead = fc.forecast(panel, **options)
    ahead.history = layout.with_shared_keys(ahead.history)
    tables = {"forecasts": dated(ahead), "series": series_table(layout.with_shared_keys(panel))}
    tables |= {
        "review": (review := ahead.review()),
        "outliers": ahead.outliers,
        "left_out": ahead.left_out,
    }
    tables |= {"effects": ahead.effects.assign(partition=str(part)), **further_tables(ahead, asked)}
    notes = (*(ahead.grouping.notes if ahead.grouping else ()), *ahead.notes)
    joint = bool(ahead.level or ahead.quantiles or "periods" in asked)
    return Piece(tables, forecast_sums(ahead, review, levels, joint), notes, len(ahead.history))


def _forecast_totals(sample: Panel, options: Options, done: Finished) -> Done:
    checked = ForecastOptions.of(sample, options["h"], options)
    result = SplitForecast(done.sums, checked, sample.calendar)
    tables = {"totals": result.totals}
    if isinstance(lead := asked_tables(sample, dict(options)).get("periods"), int):
        tables["cumulative_totals"] = result.cumulative_totals(lead, checked.quantiles or ORDER_TO)
    grand = result.totals[result.totals["level"] == level_name(())]
    shown = grand.set_index(grand["ds"].map(show_time))[[*checked.names]].add_prefix("total ")
    page = partial(renderer("write_page"), result)
    return Done(tables, page, shown.reset_index(), [], formats=total_formats(shown))


def _prepare_backtest(sample: Panel, options: Options, part: Partition, terminal: Terminal) -> None:
    settle(sample, options, options.setdefault("n_windows", 3), terminal)
    options.setdefault("level", [80])
    options.setdefault("totals", [tuple(name for name in part.keys if name in sample.keys)])
    ForecastOptions.of(sample, options["h"], {**options, "methods": None})
    _histories(sample, options)


def _histories(panel: Panel, options: Options) -> list[slice]:
    given: Options = {"step_size": options["h"], "input_size": None, "refit_every": 1} | options
    schedule = Schedule(*(given[field.name] for field in fields(Schedule)))
    return schedule.histories(len(panel.calendar))


def _backtest_pools(panel: Panel, options: Options, layout: Layout, _: Partition) -> Piece:
    return _pools(panel, _histories(panel, options), options, layout)


def _backtest(panel: Panel, options: Options, layout: Layout, part: Partition) -> Piece:
    result, sums = backtest_sums(panel, _histories(panel, options), options)
    tables = {"series": series_table(layout.with_shared_keys(panel))}
    if result is None:
        note = "No series has both a history and a known value after a cutoff, so none is scored."
        return Piece(tables, sums, [note], len(panel))
    tables |= {"forecasts": result.forecasts, "scores_by_series": result.scores_by("series")}
    tables["scores_by_partition"] = result.scores.assign(partition=str(part))
    return Piece(tables, sums, result.notes, len(panel))


def _backtest_scores(sample: Panel, options: Options, done: Finished) -> Done:
    if "whole" not in done.sums:
        raise InputError("No partition has anything to score. Raise ", option("n_windows"), ".")
    checked = ForecastOptions.of(sample, options["h"], {**options, "methods": None})
    lead_time = options.get("lead_time", checked.h)
    result = SplitScores(
        done.sums, checked, sample.calendar, _histories(sample, options), lead_time
    )
    tables = summed_tables(result) | {"scores_by_level": result.scores_by("level")}
    return judged(result, tables, partial(renderer("write_page"), result))


_STEPS = {
    "forecast": _Steps(
        _prepare_forecast,
        _forecast_pools,
        _forecast,
        _forecast_totals,
        (
            "forecasts",
            "series",
            "review",
            "outliers",
            "left_out",
            "effects",
            "components",
            "cumulative",
        ),
        ("totals", "cumulative_totals"),
    ),
    "backtest": _Steps(
        _prepare_backtest,
        _backtest_pools,
        _backtest,
        _backtest_scores,
        ("forecasts", "series", "scores_by_series", "scores_by_partition"),
        (*SUMMED_TABLES, "scores_by_level"),
    ),
}
