"""`dsml add`: propose a data set's block, try it out, and write it into params.yaml."""

import shlex
from pathlib import Path
from typing import Any

from pipeline.commands.add.block import Block, feature_blocks, find_labels
from pipeline.commands.add.copy_data import INPUTS, copy_under_dvc, plan_copy
from pipeline.commands.add.propose import Proposal
from pipeline.commands.add.request import AddRequest
from pipeline.commands.check import check_files, show_classes
from pipeline.commands.contact_sheet import write_contact_sheet
from pipeline.errors import UserError, examples
from pipeline.features.extractors.audio.rates import rate_that_keeps_the_sound, refuse_sound_above
from pipeline.features.extractors.best import BEST, best_features, seconds_per_file
from pipeline.features.extractors.registry import make_extractor
from pipeline.features.items import items_of
from pipeline.features.prompts import check_prompt_is_read, sentence_vectors
from pipeline.features.sentences import BEST_ENCODER
from pipeline.features.tables import TableItems
from pipeline.labels.build import Labelled
from pipeline.models.registry import needs_two_sets
from pipeline.params.edit import to_yaml, with_entry
from pipeline.params.load import parse_params, read_params_text
from pipeline.params.schema import Dataset, check_name
from pipeline.utils.messages import say, show, warn
from pipeline.workspace.folder import WorkspaceFolder, write_params_text
from pipeline.workspace.validate import validate_dataset

# The default rate of logmel, and that of the best encoder.
SPEECH_RATE = 16_000


def add_dataset(workspace: WorkspaceFolder, request: AddRequest) -> dict[str, Any]:
    """Return the block."""
    root, name = workspace.root, request.name
    text = read_params_text(root)
    _check_request(request, text)

    def complete(block: Block, proposal: Proposal) -> None:
        if request.prompt and proposal.medium != "image":
            raise UserError(
                f"--prompt describes pictures, and {request.path} has none. Leave it out."
            )
        if proposal.medium and (request.best or (request.prompt and not request.extractor)):
            feature_blocks(block)[-1] |= best_features(proposal.medium, request.options)
        if proposal.medium == "audio":
            _keep_the_sound(feature_blocks(block)[-1], request, proposal)
        if request.best and request.text:
            feature_blocks(block)[0].setdefault("encoder", BEST_ENCODER)
        elif request.best and not proposal.medium:
            raise UserError("--best is for files and for --text, and here are none. Leave it out.")
        # The other methods cannot start from a few labels, and cannot read words.
        if (request.unlabelled or proposal.catalogue) and "joint" in parse_params(text).methods:
            block["only"] = ["joint"]
        elif len(block["labels"].get("sets", "ab")) != 2:
            block |= _without_methods_for_two_sets(workspace)
        params = parse_params(with_entry(text, "datasets", name, block), root)
        validate_dataset(workspace.paths, params, name)
        check_files(request.path)
        if request.extractor:
            check_prompt_is_read(params.dataset(name))

    block, proposal, labelled = find_labels(request, root, complete)
    dataset = parse_params(with_entry(text, "datasets", name, block), root).dataset(name)
    _refuse_minus_one(dataset, labelled)
    if request.prompt:  # this stops if the encoder reads two classes alike
        media = items_of(dataset, dataset.feature_blocks[-1])
        sentence_vectors(dataset, media.extractor(), labelled.sets.classes)  # type: ignore[union-attr]
    show_classes(name, labelled, workspace.params.evaluation.folds)
    if type(items := items_of(dataset)) is TableItems:
        say(f"The features are {examples(items.columns(), 40)}. --drop leaves a column out.")
    if request.copy_data:
        block, files = plan_copy(root, name, block)
    show("\n" + to_yaml({name: block}))
    if not request.dry_run:
        if request.copy_data:
            copy_under_dvc(root, name, files)
            say(
                f"Copied {len(files):,} file(s) to {INPUTS / name}, under DVC. To share them, "
                "commit the workspace and run `dvc push`."
            )
        write_params_text(root, with_entry(text, "datasets", name, block))
        dataset = parse_params(read_params_text(root), root).dataset(name)
        write_contact_sheet(workspace.paths, name, dataset, labelled)
        needs_labels = request.unlabelled and not (request.prompt or request.text)
        then = f"dsml label {name}" if needs_labels else "dvc repro"
        say(f"Added this to params.yaml. Edit it there if need be, then run `{then}`.")
    if (request.best or request.prompt) and proposal.items:
        ids = items.ids() if dataset.labels.is_cut else proposal.items
        files_to_time = [proposal.folder / id_ for id_ in ids]
        _say_extraction_time(feature_blocks(block)[-1], root, files_to_time)
    elif proposal.catalogue and not request.best:
        say("--best would use larger networks, which are slower and usually more accurate.")
    elif proposal.medium and not (request.extractor or proposal.catalogue):
        say(
            f"--best would use {BEST[proposal.medium]['extractor']}, which is slower and usually "
            f"far more accurate. `dsml compare {name}` measures that on your data."
        )
    return block


