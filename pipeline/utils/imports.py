"""Importing the classes and functions that params.yaml names as `module:name`."""

import sys
import time
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from pipeline.errors import UserError

# For each module that `load_object` imported: its spec, and the time before the import.
_imported: dict[str, tuple[Any, float]] = {}


def allow_imports_from(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def load_object(import_path: str) -> Any:
    """Import `module:name` or `module.name`; the current folder is searched last."""
    allow_imports_from(Path.cwd())
    before, started, setting = set(sys.modules), time.time(), sys.dont_write_bytecode
    # Python would reuse the bytecode of a file that is edited again within the same second.
    sys.dont_write_bytecode = setting or not import_path.startswith(("dsml.", "pipeline."))
    try:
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


def call_user_code(import_path: str, *args: Any, **kwargs: Any) -> Any:
    function = load_object(import_path)
    try:
        return function(*args, **kwargs)
    except Exception as error:
        raise UserError(
            f"{import_path} failed: {type(error).__name__}: {error}. Correct it or its options; "
            "DSML_DEBUG=1 shows the traceback."
        ) from error
