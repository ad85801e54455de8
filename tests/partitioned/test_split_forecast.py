import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from naive.demand import miss, periods_until, seasonal_groups, sold
from pandas.testing import assert_frame_equal

import flockcast as fc
from flockcast.partitioned import run
from flockcast.partitioned.checkpoints import Checkpoints

RUN = "forecast data --split-by store --horizon 3 --level 80"
QUICK = f"{RUN} --methods per_series"


def table(name, out="out"):
    path = Path(out, name)
    return pd.read_parquet(path if path.is_dir() else f"{path}.parquet")


def resumed():
    return table("partitions")["resumed"].tolist()


def published(out="out"):
    files = (path for path in Path(out).glob("[!.]*/*") if path.is_file())
    whole = (path for path in Path(out).glob("[!.]*.*") if path.stem != "partitions")
    return {p.relative_to(out): p.read_bytes() for p in [*files, *whole]}


@pytest.mark.filterwarnings("ignore::flockcast.errors.DataWarning")
def test_totals_are_those_of_a_partition_that_pools_with_no_other(cli, write, sales):
    write(sales := sales[sales["store"] == 2])
    cli(f"{RUN} --quantiles 0.9 --totals store category --lead-time 2")
    alone = fc.forecast(sales, 3, level=80, quantiles=0.9, totals="store")
    rows, totals, columns = table("forecasts"), table("totals"), list(alone)[2:]
    assert rows["unique_id"].nunique() == len(table("cumulative")) == 8
    np.testing.assert_allclose(rows.query("store == 2")[columns], alone[columns], rtol=1e-4)
    own = alone.totals.query("level == 'store'")[columns]
    np.testing.assert_allclose(totals.query("store == 2")[columns], own, rtol=0.03)
    lead, ahead = table("cumulative_totals").query("store == 2"), alone.cumulative(2, "store", 0.9)
    np.testing.assert_allclose(lead[list(ahead)].astype(float), ahead.astype(float), rtol=0.03)
    by_category = totals.query("level == 'category'").set_index(["category", "ds"]).sort_index()
    summed = rows.groupby(["category", "ds"])["flockcast"].sum()
    np.testing.assert_allclose(by_category["flockcast"], summed, rtol=1e-5)


def test_a_young_store_takes_its_products_seasons_from_the_others(cli, write):
    """Alone, its ten months show nothing of the two that are forecast."""
    _, means, _ = seasonal_groups(n=6, periods=50, groups=6)
    dates = periods_until("2024-06-01", 50, "MS")
    stores = [sold(means, dates, seed, store=seed) for seed in range(4)]
    past = pd.concat([stores[0][stores[0]["ds"] >= dates[-12]], *stores[1:]])
    write(past[past["ds"] < dates[-2]].rename(columns={"unique_id": "product"}))

    def missed(methods):
        cli(f"forecast data --split-by store --horizon 2 --id store product --methods {methods}")
        young = table("forecasts").query("store == 0")[methods]
        return miss(young.to_numpy().reshape(6, 2), means[:, -2:])

    assert missed("flockcast") < 0.5 * missed("global_pool")


def test_a_change_in_one_partition_refits_those_that_pool_with_it(cli, write, sales):
    """One store has a single product, and one has sold nothing."""
    sales = sales[(sales["store"] > 1) | (sales["product"] == sales["product"][0])]
    write(sales := sales.assign(y=sales["y"] * (sales["store"] < 3)))
    cli(RUN)
    assert table("forecasts").groupby("store")["flockcast"].min().gt(0).tolist() == [1, 1, 0]
    cli(RUN)
    assert all(resumed())
    write(sales.assign(y=sales["y"] + (sales.index == 0)))
    cli(RUN)
    assert not any(resumed())


@pytest.mark.parametrize("late", [0, 6])
def test_stores_that_move_as_one_add_their_widths(cli, write, sales, late):
    """Independent errors would give 0.71 of the sum, and so would origins that do not line up."""
    one = sales[sales["store"] == 3]
    other = one[one["ds"] >= one["ds"].unique()[late]].assign(store=4)
    write(pd.concat([one, other]))
    cli(f"{RUN} --totals store")
    totals = table("totals")
    width = (totals["flockcast-hi-80"] - totals["flockcast-lo-80"]).groupby(totals["level"])
    assert width.sum()["total"] / width.sum()["store"] > (0.9 if late else 0.99)


def test_a_key_inside_one_file_gives_the_same_forecasts(cli, write, sales):
    """Also where a key column is blank throughout one partition."""
    write(sales := sales.assign(category=sales["category"].where(sales["store"] > 1)))
    sales.astype({"product": "category"}).to_parquet("all.parquet")
    cli(f"{QUICK} --totals category")
    assert table("forecasts")["category"].isna().sum() == 8 * 3
    cli(QUICK.replace("data", "all.parquet") + " --out single")
    assert_frame_equal(table("forecasts", "single"), table("forecasts"))


