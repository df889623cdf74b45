"""`dsml add`."""

from contextlib import redirect_stderr
from io import StringIO
from pathlib import Path
from typing import Any

from pipeline.errors import UserError, suggestion
from pipeline.params.edit import to_yaml, with_entry
from pipeline.params.load import PARAMS_FILE, parse_params, read_params_text
from pipeline.params.schema import check_name
from pipeline.utils.console import printable, say
from pipeline.utils.files import is_within, write_text
from pipeline.workspace.check import label_dataset, show_classes
from pipeline.workspace.options import split_assignment
from pipeline.workspace.propose import AddRequest, propose_blocks
from pipeline.workspace.validate import validate


def add_dataset(request: AddRequest) -> None:
    text = read_params_text()
    try:
        check_name(request.name)
    except ValueError as error:
        raise UserError(str(error)) from None
    if request.name in parse_params(text).datasets:
        raise UserError(
            f"params.yaml has a data set {request.name!r} already. Edit it, or choose another name."
        )
    if not request.path.exists():
        raise UserError(f"{request.path} does not exist. Check the path.")
    features, labels = propose_blocks(request)
    path = request.path.resolve()
    block: dict[str, Any] = {
        "path": str(
            path.relative_to(Path.cwd().resolve()) if is_within(path, Path.cwd()) else request.path
        ),
        "features": features,
        "labels": labels,
        **request.given("max_lost"),
    }
    params = parse_params(with_entry(text, "datasets", request.name, block))
    validate(params)
    if request.rename or request.min_count:
        with redirect_stderr(StringIO()):  # the warnings come below, once the rules apply
            class_names = label_dataset(params.dataset(request.name)).class_names
        _add_rules(request, block["labels"], class_names)
    text = with_entry(text, "datasets", request.name, block)
    params = parse_params(text)
    show_classes(request.name, label_dataset(params.dataset(request.name)), params.evaluation.folds)
    print("\n" + printable(to_yaml({request.name: block})), flush=True)
    if not request.dry_run:
        write_text(PARAMS_FILE.resolve(), text)
        say("Added this to params.yaml. Edit it there if need be, then run `dvc repro`.")


def _add_rules(request: AddRequest, labels: dict[str, Any], class_names: list[list[str]]) -> None:
    renames = dict(split_assignment("--rename", text) for text in request.rename or [])
    everything = [*class_names[0], *class_names[1]]
    for old in renames.keys() - everything:
        raise UserError(f"--rename: no item has the label {old!r}. {suggestion(old, everything)}")
    for role, classes in zip("ab", class_names, strict=True):
        own = {old: new for old, new in renames.items() if old in classes}
        if rules := ({"rename": own} if own else {}) | request.given("min_count"):
            labels[role] = {"column": labels[role], **rules}
