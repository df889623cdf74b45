"""Assign the folds, and look for reasons to doubt the figures."""

from pipeline.evaluation.audit import audit
from pipeline.evaluation.folds import duplicate_sets, make_folds
from pipeline.formats.versions import write_document
from pipeline.params.load import at_key
from pipeline.utils.messages import warn
from pipeline.workspace.datasets import load_dataset
from pipeline.workspace.folder import WorkspaceFolder


def run(workspace: WorkspaceFolder, name: str) -> None:
    params, data = workspace.params, load_dataset(name, workspace.root)
    duplicates = duplicate_sets(data)
    with at_key(f"datasets.{name}"):
        folds = make_folds(
            data, duplicates, params.evaluation, params.dataset(name).labels.unlabelled
        )
    findings = audit(data, duplicates, folds) if folds.count else []
    for finding in findings:
        warn(f"{name}: {finding.message}")
    folds.write(workspace.paths.folds(name), data.ids)
    summary = {
        "n_duplicates": len(duplicates) - len(set(duplicates)),
        "findings": [vars(finding) for finding in findings],
    }
    write_document("results", workspace.paths.audit(name), summary)
