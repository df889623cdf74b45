"""Write data/features/<dataset>."""

from functools import partial

from pipeline.features.prompts import check_prompt_is_read
from pipeline.features.unchanged import run_until_unchanged
from pipeline.features.views import extract_views
from pipeline.params.load import at_key
from pipeline.workspace.folder import WorkspaceFolder
from pipeline.workspace.links import warn_about_linked_folders


def run(workspace: WorkspaceFolder, name: str) -> None:
    dataset = workspace.params.dataset(name)
    warn_about_linked_folders(name, dataset.location)
    out = workspace.paths.features / name
    with at_key(f"datasets.{name}"):
        check_prompt_is_read(dataset)
        extract = partial(extract_views, dataset, dataset.feature_blocks, out)
        run_until_unchanged(dataset.location, extract)
