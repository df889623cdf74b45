"""`dsml export-model`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pipeline.cli.flags import (
    ModelName,
    Options,
    Trust,
    current_workspace,
    is_model_file,
    named_model,
)


def export_model(
    name: ModelName,
    out: Annotated[Path, Option(metavar="FILE.onnx", help="The file to write.")],
    features_only: Annotated[
        bool, Option("--features-only", help="Leave out the extractor, and take rows.")
    ] = False,
    int8: Annotated[bool, Option("--int8", help="Smaller, and a little less exact.")] = False,
    trust: Trust = None,
    options: Options = None,
) -> None:
    """Write a model as one ONNX file, which needs only ONNX Runtime."""
    from pipeline.commands.export_model import export_to_onnx
    from pipeline.commands.options import check_output

    check_output(workspace := current_workspace(), out, (".onnx",))
    model, dataset = named_model(name, trust, options), None if is_model_file(name) else name
    export_to_onnx(workspace, dataset, model, out, features_only, int8)
