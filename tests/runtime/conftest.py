import pytest


@pytest.fixture(scope="package")
def cluster(start_cluster):
    with start_cluster(workers=2, threads=1) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    distributed = pytest.importorskip("distributed")
    with distributed.Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        yield client
