"""Which of the package's modules a module needs, found without importing them."""

import ast
import hashlib
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGES = ("dsml", "pipeline")


def module_file(module: str) -> Path | None:
    file = ROOT.joinpath(*module.split(".")).with_suffix(".py")
    return file if module.partition(".")[0] in PACKAGES and file.is_file() else None


@cache
def _syntax(file: Path) -> ast.Module:
    return ast.parse(file.read_bytes())


def imported_names(syntax: ast.Module, package: Sequence[str] = ()) -> Iterator[str]:
    """Every dotted name that may be a module; `package` is where relative imports start."""
    for node in ast.walk(syntax):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            above = package[: len(package) + 1 - node.level] if node.level else ()
            parts = [*above, *filter(None, [node.module])]
            yield ".".join(parts)
            yield from (".".join([*parts, alias.name]) for alias in node.names)


@cache
def _imported_modules(file: Path) -> list[str]:
    """Cached, since a plan asks for the same files once per stage."""
    return list(imported_names(_syntax(file)))


def needed_files(modules: Iterable[str], ignore: tuple[str, ...] = ()) -> dict[str, Path]:
    """Follow imports, also those inside functions, but not into modules starting as `ignore`."""
    found: dict[str, Path] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in found and not module.startswith(ignore) and (file := module_file(module)):
            found[module] = file
            waiting += _imported_modules(file)
    return dict(sorted(found.items()))


def logic_digest(files: Iterable[Path]) -> str:
    """A hash of code that ignores its comments and layout."""
    return hashlib.sha256("".join(ast.dump(_syntax(file)) for file in files).encode()).hexdigest()
