"""`python -m benchmarks.paper_times [DATASET...]` reproduces and times paper/ by data set.

Stages that are up to date are skipped as usual, so start from a fresh clone and an empty cache.
"""

import sys
import time
from collections.abc import Iterator
from contextlib import chdir, suppress

import psutil

from benchmarks.inputs import PAPER
from benchmarks.measure import print_table
from pipeline.params.load import load_params


def _repro(*arguments: str) -> list[str]:
    """Return the minutes that `dvc repro` takes, and the peak memory of all its processes."""
    started, peak = time.perf_counter(), 0
    dvc = psutil.Popen([sys.executable, "-m", "dvc", "repro", *arguments], stdout=sys.stderr)
    while dvc.poll() is None:
        with suppress(psutil.NoSuchProcess):
            processes = [dvc, *dvc.children(recursive=True)]
            peak = max(peak, sum(process.memory_info().rss for process in processes))
        time.sleep(0.25)
    if dvc.returncode:
        sys.exit(f"dvc repro {' '.join(arguments)} failed.")
    return [f"{(time.perf_counter() - started) / 60:.1f}", f"{peak / 1e9:.1f}"]


def _rows(names: list[str]) -> Iterator[list[str]]:
    for name in names or load_params().datasets:
        yield [f"`{name}`", *_repro("--glob", f"*@{name}", f"evaluate@{name}-*")]
    if not names:
        yield ["The report", *_repro()]


if __name__ == "__main__":
    with chdir(PAPER):
        header = ["Data set", "Minutes", "Peak GB"]
        print_table("Time of each data set", header, _rows(sys.argv[1:]))
