import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from dsml import JointClassifier
from tests.support import blobs

X, Y = blobs(1000, 20, noise=2.0, sizes=(4, 3))
TRAIN, TEST = slice(0, 300), slice(300, None)


def hide(y, complete):
    """Keep both labels on the first `complete` rows, and one, in turn, on the others."""
    partial = y.astype(float)
    partial[complete::2, 0] = partial[complete + 1 :: 2, 1] = np.nan
    return partial


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr("dsml.joint.trees.N_TREES", 20)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"estimators": ["kernel"], "max_rank": 100},
        {"estimators": ["kernel"], "views": [10, 10], "class_weight": "balanced"},
        {"estimators": [LogisticRegression()]},
    ],
)
@pytest.mark.parametrize("complete", [0, 30])
def test_rows_with_one_label_beat_dropping_them(options, complete):
    model = JointClassifier(random_state=0, **options)
    dropped = model.fit(X[:30], Y[:30]).score(X[TEST], Y[TEST])
    assert model.fit(X[TRAIN], hide(Y[TRAIN], complete)).score(X[TEST], Y[TEST]) > dropped + 0.05
    assert model.pair_counts_.sum() == complete


def test_every_way_to_write_an_unknown_label_means_the_same():
    floats = hide(Y[TRAIN], 30)
    words = [[None if np.isnan(code) else f"c{code:.0f}" for code in row] for row in floats]
    tables = [floats, words, pd.DataFrame(words), pd.DataFrame(floats).astype("Int64")]
    models = [JointClassifier(["kernel"], random_state=0).fit(X[TRAIN], y) for y in tables]
    assert models[1].classes_[1].tolist() == ["c0", "c1", "c2"]
    for model, y in zip(models, tables, strict=True):
        np.testing.assert_allclose(model.predict_pair_proba(X), models[0].predict_pair_proba(X))
        assert model.score(X[TRAIN], y) == models[0].score(X[:30], Y[:30])


def test_a_row_without_labels_is_left_out():
    y = Y.astype(float)
    y[TEST] = np.nan
    model = JointClassifier(["kernel"], random_state=0)
    expected = model.fit(X[TRAIN], Y[TRAIN]).predict_pair_proba(X)
    np.testing.assert_allclose(model.fit(X, y).predict_pair_proba(X), expected)
    with pytest.raises(ValueError, match="nothing to score"):
        model.score(X[TEST], y[TEST])


def test_a_set_without_any_label_is_refused():
    with pytest.raises(ValueError, match="No row of y has a label for set B"):
        JointClassifier().fit(X[:2], [("a", None), ("b", None)])
