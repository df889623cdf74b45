"""Importing the classes and functions that params.yaml names as `module:name`."""

import sys
import time
from contextlib import chdir, suppress
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from pipeline.errors import UserError

# For each module that `load_object` imported: its spec, and the time before the import.
_imported: dict[str, tuple[Any, float]] = {}
# The workspace that `allow_imports_from` last put on sys.path.
_search_path: list[str] = []


def allow_imports_from(root: Path) -> None:
    """Search this workspace last. Forget the modules of the one before, as names may repeat."""
    folder = str(root.absolute())
    if _search_path and _search_path[0] != folder:
        previous = _search_path.pop()
        sys.path[:] = [entry for entry in sys.path if entry != previous]
        for name, (spec, _) in _imported.items():
            top = Path(previous, name.partition(".")[0])
            origin = Path(getattr(spec, "origin", None) or "")
            if origin.is_relative_to(top) or origin == top.with_suffix(".py"):
                sys.modules.pop(name, None)
    if folder not in sys.path:
        sys.path.append(folder)
        _search_path[:] = [folder]


def load_object(import_path: str, root: Path) -> Any:
    """Import `module:name` or `module.name`, from an installed package or the workspace `root`."""
    if import_path.startswith(("dsml.", "pipeline.")):
        with suppress(ImportError, AttributeError, ValueError):
            return resolve_name(import_path)
    allow_imports_from(root)
    before, started, setting = set(sys.modules), time.time(), sys.dont_write_bytecode
    # Python would reuse the bytecode of a file that is edited again within the same second.
    sys.dont_write_bytecode = True
    try:
        with chdir(root):
            return resolve_name(import_path)
    except Exception as error:
        raise UserError(
            f"Cannot import {import_path!r}: {type(error).__name__}: {error}. Write it as "
            "module:name, with the module installed or in the workspace."
        ) from error
    finally:
        sys.dont_write_bytecode = setting
        for name in set(sys.modules) - before:
            _imported[name] = getattr(sys.modules.get(name), "__spec__", None), started


def imported_no_earlier_than(module: ModuleType) -> float:
    """Return when `load_object` began to import the module, or else when the process started."""
    import psutil

    spec, started = _imported.get(module.__name__, (None, None))
    # importlib.reload gives a module a new spec.
    return started if started and spec is module.__spec__ else psutil.Process().create_time()


def call_user_code(import_path: str, root: Path, /, *args: Any, **kwargs: Any) -> Any:
    """The code runs in the workspace, as it does under DVC, so its relative paths hold."""
    function = load_object(import_path, root)
    try:
        with chdir(root):
            return function(*args, **kwargs)
    except Exception as error:
        raise UserError(
            f"{import_path} failed: {type(error).__name__}: {error}. Correct it or its options; "
            "DSML_DEBUG=1 shows the traceback."
        ) from error
