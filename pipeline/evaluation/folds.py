"""Assigning rows to folds, so that nothing is tested on what it was trained on."""

import numpy as np

from dsml.groups import identical_rows, merge_groupings
from dsml.splitting import PairStratifiedKFold
from pipeline.errors import UserError
from pipeline.formats.dataset import LabelledData
from pipeline.formats.folds import NEVER_TESTED, Folds
from pipeline.params.schema import Evaluation


def duplicate_sets(data: LabelledData) -> np.ndarray:
    """Give byte-identical files, and rows with equal features, the same number."""
    hashes = [data.features.hashes[row] for row in data.table["row"]]
    return merge_groupings(hashes, identical_rows(np.asarray(data.X)))


def make_folds(data: LabelledData, duplicates: np.ndarray, evaluation: Evaluation) -> Folds:
    units = duplicates if evaluation.keep_duplicates_together else np.arange(len(duplicates))
    if data.groups is not None:
        units = merge_groupings(units, data.groups)
    if data.split is not None:
        return Folds(np.where(data.split == "test", 0, NEVER_TESTED), units)
    if (n_units := units.max() + 1) < evaluation.folds:
        raise UserError(
            f"{evaluation.folds} folds cannot be made: with groups and duplicates kept together, "
            f"the {len(units):,} items form {n_units} unit(s). Lower evaluation.folds, or add "
            "data."
        )
    splitter = PairStratifiedKFold(evaluation.folds, random_state=evaluation.seed)
    return Folds(splitter.assign(data.y, units, warn=False), units)
