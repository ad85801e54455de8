"""Prices and promotions as planners keep them, and the effects that are learned from them."""

import numpy as np
import pandas as pd
import pytest
from naive.demand import assortment, forecast_of, periods_until, sold, split, table
from pytest import approx

import flockcast as fc

WEEKS = periods_until("2023-09-03", 90, "W-SUN")


def shelf(means, **columns):
    """Weekly sales of six items in each of four stores."""
    store, item = np.divmod(np.arange(24)[:, None], 6)
    return sold(means, WEEKS, store=np.array([*"abcd"])[store], item=item, **columns)


def panel_effects(result):
    return result.effects.query("scope == 'panel'").set_index("term")


@pytest.fixture(scope="module")
def priced():
    """A model of sales with an elasticity of -2 and an uplift of 50%, its plan and the truth."""
    rng = np.random.default_rng(0)
    price, promo = rng.choice([4, 4, 3.6, 3.2], (24, 90)), rng.random((24, 90)) < 0.15
    means = assortment(np.ones(90), 24) * (price / 4) ** -2 * 1.5**promo
    past, plan = split(shelf(means, price=price, promo=promo), 4)
    return fc.fit(past, 4, covariates=["price", "promo"]), plan, means[:, -4:]


@pytest.mark.parametrize(("size", "freq", "periods"), [(100, "W-SAT", 104), (30, "D", 140)])
def test_forecasts_follow_the_plan(size, freq, periods):
    """In daily data, offers fall at weekends, which sell more anyway."""
    rng, dates = np.random.default_rng(0), periods_until("2023-09-30", periods, freq)
    weekend = (dates.day_of_week >= 5) & (freq == "D")
    promo = rng.random((80, periods)) < np.where(weekend, 0.5, 0.1)
    price = rng.choice([4, 4, 3.6, 3.2], promo.shape)
    means = size * 2.0**promo * (price / 4) ** -2 * np.where(weekend, 1.8, 1)
    rows = sold(means, dates, promo=promo, price=price, mean=means)
    ahead = forecast_of(rows, 14, covariates=["promo", "price"])
    sums = ahead.merge(rows).groupby(["promo", "price"])[["flockcast", "mean"]].sum()
    assert sums["flockcast"].to_numpy() == approx(sums["mean"].to_numpy(), rel=0.12)
    effects = panel_effects(ahead)["effect"]
    assert effects[["price", "promo"]].tolist() == approx([-2, 1], rel=0.15)


def test_effects_have_their_kinds_and_intervals_that_hold_the_truth(priced):
    model, _, _ = priced
    effects = panel_effects(model)
    assert effects.loc[["price", "promo"], "kind"].tolist() == ["elasticity", "uplift"]
    assert not any("after" in term or " of " in term for term in effects.index)
    for term, truth in {"price": -2, "promo": 0.5}.items():
        assert effects.loc[term, "effect"] == approx(truth, rel=0.04)
        own = model.effects.query("scope == 'series' and term == @term")
        assert ((own["lo"] < truth) & (truth < own["hi"])).mean() > 0.85
        assert (own["hi"] - own["lo"]).max() < 0.3 * abs(truth)


def test_each_item_keeps_its_own_elasticity():
    price = np.random.default_rng(1).choice([4, 3.6, 3.2], (24, 90))
    truth = -0.5 * (1 + np.arange(24) % 6)
    means = assortment(np.ones(90), 24) * (price / 4) ** truth[:, None]
    effects = fc.fit(shelf(means, price=price), 1, covariates="price").effects
    own = effects.query("scope == 'series' and term == 'price'")
    assert own["effect"].to_numpy() == approx(truth, abs=0.2)


def test_one_model_forecasts_any_plan(priced):
    model, plan, means = priced
    first = model.predict(plan)
    cheaper = model.predict(plan.assign(price=0.9 * plan["price"]))
    assert table(first) == approx(means, rel=0.06)
    assert table(cheaper) / table(first) == approx(0.9**-2, rel=0.03)
    assert model.predict(plan[::-1]).equals(first)


def test_components_name_each_covariate_and_multiply_to_the_forecast(priced):
    model, plan, _ = priced
    ahead = model.predict(plan)
    parts = ahead.components().set_index(["unique_id", "ds"])
    assert parts.prod(axis=1).to_numpy() == approx(ahead["flockcast"].to_numpy(), rel=1e-4)
    assert parts["promo"].to_numpy() == approx(1.5 ** plan["promo"].to_numpy(), rel=0.05)
    assert ahead.component_kinds["price"] == "covariate"


def test_the_dip_after_a_promotion():
    promo = np.random.default_rng(2).random((24, 90)) < 0.15
    promo[:, -5:] = True, False, False, True, False
    after = np.roll(promo, 1, axis=1)
    means = assortment(np.ones(90), 24) * 2.0**promo * 0.75**after
    ahead = forecast_of(shelf(means, promo=promo), 4, covariates="promo")
    assert table(ahead).sum(axis=0) == approx(means[:, -4:].sum(axis=0), rel=0.05)
    assert panel_effects(ahead).loc["after promo", "effect"] == approx(-0.25, abs=0.04)


