"""Keep each finished partition's results, and publish them once all are there."""

import hashlib
import json
import os
import shutil
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from flockcast.errors import InputError, Mention, Message, option
from flockcast.panel import write_table
from flockcast.partitioned.dataset import digest
from flockcast.partitioned.sums import Sums
from flockcast.runtime.atomic import replacing
from flockcast.runtime.locks import writing

_RECEIPT, _PART = "receipt.npz", "part-" + "[0-9]" * 6 + ".*"


class Piece(NamedTuple):
    """What a job makes of one partition. The tables stay with the worker, which writes them."""

    tables: Mapping[str, pd.DataFrame]
    sums: Mapping[str, Sums]
    notes: Sequence[str]
    n_series: int


class Receipt(NamedTuple):
    """What travels: `files` holds the digest of each table's file, by its name."""

    files: Mapping[str, str]
    sums: Mapping[str, Sums]
    notes: Sequence[str]
    n_series: int
    resumed: bool


@dataclass(frozen=True)
class Checkpoints:
    """A folder under `out` for each partition, named by all that its results depend on."""

    out: Path
    suffix: str

    @property
    def home(self) -> Path:
        return self.out / ".partitions"

    def folder(self, *causes: str) -> Path:
        return self.home / hashlib.sha256(repr((self.suffix, causes)).encode()).hexdigest()[:32]

    def save(self, folder: Path, piece: Piece) -> Receipt:
        """Write the tables, and last the receipt, which marks the partition as finished."""
        files = {}
        for name, table in piece.tables.items():
            if len(table):  # an empty one has no types to match the other partitions'
                write_table(_plain(table), path := folder / f"{name}.{self.suffix}")
                files[path.name] = digest(path)
        notes = [Message(note).parts for note in piece.notes]
        sums = [(name, [*own.rows], [*own.arrays]) for name, own in piece.sums.items()]
        arrays = [own[name] for own in piece.sums.values() for name in own.arrays]
        facts = json.dumps([files, sums, notes, piece.n_series], default=lambda _: {})
        with replacing(folder / _RECEIPT) as draft:
            np.savez(draft, *arrays, facts=np.frombuffer(facts.encode(), np.uint8))
        return Receipt(files, piece.sums, piece.notes, piece.n_series, resumed=False)

    def load(self, folder: Path) -> Receipt | None:
        """The receipt in `folder`, if it and its tables are as they were written."""
        damage = OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile
        with suppress(*damage), (folder / _RECEIPT).open("rb") as file, np.load(file) as stored:
            files, listed, notes, n_series = json.loads(stored["facts"].tobytes())
            if all(digest(folder / name) == own for name, own in files.items()):
                arrays = (stored[f"arr_{place}"] for place in range(len(stored)))
                sums = {
                    name: Sums.of(labels, {own: next(arrays) for own in names})
                    for name, labels, names in listed
                }
                return Receipt(files, sums, [*map(_message, notes)], n_series, resumed=True)
        return None

    def check(self, names: Iterable[str]) -> None:
        """Refuse to replace a table's folder that holds anything but an earlier run's files."""
        for folder in (self.out / name for name in names):
            ours = folder.is_dir() and {*folder.iterdir()} == {*folder.glob(_PART)}
            if folder.is_symlink() or (folder.exists() and not ours):
                raise InputError(
                    f"Writing would replace {folder}, which is not only an earlier run's output. "
                    "Move it, or choose another ",
                    option("out") + ".",
                )

    def publish(self, names: Sequence[str], finished: Mapping[Path, Iterable[str]]) -> None:
        """Make a folder for each table from the `finished` files, and drop older checkpoints."""
        self.check(names)
        new, old = self.home / "new", self.home / "old"
        with writing(self.out):
            for scratch in (new, old):
                shutil.rmtree(scratch, ignore_errors=True)
                scratch.mkdir()
            for place, (folder, files) in enumerate(finished.items()):
                for file in files:
                    (table := new / Path(file).stem).mkdir(exist_ok=True)
                    _link(folder / file, table / f"part-{place:06}.{self.suffix}")
            for name in names:
                for source, target in ((self.out, old), (new, self.out)):
                    if (source / name).exists():
                        (source / name).rename(target / name)
        for stale in {*self.home.iterdir()} - {*finished}:
            shutil.rmtree(stale, ignore_errors=True)


def _link(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # FAT and many network shares have no hard links
        shutil.copyfile(source, target)


def _plain(table: pd.DataFrame) -> pd.DataFrame:
    """With types that all partitions share, unlike a category's codes or a column of blanks."""
    table = table.assign(**{n: np.asarray(table[n]) for n in table.select_dtypes("category")})
    blank = [n for n, values in table.items() if values.dtype == object and not values.count()]
    return table.astype(dict.fromkeys(blank, "string"))


def _message(parts: list[str | list]) -> Message:
    """A note as JSON has it, where {} stands for an option that is named without a value."""
    return Message(
        *(
            part if isinstance(part, str) else Mention(part[0], ... if part[1] == {} else part[1])
            for part in parts
        )
    )
