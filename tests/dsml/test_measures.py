"""Metrics, folds and the theory."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import dsml
from dsml import (
    PairStratifiedKFold,
    all_label_margin,
    generalization_bound,
    margin_loss,
    set_margins,
)
from dsml.groups import identical_rows, merge_groupings
from tests.support import blobs


def test_the_three_accuracies():
    truth = pd.DataFrame({"a": [1, 1, 2, 2], "b": list("xyxy")}, index=[9, 8, 7, 6])
    predicted = [(1, "x"), (1, "x"), (2, "y"), (1, "y")]
    assert dsml.accuracy_a(truth, predicted) == 0.75
    assert dsml.accuracy_b(truth, predicted) == 0.5
    assert dsml.accuracy_all(truth, predicted) == 0.25
    with pytest.raises(ValueError, match="4 rows"):
        dsml.accuracy_all(truth, predicted[:1])


def test_calibration_error_weighs_each_bin_by_its_rows():
    assert dsml.calibration_error([1, 0, 1, 1], [0.95, 0.95, 1.0, 0.6]) == pytest.approx(
        (0.9 + 0.4) / 4
    )


@pytest.mark.filterwarnings("ignore:.*fewer rows than")
@given(
    st.lists(st.tuples(st.integers(0, 3), st.sampled_from("xyz")), min_size=5, max_size=80),
    st.integers(2, 5),
)
def test_folds_partition_the_rows_and_balance_every_pair(y, n_splits):
    splits = list(PairStratifiedKFold(n_splits, random_state=0).split(y, y))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(y)))
    assert all(len(test) and len(train) + len(test) == len(y) for train, test in splits)
    for pair in set(y):
        assert np.ptp([sum(y[row] == pair for row in test) for _, test in splits]) <= 1


def test_a_rare_pair_gives_a_warning():
    y = [(0, 0)] * 10 + [(1, 1)]
    with pytest.warns(UserWarning, match="1 label pair"):
        assert len(list(PairStratifiedKFold().split(y, y))) == 5


def test_groups_stay_whole_and_the_seed_decides_the_rest():
    _, y = blobs(300)
    groups = np.random.default_rng(0).integers(40, size=300).astype(str)
    first, again, other = (
        PairStratifiedKFold(random_state=seed).assign(y, groups) for seed in (0, 0, 1)
    )
    assert all(len(set(first[groups == group])) == 1 for group in groups)
    assert np.ptp(np.bincount(first)) < 12
    assert (first == again).all() and (first != other).any()
    with pytest.raises(ValueError, match="5 folds from 2 groups"):
        PairStratifiedKFold().assign(y, y[:, 1])


def test_groupings_merge_through_shared_rows():
    same = identical_rows(np.array([[0.0], [-0.0], [1], [2], [3]]))
    assert merge_groupings(same, list("abbcd")).tolist() == [0, 0, 0, 1, 2]


def test_margins_of_an_example():
    scores, classes = [[[0.5, 0.3, 0.2]], [[0.9, 0.6]]], [np.array(list("abc")), np.array([7, 8])]
    np.testing.assert_allclose(set_margins(scores, [("a", 7)], classes), [[0.2, 0.3]])
    np.testing.assert_allclose(all_label_margin(scores, [(0, 0)]), [-0.1])


@given(st.data())
def test_the_smaller_set_margin_is_never_below_the_margin_over_all_labels(data):
    scores = [[data.draw(st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=6))] for _ in "ab"]
    y = [[data.draw(st.integers(0, len(row) - 1)) for (row,) in scores]]
    assert set_margins(scores, y).min() >= all_label_margin(scores, y)[0]


def test_the_bound():
    loss = margin_loss([-1, 0.25, 0.5, 3], rho=0.5)
    assert loss == 0.375
    bound = generalization_bound(
        loss, n_samples=1600, n_classes=(16, 5), radius=1, weight_norm=2, rho=0.5, delta=2 / np.e
    )
    assert bound == pytest.approx(0.375 + 8 * 0.1 + 3 / 40)


@pytest.mark.parametrize("unknown", [None, np.nan])
def test_unknown_labels_are_not_scored_and_still_get_a_fold(unknown):
    full = np.array([[a, b] for a in "xy" for b in "pq"] * 6, dtype=object)
    partial = full.copy()
    partial[:12, 0] = unknown
    assert dsml.accuracy_all(partial, full) == 1
    folds = [test for _, test in PairStratifiedKFold(3).split(full, partial)]
    assert sorted(np.concatenate(folds)) == list(range(24))


def test_groups_of_two_columns_are_refused():
    y = np.array([[0, 0], [1, 1]] * 5)
    with pytest.raises(ValueError, match="one value per row"):
        dsml.JointClassifier().fit(y, y, groups=y)
