"""Summarising a network's layers by statistics over their positions."""

from collections.abc import Sequence
from typing import Any

# For each layer by name, its statistics by name, each a tensor of shape (inputs, channels).
Pooled = dict[str, dict[str, Any]]

# Neighbouring blocks of a vision transformer say much the same, so only this many are pooled.
N_BLOCKS = 4
# A network that reports more stages than this has several at each resolution.
MAX_STAGES = 6


def as_tokens(state: Any) -> Any:
    """Return a feature map (inputs, channels, height, width) as (inputs, positions, channels)."""
    return (state.flatten(2).transpose(1, 2) if state.ndim == 4 else state).float()


def mean_and_std(state: Any) -> dict[str, Any]:
    """Pool a feature map or a sequence of tokens over its positions."""
    tokens = as_tokens(state)
    mean = tokens.mean(dim=1)
    # On a CPU this is several times faster than torch.std.
    return {"mean": mean, "std": (tokens - mean[:, None]).square_().mean(dim=1).sqrt_()}


def merge_windows(windows: Sequence[dict[str, Any]], lengths: Sequence[int]) -> dict[str, Any]:
    """Return the mean and deviation of all frames, from those of windows of `lengths` frames."""
    weighted = [(n / sum(lengths), window) for n, window in zip(lengths, windows, strict=True)]
    mean = sum(weight * window["mean"] for weight, window in weighted)
    variance = sum(weight * (w["std"] ** 2 + (w["mean"] - mean) ** 2) for weight, w in weighted)
    return {"mean": mean, "std": variance**0.5}


def choose_layers(states: Sequence[Any], starts_with_embedding: bool = False) -> dict[str, int]:
    """Name the states of an image network that `layers: all` pools, and give their indices.

    If all states have one shape, as in a ViT, these are evenly spaced blocks, counted from 1.
    Otherwise they are the stages, counted from 0, which is usually the stem.
    """
    if len({state.shape for state in states}) == 1:
        n_blocks = len(states) - starts_with_embedding
        numbers = [-(-n_blocks * part // N_BLOCKS) for part in range(1, N_BLOCKS + 1)]
        return {f"block{number}": number - 1 + starts_with_embedding for number in numbers}
    indices = list(range(len(states)))
    if len(states) > MAX_STAGES:
        last_at_resolution = {as_tokens(state).shape[1]: i for i, state in enumerate(states)}
        indices = sorted(last_at_resolution.values())
    return {f"stage{number}": index for number, index in enumerate(indices)}
