import numpy as np
import pytest

from pipeline.review.doubt import ERROR_RATE, label_doubt


@pytest.mark.parametrize("unknown", [None, 0, 1])
def test_doubt_is_the_posterior_of_a_wrong_label(unknown):
    rng = np.random.default_rng(0)
    by_set = [rng.dirichlet(np.full(size, 0.3), 60) for size in (4, 3)]
    given = np.column_stack([rng.choice(4, 60, p=[0.6, 0.2, 0.1, 0.1]), rng.integers(3, size=60)])
    if unknown is not None:
        given[:, unknown] = -1
    # For each item and true class: whether the given label fits it, and the chance of being given.
    fits, chances = [], []
    for codes, size in zip(given.T, (4, 3), strict=True):
        shares = np.bincount(codes.clip(0), minlength=size) / 60
        fits.append((np.arange(size) == codes[:, None]) | (codes[:, None] < 0))
        slips = ERROR_RATE * shares[codes, None] / (1 - shares).clip(1e-9)
        chances.append(np.where(fits[-1], 1 - ERROR_RATE, slips))
    pairs, chance, right = (a[:, :, None] * b[:, None] for a, b in (by_set, chances, fits))
    doubt = label_doubt(given, by_set, (pairs * right).sum((1, 2)))
    expected = (pairs * chance * ~right).sum((1, 2)) / (pairs * chance).sum((1, 2))
    np.testing.assert_allclose(doubt, expected, rtol=1e-5)
