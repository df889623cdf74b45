"""Cross-validate one method on one data set."""

from dsml.metrics import calibration_error
from pipeline.evaluation.confusion import confusion_records
from pipeline.evaluation.crossval import FoldRunner, cross_validate
from pipeline.evaluation.scores import accuracies
from pipeline.formats.versions import write_frame
from pipeline.params.load import at_key, load_params
from pipeline.utils.console import say
from pipeline.utils.files import write_json
from pipeline.workspace import layout
from pipeline.workspace.datasets import dataset_files


def run(name: str, method: str) -> None:
    params = load_params()
    runner = FoldRunner(dataset_files(name), params.evaluation.seed)
    with at_key(f"methods.{method}"):
        predictions, seconds = cross_validate(runner, params.method_settings(name, method))
    data, folds = runner.open()
    truth, predicted = data.y[folds.tested], predictions[["a", "b"]].to_numpy(object)
    correct = truth == predicted
    scores = accuracies(correct, folds.fold[folds.tested])
    calibration = round(calibration_error(correct.all(axis=1), predictions["confidence"]), 6)
    write_frame("results", layout.predictions(name, method), predictions, seconds=seconds)
    write_json(layout.confusion(name, method), confusion_records(data, truth, predicted))
    write_json(layout.metrics(name, method), scores | {"calibration_error": calibration})
    say(f"{name}, {method}: both labels right for {scores['accuracy_all']['mean']:.1%}.")
