"""`dsml score`: find the labels of new items as `dsml add` does, and measure a model on them."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pipeline.commands.add.propose import Proposal
from pipeline.commands.add.request import AddRequest
from pipeline.errors import UserError, examples
from pipeline.features.items import items_of
from pipeline.inference.prediction import Model
from pipeline.labels.build import Labelled, label_items
from pipeline.labels.dropped import summarise
from pipeline.params.base import parse_block
from pipeline.params.schema import Dataset
from pipeline.report.tables import interval
from pipeline.utils.messages import muted, say, show, warn
from pipeline.workspace.folder import WorkspaceFolder


def score_folder(
    workspace: WorkspaceFolder,
    model: Model,
    path: Path,
    table: Path | None,
    against: str | None,
    group: str | None,
) -> dict[str, Any]:
    """`against` is a model file, or a git revision of the workspace."""
    frame = _find_labels(model, path, table, group).frame.astype(object)
    takes_files = model.meta["features"]["extractor"] != "table"
    folder = path if path.is_dir() else path.parent
    ids = [(folder / id_).as_posix() for id_ in frame.index] if takes_files else frame.index
    y = dict(
        zip(ids, frame[["a", "b"]].where(frame.notna(), None).to_numpy().tolist(), strict=True)
    )
    groups = dict(zip(ids, frame["group"], strict=True)) if group else None
    extra = (
        table
        if any(b["settings"]["extractor"] == "table" for b in model._features.blocks[1:])
        else None
    )
    with TemporaryDirectory() as scratch:
        old = _old_model(workspace, model, against, Path(scratch)) if against else None
        found = model.score(
            ids if takes_files else [path], y, against=old, groups=groups, table=extra
        )
    _show(model, found, against)
    return found


def _find_labels(model: Model, path: Path, table: Path | None, group: str | None) -> Labelled:
    """Try the model's own pattern first, and then guess. Its renames and bins apply either way."""
    if not path.exists():
        raise UserError(f"{path} does not exist. Check the path.")
    recipe = model.meta.get("labels") or {
        role: {"column": name} for role, name in zip("ab", model.set_names, strict=True)
    }
    sets = {
        role: ",".join(recipe[role].get("one_hot") or [recipe[role]["column"]]) for role in "ab"
    }
    flags: dict[str, Any] = {"name": "score", "path": path.absolute(), "group": group, **sets}
    is_table = model.meta["features"]["extractor"] == "table"
    if path.is_dir() == is_table:
        raise UserError(
            f"{model.path} is scored on a {'table' if is_table else 'folder of files'}, "
            f"which {path} is not."
        )
    if table:
        flags["join" if is_table else "table"] = table.absolute()

    def labelled(request: dict[str, Any]) -> Labelled:
        proposal = Proposal(AddRequest(**request), path.absolute().parent)
        labels = {key: value for key, value in proposal.labels.items() if key != "split"}
        features = proposal.features
        if is_table:  # its ids must be those that the model gives its rows
            id_column = model.meta["features"].get("id")
            features = features | {
                "missing": "impute",
                "id": id_column if id_column and proposal.has_column(id_column) else None,
            }
        block = {"path": str(path.absolute()), "features": features, "max_lost": 1}
        block["labels"] = labels | {"a": recipe["a"], "b": recipe["b"], "partial": True}
        dataset = parse_block(Dataset, block, str(path))
        dataset._root = path.absolute().parent
        with muted():
            found = label_items(dataset, items_of(dataset).ids())
        if found.left_out.lost:
            reasons = summarise(found.left_out.lost)
            warn(f"{path}: {found.left_out.n_lost:,} item(s) are not scored:{reasons}")
        return found

    if own := {key: recipe[key] for key in ("pattern", "regex") if key in recipe}:
        with suppress(UserError):
            return labelled(flags | own)
    try:
        return labelled(flags)
    except UserError as error:
        raise UserError(
            f"The labels of {path} cannot be found. Give --table with the columns file_name, "
            f"{sets['a']} and {sets['b']}. `dsml add` would say: {error}"
        ) from error


def _old_model(workspace: WorkspaceFolder, model: Model, name: str, scratch: Path) -> Model:
    file = Path(name)
    if not (name.endswith(".dsml") or file.is_file()):
        import dvc.api

        stored = f"data/models/{model.path.name}"
        try:
            content = dvc.api.read(stored, repo=str(workspace.root.absolute()), rev=name, mode="rb")
        except Exception as error:  # DVC and git each raise their own types
            raise UserError(
                f"--against: {name!r} is no model file, and as a git revision it gives no {stored} "
                f"({error}). It needs a commit of dvc.lock, and that model in DVC's cache."
            ) from error
        (file := scratch / model.path.name).write_bytes(content)
    return Model(file, model.trust, {}, workspace.root)


def _show(model: Model, found: dict[str, Any], against: str | None) -> None:
    def row(title: str, metrics: dict[str, Any]) -> list[str]:
        scores = (metrics[f"accuracy_{measure}"] for measure in ("a", "b", "all"))
        return [title, *("{mean:.3f} [{low:.3f}, {high:.3f}]".format(**score) for score in scores)]

    rows = [row(model.path.name, found)] + ([row(against, found["against"])] if against else [])
    title = f"Accuracy [95%] on {found['n_items']:,} items"
    show(title, (["Model", *model.set_names, "Both"], rows))
    for role, name in zip("ab", model.set_names, strict=True):
        classes = sorted(found[f"per_class_{role}"].items(), key=lambda c: c[1]["recall"])
        rows = [
            [label, f"{s['precision']:.3f}", f"{s['recall']:.3f}", f"{s['support']:,}"]
            for label, s in classes
            if s["support"]
        ]
        show("", ([name, "Precision", "Recall", "Items"], rows))
        if found[f"missing_{role}"]:
            lacking = examples(found[f"missing_{role}"], 10)
            warn(f"the model lacks the {name} {lacking}, so it gets those items wrong.")
    if pairs := found["missing_pairs"]:
        say(f"Training never showed {examples((' × '.join(pair) for pair in pairs), 10)}.")
    if found["n_trained_on"]:
        say(f"{found['n_trained_on']:,} item(s) are left out, since a model was trained on them.")
    if against:
        verdicts = {
            "better": "is better than",
            "worse": "is worse than",
            "undecided": "cannot be told apart from",
        }
        gain, verdict = found["against"]["gain"], verdicts[found["against"]["verdict"]]
        show(f"{model.path.name} {verdict} {against}: {interval(gain)} in both labels right.")
