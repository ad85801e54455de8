from pathlib import Path

import pandas as pd

import flockcast as fc

FOLDER = Path(__file__).parents[2] / "datasets"


def test_grocery_is_a_whole_weekly_panel():
    panel = fc.read(fc.datasets.grocery())
    assert panel.shape == (1000, 52)
    assert panel.calendar.freq == "W-SUN"
    assert (panel.values >= 0).all()
    assert list(panel.keys) == ["store", "category", "department"]
    totals = panel.values.sum(axis=0)
    assert totals.min() > 0.6 * totals.mean()  # a part week would sell far less


def test_grocery_ships_in_the_package_and_is_stored_once():
    assert fc.datasets.GROCERY_PATH.is_relative_to(Path(fc.__file__).parent)
    assert not fc.datasets.GROCERY_PATH.is_symlink()
    assert (FOLDER / "grocery.parquet").lstat().st_size < 100


def test_the_folder_is_small_and_every_file_is_described():
    files = [path for path in FOLDER.iterdir() if path.is_file() and path.name != "README.md"]
    assert sum(path.stat().st_size for path in files) < 3e6
    readme = (FOLDER / "README.md").read_text(encoding="utf-8")
    assert all(path.name in readme for path in files)


def test_the_stored_simulation_matches_its_truth():
    panel = fc.read(FOLDER / "simulated.parquet")
    truth = pd.read_csv(FOLDER / "simulated_truth.csv")
    assert panel.shape == (300, 156)
    assert list(panel.ids) == list(truth["unique_id"])
