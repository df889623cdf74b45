"""Write data/models/<dataset>.dsml, from all rows or from a fixed split's training rows."""

from pipeline.evaluation.crossval import FoldRunner
from pipeline.evaluation.training import train_model
from pipeline.formats.predictions import write_predictions
from pipeline.params.load import at_key, load_params
from pipeline.utils.console import say
from pipeline.workspace import layout
from pipeline.workspace.datasets import current_predictions, dataset_files


def run(name: str) -> None:
    params = load_params()
    method = params.dataset(name).train
    settings = params.method_settings(name, method)
    runner = FoldRunner(dataset_files(name), params.evaluation.seed)
    evaluated = current_predictions(params, name, method)
    with at_key(f"datasets.{name}.train"):
        model, out_of_fold = train_model(runner, settings, params.evaluation, evaluated)
    write_predictions(layout.out_of_fold(name), out_of_fold, {})
    model.write(layout.model(name))
    say(f"{name}: trained {settings['method']}, and saved it as {layout.model(name)}.")
