"""Ranking labelled items by how likely it is that one of their labels is wrong."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

COLUMNS = ["id", "a", "b", "suggested_a", "suggested_b", "doubt"]
# The share of labels that is assumed to be wrong. It scales the doubts, and hardly moves the order.
ERROR_RATE = 0.05


def doubt_table(
    ids: np.ndarray, given: np.ndarray, suggested: np.ndarray, doubt: np.ndarray
) -> pd.DataFrame:
    """Return a table with `COLUMNS`, most doubtful first, indexed by each item's place in `ids`.

    `given` and `suggested` hold a pair of labels per item. An unknown label becomes "".
    """
    labels = pd.DataFrame(np.column_stack([given, suggested]), columns=COLUMNS[1:5])
    table = labels.fillna("").assign(id=ids, doubt=doubt)[COLUMNS]
    return table.sort_values("doubt", ascending=False, kind="stable")


def label_doubt(
    codes: np.ndarray, probabilities: Sequence[np.ndarray], given_probability: np.ndarray
) -> np.ndarray:
    """Return the probability that an item has a wrong label, by Bayes' rule.

    Each label is assumed to be wrong at `ERROR_RATE`, and then to be any other class of its set.
    So an item is most doubtful when changing just one label gives a pair that the model believes
    in. If the model disputes both labels, it is more often the model that is wrong.

    All probabilities must come from a model that was not trained on the item.

    Parameters
    ----------
    codes : ndarray of shape (n_items, 2)
        The class numbers of the given labels; -1 where a label is unknown.
    probabilities : two ndarrays of shape (n_items, n_classes)
        The class probabilities of each set.
    given_probability : ndarray of shape (n_items,)
        The probability of the given pair, or of the one label that is known.
    """
    rows, both_right = np.arange(len(codes)), given_probability.astype(float)
    a_right, b_right = (
        np.where(code < 0, 1.0, values[rows, code].astype(float))
        for code, values in zip(codes.T, probabilities, strict=True)
    )
    # The odds that a true class was recorded as one particular other class.
    slip_a, slip_b = (
        ERROR_RATE / (1 - ERROR_RATE) / max(values.shape[1] - 1, 1) for values in probabilities
    )
    wrong = (
        slip_a * (b_right - both_right).clip(0)
        + slip_b * (a_right - both_right).clip(0)
        + slip_a * slip_b * (1 - a_right - b_right + both_right).clip(0)
    )
    return wrong / (wrong + both_right)
