"""Time and memory at the usual size and at ten times that."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import inputs
from benchmarks.measure import DSML, Measured, call, command, print_table
from pipeline.formats.features import write_features

Work = dict[str, tuple[int, Callable[[int, Path], Measured]]]

PARAMS = """
datasets:
  rows: {path: files, features: {extractor: resnet18}, labels: {table: labels.csv, a: a, b: b}}
methods: {}
evaluation: {}
"""


def _write_workspace(count: int, scratch: Path) -> tuple[float, None]:
    X, y, _, _ = inputs.generated(count)
    features, ids = scratch / "data/features/rows", [f"images/{row}.jpg" for row in range(count)]
    features.mkdir(parents=True)
    write_features(
        features, X, X.dtype, dict(zip(ids, ids, strict=True)), {}, {"columns": [""] * 512}
    )
    (scratch / "files").mkdir()
    lines = (f"{row}.jpg,{a},{b}\n" for row, (a, b) in enumerate(y))
    (scratch / "files/labels.csv").write_text("file_name,a,b\n" + "".join(lines))
    (scratch / "params.yaml").write_text(PARAMS)
    return 0, None


def _table(count: int, scratch: Path) -> Measured:
    call(_write_workspace, count, scratch)
    return command(*DSML, "stage", "table", "rows", cwd=scratch)


def _fit(method: str, count: int) -> tuple[float, float]:
    from pipeline.models.registry import make_estimator

    # Rounds cost alike, so one tells the growth.
    options = {"n_rounds": 1} if method == "dsml" else {}
    return inputs.fit_and_score(
        make_estimator({"method": method, **options}, 0), inputs.generated, count
    )


WORK: Work = {
    "table stage, rows": (23_000, _table),
    "DSML (one round), rows": (23_000, lambda count, _: call(_fit, "dsml", count)),
    "joint, rows": (23_000, lambda count, _: call(_fit, "joint", count)),
}


def _rows(work: Work) -> Iterator[list[str]]:
    for name, (count, measure) in work.items():
        with TemporaryDirectory() as first, TemporaryDirectory() as second:
            usual, tenfold = measure(count, Path(first)), measure(10 * count, Path(second))
        yield [
            f"{name}: {count:,} → {10 * count:,}",
            f"{usual.seconds:.1f} → {tenfold.seconds:.1f}",
            f"{tenfold.seconds / usual.seconds:.1f}×",
            f"{usual.gigabytes:.2f} → {tenfold.gigabytes:.2f}",
            f"{tenfold.gigabytes / usual.gigabytes:.1f}×",
            f"{usual.value:.3f} → {tenfold.value:.3f}" if usual.value else "–",
        ]


def run(work: Work = WORK) -> None:
    print_table(
        "Ten times the size", ["", "Seconds", "Time", "Peak GB", "Memory", "Accuracy"], _rows(work)
    )
