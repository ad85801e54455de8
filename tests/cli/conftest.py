from typing import NamedTuple

import pytest

import flockcast as fc
from flockcast.cli import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture(scope="session")
def sales():
    """Simulated weekly sales under a planner's own column names."""
    frame = fc.datasets.simulate(20, 60, n_groups=2, launches=False).frame
    return frame.drop(columns="stockout").rename(columns={"ds": "week", "y": "units"})


@pytest.fixture
def cli(sales, tmp_path, monkeypatch, capsys):
    """Runs a command line in an empty folder that holds sales.csv."""
    monkeypatch.chdir(tmp_path)
    sales.to_csv("sales.csv", index=False)

    def run(line, status=0):
        ran = Ran(main(line.split()), *capsys.readouterr())
        assert ran.status == status, ran.err
        return ran

    return run


@pytest.fixture
def files(tmp_path):
    """Gives the bytes of every file in that folder."""
    return lambda: {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
