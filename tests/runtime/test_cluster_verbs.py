"""Every verb gives on a cluster exactly what it gives on one machine."""

import os
import signal
import subprocess
import sys

import pandas as pd
import pytest
from naive.runtime import tasks_run

import flockcast as fc
from flockcast.runtime.progress import watching

distributed = pytest.importorskip("distributed")
pytestmark = pytest.mark.filterwarnings("ignore::flockcast.FlockcastWarning")

JOBS = {
    "group": lambda panel, **options: fc.group(panel, **options).to_frame(),
    "group by": lambda panel, **options: fc.group(panel, by="store", **options).to_frame(),
    "group dtw": lambda panel, **options: fc.group(panel, similarity="dtw", **options).to_frame(),
    "forecast": lambda panel, **options: pd.DataFrame(fc.forecast(panel, h=4, **options)),
    "backtest": lambda panel, **options: fc.backtest(panel, h=4, n_windows=2, **options).forecasts,
    "lead_lag": lambda panel, **options: fc.lead_lag(panel, max_lag=4, **options).edges,
}


@pytest.fixture(scope="module")
def panel():
    return fc.datasets.simulate(120, 150, freq="D").panel


@pytest.mark.parametrize("job", JOBS)
def test_results_equal_the_local_ones(client, panel, job):
    local, before = JOBS[job](panel), tasks_run(client)
    assert len(local)
    pd.testing.assert_frame_equal(JOBS[job](panel, client=client), local, check_exact=True)
    assert tasks_run(client) > before


def test_partitions_solved_on_the_workers_equal_the_local_ones(client):
    panel, job = fc.datasets.simulate(5500, 40).panel, JOBS["group by"]
    pd.testing.assert_frame_equal(job(panel, client=client), job(panel), check_exact=True)


def test_groups_are_whole_after_a_worker_is_killed_in_mid_run(client):
    panel = fc.datasets.simulate(1500, 60).panel
    victims = [min(client.run(os.getpid).values())]

    def kill_after_the_first_block(items, label, total):
        for item in items:
            if label == "Similarities" and total > 1 and victims:
                os.kill(victims.pop(), signal.SIGKILL)
            yield item

    with watching(kill_after_the_first_block):
        spread = JOBS["group"](panel, client=client)
    assert not victims
    pd.testing.assert_frame_equal(spread, JOBS["group"](panel), check_exact=True)


def test_the_command_line_reaches_the_scheduler(client, panel, tmp_path):
    panel.to_frame().to_parquet(tmp_path / "sales.parquet")
    before = tasks_run(client)
    main = "import sys; from flockcast.cli import main; sys.exit(main())"
    arguments = ["group", "sales.parquet", "--out", "out", "--scheduler", client.scheduler.address]
    subprocess.run([sys.executable, "-c", main, *arguments], cwd=tmp_path, check=True)
    assert len(pd.read_csv(tmp_path / "out" / "groups.csv")) == len(panel)
    assert tasks_run(client) > before


@pytest.mark.parametrize("job", JOBS)
def test_a_bad_client_is_refused(panel, job):
    with pytest.raises(fc.InputError, match=r"dask\.distributed Client"):
        JOBS[job](panel, client=object())
