"""Opening what the stages wrote for a data set, by its name."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.errors import UserError
from pipeline.formats.dataset import DatasetFiles, LabelledData, read_dataset
from pipeline.formats.predictions import OutOfFold, read_predictions
from pipeline.utils.files import file_sha256, json_sha256
from pipeline.workspace import layout

if TYPE_CHECKING:
    from pipeline.params.schema import Params


def load_dataset(name: str, workspace: str | PathLike[str] = ".") -> LabelledData:
    """Open the features and labels that `dvc repro` wrote for a data set.

    Parameters
    ----------
    name : str
        The data set's name in params.yaml.
    workspace : str or path, default="."
        The folder that holds params.yaml.

    Returns
    -------
    LabelledData
        It unpacks as `X, y, ids, class_names`, and also has `groups`, `split` and `columns`.
        `X` is memory-mapped. `y` has shape (n, 2), with None for an unknown label.

    Examples
    --------
    >>> from pipeline import load_dataset
    >>> X, y, ids, class_names = load_dataset("voices")
    >>> X.shape, class_names
    ((24, 19), [['high', 'low'], ['clear', 'noisy']])
    """
    return read_dataset(Path(workspace, layout.table(name)), Path(workspace, layout.FEATURES, name))


def load_out_of_fold(name: str, workspace: str | PathLike[str] = ".") -> OutOfFold:
    """Open each item's probabilities under the saved method, from fits that did not see it.

    Parameters
    ----------
    name : str
        The data set's name in params.yaml.
    workspace : str or path, default="."
        The folder that holds params.yaml.

    Returns
    -------
    OutOfFold
        It has `ids`, the predicted `labels` and their `confidence`. For set A, `codes[:, 0]` and
        `probabilities[0]` are the `labels` and `pred_probs` that cleanlab takes.

    Examples
    --------
    >>> from pipeline import load_out_of_fold
    >>> predictions = load_out_of_fold("voices")
    >>> predictions.codes[:, 0].shape, predictions.probabilities[0].shape
    ((24,), (24, 2))
    """
    path, data = Path(workspace, layout.out_of_fold(name)), load_dataset(name, workspace)
    found = read_predictions(path)[0]
    if not (
        found
        and found.rows.max() < len(data.table)
        and (data.ids[found.rows] == found.ids).all()
        and (data.codes[found.rows] == found.codes).all()
    ):
        raise UserError(f"{path} belongs to other items or labels than these. Run `dvc repro`.")
    return found


def dataset_files(name: str) -> DatasetFiles:
    """Absolute paths, which a worker in another folder can open too."""
    paths = layout.table(name), layout.FEATURES / name, layout.folds(name)
    return DatasetFiles(*(path.absolute() for path in paths))


def evaluation_key(params: "Params", name: str, method: str) -> str:
    """A hash of everything that decides a method's test predictions."""
    features = (layout.FEATURES / name / file for file in ("features.npy", "meta.json"))
    inputs = layout.table(name), layout.folds(name), layout.evaluation_plan(name, method), *features
    hashes = [file_sha256(file) for file in inputs if file.exists()]
    return json_sha256([params.method_settings(name, method), params.evaluation.seed, hashes])


def current_predictions(params: "Params", name: str, method: str) -> OutOfFold | None:
    """The evaluate stage's predictions, if it has run on the present inputs."""
    path = layout.predictions(name, method)
    if method not in params.evaluated_methods(name) or not (path.exists() and path.stat().st_size):
        return None
    predictions, meta = read_predictions(path)
    return predictions if meta.get("key") == evaluation_key(params, name, method) else None
