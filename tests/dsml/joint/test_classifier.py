import numpy as np
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from dsml import JointClassifier, calibration_error
from dsml.joint.trees import Forest
from tests.support import blobs

X, Y = blobs(1500, noise=1.6)
TRAIN, TEST = slice(0, 400), slice(400, None)


def kernel_only(**options):
    return JointClassifier(["kernel"], random_state=0, **options)


@pytest.fixture(scope="module")
def model():
    return JointClassifier(random_state=0).fit(X[TRAIN], Y[TRAIN])


def test_pair_probabilities_are_calibrated(model):
    pairs, probabilities = model.predict_top_k(X[TEST], 1)
    correct = (pairs[:, 0] == Y[TEST]).all(axis=1)
    assert 0.5 < correct.mean() < 0.9
    assert calibration_error(correct, probabilities[:, 0]) < 0.05


def test_all_predictions_agree_with_the_pair_grid(model):
    rows = X[TEST][:50]
    grid = model.predict_pair_proba(rows)
    np.testing.assert_allclose(grid.sum(axis=(1, 2)), 1)
    np.testing.assert_allclose(model.predict_proba(rows)[0], grid.sum(axis=2))
    pairs, probabilities = model.predict_top_k(rows, 4)
    np.testing.assert_array_equal(pairs[:, 0], model.predict(rows))
    np.testing.assert_allclose(probabilities, -np.sort(-grid.reshape(50, -1))[:, :4])
    np.testing.assert_allclose(
        model.predict_proba_given(rows, a=2), grid[:, 2] / grid[:, 2].sum(axis=1)[:, None]
    )
    known = Y[TEST][:50, 1]
    np.testing.assert_array_equal(
        model.predict_given(rows, b=known), grid[np.arange(50), :, known].argmax(axis=1)
    )
    with pytest.raises(ValueError, match="Unknown label 7"):
        model.predict_given(rows, a=7)


def test_does_not_depend_on_the_features_scales():
    scaled = X * np.logspace(-6, 6, 8) + 1e4 * np.logspace(-6, 6, 8)
    plain, other = (
        kernel_only().fit(Z[TRAIN], Y[TRAIN]).predict_pair_proba(Z[TEST]) for Z in (X, scaled)
    )
    np.testing.assert_allclose(other, plain, atol=1e-3)


@pytest.mark.parametrize("n_features", [20, 200])
def test_predicts_a_pair_that_it_never_saw(n_features):
    features, y = blobs(500, n_features, noise=n_features**0.5 / 6, sizes=(4, 3))
    unseen = (y == [1, 2]).all(axis=1)
    fitted = JointClassifier(random_state=0).fit(features[~unseen], y[~unseen])
    assert fitted.score(features[unseen], y[unseen]) > 0.7


def test_pairs_that_do_not_occur_are_set_back_whatever_the_frequency_counts():
    features, y = blobs(900, 6, noise=2.0, sizes=(4, 3))
    occurs = y.sum(axis=1) % 2 == 0
    fitted = kernel_only().fit(features[occurs][:300], y[occurs][:300])
    grid = fitted.predict_pair_proba(features[occurs][300:])
    assert fitted.unseen_penalty_ > 3
    assert 0 < grid[:, fitted.pair_counts_ == 0].sum(axis=1).mean() < 0.03


def test_without_the_penalty_new_pairs_are_found_in_noisy_data():
    features, y = blobs(900, 20, noise=1.5, sizes=(4, 3))
    unseen = (y == [1, 2]).all(axis=1)
    high, without = (
        kernel_only(unseen_penalty=penalty)
        .fit(features[~unseen], y[~unseen])
        .score(features[unseen], y[unseen])
        for penalty in (8, 0)
    )
    assert without > high + 0.3


def test_forbidden_pairs_are_never_predicted():
    fitted = kernel_only(forbidden_pairs=[(0, 1), (2, 0)]).fit(X[TRAIN], Y[TRAIN])
    grid = fitted.predict_pair_proba(X[TEST])
    assert grid[:, 0, 1].max() == grid[:, 2, 0].max() == 0
    assert fitted.predict_top_k(X[:5], 99)[0].shape == (5, 4, 2)
    assert set(fitted.predict_given(X[TEST], a=0)) == {0}
    with pytest.warns(UserWarning, match="has a label not in y"):
        kernel_only(forbidden_pairs=[("typo", 1)]).fit(X[TRAIN], Y[TRAIN])


