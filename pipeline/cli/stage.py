"""`dsml stage`."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Annotated

from typer import Argument

from pipeline import stages
from pipeline.cli.flags import current_workspace
from pipeline.errors import UserError, suggestion


def stage(name: str, arguments: Annotated[list[str] | None, Argument()] = None) -> None:
    """Run one stage; dvc.yaml calls this."""
    known = [module.name for module in iter_modules(stages.__path__)]
    if name not in known:
        raise UserError(f"There is no stage {name!r}. {suggestion(name, known)}")
    import_module(f"pipeline.stages.{name}").run(current_workspace(), *arguments or [])
