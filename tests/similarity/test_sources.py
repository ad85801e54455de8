import json
import pickle

import numpy as np
import pandas as pd
import pytest
from naive import similarity as naive
from numpy.testing import assert_allclose, assert_array_equal

from flockcast import InputError
from flockcast.similarity import (
    DTW,
    NAMES,
    Lagged,
    Similarity,
    SoftDTW,
    correlation,
    dtw,
    lagged_correlation,
    resolve,
)

ALL = slice(None)
COMPLETE = np.random.default_rng(0).normal(size=(45, 24)).astype(np.float32)
SERIES = naive.with_gaps(COMPLETE)
SERIES.flags.writeable = False


def nearness(member, exemplar):
    return -np.nansum(np.abs(member - 2 * exemplar))


class Closeness(Similarity):
    symmetric = True

    def compare(self, members, exemplars):
        return -np.nansum(np.abs(members[:, None] - exemplars), axis=2)


SPECS = [*NAMES, nearness, Closeness]


@pytest.mark.parametrize("spec", SPECS)
def test_a_pair_scores_the_same_however_it_is_asked_for(spec):
    similarity = resolve(spec)
    source = pickle.loads(pickle.dumps(similarity.source(SERIES)))
    table = source.block(ALL, ALL)
    rows, columns = np.array([40, 3, 3, 17]), np.array([9, 0, 44])
    expected = table[np.ix_(rows, columns)]
    assert np.isfinite(table).all()
    assert source.symmetric == np.allclose(table, table.T, atol=1e-6)
    assert_allclose(source.block(rows, columns), expected, atol=1e-6)
    assert_allclose(
        source.block(slice(3, 4), columns, np.array([-np.inf])), expected[1:2], atol=1e-6
    )
    assert_allclose(similarity.between(SERIES[rows], SERIES[columns]), expected, atol=1e-6)
    assert source.block(rows[:0], columns).shape == (0, 3)
    assert source.block(rows, columns[:0]).shape == (4, 0)


@pytest.mark.parametrize("spec", SPECS)
def test_paired_is_the_diagonal_for_complete_series(spec):
    similarity, others = resolve(spec), COMPLETE[::-1]
    expected = similarity.between(COMPLETE, others).diagonal()
    assert_allclose(similarity.paired(COMPLETE, others), expected, atol=1e-6)


def test_tables_do_not_depend_on_the_thread_count(monkeypatch):
    series = np.random.default_rng(1).normal(size=(700, 20))
    series[::4] = naive.with_gaps(series[::4])
    results = []
    for threads in "1", "3":
        monkeypatch.setenv("FLOCKCAST_THREADS", threads)
        results.append([correlation(series), dtw(series, 2), *lagged_correlation(series, 2)])
    assert_array_equal(*results)


@pytest.mark.parametrize("spec", [*NAMES, DTW(np.int64(3)), Lagged(2), SoftDTW(0.5)])
def test_settings_come_back_through_json(spec):
    similarity = resolve(spec)
    assert resolve(json.loads(json.dumps(similarity.settings()))) == similarity


@pytest.mark.parametrize("spec", [nearness, Closeness, np.eye(45)])
def test_a_users_similarity_is_asked_for_again_after_loading(spec):
    settings = resolve(spec).settings()
    loaded = resolve(json.loads(json.dumps(settings)))
    assert loaded.settings() == settings
    with pytest.raises(InputError, match="Pass it again"):
        loaded.between(SERIES, SERIES)


def test_names_and_options():
    assert resolve("Soft-DTW") == SoftDTW()
    assert resolve("spearman") == resolve("rank")
    assert resolve("dtw", radius=0) == DTW(0)
    assert resolve(Lagged(2), max_lag=5) == Lagged(5)


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("cosine", {}, "Choose from correlation, rank, dtw"),
        (7, {}, "no similarity 7"),
        ("correlation", {"radius": 3}, 'similarity="dtw"'),
        ("dtw", {"max_lag": 3}, 'similarity="lagged"'),
        ({"name": "gak", "gamma": 1}, {}, "no option 'gamma'"),
        ({"name": "softdtw", "gamma": 0}, {}, "above zero"),
        (np.ones((2, 3)), {}, "square"),
        (pd.DataFrame(np.eye(2), columns=["a", "b"]), {}, "each id once"),
    ],
)
def test_bad_choices_are_named(spec, options, message):
    with pytest.raises(InputError, match=message):
        resolve(spec, **options)


@pytest.mark.parametrize("value", [np.nan, np.inf, None, "high", [1, 2]])
def test_a_function_must_return_one_number(value):
    with pytest.raises(InputError, match="one number"):
        resolve(lambda member, exemplar: value).between(SERIES, SERIES)


def test_a_labelled_table_follows_the_ids():
    frame = pd.DataFrame(np.arange(9).reshape(3, 3), index=list("abc"), columns=list("cab"))
    table = resolve(frame).for_ids(["c", "b", "a"])
    block = table.take(np.array([0, 2])).source(SERIES[:2]).block(ALL, ALL)
    assert_array_equal(block, frame.loc[["c", "a"], ["c", "a"]])
    part = table.for_ids(["b", "a", "c"]).take(np.s_[:1], np.s_[1:])
    across = part.between(SERIES[:1], SERIES[:2])
    assert_array_equal(across, frame.loc[["b"], ["a", "c"]])
    with pytest.raises(InputError, match="lacks 1 series, such as 'z'"):
        table.for_ids(["a", "z"])


def test_a_bare_table_must_match_the_panel_and_hold_no_nan():
    values = np.eye(3)
    values[2, 0] = np.nan
    with pytest.raises(InputError, match="for 3 series, but there are 2"):
        resolve(values).for_ids(["a", "b"])
    with pytest.raises(InputError, match=r"row c, column a.*-inf"):
        resolve(values).for_ids(list("abc")).source(SERIES[:3]).block(ALL, ALL)


def test_a_function_that_makes_a_whole_table():
    assert resolve(dtw) == resolve("dtw")
    assert resolve(lagged_correlation) == resolve("lagged")
    with pytest.raises(InputError, match="must take two series"):
        resolve(lambda series: np.corrcoef(series))
