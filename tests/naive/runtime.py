"""What a cluster has done, by its workers' own count."""


def tasks_run(client):
    def count(dask_worker):
        return dask_worker.state.executed_count

    return sum(client.run(count).values())
