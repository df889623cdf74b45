"""Running tasks in threads, in processes or on a Dask cluster, with results in order."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Literal, TypeVar

import psutil

from pipeline.errors import UserError
from pipeline.utils import environment

Task = TypeVar("Task")
Result = TypeVar("Result")
Locally = Literal["threads", "processes", "serial"]

# Less work than this stays in the main process, since new processes take that long to start.
PROCESS_WORTHY_SECONDS = 4.0
SCHEDULER_TIMEOUT_SECONDS = 20
PARENT_CHECK_SECONDS = 0.5
# There is one worker process per core, so numerical libraries must not start more threads.
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


def run_tasks(
    function: Callable[[Task], Result], tasks: Sequence[Task], locally: Locally
) -> Generator[Result, None, None]:
    """Map over `tasks`: on the cluster if a scheduler is set, otherwise as `locally` says."""
    if not tasks:
        return
    jobs = environment.jobs()
    if address := environment.scheduler():
        yield from _on_cluster(address, function, tasks)
    elif locally == "threads":
        with ThreadPoolExecutor(jobs) as pool:
            yield from pool.map(function, tasks)
    elif locally == "processes" and jobs > 1:
        yield from _in_processes(function, tasks, jobs)
    else:
        yield from map(function, tasks)


def _in_processes(
    function: Callable[[Task], Result], tasks: Sequence[Task], jobs: int
) -> Iterator[Result]:
    """Time the first task here, and start workers only if the rest will take long enough."""
    from joblib.externals.loky import ProcessPoolExecutor

    started = time.perf_counter()
    first = function(tasks[0])
    rest, seconds = tasks[1:], time.perf_counter() - started
    yield first
    if len(rest) < 2 or seconds * len(rest) < PROCESS_WORTHY_SECONDS:
        yield from map(function, rest)
        return
    # `joblib.Parallel` reuses its workers, which keep an earlier run's folder and imported code.
    pool = ProcessPoolExecutor(
        min(jobs, len(rest)),
        env=_ONE_THREAD,
        initializer=_exit_with_parent,
        initargs=(os.getpid(),),
    )
    try:
        yield from pool.map(function, rest)
    except BrokenExecutor as error:
        raise UserError(
            "A worker process died, most likely for lack of memory. Set DSML_JOBS=1 and run again."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _exit_with_parent(parent_id: int) -> None:
    """End this worker when its parent is gone: a killed parent cannot stop its workers."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_id)
            while is_alive(parent):
                time.sleep(PARENT_CHECK_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _on_cluster(
    address: str, function: Callable[[Task], Result], tasks: Sequence[Task]
) -> Iterator[Result]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise UserError(
            "DSML_SCHEDULER is set, but Dask is missing. Install the `dask` extra."
        ) from error
    try:
        client: Any = Client(address, timeout=SCHEDULER_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Dask scheduler answers at {address}. Start one, or unset DSML_SCHEDULER."
        ) from error
    with client:
        waiting = deque(client.map(function, tasks, pure=False))
        try:
            while waiting:  # the cluster frees a result once its future is dropped
                yield waiting.popleft().result()
        except KilledWorker as error:
            raise UserError(
                f"One task killed several workers of {address}. Give them more memory."
            ) from error
