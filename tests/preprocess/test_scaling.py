import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from flockcast import InputError
from flockcast.preprocess import Preprocessing


@pytest.fixture
def values():
    values = np.random.default_rng(0).gamma(4, 10, size=(5, 60))
    values[0, :9] = values[1, 30] = np.nan
    return values


@pytest.mark.parametrize("difference", [0, 1, 2])
@pytest.mark.parametrize("seasonal", [False, True])
@pytest.mark.parametrize("log", [False, True])
def test_steps_match_pandas(values, difference, seasonal, log):
    frame = pd.DataFrame(np.log1p(values.T) if log else values.T)
    for lag in [12] * seasonal + [1] * difference:
        frame = frame.diff(lag).iloc[lag:]
    expected = ((frame - frame.mean()) / frame.std(ddof=0)).T
    result = Preprocessing(difference, seasonal, log).fit(values, 12).transform(values)
    assert result.dtype == np.float32
    assert_allclose(result, expected, atol=1e-6)


def test_later_periods_use_the_training_statistics(values):
    scaling = Preprocessing().fit(values[:, :40])
    values[:, 40:] *= 1000
    assert_array_equal(scaling.transform(values)[:, :39], scaling.transform(values[:, :40]))


def test_each_unusable_series_has_its_reason():
    nan = np.nan
    rows = {
        "no values": [nan] * 8,
        "all zero": [0, 0, nan, 0, 0, 0, 0, 0],
        "constant": [0.1] * 8,
        "too few values": [nan] * 6 + [1, 2],
        "too few values after differencing": [1, nan, 3, nan, 2, nan, 7, 4],
        "constant after differencing": 1e6 + 0.1 * np.arange(8),
        "": [1, 3, 2, 5, 4, 4, 8, -1],
    }
    values = np.array(list(rows.values()))
    scaling = Preprocessing().fit(values)
    assert scaling.reasons.tolist() == list(rows)
    assert scaling.usable.tolist() == [False] * 6 + [True]
    assert np.isnan(scaling.transform(values)[:6]).all()


@pytest.mark.parametrize(("shift", "factor"), [(1e10, 1), (0, 1e-30), (0, 1e30)])
def test_units_and_level_do_not_matter(values, shift, factor):
    steps, moved = Preprocessing(difference=0), values * factor + shift
    assert_allclose(
        steps.fit(moved).transform(moved), steps.fit(values).transform(values), atol=1e-5
    )


def test_log_keeps_zeros_and_returns():
    values = np.array([[0.0, -3, 3, 8]])
    steps = Preprocessing(difference=0, log=True, normalize=False)
    expected = [[0, -np.log(4), np.log(4), np.log(9)]]
    assert_allclose(steps.fit(values).transform(values), expected, rtol=1e-6)


def test_a_history_shorter_than_the_season_is_unusable(values):
    scaling = Preprocessing(seasonal=True).fit(values[:, :30], 52)
    assert not scaling.usable.any()
    assert scaling.transform(values[:, :30]).shape == (5, 0)


def test_the_input_is_unchanged(values):
    before = values.copy()
    Preprocessing(difference=0).fit(values).transform(values)
    assert_array_equal(values, before)


def test_bad_options_are_named(values):
    with pytest.raises(InputError, match="difference must be 0, 1 or 2"):
        Preprocessing(difference=3)
    with pytest.raises(InputError, match="log must be True or False"):
        Preprocessing(log="no")
    with pytest.raises(InputError, match="season_length"):
        Preprocessing(seasonal=True).fit(values, 1)
    with pytest.raises(InputError, match="fitted to 5 series"):
        Preprocessing().fit(values).transform(values[:2])
