"""Guards against a user's files changing while the stages read them.

DVC records a stage's inputs after the stage has run. A file that arrives during the run would
therefore count as processed.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.errors import UserError
from pipeline.params.schema import Dataset
from pipeline.readers.media import find_items
from pipeline.utils.console import warn
from pipeline.utils.files import file_sha256, file_state, list_files

if TYPE_CHECKING:
    from pipeline.formats.features import FeatureSet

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


def check_features_are_current(name: str, dataset: Dataset, features: "FeatureSet") -> None:
    """Labels are read from `path` again, and must describe the items that were extracted."""
    path, recorded = Path(dataset.path), features.meta
    if "table_sha256" in recorded:
        is_current = recorded["table_sha256"] == file_sha256(path)
    elif "suffixes" in recorded:
        present = find_items(path, tuple(recorded["suffixes"]))
        is_current = present.keys() == {*features.ids, *features.skipped}
    else:  # an earlier release recorded neither
        return
    if not is_current:
        raise UserError(
            f"{path} changed after its features were extracted, so the labels may not fit them. "
            f"Run `dvc repro --force --downstream extract@{name}`."
        )


def _states(path: Path) -> dict[Path, object]:
    files = [path / name for name in list_files(path)] if path.is_dir() else [path]
    return {file: file_state(file) for file in files}