def test_own_estimators_are_weighed_by_out_of_sample_skill():
    # The tree is perfect on its training rows, and poor on others.
    estimators = [DecisionTreeClassifier(), DummyClassifier(), LogisticRegression(), LinearSVC()]
    fitted = JointClassifier(estimators, random_state=0).fit(X[TRAIN], Y[TRAIN])
    tree, _, logistic, svc = fitted.weights_[:-1].reshape(4, 3).sum(axis=1)
    assert logistic + svc > 4 * tree


def test_trees_find_a_threshold_that_the_kernel_blurs():
    features = np.random.default_rng(0).normal(size=(900, 15))
    y = np.column_stack([np.digitize(features[:, 0], [-0.5, 0.5]), features[:, 1] > 0])
    both, kernel = (
        m.fit(features[:300], y[:300]).score(features[300:], y[300:])
        for m in (JointClassifier(random_state=0), kernel_only())
    )
    assert both > 0.97 > kernel + 0.05


@pytest.mark.parametrize(
    ("estimators", "n_features"), [(None, 10), (["kernel"], 200), ([DecisionTreeClassifier()], 10)]
)
def test_groups_keep_it_from_trusting_what_it_memorised(estimators, n_features):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 5)
    features = rng.normal(size=(60, n_features))[groups] + rng.normal(0, 0.05, (300, n_features))
    y, strangers = rng.integers(2, size=(60, 2))[groups], rng.normal(size=(200, n_features))

    def confidence(**fit):
        fitted = JointClassifier(estimators, random_state=0).fit(features, y, **fit)
        return fitted.predict_top_k(strangers, 1)[1].mean()

    assert confidence(groups=groups) < 0.45 < confidence()


def test_the_flat_forest_votes_like_its_trees():
    trees = [
        DecisionTreeClassifier(max_depth=depth, random_state=0).fit(X[TRAIN], Y[TRAIN, 0])
        for depth in (1, None)
    ]
    expected = np.column_stack([tree.predict(X[TEST]) for tree in trees])
    np.testing.assert_array_equal(
        Forest.from_trees(trees, 3).votes(X[TEST].astype(np.float32)), expected
    )


def test_a_regression_tree_on_one_hot_labels_votes_like_a_classifier():
    features, codes = X[TRAIN], np.unique(Y[TRAIN, 0], return_inverse=True)[1]
    weights = np.random.default_rng(0).uniform(0.5, 2, len(codes))
    options = {"max_depth": 2, "random_state": 0}
    trees = [
        DecisionTreeClassifier(**options).fit(features, codes, weights),
        DecisionTreeRegressor(**options).fit(features, np.eye(3)[codes], weights),
    ]
    votes = Forest.from_trees(trees, 3).votes(X[TEST].astype(np.float32))
    assert len(set(votes[:, 0])) > 1
    np.testing.assert_array_equal(votes[:, 0], votes[:, 1])


def test_wide_features_in_mixed_units_are_still_learnt():
    features, y = blobs(900, 200, noise=4)
    plain, mixed = (
        kernel_only().fit(Z[:500], y[:500]).score(Z[500:], y[500:])
        for Z in (features, features * np.logspace(-6, 6, 200))
    )
    assert mixed > plain - 0.03 > 0.8


@pytest.mark.parametrize("thresholds", [False, True])
def test_on_larger_tables_trees_are_grown_only_if_they_help(thresholds, monkeypatch):
    monkeypatch.setattr("dsml.joint.stacking.MAX_CELLS_WITHOUT_TRIAL", 1000)
    monkeypatch.setattr("dsml.joint.trees.N_TREES", 10)
    features, y = blobs(400, 30, noise=2.5)
    if thresholds:
        y = features[:, :2] > 0
    assert (
        len(JointClassifier(random_state=0).fit(features, y).model_.scorers) == 2 + 2 * thresholds
    )