def _keep_the_sound(features: Block, request: AddRequest, proposal: Proposal) -> None:
    files = [proposal.folder / item for item in proposal.items]
    if request.best and "min_rate" not in features:
        refuse_sound_above(files, SPEECH_RATE, features["extractor"])
    elif features["extractor"] == "logmel" and "sample_rate" not in features:
        rate = rate_that_keeps_the_sound(files, SPEECH_RATE)
        if rate > SPEECH_RATE:
            say(f"The sound lies above {SPEECH_RATE // 2:,} Hz, so `sample_rate` keeps all of it.")
            features["sample_rate"] = rate


def _refuse_minus_one(dataset: Dataset, labelled: Labelled) -> None:
    """Beside classes that count from 0, -1 may be a class, or may stand for no label."""
    for rule, classes in zip(dataset.labels.rules.values(), labelled.sets.classes, strict=True):
        are_counted = {"-1", "0"} <= set(classes) and "-2" not in classes
        if are_counted and "-1" not in rule.classes:
            name = shlex.quote(rule.column)
            raise UserError(
                f"{rule.column} has the label -1. If that stands for no label, give `--unknown "
                f"{name}:-1`. If it is a class, give `--classes {name}={','.join(classes)}`."
            )


def _without_methods_for_two_sets(workspace: WorkspaceFolder) -> Block:
    methods = workspace.params.methods
    only = [
        name
        for name, method in methods.items()
        if not needs_two_sets({"method": name} | method.settings(), workspace.root)
    ]
    return {"only": only} if len(only) < len(methods) else {}


def _check_request(request: AddRequest, params_text: str) -> None:
    try:
        check_name(request.name)
    except ValueError as error:
        raise UserError(str(error)) from None
    if request.name in parse_params(params_text).datasets:
        raise UserError(
            f"params.yaml has a data set {request.name!r} already. Edit it, or choose another name."
        )
    if not request.path.exists():
        raise UserError(f"{request.path} does not exist. Check the path.")
    if request.best and request.extractor:
        raise UserError("--best chooses the extractor. Give either --best or --extractor.")
    if request.describe and not request.prompt:
        raise UserError("--describe gives the words for a --prompt. Give that too.")
    if request.reader and request.table:
        raise UserError("--reader takes the place of --table. Give one of them.")
    if request.key and not request.join:
        raise UserError("--key names the column of a --join. Give that table too.")


def _say_extraction_time(settings: dict[str, Any], root: Path, files: list[Path]) -> None:
    say(f"Timing {settings['extractor']} on a few files; the first use downloads it.")
    try:
        seconds = seconds_per_file(make_extractor(settings, root), files) * len(files)
    except UserError as error:
        warn(f"the extractor could not be timed, and `dvc repro` will fail the same way: {error}")
        return
    if not seconds:
        warn("none of the files that were tried can be decoded, so the time is unknown.")
        return
    if seconds < 90:
        duration = f"{max(seconds, 1):.0f} s"
    else:
        duration = f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
    say(f"Extracting the {len(files):,} files will take about {duration} on this machine.")
