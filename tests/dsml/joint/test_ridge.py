import numpy as np
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

from dsml.joint import ridge
from dsml.joint.ridge import PENALTIES, fit_tasks, solve_ridge

RNG = np.random.default_rng(0)
X, TARGETS = RNG.normal(size=(30, 4)), RNG.normal(size=(30, 3))
WEIGHTS = RNG.uniform(0.2, 2, 30) * (np.arange(30) % 4 != 0)
GROUPS = np.split(np.arange(6, 30), [1, 2, 5, 6])
SIZES = np.array([len(group) for group in GROUPS])
KERNEL = rbf_kernel(X, gamma=0.3)


@pytest.fixture(params=["float64", "float32"])
def tolerance(request, monkeypatch):
    if request.param == "float64":
        return 1e-8
    monkeypatch.setattr(ridge, "FLOAT32_MIN_ROWS", 1)
    return 1e-4


def kernel(rows, columns):
    return KERNEL[rows, columns].copy()


@pytest.mark.parametrize("panel_width", [4, 6, 29, 30, 1024])
def test_held_out_scores_equal_weighted_refits(tolerance, panel_width, monkeypatch):
    monkeypatch.setattr(ridge, "PANEL_WIDTH", panel_width)
    coefficients, shortcut = solve_ridge(kernel, TARGETS, WEIGHTS, SIZES, 0.3)
    whole = KernelRidge(0.3, kernel="rbf", gamma=0.3).fit(X, TARGETS, WEIGHTS)
    np.testing.assert_allclose(KERNEL @ coefficients, whole.predict(X), atol=tolerance)
    for group in GROUPS:
        rest = np.setdiff1d(np.flatnonzero(WEIGHTS), group)
        refit = KernelRidge(0.3, kernel="rbf", gamma=0.3).fit(X[rest], TARGETS[rest], WEIGHTS[rest])
        np.testing.assert_allclose(shortcut[group - 6], refit.predict(X[group]), atol=tolerance)


def test_each_task_gets_the_penalty_that_suits_it():
    targets = np.column_stack([TARGETS[:, 0], KERNEL @ KERNEL[:, :2]])
    ones = np.ones(30, int)
    (noisy, smooth), coefficients, _ = fit_tasks(KERNEL, targets, ones, ones, [1, 2], 0.3)
    held_out = (solve_ridge(kernel, targets, ones, ones, penalty)[1] for penalty in PENALTIES)
    errors = [((scores - targets)[:, 0] ** 2).sum() for scores in held_out]
    assert smooth < 0.01 < noisy == PENALTIES[np.argmin(errors)]
    for penalty, columns in ((noisy, [0]), (smooth, [1, 2])):
        expected = np.linalg.solve(KERNEL + penalty * np.eye(30), targets[:, columns])
        np.testing.assert_allclose(coefficients[:, columns], expected, atol=1e-8)
