"""`dsml add`: propose a data set's block, try it out, and write it into params.yaml."""

from contextlib import redirect_stderr
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import Any

from pipeline.errors import UserError
from pipeline.features.extractors.best import BEST, seconds_per_file
from pipeline.labels.build import classes_before_filters
from pipeline.params.edit import to_yaml, with_entry
from pipeline.params.load import PARAMS_FILE, parse_params, read_params_text
from pipeline.params.schema import Dataset, check_name
from pipeline.utils.console import printable, say, warn
from pipeline.utils.files import is_within, write_text
from pipeline.workspace.add_request import AddRequest, comma_separated
from pipeline.workspace.check import check_files, item_ids, label_dataset, show_classes
from pipeline.workspace.copy_data import INPUTS, copy_under_dvc, plan_copy
from pipeline.workspace.options import parse_options
from pipeline.workspace.propose import Proposal
from pipeline.workspace.propose_rules import Classes, add_rules
from pipeline.workspace.validate import validate


def add_dataset(request: AddRequest) -> None:
    text, name = read_params_text(), request.name
    _check_request(request, text)
    proposal = Proposal(request)
    features = proposal.features | (
        BEST[proposal.medium] if request.best and proposal.medium else {}
    )
    block: dict[str, Any] = {
        "path": _written_path(request.path),
        "features": features | parse_options(request.options),
        "labels": proposal.labels,
        **request.given("max_lost"),
    }

    def dataset() -> Dataset:
        return parse_params(with_entry(text, "datasets", name, block)).dataset(name)

    def classes() -> Classes:
        with redirect_stderr(StringIO()):  # the warnings come below, once all rules apply
            return classes_before_filters(dataset(), item_ids(dataset()))

    if not proposal.medium:
        request = _drop_features(request, proposal, block["features"])
    params = parse_params(with_entry(text, "datasets", name, block))
    validate(params)
    check_files(request.path)
    add_rules(request, block["labels"], classes)
    show_classes(name, label_dataset(dataset()), params.evaluation.folds)
    if request.copy:
        block, files = plan_copy(name, block)
    print("\n" + printable(to_yaml({name: block})), flush=True)
    if not request.dry_run:
        if request.copy:
            copy_under_dvc(name, files)
            say(
                f"Copied {len(files):,} file(s) to {INPUTS / name}, under DVC. To share them, "
                "commit the workspace and run `dvc push`."
            )
        write_text(PARAMS_FILE.resolve(), with_entry(text, "datasets", name, block))
        say("Added this to params.yaml. Edit it there if need be, then run `dvc repro`.")
    if request.best:
        _say_extraction_time(block["features"], [request.path / item for item in proposal.items])
    elif proposal.medium and not request.extractor:
        say(
            f"--best would use {BEST[proposal.medium]['extractor']}, which is slower and usually "
            f"far more accurate. `dsml compare {name}` measures that on your data."
        )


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
    if request.key and not request.join:
        raise UserError("--key names the column of a --join. Give that table too.")
    keys = [option.partition("=")[0] for option in dict.fromkeys(request.options)]
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise UserError(f"--option gives {twice[0]} twice. Give it once.")


def _written_path(path: Path) -> str:
    """Relative inside the workspace; otherwise absolute, since experiments run in other folders."""
    if is_within(path, Path.cwd()):
        return str(path.resolve().relative_to(Path.cwd().resolve()))
    return str(path.resolve() if ".." in path.parts else path)


def _drop_features(request: AddRequest, proposal: Proposal, features: dict[str, Any]) -> AddRequest:
    """Take the --drop flags that name columns; those that are left name labels."""
    labels = []
    for text in request.drop:
        names = [text] if proposal.has_column(text) else comma_separated(text)
        if all(map(proposal.has_column, names)):
            features["drop"] = [*features.get("drop", []), *names]
        else:
            labels.append(text)
    return replace(request, drop=labels)


def _say_extraction_time(settings: dict[str, Any], files: list[Path]) -> None:
    say(f"Timing {settings['extractor']} on a few files; the first use downloads it.")
    try:
        seconds = seconds_per_file(settings, files) * len(files)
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
