"""`python -m benchmarks.paper_times [DATASET...]` reproduces and times paper/ by data set.

Stages that are up to date are skipped as usual, so start from a fresh clone and an empty cache.
"""

import sys
import time
from contextlib import chdir, suppress

import psutil

from benchmarks.inputs import PAPER
from benchmarks.measure import print_table
from pipeline import Workspace


def _repro(*arguments: str) -> int:
    """Run `dvc repro`, and return the peak memory of all its processes, in bytes."""
    peak = 0
    dvc = psutil.Popen([sys.executable, "-m", "dvc", "repro", *arguments], stdout=sys.stderr)
    while dvc.poll() is None:
        with suppress(psutil.NoSuchProcess):
            processes = [dvc, *dvc.children(recursive=True)]
            peak = max(peak, sum(process.memory_info().rss for process in processes))
        time.sleep(0.25)
    if dvc.returncode:
        sys.exit(f"dvc repro {' '.join(arguments)} failed.")
    return peak


def _row(name: str) -> list[str]:
    started = time.perf_counter()
    # Evaluating first saves time, since the train stage then reuses those predictions.
    peak = max(_repro("--glob", f"evaluate@{name}-*"), _repro("--glob", f"*@{name}"))
    return [f"`{name}`", f"{(time.perf_counter() - started) / 60:.0f}", f"{peak / 1e9:.1f}"]


if __name__ == "__main__":
    with chdir(PAPER):
        header = ["Data set", "Minutes", "Peak GB"]
        print_table(
            "Time of each data set", header, map(_row, sys.argv[1:] or Workspace().params.datasets)
        )
