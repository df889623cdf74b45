import numpy as np
import pytest

from dsml import JointClassifier
from dsml.joint.outliers import FeatureLimits
from tests.support import blobs

TRAIN, TEST = slice(0, 300), slice(300, None)
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True)
def few_trees(monkeypatch):
    monkeypatch.setattr("dsml.joint.trees.N_TREES", 10)


@pytest.mark.parametrize("n_features", [30, 200])
@pytest.mark.parametrize("value", [999999, -1e300])
def test_one_wild_cell_does_not_ruin_training_or_prediction(n_features, value):
    X, y = blobs(900, n_features, noise=n_features**0.5 / 3.5)
    wild = X.copy()
    wild[5, 3] = value
    wild[TEST, 7] = value
    clean, spoilt = (
        JointClassifier(["kernel"], random_state=0).fit(Z[TRAIN], y[TRAIN]) for Z in (X, wild)
    )
    expected = clean.score(X[TEST], y[TEST])
    assert spoilt.score(X[TEST], y[TEST]) > expected - 0.01 > 0.85
    assert clean.score(wild[TEST], y[TEST]) > expected - 0.1


def test_rare_values_that_may_be_information_stay():
    X = np.random.default_rng(0).normal(size=(1000, 3))
    X[:, 0] = np.arange(1000) < 4  # a rare indicator
    X[:4, 1] = 10  # a rare class, far from the others
    np.testing.assert_array_equal(FeatureLimits().fit_transform(X), X)


@pytest.mark.parametrize(
    ("options", "first", "expected"),
    [
        ({}, 0, [[0.5, 0.1], [0.1, 0.3]]),
        ({"views": [1, 2]}, 999999, [[0.5, 0.1], [0.1, 0.3]]),
        ({"forbidden_pairs": [(0, 0)]}, 0, [[0, 0.2], [0.2, 0.6]]),
    ],
)
def test_constant_features_give_the_prior(options, first, expected):
    y = np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], [50, 10, 10, 30], axis=0)
    X = np.zeros((100, 3))
    X[0, 0] = first
    grid = JointClassifier(**options).fit(X, y).predict_pair_proba([[0, 0, 0], [5, -1, 1e9]])
    np.testing.assert_allclose(grid, [expected] * 2, atol=2e-3)


@pytest.mark.parametrize("n_features", [8, 200])
@pytest.mark.parametrize(
    ("scale", "dtype"),
    [(1e307, np.float64), (1e-300, np.float64), (1e37, np.float32), (1e29, np.float32)],
)
def test_huge_and_tiny_features_are_learnt_like_others(n_features, scale, dtype):
    X, y = blobs(400, n_features)
    X = (X * scale).astype(dtype)
    with np.errstate(over="ignore", invalid="ignore"):  # scikit-learn sums X to check it
        model = JointClassifier(random_state=0).fit(X[TRAIN], y[TRAIN])
        assert model.score(X[TEST], y[TEST]) > 0.95
        for extreme in (np.finfo(np.float64).max, np.finfo(np.float32).min, np.float32(0)):
            grid = model.predict_pair_proba(np.full((1, n_features), extreme))
            assert grid.sum() == pytest.approx(1)
