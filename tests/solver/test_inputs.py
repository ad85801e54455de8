"""Awkward tables, and the errors for bad ones."""

import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest
from naive import solver as naive
from scipy import sparse

import flockcast as fc
from flockcast.solver import Neighbours

pytestmark = pytest.mark.filterwarnings("error")


def test_sparse_absent_is_forbidden_and_a_stored_zero_is_a_zero():
    table = sparse.csr_array(([0.0, -1.0], ([0, 1], [1, 0])), shape=(3, 3))
    for polish in (True, False):
        found = fc.affinity_propagation(table, preference=-5, polish=polish)
        assert (list(found.exemplars), list(found.labels)) == ([1, 2], [0, 0, 1])
        assert found.net_similarity == -10
    assert table.nnz == 2


@pytest.mark.parametrize("polish", [True, False])
def test_ties_give_one_answer_in_both_precisions(polish):
    for seed in range(60):
        table = np.random.default_rng(seed).choice([0.1, 0.2, 0.3], (4, 4))
        table = np.maximum(table, table.T) if seed % 2 else table
        answers = [
            fc.affinity_propagation(table.astype(dtype), polish=polish)
            for dtype in (np.float32, np.float64, np.float64)
        ]
        assert len({(*found.exemplars, *found.labels) for found in answers}) == 1, seed


@pytest.mark.parametrize("wrap", [np.asarray, Neighbours])
@pytest.mark.parametrize("polish", [True, False])
def test_identical_one_and_two_points(wrap, polish):
    def count(table, **options):
        return len(fc.affinity_propagation(wrap(table), polish=polish, **options).exemplars)

    assert count(np.zeros((8, 8))) == count(np.ones((8, 8))) == count([[3.0]]) == 1
    assert count(np.ones((8, 8)), preference=2) == 8
    for pair in ([[0, -1.0], [-1, 0]], [[0, -1.0], [-2, 0]]):
        assert (count(pair, preference=-3), count(pair, preference=-0.5)) == (1, 2)


@pytest.mark.parametrize("preference", [-60, -1e9, -1e300])
@pytest.mark.parametrize("polish", [True, False])
def test_a_very_low_preference_gives_the_best_single_exemplar(preference, polish):
    table = naive.square(150)
    found = fc.affinity_propagation(table, preference=preference, polish=polish)
    assert list(found.exemplars) == [table.sum(axis=0).argmax()] and not found.labels.any()


@pytest.mark.parametrize("n", [12 * 4, 12 * 60])
def test_duplicates_share_a_group(n):
    copies = np.random.default_rng(0).permutation(n) % 12
    table = naive.square(12)[np.ix_(copies, copies)]
    for polish in (True, False):
        found = fc.affinity_propagation(table, preference=-1e-3, polish=polish)
        assert found.converged and sorted(copies[found.exemplars]) == list(range(12))
        np.testing.assert_array_equal(copies[found.exemplars[found.labels]], copies)


@pytest.mark.parametrize("stand_in", [-1e12, -1e300, np.finfo(float).min])
@pytest.mark.parametrize("options", [{"preference": -0.5}, {"n_groups": 6}])
def test_a_huge_negative_serves_as_forbidden(stand_in, options):
    table = naive.square(80)
    expected = fc.affinity_propagation(np.where(table < -0.15, -np.inf, table), **options)
    found = fc.affinity_propagation(np.where(table < -0.15, stand_in, table), **options)
    assert found.net_similarity == pytest.approx(expected.net_similarity, rel=1e-3)


def test_every_layout_is_solved_and_left_unchanged(tmp_path):
    table = (naive.square(90) * 1e5).round() - np.arange(90)
    np.save(tmp_path / "table.npy", table)
    mapped = np.load(tmp_path / "table.npy", mmap_mode="r")
    expected = fc.affinity_propagation(table.copy())
    layouts = [mapped, np.asfortranarray(table), table.astype(int), pd.DataFrame(table)]
    for given in [*layouts, table.tolist(), table.astype(">f8"), table.repeat(2, 1)[:, ::2]]:
        np.testing.assert_array_equal(fc.affinity_propagation(given).labels, expected.labels)
        np.testing.assert_array_equal(given, table)


@pytest.mark.parametrize("wrap", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_cell_is_named(wrap, bad):
    table = naive.square(400)
    table[123, 45] = bad
    with pytest.raises(fc.InputError, match=r"row 123, column 45.*-inf"):
        fc.affinity_propagation(wrap(table))


def test_distances_draw_a_warning_and_adjacency_tables_do_not():
    distances = -naive.square(40)
    with_twins = distances[np.ix_(np.arange(60) % 40, np.arange(60) % 40)]
    for table in (distances, with_twins):
        with pytest.warns(fc.DataWarning, match="negate"):
            fc.affinity_propagation(table, warn=False)
    linked = (distances < 0.1) & (distances > 0)
    for table in (linked, linked.astype(float), linked * np.exp(-distances)):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            assert len(fc.affinity_propagation(table, warn=False).labels) == 40


def test_a_need_beyond_memory_is_stated_first(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2**20))
    huge = np.broadcast_to(np.arange(200_000, dtype=np.float32), (200_000, 200_000))
    with pytest.raises(fc.InputError, match=r"needs .* GiB.*n_groups"):
        fc.affinity_propagation(huge)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"damping": 1}, "damping"),
        ({"max_iter": 0}, "max_iter"),
        ({"preference": [1, 2]}, "one for each of the 5"),
        ({"preference": np.nan}, "NaN"),
        ({"preference": -np.inf}, "n_groups=1"),
        ({"preference": "low"}, "real numbers"),
        ({"preference": 0, "quantile": 0.5}, "quantile sets"),
        ({"quantile": 50}, "from 0 to 1"),
        ({"n_groups": 6}, "only 5"),
        ({"n_groups": 1.5}, "whole number"),
        ({"n_groups": 1, "pinned": [0, 1]}, "at least that many"),
        ({"pinned": [5]}, "from 0 to 4"),
        ({"pinned": [1], "barred": [1]}, "both"),
        ({"barred": range(5)}, "Every point"),
        ({"weights": [1, 1, 0, 1, 1]}, "positive"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(fc.InputError, match=message):
        fc.affinity_propagation(naive.square(5), **options)


@pytest.mark.parametrize(
    "table", [np.zeros((2, 3)), np.zeros((0, 0)), [[1, 2], [3]], [["a"]], None]
)
def test_bad_tables(table):
    with pytest.raises(fc.InputError, match="similarity table"):
        fc.affinity_propagation(table)


@pytest.mark.parametrize(
    ("costs", "opening", "message"),
    [
        ([1, 2], 0, "shaped"),
        ([[1, np.nan]], 0, r"costs\[0, 1\]"),
        ([[np.inf, np.inf]], 0, "customer 0"),
        ([[1, 2]], [1, 2, 3], "2 facilities"),
    ],
)
def test_bad_facility_problems(costs, opening, message):
    with pytest.raises(fc.InputError, match=message):
        fc.facility_location(costs, opening)


def test_the_solution_describes_itself():
    table = naive.square(50)
    found = fc.affinity_propagation(table, quantile=0.2)
    frame = found.to_frame().dropna()
    assert found.preference == pytest.approx(np.quantile(table[~np.eye(50, dtype=bool)], 0.2))
    np.testing.assert_array_equal(frame.similarity, table[frame.point, frame.exemplar])
    assert len(frame) == 50 - len(found.exemplars) and len(found.trace) == found.n_iter
    assert "of the best possible" in repr(found)
