from math import log

import numpy as np
import pytest
import skops.io
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from dsml import DSMLClassifier, RBFNetworkClassifier
from tests.support import blobs

ROW_NUMBERS = np.arange(6.0)[:, None]
LABELS = np.array([[0, 0], [0, 1], [1, 0], [1, 1], [2, 0], [2, 1]])


class Scripted(ClassifierMixin, BaseEstimator):
    """Answers from a script by row number, and records what it was trained on."""

    script = None
    seen = None

    def fit(self, X, y):
        self.answers_ = np.array(next(Scripted.script))
        Scripted.seen.append(X)
        return self

    def predict(self, X):
        return self.answers_[X[:, 0].astype(int)]


class EveryRowOnce(np.random.RandomState):
    """Makes each resample the whole set, and records the weights that it was asked for."""

    def __init__(self):
        super().__init__(0)
        self.weights = []

    def choice(self, n_rows, size, p):
        self.weights.append(p.copy())
        return np.arange(n_rows)


def fit_scripted(answers, **options):
    Scripted.script, Scripted.seen, rng = iter(answers), [], EveryRowOnce()
    return DSMLClassifier(Scripted(), random_state=rng, **options).fit(
        ROW_NUMBERS, LABELS
    ), rng.weights


def test_two_rounds_worked_out_on_paper():
    # Round 1: A is wrong in rows 0 and 1, B in row 1. Round 2: A in row 5, B in rows 2 and 3.
    raw = [1, 1, 1, 0, 0, 0]
    answers = [
        raw,
        [1, 1, 1, 1, 2, 2],
        [0, 0, 0, 1, 0, 1],
        raw,
        [0, 0, 1, 1, 2, 0],
        [0, 1, 1, 0, 0, 1],
    ]
    model, weights = fit_scripted(answers, n_rounds=2, adjustment=1.5)

    np.testing.assert_allclose(model.estimator_errors_, [[2 / 6, 1 / 6], [1 / 6, 2 / 6]])
    # αa = (ln 2 + ln 2) / 3 and αb = ln 5 / 2; then (ln 5 + ln 2) / 3 and ln 2 / 2.
    alphas = [[log(4) / 3, log(5) / 2], [log(10) / 3, log(2) / 2]]
    np.testing.assert_allclose(model.estimator_weights_, alphas)
    # exp(αa) = ∛4 = 1.587401 and exp(αb) = √5 = 2.236068. The other set's miss adds × 1.5.
    np.testing.assert_allclose(
        weights[2], np.array([1.587401, 2.381102, 1, 1, 1, 1]) / 7.968503, rtol=1e-6
    )
    np.testing.assert_allclose(
        weights[3], np.array([1.5, 3.354102, 1, 1, 1, 1]) / 8.854102, rtol=1e-6
    )
    # Round 2 outweighs round 1 for A, and round 1 outweighs round 2 for B.
    assert model.predict(ROW_NUMBERS).T.tolist() == [answers[4], answers[2]]
    np.testing.assert_allclose(
        model.predict_proba(ROW_NUMBERS)[0][0], [log(10) / log(40), log(4) / log(40), 0]
    )


def test_each_learner_sees_the_previous_ones_prediction():
    raw, a = [1, 1, 1, 0, 0, 0], [1, 1, 1, 1, 2, 2]
    fit_scripted([raw, a, LABELS[:, 1]], n_rounds=1, one_hot_scale=3)
    assert Scripted.seen[0].shape == (6, 1)
    np.testing.assert_array_equal(Scripted.seen[1][:, 1:], 3 * np.eye(2)[raw])
    np.testing.assert_array_equal(Scripted.seen[2][:, 1:], 3 * np.eye(3)[a])


def test_without_reuse_two_learners_see_the_features_alone():
    fit_scripted([LABELS[:, 1], LABELS[:, 0]], n_rounds=1, model_reuse=False)
    assert [inputs.shape for inputs in Scripted.seen] == [(6, 1), (6, 1)]


