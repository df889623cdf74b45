"""Checks of params.yaml that its schema cannot make alone."""

from pathlib import Path

from pipeline.errors import UserError, examples, suggestion
from pipeline.features.extra_columns import split_settings
from pipeline.features.items import items_of
from pipeline.models.registry import make_estimator, needs_two_sets
from pipeline.params.load import at_key
from pipeline.params.schema import Params, is_table
from pipeline.utils.files import is_within
from pipeline.utils.messages import warn
from pipeline.utils.patterns import PathPattern
from pipeline.workspace.layout import Layout


def validate(paths: Layout, params: Params) -> None:
    for name in params.sources:
        target = paths.raw / name
        if target.exists() and not paths.receipt(name).exists():
            raise UserError(
                f"params.yaml: sources.{name}: {target} was not fetched by dsml, and fetching "
                "would delete it. Move it away, or rename the source."
            )
    for name, method in params.methods.items():
        with at_key(f"methods.{name}"):
            make_estimator({"method": name} | method.settings(), 0, paths.root)
    for name in params.datasets:
        validate_dataset(paths, params, name)
    for name, study in params.studies.items():
        with at_key(f"studies.{name}.method"):
            if study.runs_dsml and not hasattr(
                make_estimator(params.method_settings(name, study.method), 0, paths.root),
                "adjustment",
            ):
                raise UserError(f"{study.method!r} is not a DSML method. Name one that is.")


def validate_dataset(paths: Layout, params: Params, name: str) -> None:
    dataset = params.dataset(name)
    with at_key(f"datasets.{name}.path"):
        for path in (dataset.location, *dataset.label_tables(), *dataset.view_tables()):
            _validate_input(paths, params, path)
    with at_key(f"datasets.{name}.features"):
        for number, block in enumerate(dataset.feature_blocks):
            if number and is_table(block):
                block = split_settings(block)[2]
            items_of(dataset, block).check_settings()
    with at_key(f"datasets.{name}.labels"):
        if text := dataset.labels.pattern or dataset.labels.regex:
            PathPattern(text, regex=bool(dataset.labels.regex))
    used = (
        params.method_settings(name, m) for m in (dataset.train, *params.evaluated_methods(name))
    )
    if dataset.prompt and all(settings["method"] != "joint" for settings in used):
        raise UserError(
            f"params.yaml: datasets.{name}.prompt: only the joint model uses a prompt. Set "
            "`train: joint`, or remove `prompt`."
        )
    if dataset.labels.weight:
        _warn_about_unweighted_methods(paths, params, name)
    # `validate` checks the entries of `methods`, so only this data set's own settings are left.
    for method in {*dataset.methods} | ({dataset.train} - {*params.methods}):
        with at_key(
            f"datasets.{name}." + (f"methods.{method}" if method in dataset.methods else "train")
        ):
            make_estimator(params.method_settings(name, method), 0, paths.root)
    if len(dataset.labels.rules) != 2:
        _refuse_methods_for_two_sets(paths, params, name)


def _refuse_methods_for_two_sets(paths: Layout, params: Params, name: str) -> None:
    def unfit(*methods: str) -> list[str]:
        return [m for m in methods if needs_two_sets(params.method_settings(name, m), paths.root)]

    dataset, study = params.dataset(name), params.studies.get(name)
    if methods := unfit(*params.evaluated_methods(name)):
        others = [method for method in params.evaluated_methods(name) if method not in methods]
        remedy = f"Write `only: [{', '.join(others)}]` in its block."
    elif methods := unfit(dataset.train):
        remedy = "Write `train: joint` in its block."
    elif study and study.runs_dsml:
        methods, remedy = [study.method], f"Remove {name} from `studies`, or name only `new_pairs`."
    else:
        return
    raise UserError(
        f"params.yaml: datasets.{name}: {examples(methods, 10)} can learn only two label sets, "
        f"and this has {len(dataset.labels.rules)}. {remedy}"
    )


def _warn_about_unweighted_methods(paths: Layout, params: Params, name: str) -> None:
    from sklearn.utils.validation import has_fit_parameter

    methods = dict.fromkeys([params.dataset(name).train, *params.evaluated_methods(name)])
    estimators = {
        m: make_estimator(params.method_settings(name, m), 0, paths.root) for m in methods
    }
    if unweighted := [m for m in methods if not has_fit_parameter(estimators[m], "sample_weight")]:
        warn(
            f"{name}: {examples(unweighted, 10)} cannot use `weight`, so there every item "
            "counts the "
            f"same. To leave such methods out, write `only: [joint]` under datasets.{name}."
        )


def is_fetched(paths: Layout, params: Params, path: Path) -> bool:
    return any(is_within(path, paths.raw / source) for source in params.sources)


def _validate_input(paths: Layout, params: Params, path: Path) -> None:
    for output in paths.output_folders:
        if is_within(path, output):
            raise UserError(f"{path} lies in {output}, where DVC deletes files. Move it elsewhere.")
        if is_within(output, path):
            raise UserError(
                f"{path} contains {output}, but it must only be read. Keep the workspace outside "
                "it."
            )
    if not path.exists() and not is_fetched(paths, params, path):
        fetched = [str(paths.raw / source) for source in params.sources]
        hint = suggestion(str(path), fetched) if fetched and is_within(path, paths.raw) else ""
        if ".dvc" in paths.root.absolute().parts:
            hint = (
                "A queued or temporary experiment runs in a copy of the workspace. Give the path "
                "in full, or put the data under DVC with `dvc add`."
            )
        raise UserError(
            f"{path} does not exist. {hint or 'Give it in full, or from the workspace.'}"
        )
