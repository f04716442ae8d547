import os
import signal
from functools import partial

import pytest
from distributed import Client, LocalCluster

from fastgait import FastgaitError, build_cache
from fastgait.experiments import cluster as clusters

from .helpers import contents, run


def test_a_cluster_gives_identical_results_though_a_worker_dies(walkers, cache, tmp_path):
    options = {
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "local_directory": tmp_path,
    }
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as client:
        victims = list(client.run(os.getpid).values())[:1]

        def kill_one(share):
            if share > 0.05 and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        build_cache(
            walkers, tmp_path / "c.h5", methods="all", scheduler=cluster.scheduler_address, progress=kill_one
        )
    ours, theirs = contents(cache), contents(tmp_path / "c.h5")
    assert not victims and not [
        key for key in ours.keys() | theirs.keys() if ours.get(key) != theirs.get(key)
    ]


def test_a_bad_address_is_explained(tree, tmp_path):
    def refusal(address):
        return run("build-cache", tree, "--scheduler", address, cwd=tmp_path).stderr

    assert "No Dask scheduler" in refusal("nonsense://127.0.0.1:1")
    said = refusal("rtsp://ana:secret@127.0.0.1:1/stream")
    assert "is an address" in said and "secret" not in said


def test_a_scheduler_without_workers_or_one_that_is_lost_is_explained(walkers, tmp_path, monkeypatch):
    monkeypatch.setattr(clusters, "_WORKER_WAIT_SECONDS", 2)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path}
    with LocalCluster(n_workers=0, threads_per_worker=1, **options) as cluster:
        build = partial(build_cache, walkers, tmp_path / "c.h5", scheduler=cluster.scheduler_address)
        with pytest.raises(FastgaitError, match="has no workers"):
            build()
        cluster.scale(1)
        cluster.wait_for_workers(1)
        with pytest.raises(FastgaitError, match="lost its scheduler"):
            build(progress=lambda share: cluster.close())
