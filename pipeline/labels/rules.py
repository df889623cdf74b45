"""From a column of text to classes: bins, renames, filters and the split."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pandas as pd

from pipeline.console import warn
from pipeline.errors import UserError, examples, suggestion
from pipeline.params.labels import LabelRule, SplitRule

TEST_NAMES = ("test", "testing")
TRAIN_NAMES = ("train", "training", "val", "valid", "validation", "dev")


def bin_names(edges: list[float]) -> list[str]:
    return [f"{low:.15g} to {high:.15g}" for low, high in pairwise(edges)]


def binned(values: pd.Series, numbers: np.ndarray, edges: list[float]) -> pd.Series:
    """A bin holds its upper edge, and the first holds both. Values outside become ""."""
    for id_, text in values[~np.isfinite(numbers)].items():
        raise UserError(
            f"{values.name!r} has bins, but it is {text!r} for item {id_}. Write a "
            "number, or leave the cell empty."
        )
    places = np.searchsorted(edges, numbers) + (numbers == edges[0])
    return pd.Series(np.array(["", *bin_names(edges), ""])[places], values.index, str)


def renamed(values: pd.Series, rule: LabelRule) -> pd.Series:
    _point_out_absent("rename", rule.rename, values, rule)
    return values.map(lambda label: rule.rename.get(label, label))


def is_wanted(values: pd.Series, rule: LabelRule) -> pd.Series:
    _point_out_absent("keep", rule.keep or (), values, rule)
    _point_out_absent("drop", rule.drop, values, rule)
    return ~values.isin(rule.drop) & (True if rule.keep is None else values.isin(rule.keep))


def _point_out_absent(key: str, labels: Iterable[str], values: pd.Series, rule: LabelRule) -> None:
    present = values.unique().tolist()
    for label in labels:
        if label not in present:
            warn(
                f"{rule.column}: `{key}` names {label!r}, which no item has. "
                f"{suggestion(label, present)}"
            )


def ordered_classes(values: pd.Series, rule: LabelRule) -> list[str]:
    """Bins in rising order; other labels alphabetically, with 2 before 10."""
    bins = [rule.rename.get(name, name) for name in bin_names(rule.bins or [])]

    def place(label: str) -> tuple[int, str, str]:
        padded = re.sub(r"\d+", lambda digits: digits.group().zfill(20), label.casefold())
        return bins.index(label) if label in bins else 0, padded, label

    return sorted(values.unique(), key=place)


def point_out_lookalikes(column: str, classes: Iterable[str]) -> None:
    spellings = defaultdict(list)
    for label in classes:
        spellings[" ".join(label.casefold().split())].append(label)
    for labels in spellings.values():
        if len(labels) > 1:
            warn(
                f"{column}: {examples(labels)} differ only in case or spacing, and count as "
                "different. If they are one, correct them or merge them with `rename`."
            )


def train_or_test(values: pd.Series, rule: SplitRule) -> pd.Series:
    if rule.test is not None:
        tested = values.isin(rule.test)
    else:
        tested = values.str.lower().isin(TEST_NAMES)
        if len(unknown := values[~tested & ~values.str.lower().isin(TRAIN_NAMES)].unique()):
            raise UserError(
                f"split: {examples(unknown)} is neither train nor test. Name the test values: "
                f"`split: {{column: {rule.column}, test: [...]}}`."
            )
    if tested.all() or not tested.any():
        raise UserError(
            f"split: both training and test items are needed, but {rule.column!r} has "
            f"{examples(values.unique())}. Set `split: {{column: {rule.column}, test: [...]}}`."
        )
    return tested.map({True: "test", False: "train"})
