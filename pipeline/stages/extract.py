"""Write data/features/<dataset>."""

from functools import partial
from pathlib import Path

from pipeline.params.load import at_key, load_params
from pipeline.views.folder import extract_views
from pipeline.workspace import layout
from pipeline.workspace.inputs import run_until_unchanged
from pipeline.workspace.links import warn_about_linked_folders


def run(name: str) -> None:
    dataset = load_params().dataset(name)
    path, views = Path(dataset.path), [view.model_dump() for view in dataset.views]
    warn_about_linked_folders(name, path)
    out, label_columns = layout.FEATURES / name, dataset.labels.own_columns()
    with at_key(f"datasets.{name}"):
        extract = partial(extract_views, path, views, out, dataset.max_lost, label_columns)
        run_until_unchanged(path, extract)
