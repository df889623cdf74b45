"""`dsml explain`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline.cli.flags import (
    ExtraColumns,
    ModelName,
    Options,
    Trust,
    current_workspace,
    is_model_file,
    named_model,
)


def explain(
    name: ModelName,
    paths: Annotated[
        list[Path], Argument(metavar="FILE...", help="A few files, or a short table.")
    ],
    out: Annotated[
        Path | None, Option(metavar="FILE.html", help="Where to write the page.")
    ] = None,
    table: ExtraColumns = None,
    trust: Trust = None,
    options: Options = None,
) -> None:
    """Write a page with the reasons for each item's two labels."""
    from pipeline.commands.inspect import write_explanations
    from pipeline.commands.options import check_output

    workspace, model = current_workspace(), named_model(name, trust, options)
    dataset = None if is_model_file(name) else workspace.params.dataset(name)
    out = out or (workspace.paths.review if dataset else Path()) / f"{model.path.stem}.explain.html"
    check_output(workspace, out, (".html",), paths)
    write_explanations(model, dataset, paths, table, out)
