"""Download or generate a source into data/raw/<source>."""

from pipeline.utils.messages import say
from pipeline.workspace.fetching import fetch_with_receipt
from pipeline.workspace.folder import WorkspaceFolder


def run(workspace: WorkspaceFolder, name: str) -> None:
    params = workspace.params
    source, digest = params.sources[name], fetch_with_receipt(workspace.paths, params, name)
    if source.url and not source.digest:
        say(f"{name}: to pin these files, add `digest: {digest}` to the source.")
