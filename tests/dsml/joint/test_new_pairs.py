import numpy as np
import pytest

from dsml import JointClassifier
from dsml.joint import additive
from tests.support import blobs

X, Y = blobs(3000, 20, noise=1.8, sizes=(5, 4))
IS_HIDDEN = np.isin(4 * Y[:, 0] + Y[:, 1], [1, 6, 15])
TRAIN = np.flatnonzero(~IS_HIDDEN)[:500]
SEEN, NEW = (np.setdiff1d(np.flatnonzero(rows), TRAIN) for rows in (~IS_HIDDEN, IS_HIDDEN))


def fitted(y=Y, groups=None, **options):
    model = JointClassifier(["kernel"], random_state=0, **options)
    return model.fit(X[TRAIN], y[TRAIN], groups)


def mass_on_unseen(model, rows):
    return model.predict_pair_proba(X[rows])[:, model.pair_counts_ == 0].sum(axis=1).mean()


@pytest.mark.parametrize("share", [0.1, 0.5])
@pytest.mark.parametrize("options", [{}, {"groups": np.arange(500) % 6}, {"max_rank": 300}])
def test_unseen_pairs_get_about_the_share_that_they_have(share, options):
    model = fitted(new_pairs=share, **options)
    mass = share * mass_on_unseen(model, NEW) + (1 - share) * mass_on_unseen(model, SEEN)
    assert mass == pytest.approx(share, abs=0.07)


def test_new_pairs_are_found_and_a_small_share_costs_little():
    never, default, few, half = (fitted(new_pairs=share) for share in (0, None, 0.1, 0.5))
    assert 0.2 < default.score(X[NEW], Y[NEW]) < 0.7 < half.score(X[NEW], Y[NEW])
    assert default.score(X[SEEN], Y[SEEN]) > never.score(X[SEEN], Y[SEEN]) - 0.01
    assert few.score(X[SEEN], Y[SEEN]) > never.score(X[SEEN], Y[SEEN]) - 0.03
    seen = default.pair_counts_ > 0
    before, after = (m.predict_pair_proba(X[SEEN])[:, seen] for m in (default, half))
    np.testing.assert_allclose(after / after.sum(1)[:, None], before / before.sum(1)[:, None])


def test_where_few_pairs_exist_unfamiliar_rows_keep_to_them():
    X, y = blobs(6000, 30, noise=1.0, sizes=(8, 8))
    exists = np.isin(y[:, 1] - y[:, 0], [0, 4])
    X, y = X[exists], y[exists]
    blurred = X[400:] + np.random.default_rng(0).normal(0, 2, X[400:].shape)
    never, default, few = (
        JointClassifier(["kernel"], random_state=0, new_pairs=share)
        .fit(X[:400], y[:400])
        .score(blurred, y[400:])
        for share in (0, None, 0.1)
    )
    assert never - default < (never - few) / 3


def test_a_forbidden_pair_or_a_share_of_zero_wins():
    grid = fitted(new_pairs=0.9, forbidden_pairs=[(0, 1)]).predict_pair_proba(X[NEW])
    assert grid[:, 0, 1].max() == 0 < grid[:, 1, 2].mean()
    assert mass_on_unseen(fitted(new_pairs=0), NEW) == 0


def test_partial_labels_and_a_rare_class():
    y = Y.astype(object)
    y[::3, 0], y[1::3, 1], y[TRAIN[2]] = None, None, (9, 0)
    assert fitted(y, new_pairs=0.5).score(X[NEW], Y[NEW]) > 0.5


def test_it_works_where_no_pair_can_be_held_out():
    y = np.column_stack([Y[:, 0], Y[:, 0] % 2])
    assert (
        fitted(y, new_pairs=0.1).score(X[SEEN], y[SEEN]) > fitted(y).score(X[SEEN], y[SEEN]) - 0.03
    )


@pytest.mark.parametrize(
    "options",
    [{"new_pairs": 1}, {"new_pairs": "0.5"}, {"unseen_penalty": 0}, {"estimators": ["trees"]}],
)
def test_settings_that_cannot_work_are_refused(options):
    with pytest.raises(ValueError, match="new_pairs"):
        JointClassifier(**{"new_pairs": 0.5} | options).check_params()


def test_the_additive_means_leave_rows_out_as_if_fitted_without_them():
    gone = np.arange(10, 30)
    kept = np.delete(np.arange(200), gone)
    slopes, bias = additive.fit_scores(X[kept], Y[kept], (5, 4))
    found = additive.held_out_scores(X[:200], Y[:200], (5, 4), [(gone[3:6], gone)])
    np.testing.assert_allclose(np.hstack(found), X[gone[3:6]] @ slopes + bias, atol=1e-6)
