"""3 × 3 convolutions by Winograd's method F(4, 3), as in Lavin and Gray 2016.

A 6 × 6 tile of the input gives 4 × 4 outputs for 36 multiplications in place of 144. PyTorch's own
convolution already runs at a CPU's peak rate, so the only way to be faster is to multiply less.
"""

from functools import cached_property

import torch
from torch import nn

STEP, TILE = 4, 6
# With fewer channels, copying the tiles takes as long as the method saves.
MIN_CHANNELS = 128
# The transformed filters are four times as large. With fewer tiles than this, reading them from
# memory takes longer than the method saves.
MIN_TILES = 16

# Tiles and filters are read as polynomials, and multiplied at these points and at infinity.
_POINTS = torch.tensor([0, 1, -1, 2, -2], dtype=torch.float64)


def _evaluation(n_coefficients: int) -> torch.Tensor:
    at_infinity = torch.eye(n_coefficients)[-1:]
    return torch.cat([torch.vander(_POINTS, n_coefficients, increasing=True), at_infinity])


_FILTER = _evaluation(3).float()
_INPUT = _evaluation(TILE).inverse().T.float().contiguous()
_OUTPUT = _evaluation(STEP).T.float().contiguous()
# The product at the point (1, 1) goes into every output once, so the bias is added there.
_BIAS_PLACE = TILE + 1


def _on_both_axes(matrix: torch.Tensor, squares: torch.Tensor) -> torch.Tensor:
    """Apply `matrix` along the first two axes of `squares`, and flatten the remaining axes."""
    new_side, side = matrix.shape
    return matrix @ (matrix @ squares.reshape(side, -1)).view(new_side, side, -1)


class WinogradConv2d(nn.Conv2d):
    """Replaces the convolution `plain` at inference, in float32 on the CPU.

    Small feature maps still go through `plain`.
    """

    def __init__(self, plain: nn.Conv2d) -> None:
        super().__init__(plain.in_channels, plain.out_channels, 3, padding=1, device="meta")
        self.weight, self.bias = plain.weight, plain.bias
        self.plain = plain

    @cached_property
    def filters(self) -> torch.Tensor:
        taps = self.weight.detach().permute(2, 3, 1, 0)
        return _on_both_axes(_FILTER, taps).view(TILE**2, self.in_channels, self.out_channels)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        count, _, height, width = images.shape
        rows, columns = -(-height // STEP), -(-width // STEP)
        if rows * columns < MIN_TILES:
            return self.plain(images)
        margins = (0, 0, 1, 1 + STEP * columns - width, 1, 1 + STEP * rows - height)
        padded = nn.functional.pad(images.permute(0, 2, 3, 1), margins)
        tiles = padded.unfold(1, TILE, STEP).unfold(2, TILE, STEP).permute(4, 5, 0, 1, 2, 3)
        values = _on_both_axes(_INPUT, tiles).view(TILE**2, -1, self.in_channels)
        products = torch.bmm(values, self.filters)
        if self.bias is not None:
            products[_BIAS_PLACE] += self.bias
        outputs = _on_both_axes(_OUTPUT, products).view(STEP, STEP, count, rows, columns, -1)
        whole = outputs.permute(2, 3, 0, 4, 1, 5).reshape(count, STEP * rows, STEP * columns, -1)
        return whole[:, :height, :width].contiguous().permute(0, 3, 1, 2)


def suits_winograd(layer: nn.Module) -> bool:
    """Whether `layer` is an ordinary 3 × 3 convolution of a width at which the method is faster."""
    return (
        type(layer) is nn.Conv2d  # a subclass may pad or rescale in its own way
        and layer.kernel_size == (3, 3)
        and layer.stride == layer.padding == layer.dilation == (1, 1)
        and (layer.groups, layer.padding_mode) == (1, "zeros")
        and min(layer.in_channels, layer.out_channels) >= MIN_CHANNELS
    )
