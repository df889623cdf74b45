"""`dsml drift`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from pipeline.cli.flags import (
    ExtraColumns,
    JsonOut,
    ModelName,
    Options,
    Trust,
    current_workspace,
    named_model,
)


def drift(
    name: ModelName,
    path: Annotated[Path, Argument(help="A folder of files, or a table. It needs no labels.")],
    out: JsonOut = None,
    table: ExtraColumns = None,
    trust: Trust = None,
    options: Options = None,
) -> None:
    """Test whether a batch is unlike the training data."""
    from pipeline.commands.inspect import show_drift
    from pipeline.commands.options import check_output
    from pipeline.utils.files import write_json

    if out:
        check_output(current_workspace(), out, (".json",), [path, *filter(None, [table])])
    show_drift(found := named_model(name, trust, options).drift([path], table=table))
    if out:
        write_json(out, found)
