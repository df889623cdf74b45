"""Run the studies of one data set."""

from pipeline.evaluation.crossval import FoldRunner
from pipeline.evaluation.new_pairs import study_new_pairs
from pipeline.evaluation.studies import run_studies
from pipeline.formats.versions import write_document
from pipeline.params.load import at_key
from pipeline.workspace.datasets import dataset_files
from pipeline.workspace.folder import WorkspaceFolder


def run(workspace: WorkspaceFolder, name: str) -> None:
    params = workspace.params
    study = params.studies[name]
    runner = FoldRunner(dataset_files(workspace, name), params.evaluation.seed)
    if not runner.open()[1].count:
        write_document(
            "results", workspace.paths.study(name), {"model_reuse": [], "adjustment": []}
        )
        return
    with at_key(f"studies.{name}"):
        results = run_studies(runner, params.method_settings(name, study.method), study)
        if study.new_pairs:
            methods = {m: params.method_settings(name, m) for m in params.evaluated_methods(name)}
            results["new_pairs"] = study_new_pairs(runner, methods, study.new_pairs)
    write_document("results", workspace.paths.study(name), results)
