"""`dsml predict`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from pipeline.cli.flags import (
    ExtraColumns,
    ModelName,
    Options,
    Trust,
    current_workspace,
    named_predictor,
)
from pipeline.errors import UserError
from pipeline.utils.messages import say


def predict(
    name: ModelName,
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="Files, folders or tables.")],
    out: Annotated[Path | None, Option(metavar="FILE", help=".csv, .parquet or .jsonl")] = None,
    trust: Trust = None,
    options: Options = None,
    precision: Annotated[
        float | None, Option(help="Add `accepted`, for items that are right this often, as 0.95.")
    ] = None,
    top_k: Annotated[int, Option(min=1, help="Give this many of the likeliest pairs.")] = 1,
    given: Annotated[
        list[str] | None, Option(metavar="SET=LABEL", help="A label that is known, as a=Audi.")
    ] = None,
    table: ExtraColumns = None,
) -> None:
    """Give both labels, with probabilities, for new files or rows."""
    from pipeline.commands.options import check_output, split_assignment

    if len(given or ()) > 1:
        raise UserError("--given is repeated. Give one label of one set.")
    known = dict(split_assignment("--given", text) for text in given or ())
    model = named_predictor(name, trust, options)
    # These import pandas. Any earlier, that would delay the start of loading an .onnx file.
    from pipeline.commands import predict as output
    from pipeline.formats.spreadsheet import write_rows

    if out:
        check_output(current_workspace(), out, output.SUFFIXES, [*paths, *filter(None, [table])])
    frame = model.predict(paths, precision=precision, top_k=top_k, given=known, table=table)
    if (frame["problem"] != "").all():
        raise UserError("None of the files can be used; the reasons are above.")
    if out:
        output.write_predictions(frame, out)
        say(f"Wrote {len(frame):,} predictions to {out}.")
    elif sys.stdout.isatty():
        output.show_predictions(frame, model.set_names)
    else:
        write_rows(sys.stdout, list(frame), output.as_cells(frame))
    if "accepted" in frame:
        say(f"{frame['accepted'].sum():,} of {len(frame):,} are accepted.")
