"""The `dsml` command. Heavy imports wait until a command needs them."""

import atexit
import gc
import os
import sys
import warnings
from importlib import import_module
from io import TextIOWrapper
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from pipeline.console import say, warn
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

app = typer.Typer(
    help="Learn two labels per image, clip or table row. In a workspace, `dvc repro` runs it all.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
cache_app = typer.Typer(help="Inspect or clear the per-file feature cache.")
app.add_typer(cache_app, name="cache")

Options = Annotated[
    list[str] | None,
    Option("--option", metavar="KEY=VALUE", help="A key of the features block, as in resize=crop."),
]
MaxLost = Annotated[float | None, Option(min=0, max=1, help="The share of items that may be lost.")]


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("dsml-pipeline"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def init(
    directory: Annotated[Path, Argument(metavar="DIR")],
    empty: Annotated[bool, Option("--empty", help="Leave out the generated samples.")] = False,
) -> None:
    """Make a workspace in which `dvc repro` works."""
    from pipeline.workspace.create import create_workspace

    create_workspace(directory, empty=empty)
    say(
        f"Made the workspace {directory}. In it, run "
        f"{'`dsml add NAME PATH`, then ' if empty else ''}`dvc repro`."
    )


@app.command()
def add(
    name: str,
    path: Path,
    a: Annotated[str | None, Option("--a", help="The column or placeholder of set A.")] = None,
    b: Annotated[str | None, Option("--b", help="The column or placeholder of set B.")] = None,
    pattern: Annotated[
        str | None, Option(help="Labels in paths, as in '{brand}/{type}/*.jpg'.")
    ] = None,
    regex: Annotated[
        str | None, Option(help="The same, as named groups of a regular expression.")
    ] = None,
    table: Annotated[Path | None, Option(help="A table of labels, a row per file.")] = None,
    file_column: Annotated[str | None, Option(help="Its column of file names.")] = None,
    join: Annotated[Path | None, Option(help="A table of labels, a row per --key.")] = None,
    key: Annotated[str | None, Option(help="The column to join on, such as a speaker.")] = None,
    group: Annotated[
        str | None, Option(help="A column whose values each stay in one fold.")
    ] = None,
    split: Annotated[str | None, Option(help="A column that says train or test.")] = None,
    rename: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="Rename or merge a label.")
    ] = None,
    min_count: Annotated[int | None, Option(min=1, help="Leave out smaller classes.")] = None,
    encoding: Annotated[str | None, Option(help="The table's encoding, if not Unicode.")] = None,
    sheet: Annotated[str | None, Option(help="The workbook's sheet.")] = None,
    extractor: Annotated[str | None, Option(help="By default resnet18, logmel or table.")] = None,
    options: Options = None,
    max_lost: MaxLost = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the block without writing it.")
    ] = False,
) -> None:
    """Look at PATH and add a data set to params.yaml."""
    arguments = dict(locals())
    from pipeline.commands.add import add_dataset
    from pipeline.commands.propose import AddRequest

    add_dataset(AddRequest(**arguments))


@app.command()
def check(
    names: Annotated[list[str] | None, Argument(help="By default, all data sets.")] = None,
) -> None:
    """Check params and labels, without extracting."""
    from pipeline.commands.check import check_workspace

    check_workspace(names or [])


@app.command()
def extract(
    path: Path,
    extractor: Annotated[
        str,
        Option(
            help="resnet18, vgg16, resnet50_avgmax, acoustic19, logmel, table, or a model's name."
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The feature folder to write.")],
    options: Options = None,
    max_lost: MaxLost = None,
) -> None:
    """Write a feature folder; needs no workspace or labels."""
    from pipeline.commands.options import parse_options
    from pipeline.extraction.folder import extract_to_folder
    from pipeline.params.schema import DEFAULT_MAX_LOST

    settings = parse_options(options) | {"extractor": extractor}
    extract_to_folder(path, settings, out, DEFAULT_MAX_LOST if max_lost is None else max_lost)


@app.command()
def export(
    name: str,
    out: Annotated[Path, Option(metavar="FILE", help=".parquet, .csv, .npz, .mat or .arff")],
) -> None:
    """Write a data set's features and labels to one file."""
    from pipeline.commands.export import export_dataset

    export_dataset(name, out)


@app.command()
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
    from pipeline.commands.options import parse_options
    from pipeline.commands.predict import predict_paths

    predict_paths(name, paths, out, trust or [], parse_options(options))


@cache_app.callback(invoke_without_command=True)
def _cache(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        info()


@cache_app.command()
def info() -> None:
    """Show where the cache is and what it holds."""
    from pipeline.commands.cache import show_cache

    show_cache()


@cache_app.command()
def clear(
    extractor: Annotated[str | None, Argument(help="A name or key; by default, all.")] = None,
) -> None:
    """Delete cached features."""
    from pipeline.commands.cache import clear_cache

    clear_cache(extractor)


@app.command(hidden=True)
def stage(name: str, arguments: Annotated[list[str] | None, Argument()] = None) -> None:
    """Run one stage; dvc.yaml calls this."""
    if name not in STAGES:
        raise UserError(f"There is no stage {name!r}. {suggestion(name, STAGES)}")
    import_module(f"pipeline.stages.{name}").run(*arguments or [])


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    warn(str(message))


def main() -> None:
    # Searching the objects of torch and scikit-learn for garbage, while they are imported and
    # again at exit, would add up to two seconds to a command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    warnings.showwarning = _show_warning
    if isinstance(sys.stdout, TextIOWrapper):  # labels may not fit the locale's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except (UserError, OSError, MemoryError) as error:
        if os.environ.get("DSML_DEBUG"):
            raise
        say(f"error: {_describe(error)}")
        sys.exit(1)


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory. Set DSML_JOBS=1, or use fewer rows or features."
    if isinstance(error, OSError):
        return f"{error}. Check the path, its permissions and the free space, then run again."
    return str(error)
