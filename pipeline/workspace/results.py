"""Collecting what the stages found out about a data set, for the report."""

import csv
from collections import Counter

from pipeline.evaluation.scores import accuracies, correctness
from pipeline.formats.folds import Folds
from pipeline.formats.versions import read_document, read_frame, require
from pipeline.params.schema import Params
from pipeline.report.results import MethodResult, Results
from pipeline.workspace import layout
from pipeline.workspace.datasets import load_dataset


def load_results(params: Params, name: str) -> Results:
    data, folds = load_dataset(name), Folds.read(layout.folds(name))
    methods = []
    for method in params.evaluated_methods(name):
        predictions, meta = read_frame("results", layout.predictions(name, method))
        correct = correctness(data.y[folds.tested], predictions[["a", "b"]].to_numpy(object))
        scores = accuracies(correct, folds.fold[folds.tested])
        settings = params.method_settings(name, method)
        methods.append(
            MethodResult(method, settings, predictions, meta["seconds"], correct, scores)
        )
    audit = read_document("results", layout.audit(name))
    with require(layout.left_out(name)).open(encoding="utf-8", newline="") as file:
        left_out = Counter(row["reason"] for row in csv.DictReader(file))
    study = read_document("results", layout.study(name)) if name in params.studies else None
    findings = [finding["message"] for finding in audit["findings"]]
    return Results(
        name,
        params.dataset(name),
        data,
        folds,
        methods,
        findings,
        audit["n_duplicates"],
        left_out,
        study,
    )
