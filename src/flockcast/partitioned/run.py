"""Run one job on every partition that is not finished, and add up what they send back."""

import uuid
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from flockcast.errors import FlockcastWarning, InputError
from flockcast.panel import Panel
from flockcast.partitioned.checkpoints import Checkpoints, Piece, Receipt
from flockcast.partitioned.dataset import Partition, digest, spread
from flockcast.partitioned.pools import Shared
from flockcast.partitioned.sides import SplitPlan, own_rows, plan_rows, side_tables, unused_rows
from flockcast.partitioned.sums import Sums
from flockcast.partitioned.survey import Layout
from flockcast.runtime.blocks import serial_blas
from flockcast.runtime.types import Client

Job = Callable[[Panel, dict[str, Any], Layout, Partition], Piece]


@dataclass(frozen=True, eq=False)
class Finished:
    """A whole run.

    Attributes:
        sums: Those of all the partitions, added up.
        partitions: `part, partition, n_series, resumed`. `part` is the number in its files' names.
        said: Each note, with the partitions that it came from.
        notes: Those about the run as a whole.
        files: The tables in each partition's checkpoint.
    """

    sums: Mapping[str, Sums]
    partitions: pd.DataFrame
    said: Mapping[str, list[str]]
    notes: list[str]
    files: Mapping[Path, list[str]]


class _Task(NamedTuple):
    part: Partition
    plan: Partition | None
    folder: Path
    pools: Path | None = None  # the checkpoint with its own part in the shared pools


def run_partitions(
    job: Job,
    pooling: Job | None,
    parts: Sequence[Partition],
    layout: Layout,
    options: Mapping[str, Any],
    kept: Checkpoints,
    client: Client | None,
) -> Finished:
    """Call `job` with each partition's panel, unless a checkpoint holds that very result.

    `pooling` runs on them all first, and gives the sums of the pools that the fits share.
    """
    notes: list[str] = []
    plan = SplitPlan.of(options["X_df"], parts, client, notes) if "X_df" in options else None
    options = {name: own for name, own in options.items() if not (plan and name == "X_df")}
    options |= side_tables(options)
    dates, keys = [*map(str, layout.calendar.dates)], [[*layout.keys], layout.spanning]
    shared = _described([job.__qualname__, _source(), options, layout.reading, dates, keys])
    files: dict[Path, list[str]] = {}

    def each(label: str, job: Job, tasks: list[_Task], pools: Shared | None) -> Iterator[Receipt]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FlockcastWarning)  # each is among a receipt's notes too
            receipts = spread(client, label, _finish, tasks, job, layout, options, kept, pools)
            # Always in this order, so that rounding is the same wherever the work ran.
            for receipt, task in zip(receipts, tasks, strict=True):
                if not task.folder.is_dir():
                    raise InputError(
                        f"The workers write to a {kept.out} that this machine cannot see."
                    )
                yield receipt

    first, pools = [], None
    if pooling is not None and len(parts) > 1:
        first = [_Task(part, None, kept.folder(shared, part.contents)) for part in parts]
        pools = Shared(layout.spanning, defaultdict(Sums))
        for receipt in each("Pools", pooling, first, None):
            _add(pools.sums, receipt)
        shared = sha256(repr([task.folder.name for task in first]).encode()).hexdigest()
    tasks = []
    for at, part in enumerate(parts):
        own = plan.part_for(part) if plan else None
        folder = kept.folder(shared, part.contents, own.contents if own else "")
        tasks.append(_Task(part, own, folder, first[at].folder if first else None))

    sums, said = defaultdict[str, Sums](Sums), defaultdict(list)
    rows: list[tuple[int, str, int, bool]] = []
    for receipt, task in zip(each("Partitions", job, tasks, pools), tasks, strict=True):
        _add(sums, receipt)
        for note in dict.fromkeys(receipt.notes):
            said[note].append(str(task.part))
        rows.append((len(rows), str(task.part), receipt.n_series, receipt.resumed))
        files[task.folder] = [*receipt.files]
    files |= {task.folder: [] for task in first}
    table = pd.DataFrame(rows, columns=["part", "partition", "n_series", "resumed"])
    return Finished(sums, table, said, [*notes, *unused_rows(options, sums)], files)


def _add(sums: Mapping[str, Sums], receipt: Receipt) -> None:
    for name, own in receipt.sums.items():
        sums[name].add(own)


def _finish(
    task: _Task,
    job: Job,
    layout: Layout,
    options: Mapping[str, Any],
    kept: Checkpoints,
    pools: Shared | None,
) -> Receipt:
    if receipt := kept.load(task.folder):
        return receipt
    with task.part.named(), serial_blas, ExitStack() as held:
        if pools and task.pools:
            if not (pooled := kept.load(task.pools)):
                raise InputError(f"{task.pools} changed during the run. Run the command again.")
            held.enter_context(pools.lent(pooled.sums))
        panel = layout.panel(task.part)
        own, used = own_rows(options, panel)
        if task.plan is not None:
            own["X_df"] = plan_rows(task.plan)
        piece = job(panel, own, layout, task.part)
    notes = [*panel.notes, *piece.notes]
    return kept.save(task.folder, piece._replace(sums={**piece.sums, **used}, notes=notes))


def _source() -> list[str]:
    """flockcast's own code, which can change while its version number does not."""
    return [*map(digest, sorted(Path(__file__).parents[1].rglob("*.py")))]


def _described(value: object) -> str:
    """Text that differs whenever `value` does. For a user's code that can only be: every time."""
    if isinstance(value, pd.DataFrame):
        rows = pd.util.hash_pandas_object(value).to_numpy()
        return repr((value.dtypes.to_dict(), sha256(rows.tobytes()).hexdigest()))
    if isinstance(value, Mapping):
        return _described(sorted(value.items()))
    if isinstance(value, list | tuple):
        return repr([*map(_described, value)])
    return repr(value) if isinstance(value, str | int | float | None) else uuid.uuid4().hex
