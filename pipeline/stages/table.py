"""Write data/tables/<dataset>.parquet, and the list of items left out."""

from pathlib import Path

from pipeline.formats.dataset import write_table
from pipeline.formats.features import read_features
from pipeline.formats.spreadsheet import write_csv
from pipeline.labels.build import label_items
from pipeline.params.load import at_key, load_params
from pipeline.params.schema import Dataset
from pipeline.workspace import layout
from pipeline.workspace.inputs import check_features_are_current, run_until_unchanged


def run(name: str) -> None:
    dataset = load_params().dataset(name)
    run_until_unchanged(Path(dataset.path), lambda: _write_table(name, dataset))


def _write_table(name: str, dataset: Dataset) -> None:
    features = read_features(layout.FEATURES / name)
    check_features_are_current(name, dataset, features)
    with at_key(f"datasets.{name}.labels"):
        labelled = label_items(dataset, features.ids, features.skipped)
    write_csv(layout.left_out(name), ("id", "reason"), labelled.left_out.rows())
    write_table(
        layout.table(name), labelled.frame, features.ids, labelled.set_names, labelled.class_names
    )
