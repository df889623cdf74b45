"""Download or generate a source into data/raw/<source>."""

from pipeline.params.load import load_params
from pipeline.utils.console import say
from pipeline.workspace.fetching import fetch_with_receipt


def run(name: str) -> None:
    params = load_params()
    source, digest = params.sources[name], fetch_with_receipt(params, name)
    if source.url and not source.digest:
        say(f"{name}: to pin these files, add `digest: {digest}` to the source.")
