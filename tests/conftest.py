from contextlib import contextmanager

import pytest


@pytest.fixture(scope="session")
def start_cluster():
    """Starts worker processes on loopback. A killed one is started again."""
    distributed = pytest.importorskip("distributed")
    dask = pytest.importorskip("dask")

    @contextmanager
    def start(workers, threads):
        with (
            # Dask would retire a worker that it finds restarting 15 seconds after an earlier death.
            dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
            distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=threads,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                memory_limit=None,
            ) as cluster,
        ):
            yield cluster

    return start
