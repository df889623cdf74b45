import numpy as np
import pytest
from sklearn.base import clone

from dsml import JointClassifier

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(4, 40)), RNG.normal(size=(3, 40))
Y = np.column_stack([RNG.integers(4, size=1400), RNG.integers(3, size=1400)])
X = A[Y[:, 0]] + B[Y[:, 1]] + RNG.normal(0, 2, (1400, 40))
TEST = slice(400, None)


def prototypes(a=A, b=B):
    return {(i, j): 3.5 * (a[i] + b[j]) for i in range(4) for j in range(3)}


def fitted(rows, vectors, y=Y, **options):
    model = JointClassifier(["kernel"], random_state=0, prototypes=vectors, **options)
    return clone(model).fit(X[rows], y[rows])


def score(count, vectors):
    starts = range(0, 400, max(count, 80))
    return np.mean([fitted(slice(s, s + count), vectors).score(X[TEST], Y[TEST]) for s in starts])


def test_without_labels_the_prototypes_decide():
    unit = X[TEST] / np.linalg.norm(X[TEST], axis=1, keepdims=True)
    odds = np.exp(unit @ np.array(list(prototypes().values())).T)
    for rows, y in ((slice(0), Y), (slice(5), np.full((5, 2), None))):
        grid = fitted(rows, prototypes(), y, class_weight="balanced").predict_pair_proba(X[TEST])
        np.testing.assert_allclose(grid.reshape(-1, 12), odds / odds.sum(1)[:, None], atol=1e-5)


@pytest.mark.parametrize("count", [1, 2, 5, 25, 200])
def test_labels_do_not_spoil_good_prototypes(count):
    assert score(count, prototypes()) > score(0, prototypes()) - 0.02 > 0.8


@pytest.mark.parametrize("count", [25, 200])
def test_wrong_prototypes_do_not_spoil_the_labels(count):
    assert score(count, prototypes(np.roll(A, 1, 0), np.roll(B, 1, 0))) > score(count, None) - 0.02


def test_each_set_gets_its_own_weight():
    weight_a, weight_b, _ = fitted(slice(100), prototypes(b=np.roll(B, 1, 0))).prototype_weights_
    assert weight_a > 0.25 and weight_b < 0.05


@pytest.mark.parametrize("options", [{}, {"new_pairs": 0.2}])
def test_a_named_class_without_rows_is_predicted(options):
    model = fitted(np.flatnonzero(Y[:400, 0] != 3), prototypes(), **options)
    absent = np.flatnonzero(Y[:, 0] == 3)
    assert model.classes_[0].tolist() == [0, 1, 2, 3]
    assert model.score(X[absent], Y[absent]) > 0.8 < model.score(X[TEST], Y[TEST])


def test_a_named_pair_without_rows_is_predicted_unless_it_is_forbidden():
    is_new = (Y == [1, 2]).all(axis=1)
    rows = np.flatnonzero(~is_new[:50])
    models = (fitted(rows, vectors, new_pairs=0.03) for vectors in (prototypes(), None))
    named, plain = (model.score(X[is_new], Y[is_new]) for model in models)
    assert named > plain + 0.03 > 0.8
    model = fitted(rows, prototypes(), forbidden_pairs=[(1, 2)])
    assert model.predict_pair_proba(X[is_new])[:, 1, 2].max() == 0


def test_labels_of_one_set_alone_and_other_columns():
    y = Y.astype(object)
    y[:, 1] = None
    model = JointClassifier(prototypes=prototypes(), prototype_columns=(2, 42))
    wider = np.hstack([np.full((len(X), 2), 1e3), X])
    assert model.fit(wider[:50], y[:50]).score(wider[TEST], Y[TEST]) > 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prototypes": {(0, 0): A[0]}}, r"no vector for the pair \(0, 1\)"),
        ({"prototypes": prototypes(), "prototype_columns": (0, 39)}, "as long as"),
        ({"prototypes": A}, "must be a dict"),
        ({"prototype_columns": (0, 40)}, "no effect"),
    ],
)
def test_prototypes_that_do_not_fit_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        JointClassifier(**options).fit(X[:50], Y[:50])
