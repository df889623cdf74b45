"""What several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from pipeline.errors import UserError

if TYPE_CHECKING:
    from pipeline.api import Workspace
    from pipeline.inference.prediction import Model

Options = Annotated[
    list[str] | None,
    Option("--option", metavar="KEY=VALUE", help="A key of the features block, as in resize=crop."),
]
MaxLost = Annotated[float | None, Option(min=0, max=1, help="The share of items that may be lost.")]
ModelName = Annotated[str, Argument(help="A data set of this workspace, or a model file.")]
Trust = Annotated[
    list[str] | None, Option(metavar="IMPORT_PATH", help="Own code that the model may use.")
]
ExtraColumns = Annotated[
    Path | None, Option(metavar="FILE", help="The extra columns, if the model has such a view.")
]
JsonOut = Annotated[Path | None, Option(metavar="FILE.json", help="Write all figures there too.")]


def current_workspace() -> "Workspace":
    """The current folder. Its paths stay relative, so that messages give them as users do."""
    from pipeline.api import Workspace

    return Workspace._at(Path())


def is_model_file(name: str) -> bool:
    return name.endswith((".dsml", ".onnx")) or Path(name).is_file()


def named_model(name: str, trust: list[str] | None, options: list[str] | None) -> "Model":
    """For the commands that need more than predictions."""
    if name.lower().endswith(".onnx"):
        raise UserError(f"{name} can only predict. Give the .dsml model that it was exported from.")
    return named_predictor(name, trust, options)


def named_predictor(
    name: str, trust: list[str] | None, options: list[str] | None, cache: bool = True
) -> Any:
    from pipeline.commands.options import parse_options
    from pipeline.inference.loading import load_model

    open_model = load_model if is_model_file(name) else current_workspace().model
    return open_model(name, trust=trust or (), options=parse_options(options), cache=cache)
