from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from naive.grouping import families, long_frame

import flockcast as fc
from flockcast.grouping import group_quietly

LABELS = np.arange(80) % 4
WIDE = families(LABELS, 160)
KNOWN, NEW = WIDE.iloc[:120, :40], WIDE.iloc[:120, 40:]


@pytest.fixture(scope="module")
def groups():
    return fc.group(KNOWN)


def expected(groups):
    return groups.groups_for(KNOWN.columns).tolist()


@pytest.mark.parametrize("options", [{}, {"n_groups": 7, "min_size": 5}, {"log": True}])
def test_training_series_get_their_own_groups(options):
    wide = families(LABELS, noise=2.5)
    groups = group_quietly(wide, previous=group_quietly(wide.iloc[:100], **options))
    placed = groups.assign(wide)
    pd.testing.assert_frame_equal(placed.drop(columns="poor_fit"), groups.to_frame(), atol=1e-5)


def test_an_earlier_call_changes_nothing_in_a_later_one():
    wide = families(LABELS, 160, noise=3.0)
    batches = wide.iloc[:120, 40:], wide.iloc[:, 20:], wide.iloc[60:120, 50:]
    used = group_quietly(wide.iloc[:120, :40])
    for batch in batches:
        pd.testing.assert_frame_equal(used.assign(batch), replace(used).assign(batch))


@pytest.mark.parametrize("periods", [slice(0, 120), slice(70, 120), slice(60, 160), slice(0, 40)])
def test_new_series_are_lined_up_by_date(groups, periods):
    placed = groups.assign(WIDE.iloc[periods, 40:])
    assert placed["group"].tolist() == expected(groups) and not placed["poor_fit"].any()


def test_a_series_launched_after_the_fit_is_compared_with_the_exemplars_later_values(groups):
    wide = WIDE.copy()
    wide.iloc[:125, 40:] = np.nan
    assert groups.assign(wide)["group"].tolist() == 2 * expected(groups)
    with pytest.raises(fc.InputError, match="shares no dates"):
        groups.assign(WIDE.iloc[125:, 40:])


def test_strangers_are_flagged(groups):
    assert groups.assign(families(np.arange(20) + 4, seed=1).add_prefix("x"))["poor_fit"].all()


def test_rows_of_another_array_are_not_taken_for_the_training_rows():
    groups = fc.group(KNOWN.to_numpy().T)
    placed = groups.assign(np.roll(WIDE.iloc[:, 40:].to_numpy().T, 1, axis=0))
    assert placed["group"].tolist() == np.roll(groups.to_frame()["group"], 1).tolist()
    assert placed["similarity"].max() < 0.99


def test_sparse_rows_that_share_an_exemplars_number_are_not_taken_for_it():
    first, second = np.random.default_rng(0).random((2, 30, 100)) < 0.4
    placed = group_quietly(first.astype(float)).assign(second.astype(float))
    assert placed["similarity"].max() < 0.6


def test_an_array_as_long_as_the_calendar_takes_its_dates(groups):
    assert groups.assign(NEW.to_numpy().T)["group"].tolist() == expected(groups)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (NEW.to_numpy().T[:, :90], "integer steps"),
        (NEW.shift(1, freq="D"), "W-MON"),
        (NEW.tz_localize("UTC"), "time zone"),
    ],
)
def test_data_on_another_calendar_is_refused(groups, data, message):
    with pytest.raises(fc.InputError, match=message):
        groups.assign(data)


def test_series_that_cannot_be_compared_are_named(groups):
    with pytest.warns(fc.DataWarning, match="'flat'"):
        placed = groups.assign(NEW.assign(flat=1.0))
    assert len(placed) == 40 and placed.attrs["left_out"] == {"flat": "constant"}


def test_assignment_stays_within_categories():
    groups = fc.group(long_frame(KNOWN, aisle=np.arange(40) // 20), by="aisle")
    with pytest.warns(fc.DataWarning, match="no group in its category"):
        placed = groups.assign(long_frame(NEW, aisle=[1] * 39 + [7]))
    assert placed["group"].tolist() == expected(groups)[20:] + expected(groups)[20:39]


def test_no_drift_on_the_fitted_data_or_on_more_of_the_same(groups):
    same = groups.drift(KNOWN)
    assert same.coverage == pytest.approx(groups.coverage, abs=1e-6)
    assert not same.refit_due and same.poor_share == 0
    assert not groups.drift(WIDE.iloc[:, :42]).refit_due
    assert groups.drift(WIDE.iloc[:, :42]).to_frame()["n_new"].tolist() == [2]


def test_drift_sees_a_regime_change():
    wide = families(LABELS, 160, later=np.arange(80) // 20, switch=100)
    groups = fc.group(wide.iloc[:100])
    assert "fit fell" in groups.drift(wide.iloc[:120]).reasons[0]
    late = groups.drift(wide.iloc[100:])
    assert late.refit_due and late.poor_share > 0.5 and late.coverage < groups.coverage / 2


def test_drift_sees_turnover_and_a_lost_exemplar(groups):
    assert groups.drift(WIDE).reasons == ("40 series have come or gone",)
    (reason,) = groups.drift(KNOWN.drop(columns=groups.exemplars[0])).reasons
    assert groups.exemplars[0] in reason
