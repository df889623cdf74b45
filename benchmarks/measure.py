"""Measuring in a process of its own, so that each peak of memory belongs to one contender."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

DSML = (sys.executable, "-m", "pipeline")
_MAXRSS_PER_GB = 1e9 if sys.platform == "darwin" else 1e9 / 1024


@dataclass
class Measured:
    seconds: float
    gigabytes: float
    value: Any = None

    def cells(self, baseline: "Measured") -> list[str]:
        """Seconds, speed against the baseline, and peak memory."""
        return [
            f"{self.seconds:.1f}",
            f"{baseline.seconds / self.seconds:.2f}×",
            f"{self.gigabytes:.2f}",
        ]


def call(function: Callable[..., tuple[float, Any]], *arguments: Any) -> Measured:
    """`function` times its own work, and returns the seconds and a value."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_call_here, function, arguments).result()


def _call_here(function: Callable[..., tuple[float, Any]], arguments: Sequence[Any]) -> Measured:
    seconds, value = function(*arguments)
    return Measured(
        seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / _MAXRSS_PER_GB, value
    )


def command(*words: object, cwd: Path | None = None, **environment: str) -> Measured:
    """A whole process, from start to exit, with an empty feature cache."""
    with TemporaryDirectory() as cache, TemporaryFile() as log:
        variables = os.environ | {"DSML_CACHE_DIR": cache} | environment
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, words)), cwd=cwd, env=variables, stdout=log, stderr=log
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            log.seek(0)
            sys.exit(f"{words} failed:\n{log.read().decode()}")
    return Measured(seconds, usage.ru_maxrss / _MAXRSS_PER_GB)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|---{'|---:' * (len(header) - 1)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
