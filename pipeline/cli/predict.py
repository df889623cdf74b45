"""`dsml predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline.cli.flags import Options
from pipeline.errors import UserError


def predict(
    name: Annotated[str, Argument(help="A data set of this workspace, or a .dsml file.")],
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, folders or tables.")],
    out: Annotated[Path | None, Option(metavar="FILE", help=".csv, .parquet or .jsonl")] = None,
    trust: Annotated[
        list[str] | None, Option(metavar="IMPORT_PATH", help="Own code that the model may use.")
    ] = None,
    options: Options = None,
    precision: Annotated[
        float | None, Option(help="Add `accepted`, for items that are right this often, as 0.95.")
    ] = None,
    top_k: Annotated[int, Option(min=1, help="Give this many of the likeliest pairs.")] = 1,
    given: Annotated[
        list[str] | None, Option(metavar="SET=LABEL", help="A label that is known, as a=Audi.")
    ] = None,
    table: Annotated[
        Path | None, Option(metavar="FILE", help="The extra columns, if the model has such a view.")
    ] = None,
) -> None:
    """Give both labels, with probabilities, for new files or rows."""
    from pipeline.workspace.options import parse_options, split_assignment
    from pipeline.workspace.predict import open_model, predict_paths

    if len(given or ()) > 1:
        raise UserError("--given is repeated. Give one label of one set.")
    known = dict(split_assignment("--given", text) for text in given or ())
    model = open_model(name, trust or [], parse_options(options))
    predict_paths(model, paths, out, precision=precision, top_k=top_k, given=known, table=table)
