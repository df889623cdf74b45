"""`dsml score`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline.cli.flags import (
    JsonOut,
    ModelName,
    Options,
    Trust,
    current_workspace,
    named_model,
)


def score(
    name: ModelName,
    path: Annotated[Path, Argument(help="A folder of labelled files, or a table.")],
    table: Annotated[Path | None, Option(metavar="LABELS", help="A table of the labels.")] = None,
    against: Annotated[
        str | None, Option(metavar="OLD", help="A .dsml file or a git revision.")
    ] = None,
    out: JsonOut = None,
    group: Annotated[
        str | None, Option(help="A column, such as a speaker, for honest intervals.")
    ] = None,
    trust: Trust = None,
    options: Options = None,
) -> None:
    """Measure a saved model on new labelled items."""
    from pipeline.commands.options import check_output
    from pipeline.utils.files import write_json

    workspace, model = current_workspace(), named_model(name, trust, options)
    if out:
        check_output(workspace, out, (".json",), [path, *filter(None, [table])])
    found = workspace.score(model, path, table=table, against=against, group=group)
    if out:
        write_json(out, found)
