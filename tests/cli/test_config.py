from pathlib import Path

import pytest

from flockcast import InputError
from flockcast.cli.parsing import parse

WEEKLY = """
file = "sales.csv"
id = ["store", "product"]
na-values = [-200]
horizon = 4
log = true

[forecast]
horizon = 8
state = "groups.fc"
totals = ["store", ["store", "category"]]
holidays = "days.csv"

[group]
min_size = 3
"""


def given(tmp_path, text, *words):
    (tmp_path / "job.toml").write_text(text)
    return parse([*words, "--config", str(tmp_path / "job.toml")])[1]


def test_a_commands_table_overrides_the_top_and_paths_start_at_the_file(tmp_path):
    (tmp_path / "days.csv").touch()
    assert given(tmp_path, WEEKLY, "forecast") == {
        "config": tmp_path / "job.toml",
        "file": tmp_path / "sales.csv",
        "id_col": ["store", "product"],
        "na_values": ["-200"],
        "h": 8,
        "log": True,
        "state": tmp_path / "groups.fc",
        "totals": ["store", "store+category"],
        "holidays": str(tmp_path / "days.csv"),
    }


def test_the_command_line_overrides_the_file(tmp_path):
    options = given(tmp_path, WEEKLY, "group", "new.csv", "--id", "sku", "--no-log")
    assert (options["file"], options["id_col"], options["log"]) == (Path("new.csv"), ["sku"], False)
    assert options["min_size"] == 3
    assert "h" not in options


def test_one_way_to_set_the_group_count_displaces_another(tmp_path):
    options = given(tmp_path, "n_groups = 5", "group", "sales.csv", "--quantile", "0.7")
    assert (options["quantile"], "n_groups" in options) == (0.7, False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("horizn = 4", "did you mean horizon"),
        ("[forcast]\nhorizon = 4", "did you mean forecast"),
        ("[group]\nhorizon = 4", "not an option of group"),
        ("horizon = 4.5", "job.toml.*--horizon"),
        ("horizon = [4, 8]", "one value"),
        ('log = "no"', "true or false"),
        ('format = "json"', "parquet"),
        ("out = {a = 1}", "one value"),
        ("horizon = ", "job.toml.*Invalid value"),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        given(tmp_path, text, "forecast", "sales.csv")
