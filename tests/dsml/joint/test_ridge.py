import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

from dsml.joint import ridge
from dsml.joint.ridge import PENALTIES, ExactRidge, LowRankRidge, fit_tasks

RNG = np.random.default_rng(0)
X, TARGETS = RNG.normal(size=(30, 4)), RNG.normal(size=(30, 3))
WEIGHTS = RNG.uniform(0.2, 2, 30) * (np.arange(30) % 4 != 0)
GROUPS = np.split(np.arange(24), [1, 2, 5, 6])
KERNEL = rbf_kernel(X, gamma=0.3)


@pytest.fixture(params=["float64", "float32"])
def tolerance(request, monkeypatch):
    if request.param == "float64":
        return 1e-8
    monkeypatch.setattr(ridge, "FLOAT32_MIN_ROWS", 1)
    return 1e-4


def test_exact_held_out_scores_equal_weighted_refits(tolerance):
    shortcut = ExactRidge(KERNEL.copy(), TARGETS, WEIGHTS, GROUPS).held_out(0.3)
    for group in GROUPS:
        rest = np.setdiff1d(np.flatnonzero(WEIGHTS), group)
        refit = KernelRidge(0.3, kernel="rbf", gamma=0.3).fit(X[rest], TARGETS[rest], WEIGHTS[rest])
        np.testing.assert_allclose(shortcut[group], refit.predict(X[group]), atol=tolerance)


@pytest.mark.parametrize("repeats", [1, 10])
def test_low_rank_held_out_scores_equal_weighted_refits(tolerance, repeats):
    features, targets = KERNEL[:, :6], np.tile(TARGETS, repeats)
    sizes = np.array([len(group) for group in GROUPS])
    model = LowRankRidge(np.eye(6), features[:24], targets[:24], WEIGHTS[:24], sizes)
    for rows in (slice(10), slice(10, None)):
        model.add_rows(features[rows], targets[rows], WEIGHTS[rows])
    shortcut = model.held_out(0.3)
    for group in GROUPS:
        rest = np.setdiff1d(np.arange(30), group)
        refit = Ridge(0.3 * (1 + 1e-5), fit_intercept=False)
        refit.fit(features[rest], targets[rest], WEIGHTS[rest])
        np.testing.assert_allclose(shortcut[group], refit.predict(features[group]), atol=tolerance)


def test_each_task_gets_the_penalty_that_suits_it():
    targets = np.column_stack([TARGETS[:, 0], KERNEL @ KERNEL[:, :2]])
    model = ExactRidge(KERNEL.copy(), targets, np.ones(30), list(np.arange(30)[:, None]))
    (noisy, smooth), coefficients, _ = fit_tasks(model, targets, np.ones(30), [1, 2], 0.3)
    errors = [((model.held_out(penalty) - targets)[:, 0] ** 2).sum() for penalty in PENALTIES]
    assert smooth < 0.01 < noisy == PENALTIES[np.argmin(errors)]
    for penalty, columns in ((noisy, [0]), (smooth, [1, 2])):
        expected = np.linalg.solve(KERNEL + penalty * np.eye(30), targets[:, columns])
        np.testing.assert_allclose(coefficients[:, columns], expected, atol=1e-8)
