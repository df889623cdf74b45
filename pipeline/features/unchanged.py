"""Guards against a user's files changing while the stages read them.

DVC records a stage's inputs after the stage has run. A file that arrives during the run would
therefore count as processed.
"""

from collections.abc import Callable
from pathlib import Path

from pipeline.errors import UserError
from pipeline.utils.files import file_state, list_files
from pipeline.utils.messages import warn

ATTEMPTS = 3


def run_until_unchanged(path: Path, work: Callable[[], None]) -> None:
    """Run `work`, and run it again if the file or folder `path` changed in the meantime."""
    for _ in range(ATTEMPTS):
        before = _states(path)
        work()
        if _states(path) == before:
            return
        warn(f"{path} changed while it was being read, so it is read again.")
    raise UserError(f"{path} keeps changing. Wait until it is complete, then run `dvc repro`.")


def _states(path: Path) -> dict[Path, object]:
    files = [path / name for name in list_files(path)] if path.is_dir() else [path]
    return {file: file_state(file) for file in files}
