"""Learning on arrays when every row has one label from each of two sets."""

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