def test_a_stopped_run_resumes_and_leaves_the_last_output_whole(cli, monkeypatch):
    cli(f"{QUICK} --out whole")
    cli(f"{QUICK} --quantiles 0.5")
    before, save = published(), Checkpoints.save

    def stop_at_the_third(self, folder, piece):
        if piece.tables["series"]["store"].eq(3).all():
            raise KeyboardInterrupt
        return save(self, folder, piece)

    with monkeypatch.context() as patch:
        patch.setattr(Checkpoints, "save", stop_at_the_third)
        cli(QUICK, 130)
    assert published() == before
    cli(QUICK)
    assert resumed() == [True, True, False]
    assert published() == published("whole")
    assert len([*Path("out/.partitions").iterdir()]) == 3


def test_nothing_stale_is_resumed(cli, write, sales, monkeypatch):
    cli(QUICK)
    write(sales.assign(y=sales["y"] + (sales.index == 0)))
    Path("out/forecasts/part-000002.parquet").write_bytes(b"edited")
    cli(QUICK)
    assert resumed() == [False, True, False]
    write(sales[sales["store"] == 2])
    cli(QUICK)
    assert set(table("forecasts")["store"]) == {2}
    for start in ("2030-01-01", "2030-01-02"):
        Path("closed.csv").write_text(f"start,end\n{start},\n")
        cli(f"{QUICK} --closed closed.csv")
        assert resumed() == [False]
    monkeypatch.setattr(run, "_source", lambda: ["another release"])
    cli(f"{QUICK} --closed closed.csv")
    assert resumed() == [False]


def test_a_partition_that_ends_early_asks_and_then_shares_the_calendar(cli, write, sales):
    write(sales[(sales["store"] != 1) | (sales["ds"] < sales["ds"].unique()[-15])])
    assert "store=1 ends on" in cli(QUICK, 2)
    cli(f"{QUICK} --missing zero")
    rows = table("forecasts")
    assert rows["ds"].nunique() == 3
    assert rows.query("store == 1")["per_series"].sum() < 0.01 * rows["per_series"].sum()
    cli(f"{QUICK} --missing unknown")
    assert table("forecasts").query("store == 1")["per_series"].min() > 0


def test_plans_and_closures_reach_their_own_partitions(cli, write, sales):
    last = sales[sales["ds"] == sales["ds"].max()]
    plan = pd.concat(last.assign(ds=last["ds"] + pd.Timedelta(weeks=k)) for k in (1, 2, 3))
    plan = plan[["store", "product", "ds", "price"]]
    plan.to_csv("plan.csv", index=False)
    write(plan, "plan")
    start = sales["ds"].max() + pd.Timedelta(days=1)
    Path("closed.csv").write_text(f"store,start\n2,{start}\n9,{start}\n")
    line = f"{QUICK} --covariates price --closed closed.csv --future"
    assert "--closed has 1 row whose keys no series has" in cli(f"{line} plan.csv")
    cli(f"{line} plan --out parted")
    rows = table("forecasts")
    assert_frame_equal(table("forecasts", "parted"), rows)
    assert rows.groupby("store")["per_series"].max().gt(0).tolist() == [True, False, True]


def test_bad_input_is_refused_before_anything_is_fitted(cli, write, sales):
    sales.to_csv("sales.csv")
    assert "needs Parquet" in cli(RUN.replace("data", "sales.csv"), 2)
    assert "'shop'" in cli(RUN.replace("store", "shop"), 2)
    assert "takes no --paths" in cli(f"{RUN} --paths 5", 2)
    assert "part of the data" in cli(f"{RUN} --out data/out", 2)
    Path("mine/series").mkdir(parents=True)
    Path("mine/series/notes.txt").touch()
    assert "would replace" in cli(f"{RUN} --out mine", 2)
    write(
        sales.assign(
            store=sales["ds"].dt.year, product=sales["product"] + sales["store"].astype(str)
        )
    )
    assert "several partitions" in cli(f"{RUN} --id product", 2)
    write(sales.assign(ds=sales["ds"] + pd.to_timedelta(sales["store"].eq(2).astype(int), "D")))
    assert "store=2: Its dates" in cli(RUN, 2)
    Path("data/store=2/rows.parquet").write_text("cut short")
    assert "Cannot read" in cli(RUN, 2)
    assert not Path("out/.partitions").exists()


def test_a_cluster_that_loses_a_worker_writes_the_same_bytes(cli, start_cluster):
    lines = {
        "ahead": f"{QUICK} --totals category",
        "back": f"{RUN.replace('forecast', 'backtest')} --windows 2 --methods flockcast",
    }
    mark = Path("killed").absolute()

    def die_once_before_a_receipt():
        from flockcast.partitioned import checkpoints

        def die(path):
            mark.touch()
            os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))

        checkpoints.replacing = die

    with start_cluster(workers=1, threads=2) as cluster:
        with pytest.importorskip("distributed").Client(cluster, set_as_default=False) as client:
            client.run(die_once_before_a_receipt)
        for out, line in lines.items():
            cli(f"{line} --out {out}")
            cli(f"{line} --out spread/{out} --scheduler {cluster.scheduler_address}")
            assert published(f"spread/{out}") == published(out)
    assert mark.exists()
