"""Run the paper's studies on one data set."""

from pipeline.evaluation.crossval import FoldRunner
from pipeline.evaluation.studies import run_studies
from pipeline.formats.versions import write_document
from pipeline.params.load import at_key, load_params
from pipeline.workspace import layout
from pipeline.workspace.datasets import dataset_files


def run(name: str) -> None:
    params = load_params()
    study = params.studies[name]
    runner = FoldRunner(dataset_files(name), params.evaluation.seed)
    with at_key(f"studies.{name}"):
        results = run_studies(runner, params.method_settings(name, study.method), study)
    write_document("results", layout.study(name), results)
