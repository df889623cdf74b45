"""A real Dask scheduler with two worker processes, on loopback."""

import os
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline import FeatureExtractor
from pipeline.errors import UserError
from tests.support import (
    dsml,
    prepare,
    run_stages,
    table_block,
    write_clips,
    write_feature_table,
    write_params,
    write_pictures,
)

distributed = pytest.importorskip("distributed")

LOGGING_EXTRACTOR = """
import os, pathlib, time

class Checksum:
    def __init__(self, log):
        self.log = pathlib.Path(log)
        with (self.log / "loads").open("a") as file:
            print(os.getpid(), file=file)

    def __call__(self, path):
        (self.log / f"busy-{os.getpid()}").touch()
        time.sleep(0.03)
        return [sum(path.read_bytes())]
"""


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    ) as running:
        yield running


@pytest.fixture
def both_ways(here, cluster, monkeypatch):
    def run(work):
        local = work()
        dsml("cache", "clear")
        monkeypatch.setenv("DSML_SCHEDULER", cluster.scheduler_address)
        before = cluster.scheduler.n_tasks
        remote = work()
        assert cluster.scheduler.n_tasks > before
        return local, remote

    return run


def test_features_equal_the_local_ones(here, both_ways):
    clips, photos = (
        sorted(write_clips(here / "clips").iterdir()),
        write_pictures(here / "photos", 5),
    )
    local, remote = both_ways(
        lambda: [
            FeatureExtractor("acoustic19").transform(clips),
            FeatureExtractor("resnet18").transform(photos),
        ]
    )
    for ours, theirs in zip(local, remote, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_fits_equal_the_local_ones(both_ways):
    write_feature_table(Path("rows.csv"), n=60)
    write_params({"rows": table_block()}, {"dsml": {"n_rounds": 2}, "joint": {}})
    prepare("rows")

    def evaluate():
        run_stages("evaluate rows dsml", "evaluate rows joint")
        return pd.read_parquet("data/results/rows/methods")

    pd.testing.assert_frame_equal(*both_ways(evaluate), check_exact=True)


def test_a_killed_worker_costs_nothing_and_each_worker_loads_once(here, cluster, monkeypatch):
    clips = sorted(write_clips(here / "clips", per_pair=25).iterdir())
    Path("logging_extractor.py").write_text(LOGGING_EXTRACTOR)
    monkeypatch.setenv("DSML_SCHEDULER", cluster.scheduler_address)
    killed = []

    def kill_a_busy_worker():
        deadline = time.monotonic() + 60
        while not (busy := list(here.glob("busy-*"))) and time.monotonic() < deadline:
            time.sleep(0.01)
        pid = int(busy[0].name.removeprefix("busy-"))
        assert pid in [worker.pid for worker in cluster.workers.values()]
        os.kill(pid, signal.SIGKILL)
        killed.append(pid)

    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    rows = FeatureExtractor("logging_extractor:Checksum", {"log": str(here)}).transform(clips)
    killer.join()
    assert killed and rows.tolist() == [[sum(path.read_bytes())] for path in clips]
    loads = Path("loads").read_text().split()
    assert 2 <= len(loads) == len(set(loads)) <= 3


def test_local_processes_give_the_serial_result(here, monkeypatch):
    write_feature_table(Path("rows.csv"))
    write_params({"rows": table_block()}, {"dsml": {}})
    prepare("rows")
    monkeypatch.setattr("pipeline.utils.parallel.PROCESS_WORTHY_SECONDS", 0)
    results = []
    for jobs in "12":
        monkeypatch.setenv("DSML_JOBS", jobs)
        run_stages("evaluate rows dsml")
        results.append(pd.read_parquet("data/results/rows/methods"))
    pd.testing.assert_frame_equal(*results, check_exact=True)


def test_a_bad_address_is_explained(here, monkeypatch):
    monkeypatch.setenv("DSML_SCHEDULER", "nonsense://127.0.0.1")
    with pytest.raises(UserError, match="No Dask scheduler answers"):
        FeatureExtractor("acoustic19").transform(list(write_clips(here / "clips", 1).iterdir()))
