"""`dsml stage`."""

from importlib import import_module
from typing import Annotated

from typer import Argument

from pipeline.errors import UserError, suggestion

STAGES = (
    "link",
    "plan",
    "fetch",
    "extract",
    "table",
    "audit",
    "evaluate",
    "study",
    "train",
    "report",
)


def stage(name: str, arguments: Annotated[list[str] | None, Argument()] = None) -> None:
    """Run one stage; dvc.yaml calls this."""
    if name not in STAGES:
        raise UserError(f"There is no stage {name!r}. {suggestion(name, STAGES)}")
    import_module(f"pipeline.stages.{name}").run(*arguments or [])
