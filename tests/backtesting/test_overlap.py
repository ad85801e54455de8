import threading
import time

import pytest
from pandas.testing import assert_frame_equal

import flockcast as fc
from flockcast.backtesting import overlap
from flockcast.runtime.blocks import map_threads


@pytest.fixture(autouse=True)
def _four_threads(monkeypatch):
    monkeypatch.setenv("FLOCKCAST_THREADS", "4")


def test_windows_fitted_at_once_give_what_they_give_in_turn(monkeypatch):
    sales = fc.datasets.simulate(24, 60, launches=True, stockouts=True).panel
    in_turn = fc.backtest(sales, 4, n_groups=3)
    monkeypatch.setattr(overlap, "_FEWEST_CELLS", 0)
    at_once = fc.backtest(sales, 4, n_groups=3)
    for table in ("forecasts", "quantile_scores", "groups", "churn"):
        assert_frame_equal(getattr(at_once, table), getattr(in_turn, table), check_exact=True)


def test_no_more_run_than_there_is_room_for_and_each_may_use_threads():
    running, most, meeting = set(), [], threading.Barrier(2, timeout=60)

    def work(place):
        running.add(place)
        meeting.wait()
        time.sleep(0.01)
        most.append(len(running))
        inner = set(map_threads(lambda _: threading.get_ident(), range(2)))
        running.remove(place)
        return place, threading.get_ident() in inner

    assert list(overlap.overlapped(work, 6, 2)) == [(place, False) for place in range(6)]
    assert max(most) == 2


def test_a_window_that_is_left_over_gets_the_idle_cores(monkeypatch):
    monkeypatch.setenv("FLOCKCAST_THREADS", "2")

    def is_serial(_):
        return threading.get_ident() in map_threads(lambda _: threading.get_ident(), range(2))

    assert list(overlap.overlapped(is_serial, 3, 3)) == [True, True, False]
