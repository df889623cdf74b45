"""The `dsml` command. Heavy imports wait until a command needs them."""

import atexit
import gc
import os
import sys
from io import TextIOWrapper
from typing import Annotated

import typer
from typer import Option

from pipeline.cli import add, features, fill, labelling, models, scan, workspace
from pipeline.cli.console import printable, printing
from pipeline.errors import UserError

app = typer.Typer(
    help="Learn the labels of images, clips or rows. In a workspace, `dvc repro` runs it all.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    *(workspace.init, add.add, workspace.check, workspace.compare, features.extract),
    *(workspace.export, models.predict, fill.fill, models.score, models.drift, models.explain),
    *(scan.scan, models.export_model, models.serve, labelling.label, labelling.review),
    *(labelling.restore, labelling.attach),
):
    app.command()(command)
app.command("next")(labelling.next_items)
app.command("import")(labelling.import_labels)
app.command(hidden=True)(workspace.stage)
app.add_typer(features.cache, name="cache")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("dsml-pipeline"))
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    version: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    context.with_resource(printing())


def main() -> None:
    # Searching the objects of torch and scikit-learn for garbage, while they are imported and
    # again at exit, would add up to two seconds to a command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, TextIOWrapper):  # labels may not fit the locale's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = sys.argv[1:]
    if arguments[:1] == ["stage"] and arguments[1:]:
        from pipeline.cli.warm_start import run_stage

        try:
            sys.exit(run_stage(_run, arguments))
        except KeyboardInterrupt:  # Ctrl-C during the imports, before Typer can catch it
            sys.exit(130)
    sys.exit(_run(arguments))


def _run(arguments: list[str]) -> int:
    """Return the exit status."""
    try:
        app(arguments)
    except SystemExit as ended:
        if isinstance(ended.code, int | None):
            return ended.code or 0
        raise  # a message from a user's own code, which Python prints
    except (UserError, OSError, MemoryError) as error:
        if os.environ.get("DSML_DEBUG"):
            raise
        print(printable(f"error: {_describe(error)}"), file=sys.stderr)
    return 1


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory. Set DSML_JOBS=1, or use fewer rows or features."
    if isinstance(error, OSError):
        return f"{error}. Check the path, its permissions and the free space, then run again."
    return str(error)
