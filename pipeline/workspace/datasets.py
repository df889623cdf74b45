"""Opening what the stages wrote for a data set, by its name."""

from os import PathLike
from pathlib import Path

from pipeline.formats.dataset import DatasetFiles, LabelledData, read_dataset
from pipeline.workspace import layout


def load_dataset(name: str, workspace: str | PathLike[str] = ".") -> LabelledData:
    """Open what the extract and table stages wrote for the data set `name`."""
    return read_dataset(Path(workspace, layout.table(name)), Path(workspace, layout.FEATURES, name))


def dataset_files(name: str) -> DatasetFiles:
    """Absolute paths, which a worker in another folder can open too."""
    paths = layout.table(name), layout.FEATURES / name, layout.folds(name)
    return DatasetFiles(*(path.absolute() for path in paths))
