from functools import partial

import numpy as np
import pytest
from scipy import stats

from flockcast.backtesting import Comparison, uncertainty
from flockcast.backtesting.roles import focus_of
from flockcast.backtesting.uncertainty import Losses
from flockcast.backtesting.verdict import Evidence, judge
from flockcast.forecasting import STANDARD


def compare(method, against, ours, theirs, step_size):
    errors = {method: ours, against: theirs}
    losses = Losses.of(
        errors.values(), {m: np.sqrt((e**2).mean(axis=-1)) for m, e in errors.items()}
    )
    return uncertainty.compare(method, against, losses, np.arange(len(ours)) * step_size)


def outcomes(shapes, gain=0.0, trials=400):
    """Two equally good methods, whose errors have a shock of each of `shapes` added in."""
    rng, found = np.random.default_rng(0), []

    def noise():
        return rng.normal(size=(3, 60, 6)) + sum(0.5 * rng.normal(size=shape) for shape in shapes)

    for _ in range(trials):
        surprise = noise()
        ours, theirs = (surprise + 0.3 * noise() for _ in range(2))
        found.append(compare("a", "b", ours * (1 - gain), theirs, 6).outcome)
    return np.array(found)


@pytest.mark.parametrize("shapes", [[], [(3, 1, 6)], [(3, 1, 1)], [(60, 1)]], ids=str)
def test_shared_shocks_are_not_taken_for_skill(shapes):
    assert (outcomes(shapes) != "unclear").mean() < 0.09


def test_three_windows_find_a_real_gain():
    assert (outcomes([], gain=0.08, trials=100) == "better").mean() > 0.85


def test_shocks_to_whole_windows_give_students_interval():
    ratios = np.array([0.97, 0.99, 0.96])
    found = compare("a", "b", np.ones((3, 9, 4)) * ratios[:, None, None], np.ones((3, 9, 4)), 4)
    expected = stats.ttest_1samp(ratios - 1, 0).confidence_interval()
    assert (found.lo, found.hi) == pytest.approx(expected, abs=1e-3)
    assert found.windows_won == 3


def test_a_comparison_mirrors_its_reverse(result):
    one, other = (result.compare(*pair) for pair in [STANDARD[:2], STANDARD[1::-1]])
    rmsse = result.scores.set_index("method").rmsse
    assert one.change == pytest.approx(rmsse[one.method] / rmsse[one.against] - 1)
    assert (1 + one.lo) * (1 + other.hi) == pytest.approx(1)
    assert one.lo < one.change < one.hi


def test_overlapping_windows_count_for_less():
    ours, theirs = (
        e
        for e in np.random.default_rng(0).normal(size=(2, 4, 30, 8))
        * [[[[1]], [[2]], [[1]], [[3]]]]
    )
    apart, overlapping = (compare("a", "b", ours, theirs, step) for step in (8, 2))
    assert overlapping.hi - overlapping.lo > apart.hi - apart.lo


def test_equal_forecasts_and_single_windows_claim_nothing():
    error = np.random.default_rng(0).normal(size=(3, 50, 4))
    assert compare("a", "b", error, error * (1 + 1e-9), 4).outcome == "unclear"
    assert compare("a", "b", error, error * 1.0005, 4).outcome == "unclear"
    single = compare("a", "b", error[:1] / 2, error[:1], 4)
    assert (single.outcome, single.change) == ("unclear", pytest.approx(-0.5))


def verdict(totals=None, baseline=None, **errors):
    """The verdict when every difference of more than 2% is clear."""

    def compared(errors, method, against):
        change = errors[method] / errors[against] - 1
        outcome = "better" if change < -0.02 else "worse" if change > 0.02 else "unclear"
        return Comparison(method, against, change, change - 0.02, change + 0.02, outcome, 2)

    ranked, focus = sorted(errors, key=errors.get), focus_of(tuple(errors), baseline)
    evidence = Evidence(ranked, focus, baseline, 3, partial(compared, errors))
    if totals:
        by_level = {"the grand total": totals}
        evidence = evidence._replace(on_totals=partial(compared, totals), by_level=by_level)
    return judge(evidence)


@pytest.mark.parametrize(
    ("errors", "phrases", "use"),
    [
        ((0.9, 0.97, 0.92, 0.98), ["Pooling beat", "10.0% less", "Grouping helped"], "flockcast"),
        ((0.9, 0.92, 0.99, 0.93), ["did not help: the groups lost to one pool and"], "flockcast"),
        ((0.995, 0.99, 1, 1), ["no clear difference between pooled", "not clearly"], "flockcast"),
        ((0.9, 0.95, 0.95, 1), ["beat random groups, but not clearly one pool"], "flockcast"),
        ((1.1, 1.1, 1.1, 0.5), ["Pooling lost", "10.0% more"], "per_series"),
    ],
)
def test_the_words_follow_the_comparisons(errors, phrases, use):
    names = ("flockcast", "global_pool", "per_group", "random_groups")
    found = verdict(per_series=1.0, **dict(zip(names, errors, strict=True)))
    assert all(phrase in found.headline for phrase in phrases)
    assert found.use == use
    assert found.advice.startswith(f"Use {use}")


def test_other_sets_of_methods_get_a_verdict():
    assert "nothing to compare" in verdict(ets=1.0).headline
    found = verdict(ets=1.0, mine=0.8)
    assert (found.use, found.findings[0].outcome) == ("mine", "better")


def test_the_verdict_says_where_seasonal_naive_won():
    series = {"flockcast": 0.9, "per_series": 1.0, "seasonal_naive": 1.2}
    found = verdict({"flockcast": 1.1, "per_series": 1.3, "seasonal_naive": 1.0}, **series)
    assert "On the totals, the flockcast forecast lost to repeating the last" in found.headline
    assert found.headline.endswith("less error than the flockcast forecast on the grand total.")
    assert found.advice.endswith("On the totals, seasonal_naive clearly did better.")
    assert [finding.short for finding in found.findings] == ["Yes", "Yes", "Yes", "No"]
    assert "naive" not in verdict(series, **series).headline
    assert "on the series." in verdict(series, **series | {"seasonal_naive": 0.89}).headline


def test_a_method_that_spoils_the_totals_is_not_advised():
    found = verdict({"flockcast": 1.0, "ets": 1.2}, flockcast=1.0, ets=0.9)
    assert found.use == "flockcast"
    assert "clearly more on the totals" in found.advice


@pytest.mark.parametrize(
    ("final", "use"), [(0.9, "final"), (0.99, "flockcast"), (1.1, "flockcast")]
)
def test_overrides_must_clearly_beat_their_baseline(final, use):
    found = verdict(baseline="flockcast", flockcast=1.0, final=final)
    assert found.use == use
    assert found.findings[0].question == "Did final beat the flockcast forecast?"
