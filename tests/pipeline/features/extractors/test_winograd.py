import torch
from hypothesis import given
from hypothesis import strategies as st
from timm.layers import StdConv2d
from torch import nn

from pipeline.features.extractors.winograd import WinogradConv2d, use_winograd


@given(st.integers(1, 3), st.integers(1, 15), st.integers(1, 15), st.booleans())
def test_it_equals_the_plain_convolution(count, height, width, bias):
    torch.manual_seed(height * width)
    plain, images = nn.Conv2d(5, 7, 3, padding=1, bias=bias), torch.randn(count, 5, height, width)
    with torch.inference_mode():
        torch.testing.assert_close(WinogradConv2d(plain)(images), plain(images), atol=3e-5, rtol=0)


def test_only_the_ordinary_kind_is_replaced():
    others = [
        {"stride": 2},
        {"padding": 0},
        {"dilation": 2},
        {"groups": 2},
        {"kernel_size": 5},
        {"padding_mode": "reflect"},
    ]
    ordinary = {"kernel_size": 3, "padding": 1}
    layers = [nn.Conv2d(128, 128, **ordinary | change) for change in [{}, *others]]
    network = nn.Sequential(nn.Sequential(*layers, StdConv2d(128, 128, **ordinary)))
    use_winograd(network)
    assert [isinstance(layer, WinogradConv2d) for layer in network[0]] == [True] + [False] * 7
