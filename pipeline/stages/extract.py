"""Write data/features/<dataset>."""

from pathlib import Path

from pipeline.features.folder import extract_to_folder
from pipeline.params.load import at_key, load_params
from pipeline.workspace import layout
from pipeline.workspace.links import warn_about_linked_folders


def run(name: str) -> None:
    dataset = load_params().dataset(name)
    warn_about_linked_folders(name, Path(dataset.path))
    with at_key(f"datasets.{name}"):
        extract_to_folder(
            Path(dataset.path),
            dataset.features.model_dump(),
            layout.FEATURES / name,
            dataset.max_lost,
            dataset.labels.own_columns(),
        )
