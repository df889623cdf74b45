"""`variant="paper"` against a literal transcription of the paper's equations."""

from math import ceil, log

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from dsml import (
    CoOccurrenceClassifier,
    DSMLClassifier,
    IndependentClassifier,
    LabelStackingClassifier,
)
from tests.support import blobs

L1, L2, M = 4, 2, 150


def data(d=6):
    X, y = blobs(M + 200, d, noise=0.8 * d**0.5, sizes=(L1, L2))
    # At this scale a one-hot column matters as much as the features do.
    X /= pdist(X).mean()
    return X[:M], y[:M], X[M:]


def network(X, y, fitted, S):
    """The paper's base learner. k-means is random, so its centres come from the fitted one."""
    centers = np.asarray(fitted.model.network_.centers) + fitted.model.network_.origin
    classes, sizes = np.unique(y, return_counts=True)
    assert len(centers) == sum(ceil(size / 10) for size in sizes)
    beta = pdist(centers, "sqeuclidean").mean()

    def units(rows):
        return np.exp(-cdist(rows, centers, "sqeuclidean") / (S * beta))

    H = units(X) / units(X).sum(axis=1, keepdims=True)
    W = np.linalg.pinv(H) @ (y[:, None] == classes)
    return lambda rows: classes[(units(rows) @ W).argmax(axis=1)]


def join(X, labels, n_classes):
    return np.hstack([X, np.eye(n_classes)[labels]])


class Recording(np.random.RandomState):
    """Records each resample, and the weights by which it was drawn."""

    def __init__(self):
        super().__init__(0)
        self.draws = []

    def choice(self, n_rows, size, p):
        self.draws.append((p.copy(), super().choice(n_rows, size, p=p)))
        return self.draws[-1][1]


@pytest.mark.parametrize("d", [6, 130], ids=["coordinates", "gram matrix"])
def test_dsml_follows_the_equations(d, monkeypatch):
    monkeypatch.setattr("dsml.rbf.space.working_dtype", lambda X: np.float64)
    X, y, X_test = data(d)
    (a, b), S, B, rng = y.T, 25 * d / (M * L1 * L2), 1.05, Recording()
    model = DSMLClassifier(n_rounds=4, variant="paper", random_state=rng).fit(X, y)
    assert len(model.estimators_) == 4

    wa, wb = np.full(M, 1 / M), np.full(M, 1 / M)
    votes_a, votes_b = np.zeros((len(X_test), L1)), np.zeros((len(X_test), L2))
    for t, fitted in enumerate(model.estimators_):
        (drawn_by_a, Sa), (drawn_by_b, Sb) = rng.draws[2 * t : 2 * t + 2]
        np.testing.assert_allclose([drawn_by_a, drawn_by_b], [wa, wb])
        h_raw = network(X[Sb], b[Sb], fitted.raw, S)
        Xa = join(X, h_raw(X), L2)
        h_a = network(Xa[Sa], a[Sa], fitted.a, S)
        Xb = join(X, h_a(join(X, b, L2)), L1)
        h_b = network(Xb[Sb], b[Sb], fitted.b, S)
        error_a, error_b = np.mean(h_a(Xa[Sa]) != a[Sa]), np.mean(h_b(Xb[Sb]) != b[Sb])
        np.testing.assert_allclose(model.estimator_errors_[t], [error_a, error_b])
        alpha_a = (log((1 - error_a) / error_a) + log(L1 - 1)) / L1
        alpha_b = (log((1 - error_b) / error_b) + log(L2 - 1)) / L2

        wrong_a, wrong_b = h_a(Xa) != a, h_b(join(X, h_a(Xa), L1)) != b
        wa = wa * np.exp(alpha_a * wrong_a) * B**wrong_b
        wb = wb * np.exp(alpha_b * wrong_b) * B**wrong_a
        wa, wb = wa / wa.sum(), wb / wb.sum()

        test_a = h_a(join(X_test, h_raw(X_test), L2))
        votes_a += alpha_a * np.eye(L1)[test_a]
        votes_b += alpha_b * np.eye(L2)[h_b(join(X_test, test_a, L1))]

    for ours, votes in zip(model.predict_proba(X_test), (votes_a, votes_b), strict=True):
        np.testing.assert_allclose(ours, votes / votes.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("density", [0, 1], ids=["dense", "sparse"])
def test_the_decompositions_follow_the_equations(density, monkeypatch):
    monkeypatch.setattr("dsml.rbf.network.SPARSE_MAX_DENSITY", density)
    X, y, X_test = data()
    (a, b), S = y.T, 25 * 6 / (M * L1 * L2)

    model = IndependentClassifier(variant="paper", random_state=0).fit(X, y)
    expected = [network(X, y[:, i], model.estimators_[i], S)(X_test) for i in (0, 1)]
    np.testing.assert_array_equal(model.predict(X_test).T, expected)

    model = CoOccurrenceClassifier(variant="paper", random_state=0).fit(X, y)
    pairs = network(X, a * L2 + b, model.estimator_, S)(X_test)
    np.testing.assert_array_equal(model.predict(X_test).T, divmod(pairs, L2))

    model = LabelStackingClassifier(variant="paper", random_state=0).fit(X, y)
    test_b = network(X, b, model.estimators_[1], S)(X_test)
    test_a = network(join(X, b, L2), a, model.estimators_[0], S)(join(X_test, test_b, L2))
    np.testing.assert_array_equal(model.predict(X_test).T, [test_a, test_b])


def test_the_smaller_set_goes_first_whichever_column_it_is_in():
    X, y, X_test = data()
    given, flipped = (
        DSMLClassifier(n_rounds=3, variant="paper", random_state=0).fit(X, labels)
        for labels in (y, y[:, ::-1])
    )
    np.testing.assert_array_equal(flipped.predict(X_test), given.predict(X_test)[:, ::-1])
    np.testing.assert_array_equal(flipped.estimator_weights_, given.estimator_weights_[:, ::-1])
    np.testing.assert_array_equal(flipped.estimator_errors_, given.estimator_errors_[:, ::-1])
    assert LabelStackingClassifier(variant="paper").fit(X, y[:, ::-1]).first_ == 0


def test_a_far_row_takes_the_outputs_of_its_nearest_centre():
    X, y, _ = data()
    fitted = IndependentClassifier(variant="paper", random_state=0).fit(X, y).estimators_[0].model
    far, net = X[:20] * 1e6, fitted.network_
    nearest = cdist(far, net.centers + net.origin).argmin(axis=1)
    np.testing.assert_allclose(fitted.decision_function(far), 2 * net.weights[nearest] - 1)


@pytest.mark.parametrize("density", [0, 1], ids=["dense", "sparse"])
def test_coinciding_centres_get_the_minimum_norm_weights(density, monkeypatch):
    monkeypatch.setattr("dsml.rbf.network.SPARSE_MAX_DENSITY", density)
    X, y = [[0.0], [0.0], [5.0]], [[0, 0], [1, 0], [2, 0]]
    net = IndependentClassifier(variant="paper").fit(X, y).estimators_[0].model.network_
    H = np.exp(-cdist(X, X, "sqeuclidean") / (25 / 9 * pdist(X, "sqeuclidean").mean()))
    expected = np.linalg.pinv(H / H.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(net.weights, expected, atol=1e-9)
