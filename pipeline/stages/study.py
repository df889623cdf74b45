"""Run the paper's studies on one data set."""

from pipeline.evaluation.crossval import FoldRunner
from pipeline.evaluation.studies import run_studies
from pipeline.formats.versions import write_document
from pipeline.params.load import at_key
from pipeline.workspace.datasets import dataset_files
from pipeline.workspace.folder import WorkspaceFolder


def run(workspace: WorkspaceFolder, name: str) -> None:
    params = workspace.params
    study = params.studies[name]
    runner = FoldRunner(dataset_files(workspace, name), params.evaluation.seed)
    with at_key(f"studies.{name}"):
        results = run_studies(runner, params.method_settings(name, study.method), study)
    write_document("results", workspace.paths.study(name), results)
