"""Which files make up a user's own code, and whether Python is running what they now hold."""

import ast
import inspect
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from pipeline.errors import UserError
from pipeline.utils.files import list_files
from pipeline.utils.imports import imported_no_earlier_than, load_object


def source_files(import_path: str, workspace: Path) -> list[Path]:
    """The module's file, and every file of the same project that it imports.

    Of a package that pip installed, only the named module and the defining one count.
    """
    modules = _named_and_defining_modules(import_path, workspace)
    roots = {_import_root(module) for module in modules if not _is_installed(_file(module))}
    # Both lists grow while they are read, until no new module turns up.
    for module in modules:
        for other in map(inspect.getmodule, list(vars(module).values())):
            if other and other not in modules and _is_below(other, roots):
                modules.append(other)
    files = list(map(_file, modules))
    # A constant does not say which module it came from, so import statements are followed too.
    for file in files:
        for root in filter(file.is_relative_to, sorted(roots)):
            files += sorted(set(_imported_files(file, root)) - set(files))
    return files


def edited_since_import(files: Iterable[Path]) -> list[Path]:
    """Those of `files` that Python may have imported in an earlier state."""
    wanted = set(map(str, files))
    loaded = (m for m in list(sys.modules.values()) if _own_attribute(m, "__file__") in wanted)
    return [_file(m) for m in loaded if _changed_at(_file(m)) > imported_no_earlier_than(m)]


def declared_files(depends: Iterable[str], workspace: Path) -> list[Path]:
    """The files behind a `depends` list, which may also name folders."""
    files = []
    for path in map(workspace.joinpath, depends):
        if not path.exists():
            raise UserError(f"`depends` lists {path}, which does not exist. Check the path.")
        files += [path / name for name in list_files(path)] if path.is_dir() else [path]
    return files


def files_among(options: dict[str, Any], workspace: Path) -> list[Path]:
    """The values of `options` that name a file, such as a checkpoint."""
    texts = (value for value in options.values() if isinstance(value, str) and len(value) < 255)
    return list(filter(Path.is_file, map(workspace.joinpath, texts)))


def _named_and_defining_modules(import_path: str, workspace: Path) -> list[ModuleType]:
    """Return the module in the import path, and the one that defines the object."""
    defining = inspect.getmodule(load_object(import_path, workspace))
    name = import_path.partition(":")[0]
    while name and name not in sys.modules:
        name = name.rpartition(".")[0]
    found = dict.fromkeys([defining, sys.modules.get(name)])
    # The standard library changes with Python's version, which decides no result here.
    return [
        module
        for module in found
        if module and _own_attribute(module, "__file__") and not _is_standard_library(module)
    ]


def _is_standard_library(module: ModuleType) -> bool:
    return _import_root(module) == Path(inspect.__file__).parent


def _own_attribute(module: Any, name: str) -> Any:
    """Some packages load lazily, and would import all their parts for a plain `getattr`."""
    return getattr(module, "__dict__", {}).get(name)


def _file(module: ModuleType) -> Path:
    return Path(_own_attribute(module, "__file__"))


def _changed_at(file: Path) -> float:
    status = file.stat()
    return max(status.st_mtime, status.st_ctime)


def _import_root(module: ModuleType) -> Path:
    """The folder that holds the module's top package."""
    file = _file(module)
    return file.parents[module.__name__.count(".") + (file.stem == "__init__")]


def _is_installed(file: Path) -> bool:
    return "site-packages" in file.parts


def _is_below(module: ModuleType, roots: set[Path]) -> bool:
    if not _own_attribute(module, "__file__") or _is_installed(_file(module)):
        return False
    return any(map(_file(module).is_relative_to, roots))


def _imported_files(file: Path, root: Path) -> Iterator[Path]:
    try:
        syntax = ast.parse(file.read_bytes())
    except (SyntaxError, ValueError):  # a compiled module, or a fault that importing will report
        return
    package = file.relative_to(root).parts[:-1]
    for parts in [package, *_imported_names(syntax, package)]:
        place = root
        for part in parts:  # importing a module also runs the packages above it
            place /= part
            yield from filter(Path.is_file, (place.with_suffix(".py"), place / "__init__.py"))


def _imported_names(syntax: ast.Module, package: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Every dotted name that may be a module. Relative imports start from `package`."""
    for node in ast.walk(syntax):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) + 1 - node.level] if node.level else ()
            module = (*above, *filter(None, (node.module or "").split(".")))
            yield from ((*module, alias.name) for alias in node.names)
