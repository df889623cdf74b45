"""Learning on arrays when every row has one label from each of two sets."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dsml.boosting import DSMLClassifier
    from dsml.decomposition import (
        CoOccurrenceClassifier,
        IndependentClassifier,
        LabelStackingClassifier,
    )
    from dsml.joint.classifier import JointClassifier
    from dsml.metrics import SCORERS, accuracy_a, accuracy_all, accuracy_b, calibration_error
    from dsml.multilabel.bpmll import BPMLL
    from dsml.multilabel.mlknn import MLKNN
    from dsml.multilabel.mlrbf import MLRBF
    from dsml.multilabel.ranksvm import RankSVM
    from dsml.rbf.classifier import RBFNetworkClassifier
    from dsml.splitting import PairStratifiedKFold
    from dsml.theory import all_label_margin, generalization_bound, margin_loss, set_margins

__all__ = [
    "BPMLL",
    "MLKNN",
    "MLRBF",
    "SCORERS",
    "CoOccurrenceClassifier",
    "DSMLClassifier",
    "IndependentClassifier",
    "JointClassifier",
    "LabelStackingClassifier",
    "PairStratifiedKFold",
    "RBFNetworkClassifier",
    "RankSVM",
    "accuracy_a",
    "accuracy_all",
    "accuracy_b",
    "all_label_margin",
    "calibration_error",
    "generalization_bound",
    "margin_loss",
    "set_margins",
]

# Each name is imported on first use, so a program loads only the methods that it runs.
_NAMES_BY_MODULE = {
    "boosting": ["DSMLClassifier"],
    "decomposition": ["CoOccurrenceClassifier", "IndependentClassifier", "LabelStackingClassifier"],
    "joint.classifier": ["JointClassifier"],
    "metrics": ["SCORERS", "accuracy_a", "accuracy_all", "accuracy_b", "calibration_error"],
    "multilabel.bpmll": ["BPMLL"],
    "multilabel.mlknn": ["MLKNN"],
    "multilabel.mlrbf": ["MLRBF"],
    "multilabel.ranksvm": ["RankSVM"],
    "rbf.classifier": ["RBFNetworkClassifier"],
    "splitting": ["PairStratifiedKFold"],
    "theory": ["all_label_margin", "generalization_bound", "margin_loss", "set_margins"],
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            globals()[name] = getattr(import_module(f"dsml.{module}"), name)
            return globals()[name]
    # `dsml.metrics` and the other modules are also reachable after a plain `import dsml`.
    if name.isidentifier() and find_spec(f"dsml.{name}"):
        return import_module(f"dsml.{name}")
    raise AttributeError(f"module 'dsml' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
