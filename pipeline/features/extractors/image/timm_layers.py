"""Rearranging a timm model for inference."""

from inspect import signature
from typing import Any

import timm
import torch
from torch import nn
from torch.fx.experimental.optimization import fuse


class _Intermediates(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.arguments = {"intermediates_only": True}
        accepted = signature(model.forward_intermediates).parameters
        n_prefix_tokens = getattr(model, "num_prefix_tokens", 0)
        if "return_prefix_tokens" in accepted and n_prefix_tokens:
            self.arguments["return_prefix_tokens"] = True

    def forward(self, pixels: torch.Tensor) -> list[Any]:
        return self.model.forward_intermediates(pixels, **self.arguments)


def expose_layers(model: Any) -> nn.Module:
    """Return a network that gives the feature map of every stage or block of `model`."""
    if hasattr(model, "forward_intermediates"):
        return _Intermediates(model)
    return timm.models.FeatureGraphNet(model, tuple(range(len(model.feature_info))))


def fold_batch_norm(network: nn.Module) -> nn.Module:
    """Fold batch normalisation into the convolutions, if the network can be traced."""
    if not any(type(module) is nn.BatchNorm2d for module in network.modules()):
        return network
    try:
        return fuse(network)
    except Exception:  # tracing fails in many ways, and the unfolded network is only slower
        return network
