"""Symbolic links through which DVC watches files that dvc.yaml cannot name."""

import os
import shutil
from pathlib import Path

from pipeline.errors import examples
from pipeline.params.schema import ANSWERS_FOLDER
from pipeline.utils.files import is_within, json_sha256, list_files, text_sha256, write_text
from pipeline.utils.messages import warn
from pipeline.workspace.layout import Layout

INSTALLED_IN = Path(__file__).resolve().parents[2]
PACKAGES = ("dsml", "pipeline")
_WATCHED = "watched"
_LISTING = ".files"
_ANSWERS = "answers.txt"


def link_code(paths: Layout) -> None:
    """Point .dsml/code at the installation that is running."""
    write_text(paths.code / "README", "Links to the installed dsml. `dsml check` renews them.\n")
    for package in PACKAGES:
        link, target = paths.code / package, INSTALLED_IN / package
        if not link.is_symlink() or link.resolve() != target:
            _remove(link)
            link.symlink_to(target, target_is_directory=True)


def watch(watched: list[Path], plan_folder: Path, root: Path) -> None:
    """Link `watched` into the plan stage's output, so that DVC plans again when one changes.

    DVC does not look inside a linked folder, so a folder's link gets a list of its files.
    """
    for number, path in enumerate(dict.fromkeys(watched)):
        link = plan_folder / _WATCHED / str(number) / path.resolve().name
        link.parent.mkdir(parents=True)
        # With a relative link, a copy of the workspace watches its own files.
        moves_along = not path.is_absolute() or is_within(path, root)
        link.symlink_to(os.path.relpath(path.resolve(), link.parent) if moves_along else path)
        if path.is_dir():
            write_text(link.parent / _LISTING, repr(list_files(path)))


def record_answers(root: Path, plan_folder: Path) -> None:
    """Note the state of the stores of answers. A link cannot watch one that does not exist yet."""
    write_text(plan_folder / _ANSWERS, _state_of_answers(root))


def discard_plan_if_links_broke(paths: Layout) -> None:
    """Make DVC plan again if a watched file is gone or copied, or a folder has other files."""
    links = paths.plan.glob(f"{_WATCHED}/*/*")
    if not all(_still_watches(link) for link in links if link.name != _LISTING) or (
        (record := paths.plan / _ANSWERS).exists()
        and record.read_text() != _state_of_answers(paths.root)
    ):
        shutil.rmtree(paths.plan)


def warn_about_linked_folders(name: str, folder: Path) -> None:
    inner = (Path(parent, child) for parent, children, _ in os.walk(folder) for child in children)
    if linked := [path for path in inner if path.is_symlink()]:
        warn(
            f"{examples(linked)} is a link to a folder. Its files are read, but DVC does not see "
            f"them change. When they do, run `dvc repro --force --downstream extract@{name}`."
        )


def _state_of_answers(root: Path) -> str:
    folder = root / ANSWERS_FOLDER
    stores = {path.name: text_sha256(path) for path in folder.glob("*.answers.csv")}
    return json_sha256(stores | {path.name: list_files(path) for path in folder.glob("*.added")})


def _still_watches(link: Path) -> bool:
    if not (link.is_symlink() and link.exists()):
        return False
    listing = link.with_name(_LISTING)
    return link.is_file() or listing.read_text(encoding="utf-8") == repr(list_files(link))


def _remove(path: Path) -> None:
    """Copying a workspace can turn a link into a folder."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
