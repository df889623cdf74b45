"""The work behind `dsml compare`: the joint model on several extractors, with the same folds."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from pipeline.commands.check import label_dataset
from pipeline.errors import UserError
from pipeline.evaluation.comparison import Candidate, compare_features, winner
from pipeline.evaluation.folds import MIN_ITEMS_PER_FOLD
from pipeline.features.extractors.best import CANDIDATES, for_this_machine, seconds_per_file
from pipeline.features.extractors.registry import is_import_path
from pipeline.features.files import FileItems
from pipeline.features.items import items_of
from pipeline.features.prompts import prototypes_of
from pipeline.features.views import extract_views
from pipeline.formats.features import read_features
from pipeline.params.edit import with_value
from pipeline.params.load import at_key, read_params_text
from pipeline.params.schema import Dataset, is_table
from pipeline.readers.media import AUDIO_SUFFIXES
from pipeline.report.comparison import comparison_page, comparison_table
from pipeline.utils.files import write_text
from pipeline.utils.messages import say, show, warn
from pipeline.workspace.folder import WorkspaceFolder, write_params_text


def compare_extractors(
    workspace: WorkspaceFolder,
    name: str,
    asked: list[dict[str, Any]],
    sample: int | None,
    use: bool,
) -> list[Candidate]:
    params = workspace.params
    dataset = params.dataset(name)
    if dataset.is_catalogue:
        raise UserError(
            f"{name} is a catalogue. To compare extractors, add its files alone, with `dsml add "
            "OTHER FOLDER --table TABLE --partial`, and compare on that."
        )
    if not items_of(dataset).has_files:
        raise UserError(f"{name} is a table of features, so it has no extractors to compare.")
    with at_key(f"datasets.{name}"):
        labelled = label_dataset(dataset)
    items = labelled.frame
    if "split" in items:  # choosing by the test items would flatter the reported figure
        items = items[items["split"] == "train"].drop(columns="split")
    if (
        dataset.labels.unlabelled
        and len(items) - items.filter(["chosen"]).to_numpy().sum()
        < MIN_ITEMS_PER_FOLD * params.evaluation.folds
    ):
        raise UserError(
            f"{name} has too few labels to compare on. Label more: `dsml label {name}`."
        )
    if sample and sample < len(items):
        rng = np.random.default_rng(params.evaluation.seed)
        items = items.iloc[np.sort(rng.choice(len(items), sample, replace=False))]
    own = params.method_settings(name, "joint")
    joint = own if own["method"] == "joint" else {"method": "joint"}
    with TemporaryDirectory() as scratch:
        candidates = _extract(dataset, asked, list(items.index), Path(scratch))
        for candidate in candidates:
            features = read_features(candidate.folder)
            candidate.prototypes = prototypes_of(dataset, features, labelled.sets.classes)
        summary = compare_features(
            candidates, labelled, items, joint, params.evaluation, workspace.root
        )
    if dataset.labels.split:
        summary += ", within the training items"
    table = comparison_table(candidates, labelled.sets)
    show(f"{name}: {summary}", (table.header, table.rows))
    page = workspace.paths.compare / f"{name}.html"
    write_text(page, comparison_page(name, summary, table, candidates))
    say(f"The page is {page}.")
    _conclude(workspace.root, name, winner(candidates), candidates[0], use)
    return candidates


def _extract(
    dataset: Dataset, asked: list[dict[str, Any]], ids: list[str], scratch: Path
) -> list[Candidate]:
    """The current features come first. A model that cannot be fetched is left out if not asked."""
    path, current = dataset.location, dataset.feature_blocks
    medium = "audio" if ids[0].lower().endswith(AUDIO_SUFFIXES) else "image"
    tables = list(filter(is_table, current))
    tried = [[block] for block in asked]
    tried = tried or [list(map(for_this_machine, blocks)) for blocks in CANDIDATES[medium]]
    others = [[*(_for_files_of(dataset, block) for block in blocks), *tables] for blocks in tried]
    files, candidates, seen = list(filter(None, map(items_of(dataset).file, ids))), [], []
    for number, blocks in enumerate([current, *others]):
        try:
            media = [
                FileItems(path, b, dataset.root, 0, bool(dataset.prompt)).extractor()
                for b in blocks
                if b not in tables
            ]
            identities = [extractor.identity() for extractor in media]
        except UserError as error:
            if asked or not number:
                raise
            warn(f"leaving out {blocks[0]['extractor']}: {error}")
            continue
        if identities not in seen:
            seen.append(identities)
            extract_views(dataset, blocks, folder := scratch / str(number), only=ids)
            seconds = sum(seconds_per_file(extractor, files) for extractor in media)
            candidates.append(Candidate(blocks, folder, seconds))
    return candidates


def _for_files_of(dataset: Dataset, block: dict[str, Any]) -> dict[str, Any]:
    """Pass `swap_red_blue` on to a network, since it describes the files and not an extractor."""
    is_network = block["extractor"] != "dense_sift" and not is_import_path(
        block["extractor"], dataset.root
    )
    is_swapped = dataset.feature_blocks[0].get("swap_red_blue")
    return {"swap_red_blue": True} | block if is_swapped and is_network else block


def _conclude(root: Path, name: str, best: Candidate, current: Candidate, use: bool) -> None:
    if best is current:
        say("The current features did best, so params.yaml stays as it is.")
        return
    if best.gain["low"] <= 0:
        say(f"{best.label} did best, but its lead over the current features may be chance.")
    if current.prototypes and not best.prototypes:
        say(f"{best.label} cannot read the prompt. To switch, remove `prompt` and run this again.")
        return
    if not use:
        say(f"To switch to {best.label}, run this again with --use. Its features are cached.")
        return
    text = with_value(read_params_text(root), ("datasets", name, "features"), best.features)
    write_params_text(root, text)
    say(f"Wrote {best.label} into params.yaml. Run `dvc repro`.")
