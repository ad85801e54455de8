import logging
import subprocess
import sys
from pathlib import Path

import pytest

import flockcast as fc
from flockcast.cli.options import COMMANDS
from flockcast.cli.terminal import Terminal
from flockcast.cli.wording import in_flags

JOB = "group sales.csv --state groups.fc"


@pytest.fixture
def earlier(cli, sales, files):
    """Last week's output and state, and the bytes of every file."""
    sales[sales.week < sales.week.max()].to_csv("old.csv", index=False)
    sales.iloc[[*range(len(sales)), 0]].to_csv("twice.csv", index=False)
    Path("empty.csv").touch()
    cli("group old.csv --state groups.fc")
    return files()


def test_bad_input_exits_2_and_touches_nothing(cli, earlier, files):
    remedies = {
        "group": "flockcast group sales.csv",
        "groop sales.csv": "'group'",
        "group nowhere.csv": "nowhere.csv",
        "group empty.csv": "is empty",
        "group twice.csv": "--aggregate sum",
        "group sales.csv --n-group 3": "did you mean --n-groups?",
        "group sales.csv --n-groups many": "--n-groups",
        "group sales.csv --n-groups 99 --state groups.fc": "99",
        "group sales.csv --target sold": "'units'",
        "group sales.csv --refit": "--state",
        "group sales.csv --state old.csv": "old.csv",
        "group sales.csv --state sales.csv": "sales.csv",
        "group sales.csv --state out": "--state",
        "group sales.csv --out old.csv": "--out",
        "group sales.csv --similarity cosy": "dtw",
        "group sales.csv --similarity nowhere.py:near": "FILE.py:NAME",
        "group sales.csv --similarity old.csv": "first row and column",
        "group sales.csv --config nowhere.toml": "nowhere.toml",
        "backtest sales.csv --horizon 0": "--horizon must",
        "backtest sales.csv --horizon 25": "--windows 2 or --horizon 19",
        "backtest sales.csv --level high": "--level",
        "backtest sales.csv --methods user_groups": "--groups",
        "forecast sales.csv --state groups.fc --methods magic": "per_series",
        "forecast sales.csv --state groups.fc --groups category": "--groups",
        "assign sales.csv": "--state",
        "assign sales.csv --state nowhere.fc": "nowhere.fc",
    }
    for line, remedy in remedies.items():
        message = cli(line, status=2).err.partition("Error: ")[2]
        assert remedy in message, line
        assert files() == earlier, line


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, 130), (OSError(28, "Full"), 2)])
@pytest.mark.parametrize("step", ["to_html", "save"])
def test_a_late_failure_leaves_the_output_and_state_whole(
    cli, earlier, files, monkeypatch, step, error, status
):
    def fail(*_):
        raise error

    monkeypatch.setattr(fc.Grouping, step, fail)
    assert "Traceback" not in cli(f"{JOB} --refit --n-groups 5", status).err
    assert files() == earlier


@pytest.mark.parametrize("link", [False, True])
def test_the_input_is_never_overwritten(cli, files, link):
    Path("sales.csv").rename("forecasts.csv")
    if link:
        Path("sales.csv").symlink_to("forecasts.csv")
    before = files()
    line = f"forecast {'sales' if link else 'forecasts'}.csv --out ."
    assert "would overwrite" in cli(line, status=2).err
    assert files() == before


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "flockcast", "backtest", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--horizon" in ran.stdout
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "flockcast.cli" in imported
    assert not imported & {"numpy", "pandas", "numba", "rich"}


def test_what_flockcast_logs_becomes_a_note(capsys):
    with Terminal(COMMANDS["group"], quiet=False).listening():
        logging.getLogger("flockcast").warning("Compiling %s.", "now")
    assert capsys.readouterr().err == "Note: Compiling now.\n"


@pytest.mark.parametrize(
    ("message", "reworded"),
    [
        ('Give missing="zero" or "unknown".', 'Give --missing zero or "unknown".'),
        ('Try id_col=["store", "my item"].', "Try --id store 'my item'."),
        ("Give dayfirst=True or dayfirst=False.", "Give --dayfirst or --no-dayfirst."),
        (
            "h must be 1. Check time_col, or give freq.",
            "--horizon must be 1. Check --time, or give --freq.",
        ),
        (
            "Raise n_groups, quantile or preference.",
            "Raise --n-groups, --quantile or --preference.",
        ),
        ("Values are missing in the sheet 'min_size'.", None),
        ("Cannot read data/id_col or min_size.csv: it's missing.", None),
    ],
)
def test_messages_name_flags(message, reworded):
    assert in_flags(message, COMMANDS["forecast"]) == (reworded or message)
