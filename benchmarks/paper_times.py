"""`python -m benchmarks.paper_times [DATASET...]` reproduces and times paper/ by data set.

Stages that are up to date are skipped as usual, so start from a fresh clone and an empty cache.
"""

import os
import sys
import time
from contextlib import chdir

import psutil

from benchmarks.inputs import PAPER
from benchmarks.measure import print_table
from pipeline import Workspace


def _repro(*arguments: str) -> int:
    """Run `dvc repro`, and return the peak memory of all its processes, in bytes."""
    peak = 0
    # Forked stages do not descend from DVC, so a variable marks the processes of this run.
    mark = {"BENCH_RUN": str(os.getpid())}
    command = [sys.executable, "-m", "dvc", "repro", *arguments]
    dvc = psutil.Popen(command, stdout=sys.stderr, env=os.environ | mark)
    while dvc.poll() is None:
        found = (process.info for process in psutil.process_iter(["environ", "memory_info"]))
        ours = (own for own in found if mark.items() <= (own["environ"] or {}).items())
        peak = max(peak, sum(own["memory_info"].rss for own in ours))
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
