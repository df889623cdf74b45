"""Links through which DVC watches files outside the workspace, by paths that are not absolute."""

import os
import shutil
from pathlib import Path

from pipeline.code import PACKAGES, ROOT
from pipeline.errors import examples
from pipeline.utils.console import warn
from pipeline.utils.files import write_text
from pipeline.workspace import layout


def link_code() -> None:
    """Point .dsml/code at the installation that is running."""
    write_text(layout.CODE / "README", "Links to the installed dsml. `dsml check` renews them.\n")
    for package in PACKAGES:
        link, target = layout.CODE / package, ROOT / package
        if not link.is_symlink() or link.resolve() != target:
            _clear(link)
            link.symlink_to(target, target_is_directory=True)


def _clear(path: Path) -> None:
    """Copying a workspace can turn a link into a folder."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def warn_about_linked_folders(name: str, folder: Path) -> None:
    inner = (Path(parent, child) for parent, children, _ in os.walk(folder) for child in children)
    if linked := [path for path in inner if path.is_symlink()]:
        warn(
            f"{examples(linked)} is a link to a folder. Its files are read, but DVC does not see "
            f"them change. When they do, run `dvc repro --force --downstream extract@{name}`."
        )
