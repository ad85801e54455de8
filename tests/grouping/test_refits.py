import numpy as np
import pytest
from naive.grouping import families
from sklearn.metrics import adjusted_rand_score

import flockcast as fc
from flockcast.grouping import canonical_order, compare, group_quietly

LABELS = np.repeat(np.arange(5), 12)


def events(groups, kind):
    return groups.churn[groups.churn["event"] == kind]


def refit_after(later):
    """Groups from before and from after every series takes its `later` label."""
    wide = families(LABELS, 200, later=later, switch=100)
    old = fc.group(wide.iloc[:100])
    return old, fc.group(wide.iloc[100:], previous=old)


def test_steady_refits_churn_far_less_and_stay_close_to_plain_ones():
    panel = fc.read(families(np.arange(300) % 10, 100, noise=2.5))
    old, steady, plain = group_quietly(panel.window(0, 76)), [], []
    for stop in range(80, 101, 4):
        new, fresh = fc.group(panel.window(0, stop), previous=old), fc.group(panel.window(0, stop))
        assert new.plain.to_frame().equals(fresh.to_frame())
        assert abs(new.n_groups / fresh.n_groups - 1) <= 0.1
        assert new.coverage >= 0.98 * fresh.coverage
        steady.append(compare(old, new))
        plain.append(compare(old.plain or old, fresh))
        old = new
    for figure, share in (("exemplar_churn", 0.2), ("membership_changes", 0.5)):
        ours, theirs = (sum(getattr(c, figure) for c in run) for run in (steady, plain))
        assert ours <= share * theirs


@pytest.mark.parametrize("options", [{}, {"n_groups": 7}, {"min_size": 8}, {"similarity": "dtw"}])
def test_a_refit_on_the_same_data_changes_nothing(options):
    wide = families(LABELS, noise=2.0)
    old = group_quietly(wide, **options)
    new = group_quietly(wide, previous=old)
    assert new.churn.empty and new.comparable and new.settings == old.settings


def test_a_regime_change_is_followed_within_two_refits_of_a_plain_fit():
    later = np.where(np.arange(60) % 4 == 0, (LABELS + 1) % 5, LABELS)
    panel = fc.read(families(LABELS, 260, later=later, switch=80))
    groups, steady, plain = fc.group(panel.window(0, 80)), [], []
    for stop in range(100, 261, 20):
        groups = fc.group(panel.window(0, stop), previous=groups)
        steady.append(adjusted_rand_score(groups.partition.labels, later))
        plain.append(adjusted_rand_score(groups.plain.partition.labels, later))
    assert steady[-1] > 0.9 > steady[0]
    assert (np.array(steady[1:]) >= plain[:-1]).all()


def test_one_series_that_clearly_changes_is_moved():
    old, new = refit_after(np.where(np.arange(60) == 5, 3, LABELS))
    moved = events(new, "moved")
    assert moved["unique_id"].tolist() == ["s005"]
    assert moved[["previous_group", "group"]].iloc[0].tolist() == list(
        old.groups_for(["s000", "s040"])
    )
    assert new.group_ids.tolist() == old.group_ids.tolist()


def test_a_split_is_logged_and_takes_a_new_id():
    old, new = refit_after(np.where(np.arange(60) < 5, 9, LABELS))
    assert events(new, "born")["group"].tolist() == [5]
    assert events(new, "split")["previous_group"].tolist() == [old.groups_for(["s000"])[0]]
    assert events(new, "moved")["unique_id"].tolist() == [f"s00{row}" for row in range(5)]


def test_a_merger_is_logged_and_its_id_is_never_used_again():
    old, new = refit_after(np.minimum(LABELS, 3))
    (ended,) = events(new, "ended")["group"]
    assert events(new, "merged")["previous_group"].tolist() == [ended]
    again = fc.group(families(LABELS, seed=1), previous=new)
    assert again.n_groups == 5 and ended not in again.group_ids and again.group_ids[-1] == 5
    assert again.history["n_groups"].tolist() == [old.n_groups, 4, 5]


def test_a_group_keeps_its_id_when_its_exemplar_goes():
    wide = families(LABELS)
    old = fc.group(wide.iloc[:, 1:])
    new = fc.group(wide.drop(columns=old.exemplars[0]), previous=old)
    assert new.churn["event"].tolist() == ["exemplar replaced", "added", "gone"]
    assert new.churn["unique_id"].tolist() == [new.exemplars[0], "s000", old.exemplars[0]]
    assert new.churn["previous_exemplar"][0] == old.exemplars[0]


def test_a_discontinued_exemplar_makes_a_refit_due_and_steps_down():
    wide = families(LABELS, 130)
    old = fc.group(wide.iloc[:115])
    wide.loc[wide.index[115:], old.exemplars[2]] = np.nan
    assert "discontinued" in old.drift(wide).reasons[0]
    assert events(fc.group(wide, previous=old), "exemplar replaced")["group"].tolist() == [2]


