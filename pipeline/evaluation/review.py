"""Ranking labelled items by how likely it is that one of their labels is wrong."""

import numpy as np
import pandas as pd

COLUMNS = ["id", "a", "b", "suggested_a", "suggested_b", "doubt"]


def doubt_table(
    ids: np.ndarray, given: np.ndarray, suggested: np.ndarray, probability: np.ndarray
) -> pd.DataFrame:
    """Return a table with `COLUMNS`, in the order of `ids`. An unknown label is "".

    `given` and `suggested` hold a pair of labels per item. Doubt is 1 - `probability`.
    """
    labels = pd.DataFrame(np.column_stack([given, suggested]), columns=COLUMNS[1:5])
    return labels.fillna("").assign(id=ids, doubt=np.clip(1 - probability, 0, 1))[COLUMNS]


def rank_by_doubt(
    ids: np.ndarray, given: np.ndarray, suggested: np.ndarray, given_probability: np.ndarray
) -> pd.DataFrame:
    """Return the `doubt_table`, most doubtful first. Its index gives each item's place in `ids`.

    `given_probability` is the probability of each item's own pair of labels, from a model that
    was not trained on the item. Because it is the pair's, a label also becomes doubtful when it
    rarely occurs with the item's other label.
    """
    # Sorting by the probability keeps apart tiny values, whose doubts would all round to 1.
    order = np.argsort(given_probability, kind="stable")
    return doubt_table(ids, given, suggested, given_probability).iloc[order]
