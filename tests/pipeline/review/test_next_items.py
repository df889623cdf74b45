import numpy as np

from pipeline.review.next_items import pick_items


def test_picks_are_uncertain_and_unlike_each_other():
    # Four tight clusters of five rows. The first is the least certain, and the last is certain.
    cluster = np.repeat(np.arange(4), 5)
    X = np.eye(4)[cluster] * [1000, 1, 1, 1] + np.random.default_rng(0).normal(0, 0.01, (20, 4))
    X[:, 3] = np.nan
    picks = pick_items(X, np.array([0.2, 0.4, 0.6, 0.99])[cluster], 3)
    assert cluster[picks].tolist() == [0, 1, 2]


def test_copies_are_picked_once_even_if_that_leaves_too_few():
    X = np.array([[0.0], [1], [0], [1], [2]])
    assert pick_items(X, np.array([0.5, 0.4, 0.5, 0.4, 0.9]), 50).tolist() == [1, 0, 4]
