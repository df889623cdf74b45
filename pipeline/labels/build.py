"""A data set's table: an id and two labels per item."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pandas as pd

from pipeline.console import say, warn
from pipeline.errors import UserError, check_loss
from pipeline.labels import rules
from pipeline.labels.columns import Columns
from pipeline.labels.losses import LeftOut, summarise
from pipeline.params.labels import Labels
from pipeline.params.schema import Dataset

MAX_CLASSES = 1000
MAX_PAIRS = 100_000


@dataclass
class Labelled:
    frame: pd.DataFrame  # indexed by id: a, b, and group and split where set
    set_names: list[str]
    class_names: list[list[str]]
    left_out: LeftOut


def label_items(dataset: Dataset, ids: Sequence[str], unusable: Collection[str] = ()) -> Labelled:
    """Label `ids`. The `unusable` files take part in matching, so their rows are not strays."""
    labels, left_out = dataset.labels, LeftOut()
    columns = Columns(dataset, [*ids, *unusable], left_out)
    collected = columns.collect()
    frame = pd.DataFrame({role: collected[name] for role, name in labels.roles().items()})

    def keep(mask: pd.Series, reason: str, on_purpose: bool = False) -> pd.DataFrame:
        left_out.add(reason, frame.index[~mask], on_purpose=on_purpose)
        return frame[mask]

    for role, name in labels.roles().items():
        frame = keep(frame[role] != "", f"{name} is empty")
    for role, rule in (("a", labels.a), ("b", labels.b)):
        if rule.bins:
            numbers = columns.numbers(rule.column).loc[frame.index]
            frame[role] = rules.binned(
                frame[role].rename(rule.column), numbers.to_numpy(), rule.bins
            )
            frame = keep(frame[role] != "", f"{rule.column} is outside the bins", True)
        frame[role] = rules.renamed(frame[role], rule)
        frame = keep(rules.is_wanted(frame[role], rule), f"{rule.column} is filtered out", True)
    frame = keep(~frame.index.to_series().isin(unusable), "the file was skipped")
    # Dropping one rare class can make another rare.
    while (rare := _is_rare(frame, labels)).any():
        frame = keep(~rare, "its class or pair is below the minimum count", True)

    details = f"Left out:{summarise(left_out.lost | left_out.filtered)}"
    check_loss(
        dataset.path, left_out.n_lost, len(frame) + left_out.n_lost, dataset.max_lost, details
    )
    if labels.split:
        frame["split"] = rules.train_or_test(frame["split"], labels.split)
    class_names = [
        rules.ordered_classes(frame["a"], labels.a),
        rules.ordered_classes(frame["b"], labels.b),
    ]
    result = Labelled(frame, [labels.a.column, labels.b.column], class_names, left_out)
    _check_class_counts(result)
    _tell(dataset, result)
    return result


def _is_rare(frame: pd.DataFrame, labels: Labels) -> pd.Series:
    minimums = (
        (["a"], labels.a.min_count),
        (["b"], labels.b.min_count),
        (["a", "b"], labels.min_pair_count),
    )
    rare = pd.Series(False, frame.index)
    for keys, minimum in minimums:
        if minimum > 1:
            rare |= frame.groupby(keys)["a"].transform("size") < minimum
    return rare


def _check_class_counts(result: Labelled) -> None:
    size_a, size_b = map(len, result.class_names)
    if max(size_a, size_b) > MAX_CLASSES or size_a * size_b > MAX_PAIRS:
        raise UserError(
            f"{' × '.join(result.set_names)} has {size_a:,} × {size_b:,} classes, and the limit is "
            f"{MAX_CLASSES:,} per set and {MAX_PAIRS:,} pairs. If a column holds ids or "
            "measurements, choose another or give it `bins`; otherwise set `min_count`."
        )


def _tell(dataset: Dataset, result: Labelled) -> None:
    left_out = result.left_out
    if left_out.lost:
        warn(f"{dataset.path}: {left_out.n_lost:,} item(s) are lost:{summarise(left_out.lost)}")
    if left_out.filtered:
        say(
            f"{dataset.path}: {left_out.n_filtered:,} item(s) are left out as "
            f"asked:{summarise(left_out.filtered)}"
        )
    for name, classes in zip(result.set_names, result.class_names, strict=True):
        rules.point_out_lookalikes(name, classes)
        if len(classes) == 1:
            warn(f"{name} has only the class {classes[0]!r}, so it is always predicted right.")
    if dataset.labels.group:
        rules.point_out_lookalikes(dataset.labels.group, result.frame["group"].unique())
