"""`dsml cache`."""

import shutil
from typing import Annotated

import typer

from pipeline.errors import UserError, suggestion
from pipeline.utils.messages import say, show

app = typer.Typer(help="Inspect or clear the per-file feature cache.")


@app.callback(invoke_without_command=True)
def _without_subcommand(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        info()


@app.command()
def info() -> None:
    """Show where the cache is and what it holds."""
    from pipeline.features.cache import cache_folders, cache_root

    rows = [
        [s.extractor, s.path.name, f"{s.n_files:,}", f"{s.n_bytes / 1e6:,.1f}"]
        for s in cache_folders()
    ]
    print(cache_root())
    show("", (["Extractor", "Key", "Files", "MB"], rows))


@app.command()
def clear(
    extractor: Annotated[str | None, typer.Argument(help="A name or key; by default, all.")] = None,
) -> None:
    """Delete cached features."""
    from pipeline.features.cache import cache_folders

    found = cache_folders()
    chosen = [cached for cached in found if extractor in (None, cached.extractor, cached.path.name)]
    if extractor and not chosen:
        hint = suggestion(extractor, [s.extractor for s in found])
        raise UserError(f"Nothing is cached for {extractor!r}. {hint}")
    for cached in chosen:
        shutil.rmtree(cached.path)
    say(f"Removed the features of {sum(cached.n_files for cached in chosen):,} file(s).")
