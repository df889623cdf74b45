import numpy as np
import pytest

from pipeline.review.doubt import ERROR_RATE, label_doubt


@pytest.mark.parametrize("given", [(0, 0), (3, 1), (2, -1), (-1, 2)])
def test_doubt_is_the_posterior_of_a_wrong_label(given):
    pairs = np.random.default_rng(0).dirichlet(np.full(12, 0.3), 20).reshape(20, 4, 3)
    # For each true class: whether the given label fits it, and the chance of being given.
    fits = [
        (np.arange(size) == code) | (code < 0) for size, code in zip((4, 3), given, strict=True)
    ]
    chances = [np.where(fit, 1 - ERROR_RATE, ERROR_RATE / (len(fit) - 1)) for fit in fits]
    posterior, right = pairs * np.outer(*chances), np.outer(*fits)
    doubt = label_doubt(
        np.tile(given, (20, 1)), [pairs.sum(2), pairs.sum(1)], pairs[:, right].sum(1)
    )
    np.testing.assert_allclose(doubt, posterior[:, ~right].sum(1) / posterior.sum((1, 2)))
