"""`dsml predict`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline.cli.flags import Options


def predict(
    name: Annotated[str, Argument(help="A data set of this workspace, or a .dsml file.")],
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, folders or tables.")],
    out: Annotated[Path | None, Option(metavar="FILE", help=".csv, .parquet or .jsonl")] = None,
    trust: Annotated[
        list[str] | None, Option(metavar="IMPORT_PATH", help="Own code that the model may use.")
    ] = None,
    options: Options = None,
) -> None:
    """Give both labels, with probabilities, for new files or rows."""
    from pipeline.workspace.options import parse_options
    from pipeline.workspace.predict import predict_paths

    predict_paths(name, paths, out, trust or [], parse_options(options))
