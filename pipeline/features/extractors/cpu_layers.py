"""Faster replacements for linear and convolution layers, for inference on a CPU.

PyTorch rearranges a layer's weights into the layout of its kernel on every call. The packed layers
do that once, which makes a batch of one input as efficient as a large batch. Each replacement
keeps `weight` and `bias`, because some models read them directly.
"""

from collections.abc import Callable

import torch
from torch import nn

from pipeline.features.extractors.devices import cpu_is_x86
from pipeline.features.extractors.winograd import WinogradConv2d, suits_winograd

# oneDNN chooses a layout for inputs of about this many rows; other sizes work too.
TYPICAL_ROWS = 256
INT8_MAX = 127


class PackedLinear(nn.Linear):
    """A float32 linear layer on oneDNN, with weights that are packed once."""

    def __init__(self, plain: nn.Linear) -> None:
        super().__init__(plain.in_features, plain.out_features, device="meta")
        self.weight, self.bias = plain.weight, plain.bias
        self.packed = torch.ops.mkldnn._reorder_linear_weight(plain.weight.detach(), TYPICAL_ROWS)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return torch.ops.mkldnn._linear_pointwise(inputs, self.packed, self.bias, "none", [], "")


class PackedConv2d(nn.Conv2d):
    """A float32 convolution on oneDNN, with weights that are packed for the first input's shape."""

    def __init__(self, plain: nn.Conv2d) -> None:
        super().__init__(
            plain.in_channels,
            plain.out_channels,
            plain.kernel_size,
            plain.stride,
            plain.padding,
            plain.dilation,
            plain.groups,
            device="meta",
        )
        self.weight, self.bias = plain.weight, plain.bias
        self.geometry = (plain.padding, plain.stride, plain.dilation, plain.groups)
        self.packed: torch.Tensor | None = None

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        # The packed kernel returns channels last, which a model may only expect if it passed that.
        if not images.is_contiguous(memory_format=torch.channels_last):
            return super().forward(images)
        if self.packed is None:
            self.packed = torch.ops.mkldnn._reorder_convolution_weight(
                self.weight.detach(), *self.geometry, list(images.shape)
            )
        return torch.ops.mkldnn._convolution_pointwise(
            images, self.packed, self.bias, *self.geometry, "none", [], ""
        )


class Int8Linear(nn.Linear):
    """A linear layer in 8-bit integers, with a scale per output channel and per input token.

    The tokens' scales are found on each call, so no calibration data is needed.
    """

    def __init__(self, plain: nn.Linear) -> None:
        super().__init__(plain.in_features, plain.out_features, device="meta")
        self.weight, self.bias = plain.weight, plain.bias
        integers, scales = _quantize_rows(plain.weight.detach())
        self.integers, self.scales = integers.T.contiguous(), scales.T

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        integers, scales = _quantize_rows(inputs.reshape(-1, self.in_features))
        outputs = torch._int_mm(integers, self.integers).float().mul_(scales).mul_(self.scales)
        if self.bias is not None:
            outputs += self.bias
        return outputs.view(*inputs.shape[:-1], self.out_features)


def _quantize_rows(matrix: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Return int8 values, and a column of scales that turns them back into `matrix`."""
    scales = matrix.abs().amax(dim=1, keepdim=True).clamp_(min=1e-30).div_(INT8_MAX)
    return (matrix / scales).round_().to(torch.int8), scales


def replace_layers(network: nn.Module, replacement: Callable[[nn.Module], nn.Module | None]) -> int:
    """Replace each layer for which `replacement` returns a new one, and return how many."""
    count = 0
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if (new := replacement(child)) is not None:
                setattr(parent, name, new)
                count += 1
    return count


# These functions compare exact types, since a subclass may pad or rescale in its own way.
def int8_layer(layer: nn.Module) -> nn.Module | None:
    return Int8Linear(layer) if type(layer) is nn.Linear else None


def fast_float32_layer(layer: nn.Module) -> nn.Module | None:
    """Return a faster layer that gives the same numbers up to rounding, if there is one."""
    packed = packed_layer(layer)
    return WinogradConv2d(packed or layer) if suits_winograd(layer) else packed


def packed_layer(layer: nn.Module) -> nn.Module | None:
    if not (cpu_is_x86() and torch.backends.mkldnn.is_available()):
        return None
    if type(layer) is nn.Linear:
        return PackedLinear(layer)
    if type(layer) is nn.Conv2d and layer.padding_mode == "zeros":
        return None if isinstance(layer.padding, str) else PackedConv2d(layer)
    return None
