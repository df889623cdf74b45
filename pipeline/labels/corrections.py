"""Applying a file of corrected labels, so that the user's own table is never rewritten."""

import pandas as pd

from pipeline.errors import examples, suggestion
from pipeline.features.items import items_of
from pipeline.params.schema import Dataset
from pipeline.readers.tables.read import read_table
from pipeline.utils.messages import say, warn


def apply_corrections(dataset: Dataset, frame: pd.DataFrame) -> pd.Series:
    """Change `a` and `b` of `frame` in place, and return whether each item had a correction.

    The file has the columns id, a and b. An empty cell keeps the label, and if an item has
    several rows, the last one wins, so that the results of several reviews can be appended.
    """
    labels, corrected = dataset.labels, pd.Series(False, frame.index)
    if not labels.corrections:
        return corrected
    table = read_table(dataset.root / labels.corrections, None, ["id", "a", "b"], allow_empty=True)
    table.require_sound(["id", "a", "b"])
    typed = table.text("id")
    ids = items_of(dataset).find(typed, frame.index)
    known = ids.isin(frame.index)
    if not known.all():
        warn(
            f"{table.path}: {examples(typed[~known])} are not items, so those rows are not used. "
            f"An id looks like {frame.index[0]!r}; a new file must be moved below {dataset.path}."
        )
    n_changed = 0
    for role, rule in (("a", labels.a), ("b", labels.b)):
        new = table.text(role)[known].set_axis(ids[known].to_numpy())
        new = new[new != ""]
        new = new[~new.index.duplicated(keep="last")]
        classes = {*frame[role], *rule.classes} - {""}
        # A review shows renamed classes, but `rename` may have been added since.
        new = new.where(new.isin(classes), new.replace(rule.rename))
        new = new.mask(new.isin(rule.unknown), "")
        for label in sorted(set(new) - classes - {""}) if classes else ():
            warn(f"{table.path}: {label!r} is a new {rule.column}. {suggestion(label, classes)}")
        n_changed += int((frame.loc[new.index, role] != new).sum())
        frame.loc[new.index, role] = new
        corrected[new.index] = True
    say(f"{table.path}: {n_changed:,} label(s) corrected.")
    return corrected


def awaiting_labels(unlabelled: pd.Series, corrected: pd.Series) -> pd.Series:
    """Mark the unlabelled files of each top folder that gets all its labels from corrections.

    Such a folder is being labelled with `dsml next`, so its other files are no loss.
    """
    folders = unlabelled.index.to_series().str.extract(r"^([^/]*)/", expand=False).fillna("")
    started = corrected.groupby(folders).transform("any")
    has_other_labels = (~unlabelled & ~corrected).groupby(folders).transform("any")
    return unlabelled & started & ~has_other_labels
