"""One row or column more must not change the accuracy by much, at any threshold of size."""

import numpy as np
import pytest

from dsml import JointClassifier, calibration_error
from tests.support import blobs

N_TEST = 1500


def score(X, y, n_rows, **options):
    model = JointClassifier(random_state=0, **options).fit(X[:n_rows], y[:n_rows])
    return model.score(X[-N_TEST:], y[-N_TEST:])


@pytest.mark.parametrize(
    ("limit", "value"),
    [
        ("trees.MAX_CELLS", 300 * 40),
        ("trees.MAX_LEAF_CELLS", 300 * 6),
        ("stacking.MAX_CELLS_WITHOUT_TRIAL", 300 * 40),
    ],
)
def test_trees_stay_beyond_each_of_their_limits(limit, value, monkeypatch):
    monkeypatch.setattr(f"dsml.joint.{limit}", value)
    monkeypatch.setattr("dsml.joint.trees.N_TREES", 15)
    X = np.random.default_rng(0).normal(size=(600 + N_TEST, 40))
    y = np.column_stack([np.digitize(X[:, 0], [-0.5, 0.5]), X[:, 1] > 0])
    assert min(score(X, y, n_rows) for n_rows in (300, 301, 600)) > 0.97


# With this max_rank: the search for a penalty, float64, and one regression for all rows.
@pytest.mark.parametrize("n_rows", [100, 300, 800])
def test_the_kernel_has_no_cliff_at_multiples_of_max_rank(n_rows):
    X, y = blobs(1000 + N_TEST, noise=1.3)
    exact = score(X, y, n_rows, estimators=["kernel"])
    for count in (n_rows, n_rows + 1):
        assert score(X, y, count, estimators=["kernel"], max_rank=100) > exact - 0.02


@pytest.mark.parametrize(
    ("limit", "value"),
    [
        ("ridge.FLOAT32_MIN_ROWS", 301),
        ("ridge.PANEL_WIDTH", 300),
        ("views.MAX_ROWS", 150),
        ("training_set.MAX_HELD_OUT_ROWS", 150),
        ("kernel.MAX_DAMPING_ROWS", 150),
    ],
)
def test_other_limits_on_rows(limit, value, monkeypatch):
    monkeypatch.setattr(f"dsml.joint.{limit}", value)
    X, y = blobs(400 + N_TEST, 150, noise=4)
    below, above = (score(X, y, n, estimators=["kernel"], views=[140, 10]) for n in (298, 304))
    assert below > 0.7 and above == pytest.approx(below, abs=0.03)


def test_narrow_and_wide_features_do_alike():
    X, y = blobs(400 + N_TEST, 129, noise=4)
    narrow, wide = (score(Z, y, 400, estimators=["kernel"]) for Z in (X[:, :128], X))
    assert narrow > 0.7 and wide == pytest.approx(narrow, abs=0.03)


@pytest.mark.parametrize("n_groups", [None, 6])
def test_an_average_of_regressions_is_accurate_and_calibrated(n_groups):
    X, y = blobs(2400 + N_TEST, noise=1.6)
    groups = n_groups and np.arange(2400) % n_groups
    model = JointClassifier(["kernel"], max_rank=100, random_state=0)
    pairs, confidence = model.fit(X[:2400], y[:2400], groups).predict_top_k(X[2400:], 1)
    right = (pairs[:, 0] == y[2400:]).all(axis=1)
    assert right.mean() > score(X, y, 800, estimators=["kernel"]) - 0.01
    assert calibration_error(right, confidence[:, 0]) < 0.05
