import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import flockcast as fc
from flockcast.runtime import blocks
from flockcast.runtime.blocks import map_blocks, map_threads, serial_blas, spans, thread_count


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    monkeypatch.setenv("FLOCKCAST_THREADS", "3")


def blas_threads():
    return {pool["num_threads"] for pool in blocks._blas().info()}


@pytest.mark.parametrize(("count", "size"), [(0, 4), (3, 4), (8, 4), (9, 4)])
def test_spans_cover_everything_once(count, size):
    parts = [list(range(count))[part] for part in spans(count, size)]
    assert [item for part in parts for item in part] == list(range(count))
    assert all(0 < len(part) <= size for part in parts)


@pytest.mark.parametrize("setting", ["0", "-1", "two", "1.5"])
def test_a_bad_thread_count_is_named(monkeypatch, setting):
    monkeypatch.setenv("FLOCKCAST_THREADS", setting)
    with pytest.raises(fc.InputError, match="FLOCKCAST_THREADS"):
        thread_count()


def test_blocks_run_side_by_side_and_come_back_in_order():
    meeting = threading.Barrier(3, timeout=30)

    def work(block, offset):
        meeting.wait()
        time.sleep(0.003 * (2 - block % 3))
        return block + offset

    assert list(map_blocks(work, iter(range(12)), 100)) == list(range(100, 112))


def test_few_blocks_run_ahead_and_no_thread_is_left():
    started, before = [], set(threading.enumerate())
    results = map_threads(started.append, range(1000))
    next(results)
    results.close()
    assert len(started) <= 7
    assert not [t for t in set(threading.enumerate()) - before if "ThreadPool" in t.name]


def test_a_blocks_error_reaches_the_caller_and_frees_blas():
    with threadpool_limits(2):
        before = blas_threads()
        with pytest.raises(ZeroDivisionError):
            list(map_threads(lambda block: 1 / block, range(-5, 50)))
        assert blas_threads() == before


def test_nested_maps_start_no_more_threads():
    def outer(_):
        return set(map_threads(lambda _: threading.get_ident(), range(5))) - {threading.get_ident()}

    assert list(map_threads(outer, range(4))) == [set()] * 4


def test_blas_stays_serial_until_the_last_caller_leaves():
    with threadpool_limits(2):
        before = blas_threads()
        with serial_blas:
            with ThreadPoolExecutor(4) as callers:
                seen = callers.map(
                    lambda _: list(map_threads(lambda _: blas_threads(), range(3))), range(8)
                )
                assert list(seen) == [[{1}] * 3] * 8
            assert blas_threads() == {1}
        assert blas_threads() == before


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_works_even_if_the_lock_was_held():
    def total():
        return sum(map_threads(lambda block: np.ones(block) @ np.ones(block), range(10)))

    def check():
        assert total() == 45

    check()
    child = multiprocessing.get_context("fork").Process(target=check)
    with serial_blas.lock:
        child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0
