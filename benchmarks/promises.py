"""Simulations, on generated answers, of what `--precision` and the interval of a gain promise."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr, ndtri

from benchmarks.measure import print_table
from pipeline.evaluation.scores import paired_difference
from pipeline.models.acceptance import AcceptanceCurve

N_RUNS, PRECISION = 400, 0.95
# The number of groups, their size, and the share of the luck that a group's items have in common.
SETTINGS = {
    "Independent items": (1000, 1, 0.0),
    "10 speakers": (10, 54, 0.1),
    "50 strongly correlated groups": (50, 20, 0.7),
    "200 items, each with 4 copies": (200, 5, 1.0),
}


def answers(rng: np.random.Generator, n_groups: int, size: int, shared: float) -> tuple:
    """Confidences that are calibrated over all groups, and whether each answer is right."""
    groups = np.repeat(np.arange(n_groups), size)
    confidence = rng.beta(4, 0.35, len(groups))
    if shared == 1:
        confidence = confidence[groups]
    luck = shared**0.5 * rng.normal(size=n_groups)[groups]
    luck += (1 - shared) ** 0.5 * rng.normal(size=len(groups))
    return confidence, 1.0 * (luck < ndtri(confidence)), groups


def precision_rows() -> Iterator[list[str]]:
    rng = np.random.default_rng(0)
    population = rng.beta(4, 0.35, 200_000)
    for name, setting in SETTINGS.items():
        missed, accepted = [], []
        for _ in range(N_RUNS):
            curve = AcceptanceCurve.fit(*answers(rng, *setting))
            place = curve.place_of(PRECISION)
            kept = population[population >= (np.inf if place is None else curve.thresholds[place])]
            missed.append(len(kept) > 0 and kept.mean() < PRECISION)
            accepted.append(len(kept) / len(population))
        yield [name, f"{np.mean(missed):.1%}", f"{np.mean(accepted):.0%}"]


def gain_rows() -> Iterator[list[str]]:
    rng = np.random.default_rng(0)
    for n_groups, size, wins, losses in [
        (300, 1, 0.01, 0),
        (300, 1, 0.02, 0.01),
        (10, 54, 0.1, 0.05),
    ]:
        groups, covered = np.repeat(np.arange(n_groups), size), []
        for _ in range(5 * N_RUNS):
            luck = ndtr(
                0.3 * rng.normal(size=n_groups)[groups] + 0.91**0.5 * rng.normal(size=len(groups))
            )
            new, old = (
                np.column_stack([right, right]) * 1.0 for right in (luck < 1 - losses, luck > wins)
            )
            found = paired_difference(new, old, groups)
            covered.append(found["low"] <= wins - losses <= found["high"])
        yield [f"{n_groups} × {size}", f"{wins + losses:.0%}", f"{np.mean(covered):.1%}"]


def run() -> None:
    print_table("`--precision 0.95`", ["", "Missed", "Accepted"], precision_rows())
    print_table("The interval of a gain", ["Groups × items", "Differ", "Covered"], gain_rows())