def test_a_perfect_round_counts_as_half_a_mistake_and_boosting_goes_on():
    model, _ = fit_scripted([LABELS[:, 1], *LABELS.T] * 2, n_rounds=2)
    np.testing.assert_allclose(model.estimator_weights_, [[log(22) / 3, log(11) / 2]] * 2)


def test_a_round_worse_than_chance_stops_and_is_kept_only_if_first():
    good, bad = [LABELS[:, 1], *LABELS.T], [LABELS[:, 1], LABELS[:, 0], 1 - LABELS[:, 1]]
    assert fit_scripted(good + bad + good)[0].estimator_errors_.tolist() == [[0, 0]]
    alone, _ = fit_scripted(bad + good)
    assert alone.estimator_weights_.tolist() == [[1, 1]]
    assert alone.predict(ROW_NUMBERS)[:, 1].tolist() == bad[2].tolist()


def test_stages_equal_shorter_fits():
    X, y = blobs(noise=2)
    stages = list(DSMLClassifier(n_rounds=4, random_state=1).fit(X, y).staged_predict(X))
    assert len(stages) == 4
    for rounds in (2, 4):
        shorter = DSMLClassifier(n_rounds=rounds, random_state=1).fit(X, y)
        np.testing.assert_array_equal(stages[rounds - 1], shorter.predict(X))


@pytest.mark.parametrize(
    "learner",
    [SVC(), KNeighborsClassifier(), make_pipeline(StandardScaler(), LogisticRegression())],
)
def test_any_classifier_can_be_the_base_learner(learner):
    X, y = blobs()
    assert (
        DSMLClassifier(learner, n_rounds=3, random_state=0)
        .fit(X[:120], y[:120])
        .score(X[120:], y[120:])
        > 0.9
    )


@pytest.mark.parametrize("n_features", [10, 200])
def test_the_short_cut_is_as_accurate_as_real_resamples(n_features):
    class PlainPath(RBFNetworkClassifier):
        pass

    X, y = blobs(1200, n_features, noise=n_features**0.5 / 2)
    fast, plain = (
        DSMLClassifier(learner, one_hot_scale="auto", random_state=0)
        .fit(X[:400], y[:400])
        .score(X[400:], y[400:])
        for learner in (None, PlainPath())
    )
    assert 0.5 < plain < 0.95
    assert fast == pytest.approx(plain, abs=0.04)


@pytest.mark.parametrize(
    "options",
    [
        {"n_rounds": 0},
        {"adjustment": 0.9},
        {"one_hot_scale": "big"},
        {"model_reuse": "no"},
        {"variant": "theirs"},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        DSMLClassifier(**options).fit(*blobs())


@pytest.mark.parametrize("n_features", [10, 200])
def test_shared_work_at_prediction_equals_asking_each_learner(n_features, monkeypatch):
    X, y = blobs(400, n_features, noise=n_features**0.5 / 2)
    model = DSMLClassifier(n_rounds=3, one_hot_scale="auto", random_state=0).fit(X[:200], y[:200])
    monkeypatch.setattr("dsml.geometry.BLOCK_CELLS", 1500)
    shared = model.predict_proba(X[200:])
    monkeypatch.setattr("dsml.rows.is_builtin_network", lambda estimator: False)
    for ours, expected in zip(shared, model.predict_proba(X[200:]), strict=True):
        np.testing.assert_array_equal(ours, expected)


def test_a_saved_ensemble_holds_its_training_rows_once():
    X, y = blobs(200, 1000, noise=10)
    model = DSMLClassifier(random_state=0).fit(X, y)
    stored = skops.io.dumps(model)
    loaded = skops.io.loads(stored, trusted=skops.io.get_untrusted_types(data=stored))
    rows = [learners.a.model.network_.centers.rows for learners in loaded.estimators_]
    assert rows[0] is rows[-1]
    assert len(stored) < 4 * rows[0].nbytes
    np.testing.assert_array_equal(loaded.predict_proba(X)[0], model.predict_proba(X)[0])
