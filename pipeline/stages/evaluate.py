"""Cross-validate one method on one data set."""

from pipeline.params.load import at_key, load_params
from pipeline.params.schema import Params
from pipeline.utils.console import say
from pipeline.utils.files import write_json, write_text
from pipeline.workspace import layout


def run(name: str, method: str) -> None:
    params = load_params()
    if method in params.evaluated_methods(name):
        _evaluate(params, name, method)
        return
    # DVC runs a stage for every method and insists on its outputs, so these are left empty.
    write_text(layout.predictions(name, method), "")
    write_json(layout.confusion(name, method), [])
    write_json(layout.metrics(name, method), {})


def _evaluate(params: Params, name: str, method: str) -> None:
    from pipeline.evaluation.confusion import confusion_records
    from pipeline.evaluation.crossval import FoldRunner, cross_validate
    from pipeline.evaluation.summary import margins_of, metrics_of
    from pipeline.formats.predictions import write_predictions
    from pipeline.workspace.datasets import dataset_files, evaluation_key

    runner = FoldRunner(dataset_files(name), params.evaluation.seed)
    with at_key(f"methods.{method}"):
        found, seconds = cross_validate(runner, params.method_settings(name, method))
    data, folds = runner.open()
    metrics, path = metrics_of(data, folds, found), layout.predictions(name, method)
    key = evaluation_key(params, name, method)
    write_predictions(path, found, margins_of(found), seconds=seconds, key=key)
    confusions = confusion_records(data, data.y[found.rows], found.labels)
    write_json(layout.confusion(name, method), confusions)
    write_json(layout.metrics(name, method), metrics)
    say(f"{name}, {method}: both labels right for {metrics['accuracy_all']['mean']:.1%}.")
