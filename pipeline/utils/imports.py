"""Users' own code, named by import path."""

import ast
import inspect
import sys
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from pipeline.code import imported_names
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


def source_files(import_path: str) -> list[Path]:
    """The file that defines a user's own object, and those beside it that it imports."""
    home = inspect.getmodule(load_object(import_path))
    if home is None or not getattr(home, "__file__", None):
        return []
    folder, modules = Path(str(home.__file__)).parents[home.__name__.count(".")], [home]
    for module in modules:
        for other in map(inspect.getmodule, list(vars(module).values())):
            file = Path(getattr(other, "__file__", None) or "")
            is_own = file.is_relative_to(folder) and "site-packages" not in file.parts
            if other and is_own and other not in modules:
                modules.append(other)
    files = [Path(str(module.__file__)) for module in modules]
    # A constant does not say where it came from, so the import statements are followed too.
    for file in files if "site-packages" not in folder.parts else ():
        files += sorted(set(_imported_files(file, folder)) - set(files))
    return files


def _imported_files(file: Path, folder: Path) -> Iterator[Path]:
    try:
        syntax = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # compiled, or broken and reported when it is imported
        return
    for name in filter(None, imported_names(syntax, file.relative_to(folder).parts[:-1])):
        place = folder
        for part in name.split("."):  # importing a module runs its packages too
            place /= part
            yield from filter(Path.is_file, (place.with_suffix(".py"), place / "__init__.py"))


def files_among(options: dict[str, Any]) -> list[Path]:
    """Options that name a file, such as a checkpoint."""
    return [
        Path(v)
        for v in options.values()
        if isinstance(v, str) and len(v) < 255 and Path(v).is_file()
    ]


def call_user_code(import_path: str, *args: Any, **kwargs: Any) -> Any:
    function = load_object(import_path)
    try:
        return function(*args, **kwargs)
    except Exception as error:
        raise UserError(
            f"{import_path} failed: {type(error).__name__}: {error}. Correct it or its options; "
            "DSML_DEBUG=1 shows the traceback."
        ) from error
