import html
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import flockcast as fc

RUN = "backtest data --split-by store --horizon 3 --windows 2 --totals store category"


def table(name):
    return pd.read_parquet(f"out/{name}.parquet")


@pytest.mark.parametrize("opens", [0, 55, 58])
def test_scores_equal_the_unsplit_ones_for_methods_that_do_not_pool(cli, write, sales, opens):
    """The second store opens with the others, between the cutoffs, or after both."""
    sales = sales[(sales["store"] != 2) | (sales["ds"] >= sales["ds"].unique()[opens])]
    write(sales)
    cli(f"{RUN} --methods seasonal_naive per_series --freq W")
    methods = ["seasonal_naive", "per_series"]
    whole = fc.backtest(
        fc.read("data"), 3, n_windows=2, methods=methods, totals=["store", "category"]
    )
    expected = {
        **{name: getattr(whole, name) for name in ("scores", "comparisons", "total_comparisons")},
        **{f"scores_by_{part}": whole.scores_by(part) for part in ("window", "step", "level")},
        "total_scores": whole.totals,
    }
    for name, own in expected.items():
        assert_frame_equal(table(name), own, check_dtype=False, atol=1e-4)
    assert whole.verdict.headline in html.unescape(Path("out/report.html").read_text("utf-8"))


def test_one_partition_has_the_unsplit_scores_of_quantiles(cli, write, sales):
    write(sales[sales["store"] == 3].query("ds < ds.max() or product != product.max()"))
    cli(f"{RUN} --methods per_series --quantiles 0.9 --lead-time 2 --missing unknown")
    options = {"totals": ["store", "category"], "level": 80, "quantiles": 0.9, "lead_time": 2}
    panel = fc.read("data", missing="unknown")
    whole = fc.backtest(panel, 3, n_windows=2, methods="per_series", **options)
    assert_frame_equal(table("interval_scores"), whole.interval_scores, rtol=1e-4)
    for name in ("quantile_scores", "coverage"):
        own, right = table(name), getattr(whole, name)
        assert_frame_equal(own.query("level == 'series'"), right.query("level == 'series'"))
        assert own["rows"].tolist() == right["rows"].tolist()
    assert table("coverage")["width"].tolist() == pytest.approx(whole.coverage["width"], rel=0.1)


def test_quantiles_of_the_series_are_weighted_by_volume_across_partitions(cli, sales):
    cli(f"{RUN} --methods per_series --quantiles 0.9")
    rows = pd.read_parquet("out/forecasts")
    whole = fc.score(rows.drop(columns="y"), fc.read("data")).quantile_scores
    own, right = (
        each.query(
            "level == 'series' and periods == 1 and method == 'per_series' and quantile == 0.9"
        )
        for each in (table("quantile_scores"), whole)
    )
    assert_frame_equal(own.reset_index(drop=True), right.reset_index(drop=True))


def test_scores_are_those_of_the_forecasts_that_were_written(cli):
    cli(f"{RUN} --methods per_series seasonal_naive")
    rows, scores = pd.read_parquet("out/forecasts"), pd.read_parquet("out/scores.parquet")
    missed = (rows["per_series"] - rows["y"]).abs().sum() / rows["y"].sum()
    assert scores["wape"][0] == pytest.approx(missed)
    inside = rows["y"].between(rows["per_series-lo-80"], rows["per_series-hi-80"])
    assert pd.read_parquet("out/interval_scores.parquet")["coverage"][0] == pytest.approx(
        inside.mean()
    )
    cli(f"{RUN} --methods per_series seasonal_naive")
    assert pd.read_parquet("out/partitions.parquet")["resumed"].all()
    assert_frame_equal(pd.read_parquet("out/scores.parquet"), scores)