def test_a_promotion_takes_sales_from_its_own_store_only():
    promo = np.random.default_rng(3).random((24, 90)) < 0.15
    promo[:, -2:] = False
    promo[:2, -1] = True
    rivals = promo.reshape(4, 6, 90).sum(axis=1).repeat(6, axis=0) - promo
    means = assortment(np.ones(90), 24) * 2.0**promo * 0.9**rivals
    made = table(forecast_of(shelf(means, promo=promo), 2, covariates="promo"))
    assert made[:, 1] / made[:, 0] == approx(means[:, -1] / means[:, -2], rel=0.06)


@pytest.mark.parametrize("dtype", [object, "category"])
def test_a_text_covariate_has_an_effect_for_each_value(dtype):
    kind = np.random.default_rng(4).choice(3, (24, 90), p=[0.7, 0.2, 0.1])
    means = assortment(np.ones(90), 24) * np.array([1, 1.4, 2.5])[kind]
    rows = shelf(means, deal=np.array(["none", "flyer", "tv"])[kind]).astype({"deal": dtype})
    past, plan = split(rows, 4)
    model = fc.fit(past, 4, covariates="deal")
    assert table(model.predict(plan)) == approx(means[:, -4:], rel=0.06)
    effects = panel_effects(model).loc[["deal=flyer", "deal=tv"], "effect"]
    assert effects.tolist() == approx([0.4, 1.5], rel=0.06)
    with pytest.raises(fc.InputError, match="radio"):
        model.predict(plan.assign(deal="radio"))


def test_a_plan_by_product_or_of_promoted_weeks_equals_the_whole_plan(priced):
    model, plan, _ = priced
    promo = (plan["item"] == 2) & (plan["ds"] == WEEKS[-2])
    whole = plan.assign(price=4.0, promo=promo)
    right = model.predict(whole)
    by_item = whole[["item", "ds", "price", "promo"]].drop_duplicates()
    assert model.predict(by_item).equals(right)
    promoted = by_item.query("promo").drop(columns="price")
    assert model.predict(promoted, otherwise={"price": 4, "promo": 0}).equals(right)
    usual = model.predict(otherwise={"price": 4, "promo": 0})
    assert np.array_equal(usual["flockcast"] < right["flockcast"], promo)


def test_missing_future_values_are_named(priced):
    model, plan, _ = priced
    with pytest.raises(fc.InputError, match=r"'price'.* are missing"):
        model.predict()
    with pytest.raises(fc.InputError, match=str(WEEKS[-4].date())):
        model.predict(plan.iloc[1:])


@pytest.mark.parametrize("price", [0, -1, np.inf])
def test_an_impossible_price_is_refused_by_name(priced, price):
    model, plan, _ = priced
    with pytest.raises(fc.InputError, match="price"):
        model.predict(plan.assign(price=plan["price"].mask(plan.index == plan.index[9], price)))


@pytest.mark.parametrize(("name", "times"), [("price", 100), ("price", 0.01), ("promo", 100)])
def test_a_plan_in_other_units_is_refused_by_name(priced, name, times):
    model, plan, _ = priced
    with pytest.raises(fc.InputError, match=f"'{name}'.*same units"):
        model.predict(plan.assign(**{name: plan[name] * times}))


def test_a_price_far_outside_its_history_is_named_and_cannot_blow_a_forecast_up(priced):
    model, plan, means = priced
    with pytest.warns(fc.DataWarning, match="'price' is far outside"):
        ahead = model.predict(plan.assign(price=plan["price"].mask(plan["unique_id"] == 3, 0.05)))
    assert (table(ahead) < 3 * means).all()


def test_a_past_price_of_zero_is_taken_as_blank():
    rng = np.random.default_rng(5)
    price = rng.choice([4, 3.2], (24, 90))
    means = assortment(np.ones(90), 24) * (price / 4) ** -2
    price[rng.integers(24, size=6), rng.integers(80, size=6)] = 0
    with pytest.warns(fc.DataWarning, match="6 zeros in the past 'price'"):
        ahead = forecast_of(shelf(means, price=price), 4, covariates="price")
    assert table(ahead) == approx(means[:, -4:], rel=0.06)


def test_a_covariate_that_never_varied_is_named_and_has_no_effect():
    past, plan = split(shelf(assortment(np.ones(90), 24), promo=0), 2)
    model = fc.fit(past, 2, covariates="promo")
    with pytest.warns(fc.DataWarning, match="never varied"):
        assert model.predict(plan.assign(promo=1)).equals(model.predict(plan))


def test_only_named_covariates_are_used():
    means = assortment(np.ones(90), 24)
    rows = sold(means, WEEKS).assign(revenue=lambda rows: 4.1 * rows["y"])
    assert fc.forecast(rows, 4).equals(fc.forecast(rows.drop(columns="revenue"), 4))


def test_a_series_that_is_only_in_the_plan_is_named(priced):
    model, plan, _ = priced
    launch = plan[plan["unique_id"] == 0].assign(unique_id=77, item=9)
    with pytest.warns(fc.DataWarning, match="no history.*77.*new"):
        ahead = model.predict(pd.concat([plan, launch]))
    assert ahead.equals(model.predict(plan))
