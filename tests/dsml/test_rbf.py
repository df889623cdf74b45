import numpy as np
import pytest
from scipy.linalg import lstsq
from scipy.spatial.distance import cdist, pdist
from sklearn.cluster import KMeans
from sklearn.utils.estimator_checks import parametrize_with_checks

from dsml import RBFNetworkClassifier
from dsml.learners import with_one_hot
from dsml.rbf.kmeans import cluster
from dsml.rbf.least_squares import solve_in_float32, solve_least_squares
from dsml.rbf.space import RowSpace
from tests.support import blobs


@parametrize_with_checks([RBFNetworkClassifier()])
def test_is_a_scikit_learn_classifier(estimator, check):
    check(estimator)


def outputs_by_definition(network, X, y):
    centers = np.asarray(network.centers) + network.origin
    units = np.exp(-cdist(X, centers, "sqeuclidean") / (2 * pdist(centers).mean() ** 2))
    design = np.column_stack([units, np.ones(len(X))])
    return design @ lstsq(design, np.where(y[:, None] == np.unique(y), 1.0, -1.0))[0]


def test_follows_the_definition():
    X, y = blobs(noise=1)[0][:91], np.repeat([0, 1, 2], [30, 31, 30])
    model = RBFNetworkClassifier(random_state=0).fit(X, y)
    assert len(model.network_.centers) == 3 + 4 + 3
    np.testing.assert_allclose(
        model.decision_function(X), outputs_by_definition(model.network_, X, y), atol=1e-8
    )


@pytest.mark.parametrize(("n_features", "has_gram"), [(8, False), (200, True)])
def test_counts_and_implicit_one_hot_columns_equal_the_real_thing(n_features, has_gram):
    X, y = blobs(d=n_features, noise=2)
    sample = np.random.default_rng(0).integers(len(X), size=len(X))
    space = RowSpace.for_training(X, reused=True).with_one_hot(y[:, 1], 2, 3.0)
    model = RBFNetworkClassifier(random_state=0)
    outputs = model._fit_counted(space, y[:, 0], np.bincount(sample, minlength=len(X)))
    stacked = with_one_hot(X, y[:, 1], 2, 3.0)
    assert (space.gram is not None) == has_gram
    expected = outputs_by_definition(model.network_, stacked[sample], y[sample, 0])
    np.testing.assert_allclose(model.decision_function(stacked[sample]), expected, atol=1e-3)
    np.testing.assert_array_equal(outputs().argmax(axis=1), model.predict(stacked))


def test_small_blocks_give_the_same_network(monkeypatch):
    X, y = blobs()
    whole = RBFNetworkClassifier(random_state=0).fit(X, y[:, 0]).decision_function(X)
    monkeypatch.setattr("dsml.geometry.BLOCK_CELLS", 500)
    monkeypatch.setattr("dsml.rbf.network.KEPT_UNITS_MAX_CELLS", 0)
    in_blocks = RBFNetworkClassifier(random_state=0).fit(X, y[:, 0]).decision_function(X)
    np.testing.assert_allclose(in_blocks, whole, atol=1e-6)


def test_centres_are_capped():
    X, y = blobs(600)
    assert 17 <= len(RBFNetworkClassifier(max_centers=20).fit(X, y[:, 0]).network_.centers) <= 20


def test_a_large_offset_costs_no_accuracy():
    X, y = blobs(d=200, noise=3)
    plain, shifted = (
        RBFNetworkClassifier(random_state=0).fit(Z, y[:, 0]).decision_function(Z)
        for Z in (X, X + 1e7)
    )
    np.testing.assert_allclose(shifted, plain, atol=1e-3)


def test_kmeans_is_as_good_as_scikit_learns():
    X, weights = blobs(400, noise=1)[0], np.random.default_rng(0).integers(1, 4, 400)
    ours = [cluster(X @ X.T, weights, 40, np.random.RandomState(seed)) @ X for seed in range(10)]
    theirs = [KMeans(40, random_state=seed).fit(X, sample_weight=weights) for seed in range(10)]
    inertia = np.mean([weights @ cdist(X, centers, "sqeuclidean").min(axis=1) for centers in ours])
    assert inertia < 1.01 * np.mean([fitted.inertia_ for fitted in theirs])


@pytest.mark.parametrize("n_blocks", [1, 4])
def test_an_ill_conditioned_system_is_still_solved(n_blocks):
    design = np.vander(np.linspace(0, 1, 200), 16)
    assert np.linalg.cond(design) > 1e10
    targets = np.linalg.svd(design, full_matrices=False)[0][:, -1:]
    blocks = list(zip(np.split(design, n_blocks), np.split(targets, n_blocks), strict=True))
    np.testing.assert_allclose(
        design @ solve_least_squares(lambda: blocks, 2e-16), targets, atol=1e-4
    )


def test_the_float32_solver_gives_the_exact_outputs_or_gives_up():
    rng = np.random.default_rng(0)
    X, y = blobs(900, 60, 3)
    units = np.exp(-cdist(X, X[:200], "sqeuclidean") / (2 * pdist(X).mean() ** 2))
    targets, counts = np.where(y[:, :1] == np.arange(3), 1.0, -1.0), rng.integers(1, 4, 900)
    design, scale = np.column_stack([units, np.ones(900)]), np.sqrt(counts)[:, None]
    exact = design @ lstsq(design * scale, targets * scale)[0]
    found = design @ solve_in_float32(units.astype(np.float32), targets, counts)
    np.testing.assert_allclose(found, exact, atol=0.01)
    constant = np.ones((900, 200), np.float32) * (np.arange(200) > 0)
    assert solve_in_float32(constant, targets, counts) is None
