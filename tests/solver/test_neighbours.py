"""Neighbour lists and quantiles, against full sorts."""

import numpy as np
import pytest
from naive import solver as naive
from scipy import sparse

import flockcast as fc
from flockcast.solver import Neighbours
from flockcast.solver.neighbours.quantiles import exact_quantile


def _table(kind, n=700):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(n, n))
    if kind == "ties":
        table = table.round().astype(np.float32)
    elif kind == "holes":
        table[rng.random((n, n)) < np.linspace(0, 1, n)[:, None]] = -np.inf
    elif kind == "outliers":
        table[rng.random((n, n)) < 0.3] = -1e300
    elif kind == "symmetric":
        table = table + table.T
    return table


def _check(lists, table):
    for i, (start, length, floor) in enumerate(zip(*lists[:3], strict=True)):
        index, value = lists.column[start : start + length], lists.value[start : start + length]
        np.testing.assert_array_equal(value, table[i, index])
        assert i not in index and len(set(index)) == length and (np.diff(value) <= 0).all()
        assert np.delete(table[i], [i, *index]).max(initial=-np.inf) <= floor
        assert floor <= value.min(initial=np.inf) and (value > -np.inf).all()


KINDS = ["plain", "ties", "holes", "outliers", "symmetric"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("computed", [False, True])
def test_lists_are_sorted_prefixes_and_keep_their_order_as_they_grow(streamed, kind, computed):
    table = _table(kind, 400)
    neighbours = Neighbours(naive.Computed(table, pair_cost=100) if computed else table)
    before = neighbours.lists
    rows = np.arange(0, 400, 3)
    after = neighbours.extend(rows, 60 + rows)
    _check(before, table)
    _check(after, table)
    assert ((after.length[rows] >= 60 + rows) | (after.floor[rows] == -np.inf)).all()
    for i in rows:
        old, new = (lists.column[lists.start[i] :][: before.length[i]] for lists in (before, after))
        np.testing.assert_array_equal(old, new)


def test_a_costly_source_that_skips_pairs_gets_the_same_lists(streamed):
    table = _table("symmetric")
    both = [Neighbours(naive.Computed(table, pair_cost=cost)) for cost in (1, 100)]
    for depth in (0, 16):
        cheap, costly = (each.extend(np.arange(len(table)), depth) for each in both)
        np.testing.assert_array_equal(costly.floor, cheap.floor)
        np.testing.assert_array_equal(costly.length, cheap.length)
        _check(costly, table)


def test_sparse_lists_are_complete():
    table = _table("holes", 200)
    rows, columns = np.nonzero(table > -np.inf)
    lists = Neighbours(sparse.coo_array((table[rows, columns], (rows, columns)), (200, 200))).lists
    _check(lists, table)
    assert (lists.floor == -np.inf).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [7, 500])
def test_quantiles_of_a_stored_table_are_exact(kind, n):
    table = _table(kind, n)
    values = table[~np.eye(n, dtype=bool) & (table > -np.inf)].astype(float)
    neighbours = Neighbours(table)
    for q in (0, 0.001, 0.37, 0.5, 1):
        assert neighbours.quantile(q) == pytest.approx(np.quantile(values, q), rel=1e-12)


def test_quantiles_of_a_computed_table(streamed):
    table = _table("symmetric")
    source = naive.Computed(table)
    assert exact_quantile(source, 0.5, diagonal=True) == pytest.approx(np.median(table), abs=1e-15)
    assert Neighbours(source).quantile(0.8) == pytest.approx(np.quantile(table, 0.8), abs=0.02)


def test_a_small_computed_table_is_computed_once():
    rows = naive.planted(1100, 20)
    table = rows @ rows.T
    source = naive.Computed((table + table.T) / 2)
    neighbours = Neighbours(source)
    counts = [
        len(fc.affinity_propagation(neighbours, preference=p, bound=False).exemplars)
        for p in (0.5, 0, -3)
    ]
    assert counts[0] > counts[1] > counts[2] and source.pairs < 0.65 * 1100**2


def test_nan_in_a_computed_table_is_named(streamed):
    table = _table("plain", 300)
    table[211, 17] = np.nan
    with pytest.raises(fc.InputError, match="row 211, column 17"):
        Neighbours(naive.Computed(table))
