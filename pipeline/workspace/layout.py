"""The paths of a workspace's files, relative to its root. dvc.yaml lists the same paths."""

from pathlib import Path

CODE = Path(".dsml/code")
PLAN = Path(".dsml/plan")
RAW = Path("data/raw")
FEATURES = Path("data/features")
TABLES = Path("data/tables")
RESULTS = Path("data/results")
MODELS = Path("data/models")
REPORTS = Path("reports")

# DVC deletes an output before it runs the stage, so no input may lie in one of these.
OUTPUT_FOLDERS = (CODE, PLAN, FEATURES, TABLES, RESULTS, MODELS, REPORTS)


def receipt(source: str) -> Path:
    return RAW / f"{source}.json"


def table(dataset: str) -> Path:
    return TABLES / f"{dataset}.parquet"


def left_out(dataset: str) -> Path:
    return TABLES / f"{dataset}.left_out.csv"


def folds(dataset: str) -> Path:
    return RESULTS / dataset / "folds.parquet"


def audit(dataset: str) -> Path:
    return RESULTS / dataset / "audit.json"


def predictions(dataset: str, method: str) -> Path:
    return RESULTS / dataset / "methods" / f"{method}.parquet"


def study(dataset: str) -> Path:
    return RESULTS / dataset / "study.json"


def model(dataset: str) -> Path:
    return MODELS / f"{dataset}.dsml"


def out_of_fold(dataset: str) -> Path:
    return MODELS / f"{dataset}.out_of_fold.parquet"


def evaluation_plan(dataset: str, method: str) -> Path:
    return PLAN / "evaluate" / dataset / f"{method}.json"


def comparison(dataset: str) -> Path:
    return Path("data/compare") / f"{dataset}.html"


def metrics(dataset: str, method: str) -> Path:
    return REPORTS / dataset / f"{method}.json"


def confusion(dataset: str, method: str) -> Path:
    return REPORTS / dataset / "confusion" / f"{method}.json"
