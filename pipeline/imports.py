"""Users' own code, named by import path."""

import sys
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pipeline.errors import UserError


def allow_imports_from(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def load_object(import_path: str) -> Any:
    """Import `module:name` or `module.name`; the current folder is searched last."""
    allow_imports_from(Path.cwd())
    try:
        return resolve_name(import_path)
    except Exception as error:
        raise UserError(
            f"Cannot import {import_path!r}: {type(error).__name__}: {error}. Write it as "
            "module:name, with the module installed or in the workspace."
        ) from error


def source_file(import_path: str) -> Path | None:
    """The file that defines a user's own object."""
    module = getattr(load_object(import_path), "__module__", None)
    file = getattr(import_module(module), "__file__", None) if module else None
    return Path(file) if file else None


def call_user_code(import_path: str, *args: Any, **kwargs: Any) -> Any:
    function = load_object(import_path)
    try:
        return function(*args, **kwargs)
    except Exception as error:
        raise UserError(
            f"{import_path} failed: {type(error).__name__}: {error}. Correct it or its options; "
            "DSML_DEBUG=1 shows the traceback."
        ) from error