def test_pins_and_bars_overrule_sitting_exemplars():
    wide = families(LABELS)
    old = fc.group(wide)
    pin = next(name for name in wide.columns if name not in old.exemplars)
    new = fc.group(wide, previous=old, pinned=pin, barred=old.exemplars[4])
    assert new.comparable and set(new.churn["event"]) == {"exemplar replaced"}
    assert pin in new.exemplars and old.exemplars[4] not in new.exemplars
    with pytest.warns(fc.GroupingWarning, match="Pinned, but not in the data"):
        fc.group(wide.drop(columns=pin), previous=new)


def test_a_refit_under_other_settings_says_it_is_not_comparable():
    wide = families(LABELS)
    old = fc.group(wide, n_groups=2)
    with pytest.warns(fc.GroupingWarning, match="not comparable.*n_groups was 2, now not set"):
        new = fc.group(wide, previous=old, n_groups=None)
    assert not new.comparable and "not comparable" in repr(new)
    assert new.churn["event"][0] == "not comparable"
    assert "n_groups" in new.history["jumps"][1] and "coverage" in new.history["jumps"][1]


def test_compare_matches_outside_measures():
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics.cluster import contingency_matrix

    wide = families(LABELS, noise=3.0)
    old, new = group_quietly(wide.iloc[:70]), group_quietly(wide.iloc[30:], n_groups=6)
    labels, found = (old.partition.labels, new.partition.labels), compare(old, new)
    table = contingency_matrix(*labels)
    stayed = table[linear_sum_assignment(table, maximize=True)].sum()
    assert found.agreement == pytest.approx(adjusted_rand_score(*labels))
    assert found.membership_changes == pytest.approx(1 - stayed / 60)
    assert found.exemplar_churn == len({*old.exemplars} - {*new.exemplars}) / old.n_groups


def test_sampled_groups_hold_every_series_whatever_their_order_and_stay_steady():
    panel = fc.read(families(np.arange(1500) % 30, 80, noise=2.5))
    early = panel.window(0, 76)
    first = group_quietly(early, borrow=False, sampled=True)
    table = first.to_frame().set_index("unique_id")
    assert len(table) == 1500 and first.upper_bound is None
    steps = np.diff(early.demand)
    best = np.corrcoef(steps[first.partition.exemplars], steps)[: first.n_groups, first.n_groups :]
    assert table["similarity"].to_numpy() == pytest.approx(best.max(axis=0), abs=1e-5)

    turned = group_quietly(early.take(np.arange(1500)[::-1]), borrow=False, sampled=True)
    assert set(turned.exemplars) == set(first.exemplars)
    later = group_quietly(panel, previous=first, sampled=True)
    assert later.n_groups == later.plain.n_groups and len(later.history) == 2
    assert compare(first, later).exemplar_churn < compare(first, later.plain).exemplar_churn


def test_an_added_series_moves_the_exemplars_only_by_entering_the_sample(monkeypatch):
    monkeypatch.setattr("flockcast.grouping.fitting.partition.SAMPLE", 40)
    values, n = fc.datasets.simulate(430, 60).panel.demand, 400
    before = set(group_quietly(values[:n], sampled=True).exemplars)
    panels = [values[[*range(n), added]] for added in range(n, 430)]
    outside = [each for each in panels if n not in canonical_order(each)[:40]]
    assert len(outside) >= 24
    assert all(set(group_quietly(each, sampled=True).exemplars) == before for each in outside)


def test_forecasts_and_backtests_use_one_sample_whatever_the_ids_and_order(monkeypatch):
    monkeypatch.setattr("flockcast.grouping.fitting.partition.SAMPLE", 30)
    wide = families(LABELS, 44)
    turned = wide.iloc[:, ::-1].rename(columns="x{}".format)
    ahead = fc.forecast(wide.iloc[:40], 4, methods="exemplar").grouping
    tested = fc.backtest(turned, 4, n_windows=1, methods="exemplar").grouping
    assert ahead.upper_bound is None and tested.upper_bound is None
    assert set(tested.exemplars) == set(ahead.exemplars.map("x{}".format))


@pytest.mark.parametrize("options", [{"n_groups": 5}, {"min_size": 3}, {"by": "category"}])
def test_an_option_about_the_groups_rules_out_the_sample(options, monkeypatch):
    monkeypatch.setattr("flockcast.grouping.fitting.partition.SAMPLE", 20)
    panel = fc.datasets.simulate(80, 60).panel
    whole, asked = (group_quietly(panel, borrow=False, sampled=s, **options) for s in (False, True))
    assert asked.to_frame().equals(whole.to_frame())
