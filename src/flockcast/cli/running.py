"""The steps that every command shares: check the output, read, work, write, and sum up."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import flockcast as fc
from flockcast.cli.jobs import job
from flockcast.cli.loading import files_named, loaded, read_panel, series_table
from flockcast.cli.options import READING, Command
from flockcast.cli.output import Output
from flockcast.cli.terminal import Terminal
from flockcast.panel import Panel
from flockcast.runtime.blocks import using
from flockcast.runtime.cluster import connect
from flockcast.runtime.locks import locked
from flockcast.runtime.wording import count


def run(command: Command, given: Mapping[str, Any]) -> None:
    """Run `command` with the options that the user gave."""
    if "split_by" in given:  # other runs need not wait for it to load
        resolve_name("flockcast.cli.splitting:run_split")(command, given)
        return
    options = dict(given)
    terminal = Terminal(command, quiet=options.pop("quiet", False))
    if command.name == "demo":
        options["file"] = fc.datasets.GROCERY_PATH
        terminal.say("Weekly grocery sales, from 84.51°'s Complete Journey data (CC0).")
    if command.name == "inspect":
        with terminal.listening():
            _read(options, terminal)
        return

    folder, suffix = options.pop("out", Path("out")), options.pop("format", "csv")
    state = options.get("state") if command.name != "assign" else None
    output = Output(folder, command.tables, suffix, inputs=files_named(given), state=state)
    options.pop("config", None)
    with terminal.listening(), ExitStack() as held:
        if state is not None:
            held.enter_context(locked(state))
        if "scheduler" in options:
            held.enter_context(using(held.enter_context(connect(options.pop("scheduler")))))
        panel = _read(options, terminal)
        done = job(command.name)(panel, loaded(options, panel), terminal)
        tables = {**done.tables, "series": series_table(panel)}
        with terminal.stage("Writing"):
            output.write(tables, done.page, done.save)
    terminal.note(*done.notes)
    if stale := [p.name for name, p in output.tables.items() if name not in tables and p.exists()]:
        terminal.note(f"Left from an earlier run, and not part of this one: {', '.join(stale)}.")
    terminal.table(done.shown, done.formats)
    for line in done.lines:
        terminal.say(line)
    terminal.say(f"Wrote {output.page} and {len(tables)} {suffix} tables beside it.", "bold")


def _read(options: dict[str, Any], terminal: Terminal) -> Panel:
    """Read the file and say what was read. The options that this uses leave `options`."""
    source = options.pop("file")
    name = count(len(source), "file") if isinstance(source, list) else source.name
    reading = {o.keyword: options.pop(o.keyword) for o in READING if o.keyword in options}
    with terminal.stage(f"Reading {name}"):
        panel = read_panel(source, reading)
        summary = panel.summary()
    terminal.facts(summary.facts)
    terminal.note(*summary.notes)
    return panel
