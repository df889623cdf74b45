import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

from dsml import (
    BPMLL,
    MLKNN,
    MLRBF,
    CoOccurrenceClassifier,
    IndependentClassifier,
    LabelStackingClassifier,
    RankSVM,
)
from dsml.multilabel.bpmll import ranking_loss_gradient
from tests.support import blobs


def indicators(y):
    return np.hstack([np.eye(3, dtype=bool)[y[:, 0]], np.eye(2, dtype=bool)[y[:, 1]]])


def test_only_cooccurrence_cannot_predict_an_unseen_pair():
    X, y = blobs(400, noise=0.3)
    unseen = (y == [0, 0]).all(axis=1)
    learner = LinearSVC()
    assert (
        CoOccurrenceClassifier(learner).fit(X[~unseen], y[~unseen]).score(X[unseen], y[unseen]) == 0
    )
    assert (
        IndependentClassifier(learner).fit(X[~unseen], y[~unseen]).score(X[unseen], y[unseen]) > 0.3
    )


@pytest.mark.parametrize(("first", "widths"), [("a", [8, 11]), ("b", [10, 8])])
def test_stacking_feeds_the_first_set_to_the_other(first, widths):
    model = LabelStackingClassifier(DecisionTreeClassifier(), first=first).fit(*blobs())
    assert [learner.model.n_features_in_ for learner in model.estimators_] == widths


def test_mlknn_follows_the_definition_with_duplicate_rows():
    X, y = blobs(40, noise=2)
    X, y, k = np.vstack([X, X[:5]]), np.vstack([y, y[:5]]), 4
    relevant, query = indicators(y), blobs(10, noise=2, seed=1)[0]
    distances = cdist(X, X) + np.diag(np.full(len(X), np.inf))
    own_votes = relevant[distances.argsort(axis=1)[:, :k]].sum(axis=1)
    query_votes = relevant[cdist(query, X).argsort(axis=1)[:, :k]].sum(axis=1)
    expected = np.empty((10, 5))
    for (row, label), j in np.ndenumerate(query_votes):
        has = relevant[:, label]
        prior = (1 + has.sum()) / (2 + len(X))
        yes, no = (
            (1 + (own_votes[among, label] == j).sum()) / (k + 1 + among.sum())
            for among in (has, ~has)
        )
        expected[row, label] = prior * yes / (prior * yes + (1 - prior) * no)
    np.testing.assert_allclose(np.hstack(MLKNN(k).fit(X, y).decision_function(query)), expected)


def test_mlrbf_has_centres_for_each_label():
    X, y = blobs(500)
    expected = np.ceil(0.01 * indicators(y).sum(axis=0)).sum()
    assert len(MLRBF().fit(X, y).network_.centers) == expected


def test_bpmll_descends_the_papers_loss():
    relevant = indicators(np.array([[1, 0]]))[0]
    outputs = np.random.default_rng(0).uniform(-1, 1, 5)

    def loss(c):
        return np.mean([np.exp(-(good - bad)) for good in c[relevant] for bad in c[~relevant]])

    gradient = ranking_loss_gradient(outputs[None], relevant[None])[0]
    np.testing.assert_allclose(gradient, approx_fprime(outputs, loss), atol=1e-6)
    assert BPMLL(n_epochs=1).fit(*blobs(d=19)).coefs_[0].shape == (19, 4)


@pytest.mark.parametrize(("n_rows", "n_features"), [(80, 6), (20, 50)])
def test_ranksvm_reaches_the_optimum_of_an_independent_solver(n_rows, n_features):
    X, y = blobs(n_rows, n_features, noise=2)
    relevant = indicators(y)
    # Each ranking is one row of an ordinary SVM; a large constant leaves the biases all but free.
    rankings = [
        (i, good, bad)
        for i in range(n_rows)
        for good in np.flatnonzero(relevant[i])
        for bad in np.flatnonzero(~relevant[i])
    ]
    rows = np.array(
        [
            np.outer(np.eye(5)[good] - np.eye(5)[bad], [*X[i], 10]).ravel()
            for i, good, bad in rankings
        ]
    )
    signs = np.resize([1, -1], len(rows))
    svm = LinearSVC(
        C=1 / 6, loss="hinge", fit_intercept=False, max_iter=10**6, tol=1e-5, random_state=0
    )
    reference = svm.fit(rows * signs[:, None], signs).coef_.reshape(5, -1)

    def objective(weights):
        return (weights[:, :-1] ** 2).sum() / 2 + np.maximum(
            0, 1 - rows @ weights.ravel()
        ).sum() / 6

    model = RankSVM().fit(X, y)
    assert objective(np.column_stack([model.coef_, model.intercept_ / 10])) < 1.02 * objective(
        reference
    )
