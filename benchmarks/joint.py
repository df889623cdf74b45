"""The joint model against an SVC per set."""

from sklearn.multioutput import MultiOutputClassifier
from sklearn.svm import SVC

from benchmarks import inputs
from benchmarks.measure import call, print_table
from dsml import JointClassifier


def run() -> None:
    contenders = {
        "SVC per set": MultiOutputClassifier(SVC()),
        "joint": JointClassifier(random_state=0),
    }
    results = {
        name: call(inputs.fit_and_score, estimator, inputs.generated, inputs.CALLIGRAPHER_ROWS)
        for name, estimator in contenders.items()
    }
    rows = (
        [name, *r.cells(results["SVC per set"]), f"{r.value:.3f}"] for name, r in results.items()
    )
    print_table(
        "23,195 × 512 generated rows", ["", "Seconds per fit", "Speed", "Peak GB", "Accuracy"], rows
    )
