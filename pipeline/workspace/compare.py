"""The work behind `dsml compare`: the joint model on several extractors, with the same folds."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from pipeline.errors import UserError
from pipeline.evaluation.comparison import Candidate, compare_features, winner
from pipeline.features.extractors.best import CANDIDATES, seconds_per_file
from pipeline.features.extractors.registry import is_import_path, make_extractor
from pipeline.params.edit import with_value
from pipeline.params.load import PARAMS_FILE, at_key, load_params, read_params_text
from pipeline.params.schema import Dataset
from pipeline.readers.media import AUDIO_SUFFIXES
from pipeline.report.comparison import comparison_page, comparison_table
from pipeline.utils.console import say, show_table, warn
from pipeline.utils.files import write_text
from pipeline.views.folder import extract_views
from pipeline.workspace import layout
from pipeline.workspace.check import label_dataset


def compare_extractors(
    name: str, asked: list[dict[str, Any]], sample: int | None, use: bool
) -> None:
    params = load_params()
    dataset = params.dataset(name)
    if dataset.is_table:
        raise UserError(f"{name} is a table of features, so it has no extractors to compare.")
    with at_key(f"datasets.{name}"):
        labelled = label_dataset(dataset)
    items = labelled.frame
    if "split" in items:  # choosing by the test items would flatter the reported figure
        items = items[items["split"] == "train"].drop(columns="split")
    if sample and sample < len(items):
        rng = np.random.default_rng(params.evaluation.seed)
        items = items.iloc[np.sort(rng.choice(len(items), sample, replace=False))]
    own = params.method_settings(name, "joint")
    joint = own if own["method"] == "joint" else {"method": "joint"}
    with TemporaryDirectory() as scratch:
        candidates = _extract(dataset, asked, list(items.index), Path(scratch))
        summary = compare_features(candidates, labelled, items, joint, params.evaluation)
    if dataset.labels.split:
        summary += ", within the training items"
    table = comparison_table(candidates, labelled.set_names)
    show_table(f"{name}: {summary}", table.header, table.rows)
    write_text(layout.comparison(name), comparison_page(name, summary, table, candidates))
    say(f"The page is {layout.comparison(name)}.")
    _conclude(name, winner(candidates), candidates[0], use)


def _extract(
    dataset: Dataset, asked: list[dict[str, Any]], ids: list[str], scratch: Path
) -> list[Candidate]:
    """The current features come first. A model that cannot be fetched is left out if not asked."""
    path, current = Path(dataset.path), [view.model_dump() for view in dataset.views]
    medium = "audio" if ids[0].lower().endswith(AUDIO_SUFFIXES) else "image"
    tables = [view for view in current if view["extractor"] == "table"]
    others = [[_for_files_of(current[0], block), *tables] for block in asked or CANDIDATES[medium]]
    files, candidates, seen = [path / id_ for id_ in ids], [], []
    for number, views in enumerate([current, *others]):
        media = [view for view in views if view["extractor"] != "table"]
        try:
            identities = [make_extractor(view).identity() for view in media]
        except UserError as error:
            if asked or not number:
                raise
            warn(f"leaving out {views[0]['extractor']}: {error}")
            continue
        if identities not in seen:
            seen.append(identities)
            folder, label_columns = scratch / str(number), dataset.labels.own_columns()
            extract_views(path, views, folder, dataset.max_lost, label_columns, only=ids)
            seconds = sum(seconds_per_file(view, files) for view in media)
            candidates.append(Candidate(views, folder, seconds))
    return candidates


def _for_files_of(current: dict[str, Any], block: dict[str, Any]) -> dict[str, Any]:
    """Pass `swap_red_blue` on to a network, since it describes the files and not an extractor."""
    is_network = block["extractor"] != "dense_sift" and not is_import_path(block["extractor"])
    return {"swap_red_blue": True} | block if current.get("swap_red_blue") and is_network else block


def _conclude(name: str, best: Candidate, current: Candidate, use: bool) -> None:
    if best is current:
        say("The current features did best, so params.yaml stays as it is.")
        return
    if best.gain["low"] <= 0:
        say(f"{best.label} did best, but its lead over the current features may be chance.")
    if not use:
        say(f"To switch to {best.label}, run this again with --use. Its features are cached.")
        return
    views = [{"extractor": view["extractor"], **view} for view in best.views]
    block = views if len(views) > 1 else views[0]
    text = with_value(read_params_text(), ("datasets", name, "features"), block)
    write_text(PARAMS_FILE.resolve(), text)
    say(f"Wrote {best.label} into params.yaml. Run `dvc repro`.")
